// Guards the regions of LLVM's OpenMP runtime.
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include "team.h"

#define MOST_SHARED 256
#define FOUR(x, n) x[n], x[n + 1], x[n + 2], x[n + 3]
#define SIXTEEN(x, n) FOUR(x, n), FOUR(x, n + 4), FOUR(x, n + 8), FOUR(x, n + 12)
#define SIXTY_FOUR(x, n) SIXTEEN(x, n), SIXTEEN(x, n + 16), SIXTEEN(x, n + 32), SIXTEEN(x, n + 48)

int __kmpc_global_thread_num(void* place);

static struct {
    int fields[4];
    const char* text;
} nowhere = {{0, 2}, ";unknown;unknown;0;0;;"};

WRAP(void, __kmpc_barrier, void* place, int thread) {
    void* paused = before_barrier();
    __real___kmpc_barrier(place, thread);
    jitmagic_resume(paused);
}

static void barrier(void) { __real___kmpc_barrier(&nowhere, __kmpc_global_thread_num(NULL)); }

#include "kmp_loops.h"

typedef struct {
    void (*run)(int*, int*, ...);
    int count;
    void* shared[MOST_SHARED];
} Region;

static void run_region(void* given) {
    Region* region = given;
    int thread = __kmpc_global_thread_num(NULL), number = omp_get_thread_num();
    void** x = region->shared;
    if (region->count <= 16) return region->run(&thread, &number, SIXTEEN(x, 0));
    region->run(&thread, &number, SIXTY_FOUR(x, 0), SIXTY_FOUR(x, 64), SIXTY_FOUR(x, 128),
                SIXTY_FOUR(x, 192));
}

static void join(int* thread, int* number, Team* team) {
    take_part(&(Member){team, .extra = &(Turns){team->extra}}, barrier);
}

WRAP(void, __kmpc_fork_call, void* place, int count, void* run, ...) {
    if (count > MOST_SHARED) abort();
    void* paused = jitmagic_pause(false);
    Region region;
    region.run = run, region.count = count;
    va_list values;
    va_start(values, run);
    for (int i = 0; i < count; i++) region.shared[i] = va_arg(values, void*);
    va_end(values);
    Loops loops = {0};
    jitmagic_call outer = latest_call;
    Team team = {jitmagic_this_call(), run_region, &region, .extra = &loops};
    __real___kmpc_fork_call(place, 1, join, &team);
    latest_call = outer;
    jitmagic_resume(paused);
}

// Critical sections, and a region with one thread, which must be ended as a lock is released.

WRAP(void, __kmpc_end_critical, void* place, int thread, void* lock) {
    void* paused = jitmagic_pause(false);
    jitmagic_unlocked(lock);
    __real___kmpc_end_critical(place, thread, lock);
    jitmagic_resume(paused);
}

static bool end_critical(void* lock) {
    return __real___kmpc_end_critical(&nowhere, __kmpc_global_thread_num(NULL), lock), true;
}

WRAP(void, __kmpc_critical, void* place, int thread, void* lock) {
    void* paused = jitmagic_pause(false);
    __real___kmpc_critical(place, thread, lock);
    jitmagic_locked(lock, end_critical);
    jitmagic_resume(paused);
}

WRAP(void, __kmpc_end_serialized_parallel, void* place, int thread) {
    void* paused = jitmagic_pause(false);
    jitmagic_unlocked(&nowhere);
    __real___kmpc_end_serialized_parallel(place, thread);
    jitmagic_resume(paused);
}

static bool end_serialized(void* place) {
    return __real___kmpc_end_serialized_parallel(place, __kmpc_global_thread_num(NULL)), true;
}

WRAP(void, __kmpc_serialized_parallel, void* place, int thread) {
    void* paused = jitmagic_pause(false);
    __real___kmpc_serialized_parallel(place, thread);
    jitmagic_locked(&nowhere, end_serialized);
    jitmagic_resume(paused);
}

// The runtime's own reduction is a barrier that no abandoned thread could come to.

WRAP(int, __kmpc_reduce_nowait, void* place, int thread, int n, size_t size, void* data,
     void* combine, void* lock) {
    return __wrap___kmpc_critical(place, thread, lock), 1;
}

WRAP(int, __kmpc_reduce, void* place, int thread, int n, size_t size, void* data, void* combine,
     void* lock) {
    return __wrap___kmpc_critical(place, thread, lock), 1;
}

WRAP(void, __kmpc_end_reduce_nowait, void* place, int thread, void* lock) {
    __wrap___kmpc_end_critical(place, thread, lock);
}

WRAP(void, __kmpc_end_reduce, void* place, int thread, void* lock) {
    __wrap___kmpc_end_critical(place, thread, lock);
    __wrap___kmpc_barrier(place, thread);
}

// Tasks. One that has no priority has room for its function.

typedef struct Task {
    void *shared, *entry;
    int part;
    void* destructors;
    int (*run)(int, struct Task*);
} Task;

static void run_task(void* task) { ((Task*)task)->run(__kmpc_global_thread_num(NULL), task); }

static int enter_task(int thread, Task* task) {
    jitmagic_share(omp_in_parallel() ? latest_call : jitmagic_this_call(), NULL, TASK_GAP, run_task,
                   task);
    return 0;
}

// The region would wait for ever for a task that was allocated and never started.
static __thread void* paused_for_task;

WRAP(Task*, __kmpc_omp_task_alloc, void* place, int thread, int flags, size_t size, size_t shared,
     void* run) {
    paused_for_task = jitmagic_pause(false);
    bool has_room = !(flags & 0x20) && size >= sizeof(Task);
    Task* task = __real___kmpc_omp_task_alloc(place, thread, flags, size, shared,
                                              has_room ? (void*)enter_task : run);
    if (has_room) task->run = run;
    return task;
}

// Each is declared with the most parameters that any of its kind has, and passes them on.
#define STARTS(name)                                                                             \
    WRAP(int, name, void* place, int thread, Task* task, long a, long b, long c, long d, long e, \
         long f, long g, long h) {                                                               \
        void* paused = paused_for_task;                                                          \
        paused_for_task = NULL;                                                                  \
        int result = __real_##name(place, thread, task, a, b, c, d, e, f, g, h);                 \
        return jitmagic_resume(paused), result;                                                  \
    }

STARTS(__kmpc_omp_task)
STARTS(__kmpc_omp_task_with_deps)
STARTS(__kmpc_taskloop)

// One that runs at once must be completed, as a lock is released.

WRAP(void, __kmpc_omp_task_complete_if0, void* place, int thread, Task* task) {
    void* paused = jitmagic_pause(false);
    jitmagic_unlocked(task);
    __real___kmpc_omp_task_complete_if0(place, thread, task);
    jitmagic_resume(paused);
}

static bool complete(void* task) {
    return __real___kmpc_omp_task_complete_if0(&nowhere, __kmpc_global_thread_num(NULL), task),
           true;
}

WRAP(void, __kmpc_omp_task_begin_if0, void* place, int thread, Task* task) {
    __real___kmpc_omp_task_begin_if0(place, thread, task);
    jitmagic_locked(task, complete);
    jitmagic_resume(paused_for_task);
}
