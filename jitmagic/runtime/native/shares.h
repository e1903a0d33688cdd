// Guards the threads that work for a call: OpenMP's, and those that a cell starts.
#pragma once

#define START_THREAD \
    "_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE"

typedef struct {
    jitmagic_call call;
    void* (*run)(void*);
    void* argument;
    void* result;
} Start;

// A running thread may have the only pointer to an argument, so what it was given is noted here.
static void* volatile thread_arguments[64];

jitmagic_call jitmagic_this_call(void) {
    Frame* frame = current && !is_overrun() ? current : NULL;
    if (frame && !frame->job && (frame->job = calloc(1, sizeof(Job)))) {
        frame->job->users = 1;
        me->job = frame->job;
    }
    return frame && frame->job ? (jitmagic_call){frame->job, frame->library} : (jitmagic_call){0};
}

void* jitmagic_member(void) { return current && current->is_share ? current->member : NULL; }

// What runs after an abandoned share must not overwrite its variables, which tasks may still use.
__attribute__((noinline)) static void run_below(size_t size, Frame* frame, void (*run)(void*),
                                                void* data) {
    char gap[size];
    __asm__ volatile("" : : "r"(gap) : "memory");
    frame->base = gap;
    frame->armed = ARMED;
    stop_if_due();
    run(data);
    frame->armed = DISARMED;
}

bool jitmagic_share(jitmagic_call call, void* member, size_t gap, void (*run)(void*), void* data) {
    if (!call.job) return run(data), true;
    Frame frame;
    bool had_gil = PyGILState_Check();
    push(&frame, call.library, NULL);
    Job* outer_job = me->job;
    me->job = frame.job = call.job;
    frame.member = member;
    frame.is_share = frame.sees_python = true;
    frame.python_frame = python_frame();
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    if (!sigsetjmp(frame.jump, 0)) run_below(gap, &frame, run, data);
    pop(&frame);
    me->job = outer_job;
    me->waiting_since = 0;
    if (me->resting_large) free_resting_large();
    if (frame.abandoned && !had_gil && PyGILState_Check()) PyEval_SaveThread();
    return !frame.abandoned;
}

static bool is_of_the_same_cell(const Library* a, const Library* b) {
    return a && a->convert == b->convert;
}

COLD void mention_other_threads(const Library* library) {
    bool has_any = false;
    for (Thread* thread = threads; thread; thread = thread->next)
        has_any |= thread->id && thread->job && thread->job->state == OVER &&
                   thread->started_by == library;
    if (has_any)
        PySys_WriteStderr(
            "Threads that an earlier call started were not stopped, and may still be "
            "busy. If the next call waits for them, run their cell again.\n");
}

// For a crash on a thread that has outlived its call. With no call to fail, it is only shown.
COLD void tell_a_waiting_call(const Library* library) {
    for (Thread* thread = threads; thread; thread = thread->next)
        if (thread != me && thread->id && !thread->doomed &&
            is_of_the_same_cell(thread->library, library)) {
            thread->crash = me->crash;
            thread->due = 0;
            __atomic_store_n(&thread->doomed, true, __ATOMIC_SEQ_CST);
            me->crash.cause = NULL;
            return tick(thread);
        }
}

static void run_start(void* start) {
    ((Start*)start)->result = ((Start*)start)->run(((Start*)start)->argument);
}

static void end_own_thread(void* job) {
    current = NULL;  // pthread_exit leaves the share without our knowing
    me->job = NULL;
    __atomic_sub_fetch(&((Job*)job)->threads, 1, __ATOMIC_RELEASE);
    leave_job(job);
}

COLD void* run_own_thread(void* given) {
    Start start = *(Start*)given;
    Job* job = start.call.job;
    free(given);
    if (!me) prepare_thread();
    me->started_by = start.call.library;
    pthread_cleanup_push(end_own_thread, job);
    bool ended_well = jitmagic_share(start.call, NULL, 1, run_start, &start);
    if (!ended_well && job->state == OVER && me->crash.cause && Py_IsInitialized()) {
        PyGILState_STATE gil = PyGILState_Ensure();
        PyObject* title = PyUnicode_FromString("a cell's thread");
        raise_crash(&me->crash, &(Frame){.library = start.call.library, .name = title});
        Py_XDECREF(title);
        jitmagic_owner* error = take_error();
        PyObject* object = ((PythonOwner*)error)->object;
        Py_XDECREF(PyObject_CallMethod(jitmagic_hooks, "show_error", "O", object));
        PyErr_Clear();
        drop(error);
        PyGILState_Release(gil);
    }
    pthread_cleanup_pop(true);
    return start.result;
}

// A thread that a static's initialiser starts, such as a pool's, is meant to outlive any call.
static bool is_initialising(void) {
    for (int i = 0; i < me->lock_count; i++)
        if (me->locks[i].release == release_guard) return true;
    return false;
}

COLD int start_pthread(pthread_t* thread, const pthread_attr_t* attributes, void* (*run)(void*),
                       void* argument) {
    static unsigned next;
    size_t count = Py_ARRAY_LENGTH(thread_arguments);
    for (size_t tries = count; tries; tries--) {
        void* volatile* slot =
            &thread_arguments[__atomic_fetch_add(&next, 1, __ATOMIC_RELAXED) % count];
        char* block = block_around(*slot).start;
        if (tries > 1 && block && !(*mark_of(block) & FREED)) continue;
        *slot = argument;
        break;
    }
    jitmagic_call call = jitmagic_this_call();
    Start* start = call.job ? malloc(sizeof(Start)) : NULL;
    if (!start) return pthread_create(thread, attributes, run, argument);
    Job* job = is_initialising() ? calloc(1, sizeof(Job)) : NULL;
    if (job) job->state = OVER, call.job = job;
    job = call.job;
    *start = (Start){call, run, argument};
    __atomic_add_fetch(&job->users, 1, __ATOMIC_RELAXED);
    __atomic_add_fetch(&job->threads, 1, __ATOMIC_RELAXED);
    int error = pthread_create(thread, attributes, run_own_thread, start);
    if (error) free(start), __atomic_sub_fetch(&job->threads, 1, __ATOMIC_RELAXED), leave_job(job);
    return error;
}

// It has a virtual destructor, which takes two places in its table, and then _M_run.
static void* run_std_thread(void* state) {
    void (**methods)(void*) = *(void (***)(void*))state;
    methods[2](state);
    methods[1](state);
    return NULL;
}

// In place of libstdc++'s std::thread::_M_start_thread, which is left to throw if this fails.
COLD void start_std_thread(pthread_t* thread, void** state, void* dependency) {
    if (!start_pthread(thread, NULL, run_std_thread, *state)) return (void)(*state = NULL);
    void (*start)(void*, void**, void*) = dlsym(dlopen("libstdc++.so.6", RTLD_LAZY), START_THREAD);
    start(thread, state, dependency);
}

// A thread that was ended has left no result to go on with.
static int join_pthread(pthread_t thread, void** result) {
    int error = pthread_join(thread, result);
    return stop_if_due(), error;
}

COLD void join_std_thread(pthread_t* thread) {
    if (*thread && !join_pthread(*thread, NULL)) return (void)(*thread = 0);
    ((void (*)(void*))dlsym(dlopen("libstdc++.so.6", RTLD_LAZY), "_ZNSt6thread4joinEv"))(thread);
}

// For Python: where the arguments are noted, and the function that replaces each of a library's.
COLD PyObject* thread_watch(PyObject* module, PyObject* unused) {
    return Py_BuildValue("nn{ynynynyn}", thread_arguments, sizeof thread_arguments,
                         "pthread_create", start_pthread, "pthread_join", join_pthread,
                         START_THREAD, start_std_thread, "_ZNSt6thread4joinEv", join_std_thread);
}
