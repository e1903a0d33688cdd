// An OpenMP region whose threads can be abandoned. gomp.c and kmp.c are linked into a cell, with
// --wrap for each of their functions. The linker's list is read from those files.
#pragma once

#include <omp.h>
#include <sched.h>

#include "jitmagic_abi.h"

#define SHARE_GAP (32 << 10)
#define TASK_GAP (1 << 10)

#define WRAP(result, name, ...)        \
    result __real_##name(__VA_ARGS__); \
    result __wrap_##name(__VA_ARGS__)

typedef struct {
    jitmagic_call call;
    void (*run)(void*);
    void* data;
    long entered;  // the most barriers that any thread has entered
    long out;      // the threads that have finished or were abandoned
    bool failed;
    void* extra;  // for one runtime's own use
} Team;

typedef struct {
    Team* team;
    int level;
    long barriers;
    void* extra;
} Member;

// Tasks also run in the barrier that ends a region, where a thread is no member any more.
static __thread jitmagic_call latest_call;

// Null in a region that did not start in a cell.
static Member* member(void) {
    Member* found = jitmagic_member();
    return found && found->level == omp_get_level() ? found : NULL;
}

// No thread is abandoned inside a barrier. Those that were abandoned come to it instead.
static void* before_barrier(void) {
    void* paused = jitmagic_pause(false);
    Member* self = member();
    if (self) __atomic_store_n(&self->team->entered, ++self->barriers, __ATOMIC_SEQ_CST);
    return paused;
}

static void take_part(Member* self, void (*barrier)(void)) {
    Team* team = self->team;
    self->level = omp_get_level();
    latest_call = team->call;
    if (jitmagic_share(team->call, self, SHARE_GAP, team->run, team->data))
        return (void)__atomic_add_fetch(&team->out, 1, __ATOMIC_SEQ_CST);
    team->failed = true;
    __atomic_add_fetch(&team->out, 1, __ATOMIC_SEQ_CST);
    for (;;) {
        bool is_over = __atomic_load_n(&team->out, __ATOMIC_SEQ_CST) == omp_get_num_threads();
        if (__atomic_load_n(&team->entered, __ATOMIC_SEQ_CST) > self->barriers)
            self->barriers++, barrier();
        else if (is_over)
            return;
        else
            sched_yield();
    }
}

// Both runtimes have these. Each lock is noted, so that an abandoned thread releases it.

#define TAKES(name, release, ...)            \
    WRAP(void, name, void* lock) {           \
        void* paused = jitmagic_pause(true); \
        __real_##name(lock);                 \
        jitmagic_locked(lock, release);      \
        jitmagic_resume(paused);             \
    }

#define GIVES(name)                           \
    WRAP(void, name, void* lock) {            \
        void* paused = jitmagic_pause(false); \
        jitmagic_unlocked(lock);              \
        __real_##name(lock);                  \
        jitmagic_resume(paused);              \
    }                                         \
    static bool undo_##name(void* lock) { return __real_##name(lock), true; }

GIVES(omp_unset_lock)
GIVES(omp_unset_nest_lock)
TAKES(omp_set_lock, undo_omp_unset_lock)
TAKES(omp_set_nest_lock, undo_omp_unset_nest_lock)
