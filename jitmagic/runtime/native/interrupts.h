// Ends calls from outside. A thread is ticked until it is caught where it can be abandoned.
#pragma once

#include <sys/resource.h>
#include <unwind.h>

#define GRACE_S 0.3
#define RETRY_S 0.0001
#define EXPLAIN_AFTER_S 1.0
#define SPARE_STACK (64 << 20)

JITMAGIC_API volatile int jitmagic_interrupted;  // how many threads are being stopped

static struct sigaction python_handler;
static struct rlimit stack_limit;  // as it was, while spare stack is lent
static volatile long explained_request = -1;

static void doom(const char* cause, double grace) {
    set_crash(cause, "");
    me->due = now() + grace;
    me->doomed = true;
    tick_after(grace);
}

COLD void end_stop(void) {
    if (me == main_thread && stack_limit.rlim_cur) {
        munmap(me->stack_bottom - SPARE_STACK, SPARE_STACK);
        setrlimit(RLIMIT_STACK, &stack_limit);
        stack_limit.rlim_cur = 0;
    }
    me->doomed = false;
    me->waiting_since = 0;
    if (me->interrupted) __atomic_sub_fetch(&jitmagic_interrupted, 1, __ATOMIC_RELAXED);
    me->interrupted = false;
}

// The stack overflowed where we cannot resume. Lend it room to get back to the cell's code.
COLD bool stop_with_spare_stack(void) {
    struct rlimit limit;
    if (me != main_thread || !me->stack_bottom || stack_limit.rlim_cur ||
        getrlimit(RLIMIT_STACK, &limit) ||
        setrlimit(RLIMIT_STACK, &(struct rlimit){limit.rlim_cur + SPARE_STACK, limit.rlim_max}))
        return false;
    stack_limit = limit;
    doom("stack", RETRY_S);
    return true;
}

// A call in the background is left alone, as Python's own are, unless it holds up all the others.
static bool obeys_the_stop_button(void) {
    if (me == main_thread && python_handler.sa_handler == SIG_IGN) return false;
    return me->library && (me->is_shell || (armed_frame() && PyGILState_Check()));
}

COLD bool is_safe_to_leave(const Frame* frame, void* context) {
    uintptr_t at = program_counter(context);
    if (author_of((void*)at) == CELL_CODE) return frame->armed == ARMED;
    void* trace[MAX_TRACE];
    return at && was_blocked(context) && (trace_from(at, trace), is_called_by_cell(trace));
}

COLD void explain_once(void) {
    static const char text[] =
        "Cannot stop yet: the code is inside another library, which may be holding a lock. It "
        "will stop when that returns.\n";
    if (__atomic_exchange_n(&explained_request, stop_requests, __ATOMIC_RELAXED) != stop_requests)
        while (write(STDERR_FILENO, text, sizeof text - 1) < 0 && errno == EINTR) {
        }
}

#if defined(JITMAGIC_ELF) && defined(__x86_64__)
__attribute__((force_align_arg_pointer, noreturn)) COLD void stop_on_return(void) {
    if (!me->doomed) set_crash("interrupt", "");
    abandon(current);
}

COLD _Unwind_Reason_Code divert(struct _Unwind_Context* place, void* unused) {
    void *at = (void*)_Unwind_GetIP(place), **slot = (void**)_Unwind_GetCFA(place) - 1;
    if ((char*)slot > current->base || author_of(at) == UNWINDER_CODE) return _URC_END_OF_STACK;
    if (author_of(at) != CELL_CODE) return _URC_NO_REASON;
    if (*slot == at) *slot = diversion = stop_on_return;
    return _URC_END_OF_STACK;
}

// A loop may spend nearly all of its time in short calls, such as memmove's, and never be caught.
COLD void stop_when_back_in_the_cell(void) {
    sigjmp_buf damaged;
    unwinding = &damaged;
    tick_after(10 * RETRY_S);  // see on_tick
    if (!sigsetjmp(damaged, 0)) _Unwind_Backtrace(divert, NULL);
    unwinding = NULL;
}
#else
static void stop_when_back_in_the_cell(void) {}
#endif

COLD void attend(void* context) {
    if (me->requests != stop_requests && !me->doomed && obeys_the_stop_button()) {
        me->interrupted = true;
        __atomic_add_fetch(&jitmagic_interrupted, 1, __ATOMIC_RELAXED);
        doom("interrupt", GRACE_S);
    }
    me->requests = stop_requests;
    if (!current || is_overrun()) return;
    Frame* frame = armed_frame();
    bool is_safe = frame && is_safe_to_leave(frame, context);
    if (!must_end(current)) {
        me->waiting_since = 0;
        if (me->doomed)
            tick_after(Py_MAX(me->due - now(), RETRY_S));
        else if (me->has_late_output)
            show_late_output(is_safe && !frame->sees_python && !was_blocked(context));
        return;
    }
    if (me->doomed && current->job) fail_job(current->job, &me->crash);
    if (is_safe) me->waiting_since = 0, stop_if_due();
    bool can_unwind = author_of((void*)program_counter(context)) != UNWINDER_CODE;
    if (frame && frame->armed == ARMED && !is_safe && can_unwind) stop_when_back_in_the_cell();
    if (!frame || !me->waiting_since) me->waiting_since = now();
    bool is_stuck = now() - me->waiting_since > EXPLAIN_AFTER_S;
    if (is_stuck) explain_once();
    tick_after(is_stuck || !frame ? 10 * RETRY_S : RETRY_S);
}

COLD void on_tick(int number, siginfo_t* info, void* context) {
    int error = errno;
    // The last tick came while the unwinder was taking its lock, and now waits for that.
    if (unwinding && waits_for_a_thread(context)) siglongjmp(*unwinding, 1);
    if (me && !unwinding)
        me->ticks++, attend(context);
    else if (me)
        tick_after(RETRY_S);
    errno = error;
}

COLD void on_interrupt(int number) {
    int error = errno;
    if (python_handler.sa_handler != SIG_IGN) python_handler.sa_handler(number);
    stop_requests++;
    if (me) me->ticks++;
    for (Thread* thread = threads; thread; thread = thread->next)
        if (thread->id && thread->library) tick(thread);
    errno = error;
}

// For a thread that runs the user's code. SIGINT must have Python's own handler, or none.
COLD PyObject* watch_interrupts(PyObject* module, PyObject* is_main) {
    if (!me) prepare_thread();
    me->is_shell = true;
    if (is_main == Py_True) main_thread = me;
    struct sigaction action;
    sigaction(SIGINT, NULL, &action);
    if (action.sa_handler != on_interrupt && action.sa_handler != SIG_DFL &&
        !(action.sa_flags & SA_SIGINFO)) {
        python_handler = action;
        action.sa_handler = on_interrupt;
        action.sa_flags |= python_handler.sa_handler == SIG_IGN ? SA_RESTART : 0;
        sigaction(SIGINT, &action, NULL);
    }
    Py_RETURN_NONE;
}

COLD void watch_ticks(void) {
#ifdef JITMAGIC_SIGNALS_THREADS
    sigaction(TICK,
              &(struct sigaction){.sa_sigaction = on_tick,
                                  .sa_flags = SA_SIGINFO | SA_RESTART | SA_NODEFER},
              NULL);
#endif
}

#ifdef JITMAGIC_WRAPS
// Our signals must not cut a sleep short, or the next statement would run.
int WRAP(clock_nanosleep)(clockid_t clock, int flags, const struct timespec* duration,
                          struct timespec* left) {
    struct timespec wanted = *duration, rest = wanted;
    if (me && me->has_late_output) show_late_output(armed_frame());
    for (;; wanted = rest) {
        stop_if_due();
        long ticks = me ? me->ticks : 0;
        int error = clock_nanosleep(clock, flags, &wanted, &rest);
        if (error == EINTR && me && (me->ticks != ticks || me->doomed)) continue;
        if (error == EINTR && left) *left = rest;
        return error;
    }
}

int WRAP(nanosleep)(const struct timespec* duration, struct timespec* left) {
    int error = __wrap_clock_nanosleep(CLOCK_MONOTONIC, 0, duration, left);
    return error ? (errno = error, -1) : 0;
}

int WRAP(usleep)(useconds_t duration) {
    return __wrap_nanosleep(&(struct timespec){duration / 1000000, duration % 1000000 * 1000},
                            NULL);
}

unsigned WRAP(sleep)(unsigned duration) {
    struct timespec left = {0};
    return __wrap_nanosleep(&(struct timespec){duration}, &left), left.tv_sec;
}
#endif
