// The operating system's threads, timers and signals, and what a handler can tell from registers.
#pragma once

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/syscall.h>

#define TICK (SIGRTMIN + 5)
static pid_t thread_id(void) { return syscall(SYS_gettid); }
static void signal_thread(pid_t id, int number) { syscall(SYS_tgkill, getpid(), id, number); }

// Has a thread ticked once, or not at all for 0. The C library's own timers would allocate.
static void set_timer(long* timer, pid_t id, double seconds) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK};
    event._sigev_un._tid = id;
    int made;
    if (*timer < 0 && seconds && !syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &made))
        *timer = made;
    struct itimerspec when = {.it_value = {seconds, (seconds - (long)seconds) * 1e9}};
    if (*timer >= 0) syscall(SYS_timer_settime, *timer, 0, &when, NULL);
}

static void delete_timer(long timer) {
    if (timer >= 0) syscall(SYS_timer_delete, timer);
}

static void find_stack(char** bottom, char** top) {
    pthread_attr_t attributes;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes)) return;
    pthread_attr_getstack(&attributes, (void**)bottom, &size);
    *top = *bottom + size;
    pthread_attr_destroy(&attributes);
}

static bool has_address(const siginfo_t* fault) {
    return fault->si_code > 0 && fault->si_code != SI_KERNEL;
}
#else
#define TICK 0
static pid_t thread_id(void) { return 1; }
static void signal_thread(pid_t id, int number) {}
static void set_timer(long* timer, pid_t id, double seconds) {}
static void delete_timer(long timer) {}
static void find_stack(char** bottom, char** top) {}
static bool has_address(const siginfo_t* fault) { return fault->si_code > 0; }
#endif

#if defined(__linux__) && (defined(__x86_64__) || defined(__aarch64__))

#ifdef __x86_64__
#define REGISTER(x86, arm) ((ucontext_t*)context)->uc_mcontext.gregs[x86]
static const char system_call[] = {0x0f, 0x05};
#else
#define REGISTER(x86, arm) ((ucontext_t*)context)->uc_mcontext.arm
static const char system_call[] = {0x01, 0x00, 0x00, 0xd4};
#endif

static uintptr_t program_counter(void* context) { return REGISTER(REG_RIP, pc); }

// Whether the signal woke it from a wait. That wait has either failed or is about to start again.
static bool was_blocked(void* context) {
    const char* at = (char*)program_counter(context);
    size_t size = sizeof system_call;
    if ((uintptr_t)at % 4096 >= size && !memcmp(at - size, system_call, size))
        return (long)REGISTER(REG_RAX, regs[0]) == -EINTR;
    long number = REGISTER(REG_RAX, regs[8]), operation = REGISTER(REG_RSI, regs[1]) & 0x7f;
    bool waits = number == SYS_futex ? operation == 0 || operation == 9
                                     : number == SYS_read || number == SYS_wait4 ||
                                           number == SYS_accept || number == SYS_recvfrom;
    return waits && !memcmp(at, system_call, size);
}

// For a lock, a condition or a join. A wait that has failed has lost its number, but not its kind.
static bool waits_for_a_thread(void* context) {
    const char* at = (char*)program_counter(context);
    if (REGISTER(REG_RAX, regs[8]) == SYS_futex && !memcmp(at, system_call, sizeof system_call))
        return true;
    return (REGISTER(REG_RSI, regs[1]) & ~0x180) == 9 && was_blocked(context);
}
#else
static bool waits_for_a_thread(void* context) { return false; }
static uintptr_t program_counter(void* context) { return 0; }
static bool was_blocked(void* context) { return false; }
#endif
