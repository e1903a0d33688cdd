// Tracks the calls in progress, so that one can be abandoned.
#pragma once

#define STACK_GAP (256 << 10)

// Whose code is running. While the cell's is in a function of ours that waits, only a fault or
// that wait may end it.
typedef enum { DISARMED, WAITING, ARMED } Arming;

// A call in progress, or one thread's share of it, and where to resume if that is abandoned.
typedef struct Frame {
    const void* seal;  // its own address, until an overrun from below gets this far
    struct Frame* outer;
    const Library* library;
    PyObject* name;
    PyThreadState* released;
    Job* job;
    char* base;          // of the stack that its code uses
    void* member;        // what the OpenMP support knows of this share
    void* python_frame;  // for code that can call Python with no notice to us
    int lock_count;
    volatile char armed;
    volatile bool abandoned, threw;
    bool is_share, sees_python;
    sigjmp_buf jump;
} Frame;

PER_THREAD Frame* current;
PER_THREAD Thrown thrown;

static volatile bool output_pending;
static void deliver_output(bool flush);
static void end_call_output(void);
static void end_stop(void);
static void mention_other_threads(const Library* library);
static bool raise_thrown(const Library* library);
static void free_resting_large(void);

static inline void push(Frame* frame, const Library* library, PyObject* name) {
    if (__builtin_expect(!me, 0)) prepare_thread();
    frame->seal = frame;
    frame->outer = current;
    frame->library = library;
    frame->name = name;
    frame->job = NULL;
    frame->lock_count = me->lock_count;
    frame->armed = frame->abandoned = frame->threw = frame->is_share = frame->sees_python = false;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    current = frame;
}

static inline void enter(Frame* frame, const Library* library, PyObject* name) {
    frame->released = __builtin_expect(library->releases_gil, 0) ? PyEval_SaveThread() : NULL;
    push(frame, library, name);
    me->library = library;
}

// Code that overruns a local array writes up the stack: into this gap, and not into our frames.
__attribute__((noinline)) static void run(Frame* frame, jitmagic_catcher catcher,
                                          jitmagic_thunk thunk, void* callee, void** arguments,
                                          void* result) {
    size_t size = STACK_GAP + me->gap;
    bool roomy = (char*)frame > me->stack_bottom + 7 * STACK_GAP + size && me->stack_bottom;
    char gap[known_code && roomy && !frame->outer ? size : 1];
    __asm__ volatile("" : : "r"(gap) : "memory");
    frame->base = gap;
    frame->armed = ARMED;
    frame->threw = !catcher(callee, arguments, result, thunk);
    frame->armed = DISARMED;
}

// Takes over an exception that a hook made. Raising it there would put the hook in its traceback.
static void raise_made(PyObject* error) {
    if (error) PyErr_SetObject((PyObject*)Py_TYPE(error), error), Py_DECREF(error);
}

// Python's own, if that is pending, or it would come a second time.
static void raise_interrupt(void) {
    if (!PyErr_CheckSignals()) PyErr_SetNone(PyExc_KeyboardInterrupt);
}

COLD PyObject* describe(const Crash* crash, PyObject* name, const Library* library) {
    return PyObject_CallMethod(jitmagic_hooks, "crashed", "Osyy#O", name ?: Py_None, crash->cause,
                               crash->detail, crash->trace, sizeof crash->trace, library->sources);
}

COLD void raise_crash(const Crash* crash, const Frame* frame) {
    if (crash->thrown.kind) {
        thrown = crash->thrown;
        raise_thrown(frame->library);
    } else if (strcmp(crash->cause, "interrupt")) {
        raise_made(describe(crash, frame->name, frame->library));
    } else {
        mention_other_threads(frame->library);
        raise_interrupt();
    }
}

COLD void release_locks(const Frame* frame) {
    int kept = frame->lock_count;
    for (int i = me->lock_count - 1; i >= frame->lock_count; i--)
        if (me->locks[i].release(me->locks[i].lock)) me->locks[i].lock = NULL;
    for (int i = frame->lock_count; i < me->lock_count; i++)
        if (me->locks[i].lock) me->locks[kept++] = me->locks[i];
    me->lock_count = kept;
}

static Job* job_around(const Frame* frame) {
    while (frame && !frame->job) frame = frame->outer;
    return frame ? frame->job : NULL;
}

static inline void pop(Frame* frame) {
    // Leaving a wait on a condition takes its mutex again.
    if (frame->abandoned) release_locks(frame);
    me->lock_count = frame->lock_count;
    current = frame->outer;
    frame->seal = NULL;
}

// For a call that had threads, was told to end, or was abandoned.
COLD bool leave_unusually(Frame* frame) {
    Job* job = frame->job;
    while (job && !__sync_bool_compare_and_swap(&job->state, WORKING, OVER) && !has_failed(job))
        nap(1000);
    while (has_failed(job) && __atomic_load_n(&job->threads, __ATOMIC_ACQUIRE)) nap(100000);
    me->job = job_around(current);
    Crash crash = has_failed(job) ? job->crash : me->crash;
    // Python itself raises on the main thread, if the call has ended in time.
    bool is_pythons = me->interrupted && me == main_thread;
    bool failed =
        frame->abandoned || has_failed(job) || (me->doomed && !frame->threw && !is_pythons);
    if (job) leave_job(job);
    if (me->doomed && (failed || frame->threw || !current)) end_stop();
    if (frame->released) PyEval_RestoreThread(frame->released);
    if (output_pending) end_call_output();
    if (failed) raise_crash(&crash, frame);
    return !failed;
}

// False, with an error, after a crash or a stop.
static inline bool leave(Frame* frame) {
    pop(frame);
    me->library = current ? current->library : NULL;
    if (me->resting_large) free_resting_large();
    if (frame->abandoned || frame->job || me->doomed) return leave_unusually(frame);
    if (__builtin_expect(!!frame->released, 0)) PyEval_RestoreThread(frame->released);
    if (__builtin_expect(output_pending, 0)) end_call_output();
    return true;
}

static bool is_overrun(void) { return current && current->seal != current; }

static void* python_frame(void) {
    PyThreadState* state = PyGILState_GetThisThreadState();
    return state ? state->current_frame : NULL;
}

static Frame* armed_frame(void) {
    Frame* frame = current && !is_overrun() && current->armed ? current : NULL;
    return frame && frame->sees_python && frame->python_frame != python_frame() ? NULL : frame;
}

static bool must_end(const Frame* frame) {
    for (; frame; frame = frame->outer)
        if (has_failed(frame->job)) return true;
    return me->doomed && now() >= me->due;
}

COLD void set_crash(const char* cause, const char* detail) {
    me->crash = (Crash){cause};
    strncpy(me->crash.detail, detail, sizeof me->crash.detail - 1);
}

static void tell_a_waiting_call(const Library* library);

// The reason is in this thread's `crash`.
__attribute__((noreturn, cold)) static void abandon(Frame* frame) {
    frame->armed = DISARMED;
    frame->abandoned = true;
    me->waiting_since = 0;
    release_locks(frame);
    if (frame->job && !fail_job(frame->job, &me->crash)) tell_a_waiting_call(frame->library);
    if (!frame->is_share) {
        // Its threads may be using its stack. Those of an earlier call cannot be waited for.
        if (frame->job && __atomic_load_n(&frame->job->threads, __ATOMIC_ACQUIRE)) {
            PyThreadState* state = PyGILState_Check() ? PyEval_SaveThread() : NULL;
            while (__atomic_load_n(&frame->job->threads, __ATOMIC_ACQUIRE)) nap(100000);
            frame->released = frame->released ?: state;
        }
        size_t used = frame->base - (char*)&frame;
        for (Thread* other = threads; other && used < STACK_GAP; other = other->next)
            if (other != me && other->id && other->job && other->job->state == OVER)
                me->gap += used, used = STACK_GAP;
    }
    siglongjmp(frame->jump, 1);
}

// For our own functions, which the cell calls with none of our locks held.
static void stop_if_due(void) {
    Frame* frame = me && (me->doomed || me->job) ? armed_frame() : NULL;
    if (!frame || !must_end(frame)) return;
    if (!me->doomed) set_crash("interrupt", "");
    abandon(frame);
}

HOT bool is_near_the_stack_bottom(void) {
    return me && me->stack_bottom &&
           (char*)__builtin_frame_address(0) < me->stack_bottom + (128 << 10) &&
           (char*)__builtin_frame_address(0) > me->stack_bottom;
}

// Overflowing the stack is best noticed here, before any lock is taken or Python is entered.
static void require_stack(void) {
    Frame* frame = is_near_the_stack_bottom() ? armed_frame() : NULL;
    if (!frame) return;
    set_crash("stack", "");
    trace_from(0, me->crash.trace);
    abandon(frame);
}

void* jitmagic_pause(bool may_end_wait) {
    Frame* frame = armed_frame();
    if (!frame || frame->armed != ARMED) return NULL;
    frame->armed = may_end_wait ? WAITING : DISARMED;
    return frame;
}

void jitmagic_resume(void* frame) {
    if (frame) ((Frame*)frame)->armed = ARMED, stop_if_due();
}

// Around a call back into Python.
static Frame* suspend(PyGILState_STATE* gil) {
    require_stack();
    Frame* frame = jitmagic_pause(false);
    *gil = PyGILState_Ensure();
    if (output_pending) deliver_output(false);
    return frame;
}

static void resume(Frame* frame, PyGILState_STATE gil) {
    PyGILState_Release(gil);
    if (frame) frame->armed = ARMED;
}
