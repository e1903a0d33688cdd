// What a signal handler can tell from the registers.
#pragma once

#include <errno.h>
#include <signal.h>

#if defined(__linux__) && (defined(__x86_64__) || defined(__aarch64__))
#include <sys/syscall.h>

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

// For a lock, a condition or a join, which is about to start again.
static bool waits_for_a_thread(void* context) {
    const char* at = (char*)program_counter(context);
    return REGISTER(REG_RAX, regs[8]) == SYS_futex && !memcmp(at, system_call, sizeof system_call);
}
#else
static bool waits_for_a_thread(void* context) { return false; }
static uintptr_t program_counter(void* context) { return 0; }
static bool was_blocked(void* context) { return false; }
#endif
