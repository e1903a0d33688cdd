// The stop button. After a grace period, a timer waits to catch the cell in its own code.
#pragma once

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define GRACE_NS 300000000
#define RETRY_NS 100000
#define EXPLAIN_AFTER_S 1.0
#define SPARE_STACK (64 << 20)

JITMAGIC_API volatile int jitmagic_interrupted;

static struct {
    struct sigaction python_handler;
    pthread_t main_thread;
    Frame** main_frame;
    pid_t process;  // the one that has the timer
    const char* cause;
    double since;
    bool overdue, explained;
    struct rlimit stack_limit;
#ifdef __linux__
    timer_t timer;
#endif
} stop;

static bool on_main_thread(void) { return pthread_equal(pthread_self(), stop.main_thread); }

static void set_timer(long first_ns, long every_ns) {
#ifdef __linux__
    if (stop.process == getpid())
        timer_settime(stop.timer, 0, &(struct itimerspec){{0, every_ns}, {0, first_ns}}, NULL);
#endif
}

static void begin_stop(const char* cause, long grace_ns) {
    stop.cause = cause;
    stop.since = now();
    stop_pending = true;
    set_timer(grace_ns, RETRY_NS);
}

static void end_stop(void) {
    if (!on_main_thread()) return;
    set_timer(0, 0);
    if (stop.stack_limit.rlim_cur) {
        munmap(stack_bottom - SPARE_STACK, SPARE_STACK);
        setrlimit(RLIMIT_STACK, &stop.stack_limit);
        stop.stack_limit.rlim_cur = 0;
    }
    stop_pending = stop.overdue = stop.explained = false;
    jitmagic_interrupted = 0;
}

// The stack overflowed where we cannot resume. Lend it room to get back to the cell's code.
static bool stop_with_spare_stack(void) {
    struct rlimit limit;
    if (!on_main_thread() || stop.process != getpid() || !stack_bottom ||
        stop.stack_limit.rlim_cur || getrlimit(RLIMIT_STACK, &limit) ||
        setrlimit(RLIMIT_STACK, &(struct rlimit){limit.rlim_cur + SPARE_STACK, limit.rlim_max}))
        return false;
    stop.stack_limit = limit;
    begin_stop("stack", RETRY_NS);
    return true;
}

static const char* obstacle(const Frame* frame) {
    if (in_parallel_region(frame))
        return "Cannot stop yet: the code is in an OpenMP region. Test jit::interrupted() there.\n";
    if (frame->library->starts_threads)
        return "Cannot stop yet: the cell uses threads. Test jit::interrupted() in its loops.\n";
    return NULL;
}

// For our own functions, which the cell calls with no lock held.
static void stop_if_overdue(void) {
    Frame* frame = armed_frame();
    if (stop.overdue && frame && on_main_thread() && !obstacle(frame)) {
        crash->depth = 0;
        abandon(frame, stop.cause, "");
    }
}

static void on_timer(int number, siginfo_t* info, void* context) {
    Frame* frame = armed_frame();
    if (!stop_pending || !frame) return;
    stop.overdue = true;
    if (is_cell_code(program_counter(context))) stop_if_overdue();
    if (!stop.explained && now() - stop.since > EXPLAIN_AFTER_S) {
        const char* reason = obstacle(frame);
        if (!reason) reason = "Cannot stop yet: the code is inside a library call.\n";
        stop.explained = write(STDERR_FILENO, reason, strlen(reason)) != 0;
        set_timer(10 * RETRY_NS, 10 * RETRY_NS);
    }
}

static void on_interrupt(int number) {
    stop.python_handler.sa_handler(number);
    if (*stop.main_frame && !stop_pending) {
        jitmagic_interrupted = true;
        begin_stop("interrupt", GRACE_NS);
    }
}

// For the main thread, while Python's own handler is the one in place.
static PyObject* watch_interrupts(PyObject* self, PyObject* unused) {
    stop.main_thread = pthread_self();
    stop.main_frame = &current;
#ifdef __linux__
    if (stop.process != getpid()) {
        int number = SIGRTMIN + 5;
        struct sigaction action = {.sa_sigaction = on_timer,
                                   .sa_flags = SA_SIGINFO | SA_RESTART | SA_NODEFER | SA_ONSTACK};
        struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = number};
        event._sigev_un._tid = syscall(SYS_gettid);
        sigaction(number, &action, NULL);
        if (timer_create(CLOCK_MONOTONIC, &event, &stop.timer) == 0) stop.process = getpid();
    }
#endif
    struct sigaction action;
    sigaction(SIGINT, NULL, &action);
    if (action.sa_handler != on_interrupt && action.sa_handler != SIG_IGN &&
        action.sa_handler != SIG_DFL && !(action.sa_flags & SA_SIGINFO)) {
        stop.python_handler = action;
        action.sa_handler = on_interrupt;
        sigaction(SIGINT, &action, NULL);
    }
    Py_RETURN_NONE;
}
