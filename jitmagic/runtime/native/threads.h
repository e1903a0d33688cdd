// What is known of each thread that has run a cell's code, and how to get its attention.
#pragma once

#include <pthread.h>
#include <time.h>
#include <unistd.h>

#define SIGNAL_STACK_SIZE (256 << 10)
#define MOST_LOCKS 64
#define RESTING_BLOCKS 64

typedef struct {
    const char* kind;
    char* text;
    jitmagic_owner* exception;
    jitmagic_object object;
} Thrown;

typedef struct {
    const char* cause;  // a key that the Python hook turns into a message
    char detail[512];
    void* trace[MAX_TRACE];
    Thrown thrown;  // if the cause is an exception that could not go on
} Crash;

// A call, with the threads that work for it. The first of them to fail ends them all.
typedef struct {
    long users;
    long threads;  // those of its own that have not ended
    volatile enum { WORKING, FAILING, FAILED, OVER } state;
    Crash crash;
} Job;

typedef struct {
    void* lock;
    bool (*release)(void* lock);  // false if this thread turns out not to have it
} Lock;

// These are reused and never freed, so that a signal handler can walk them.
typedef struct Thread {
    struct Thread* next;
    volatile pid_t id;                // 0 while it is free
    const Library* volatile library;  // of the call from Python that it is in
    const Library* started_by;        // if it is a cell's own; only to compare
    Job* volatile job;                // that it leads or works for
    volatile bool is_shell;           // it runs the user's cells or a widget's callbacks
    volatile bool doomed;             // its call must end, for the reason in `crash`
    volatile bool interrupted;        // by the stop button
    volatile bool has_late_output;    // that waits for a flush
    double due, waiting_since;        // when to use force, and since when that has been unsafe
    long requests, heeded,
        timer;  // how many stops it has been ticked for, and has asked Python about
    volatile long ticks;
    char *stack_bottom, *stack_top;
    size_t gap;  // of stack that an abandoned call's threads may still use
    Crash crash;
    int lock_count;
    Lock locks[MOST_LOCKS];
    void *resting[RESTING_BLOCKS], *resting_large;  // freed lately; see heap.h
    unsigned rested;
    _Alignas(16) char signal_stack[SIGNAL_STACK_SIZE];
} Thread;

static Thread *threads, *main_thread;
static pthread_key_t thread_key;
static volatile long stop_requests;
PER_THREAD Thread* me;  // set once the thread is prepared

static void free_resting(Thread* thread);

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static void nap(long nanoseconds) { nanosleep(&(struct timespec){0, nanoseconds}, NULL); }

static void tick(Thread* thread) { signal_thread(thread->id, TICK); }
static void tick_after(double seconds) { set_timer(&me->timer, me->id, seconds); }

COLD void end_thread(void* thread) {
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    free_resting(me);
    delete_timer(me->timer);
    me = NULL;
    ((Thread*)thread)->id = 0;
}

COLD void prepare_thread(void) {
    Thread* thread = threads;
    while (thread && !__sync_bool_compare_and_swap(&thread->id, 0, thread_id()))
        thread = thread->next;
    if (!thread) {
        if (!(thread = calloc(1, sizeof(Thread)))) Py_FatalError("no memory is left for a thread");
        thread->id = thread_id();
        do thread->next = threads;
        while (!__sync_bool_compare_and_swap(&threads, thread->next, thread));
    }
    memset((void*)&thread->library, 0, offsetof(Thread, signal_stack) - offsetof(Thread, library));
    thread->timer = -1;
    thread->requests = thread->heeded = stop_requests;
    // A handler for stack overflow needs a stack of its own.
    sigaltstack(&(stack_t){.ss_sp = thread->signal_stack, .ss_size = SIGNAL_STACK_SIZE}, NULL);
    pthread_setspecific(thread_key, me = thread);
    find_stack(&me->stack_bottom, &me->stack_top);
}

COLD void forget_other_threads(void) {
    for (Thread* thread = threads; thread; thread = thread->next) thread->id = 0;
    if (me) me->id = thread_id(), me->timer = -1;
}

static void leave_job(Job* job) {
    if (!__atomic_sub_fetch(&job->users, 1, __ATOMIC_ACQ_REL)) free(job);
}

static bool has_failed(const Job* job) { return job && job->state == FAILED; }

// False if the job is over.
COLD bool fail_job(Job* job, const Crash* crash) {
    if (__sync_bool_compare_and_swap(&job->state, WORKING, FAILING)) {
        job->crash = *crash;
        __atomic_store_n(&job->state, FAILED, __ATOMIC_SEQ_CST);
        for (Thread* thread = threads; thread; thread = thread->next)
            if (thread != me && thread->id && thread->job == job) tick(thread);
    }
    return job->state != OVER;
}
