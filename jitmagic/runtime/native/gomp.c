// Guards the regions of GCC's OpenMP runtime.
#include <string.h>

#include "team.h"

// A wrapper is declared with the most parameters that any of its kind has, and passes them on.
#define MORE long a, long b, long c, long d, long e, long f, long g
#define PASS a, b, c, d, e, f, g

#define BARRIER(name)                    \
    WRAP(bool, name, void) {             \
        void* paused = before_barrier(); \
        bool result = __real_##name();   \
        jitmagic_resume(paused);         \
        return result;                   \
    }

BARRIER(GOMP_barrier)
BARRIER(GOMP_barrier_cancel)
BARRIER(GOMP_loop_end)
BARRIER(GOMP_loop_end_cancel)
BARRIER(GOMP_sections_end)
BARRIER(GOMP_sections_end_cancel)

static void barrier(void) { __real_GOMP_barrier(); }
static void join(void* team) { take_part(&(Member){team}, barrier); }

static bool has_ordered;

static void end_region(const Team* team, jitmagic_call outer, void* paused) {
    latest_call = outer;
    // An ordered loop that was cut short leaves its turns in the threads, so those are replaced.
    if (team->failed && has_ordered) omp_pause_resource_all(omp_pause_soft);
    jitmagic_resume(paused);
}

#define REGION(name)                                         \
    WRAP(void, name, void (*run)(void*), void* data, MORE) { \
        void* paused = jitmagic_pause(false);                \
        jitmagic_call outer = latest_call;                   \
        Team team = {jitmagic_this_call(), run, data};       \
        __real_##name(join, &team, PASS);                    \
        end_region(&team, outer, paused);                    \
    }

REGION(GOMP_parallel)
REGION(GOMP_parallel_sections)
REGION(GOMP_parallel_loop_static)
REGION(GOMP_parallel_loop_dynamic)
REGION(GOMP_parallel_loop_guided)
REGION(GOMP_parallel_loop_runtime)
REGION(GOMP_parallel_loop_nonmonotonic_dynamic)
REGION(GOMP_parallel_loop_nonmonotonic_guided)
REGION(GOMP_parallel_loop_nonmonotonic_runtime)
REGION(GOMP_parallel_loop_maybe_nonmonotonic_runtime)

// The others wait in this one's barrier until the thread that got null has come to the next one's.
WRAP(void*, GOMP_single_copy_start, void) {
    void *paused = before_barrier(), *copy = __real_GOMP_single_copy_start();
    if (!copy && member()) member()->barriers--;
    return jitmagic_resume(paused), copy;
}

WRAP(void, GOMP_single_copy_end, void* copy) {
    void* paused = before_barrier();
    __real_GOMP_single_copy_end(copy);
    jitmagic_resume(paused);
}

WRAP(void, GOMP_ordered_start, void) { has_ordered = true, __real_GOMP_ordered_start(); }

// Critical sections. Those with no name ignore their argument.

GIVES(GOMP_critical_name_end)
TAKES(GOMP_critical_name_start, undo_GOMP_critical_name_end)

#define UNNAMED(start, end)                                             \
    WRAP(void, end, void) {                                             \
        void* paused = jitmagic_pause(false);                           \
        jitmagic_unlocked(__real_##end);                                \
        __real_##end();                                                 \
        jitmagic_resume(paused);                                        \
    }                                                                   \
    static bool undo_##end(void* lock) { return __real_##end(), true; } \
    WRAP(void, start, void) {                                           \
        void* paused = jitmagic_pause(true);                            \
        __real_##start();                                               \
        jitmagic_locked(__real_##end, undo_##end);                      \
        jitmagic_resume(paused);                                        \
    }

UNNAMED(GOMP_critical_start, GOMP_critical_end)
UNNAMED(GOMP_atomic_start, GOMP_atomic_end)

// Tasks. Each gets this in front of its data.

typedef struct {
    long range[2];  // a taskloop's, which the runtime puts at the start
    bool has_range;
    void (*run)(void*), (*copy)(void*, void*);
    void* data;
    long size, offset;
} Task;

static void copy_task(void* to, void* from) {
    Task* task = memcpy(to, from, sizeof(Task));
    char* data = (char*)to + task->offset;
    task->copy ? task->copy(data, task->data) : (void)memcpy(data, task->data, task->size);
}

static void run_task(void* given) {
    Task* task = given;
    char* data = (char*)given + task->offset;
    if (task->has_range) memcpy(data, task->range, sizeof task->range);
    jitmagic_share(omp_in_parallel() ? latest_call : jitmagic_this_call(), NULL, TASK_GAP,
                   task->run, data);
}

// With a reduction or an event, the runtime itself looks into the data.
#define TASK(name, is_loop, is_plain)                                                            \
    WRAP(void, name, void (*run)(void*), void* data, void (*copy)(void*, void*), long size,      \
         long alignment, MORE) {                                                                 \
        void* paused = jitmagic_pause(false);                                                    \
        long wide = alignment > 16 ? alignment : 16, offset = (sizeof(Task) + wide - 1) & -wide; \
        Task task = {{0}, is_loop, run, copy, data, size, offset};                               \
        if (is_plain)                                                                            \
            __real_##name(run_task, &task, copy_task, offset + size, wide, PASS);                \
        else                                                                                     \
            __real_##name(run, data, copy, size, alignment, PASS);                               \
        jitmagic_resume(paused);                                                                 \
    }

TASK(GOMP_task, false, !(b & 1 << 13))
TASK(GOMP_taskloop, true, !(a & 1 << 12))
TASK(GOMP_taskloop_ull, true, !(a & 1 << 12))

#define WAITS(name)                           \
    WRAP(void, name, void* argument) {        \
        void* paused = jitmagic_pause(false); \
        __real_##name(argument);              \
        jitmagic_resume(paused);              \
    }

WAITS(GOMP_taskwait)
WAITS(GOMP_taskwait_depend)
WAITS(GOMP_taskgroup_end)
