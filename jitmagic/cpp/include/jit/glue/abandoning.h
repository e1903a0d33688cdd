// What the runtime needs of the C++ library in order to abandon a call.
// The cell is linked with --wrap for each function here. The linker's list is read from this file.
#pragma once
#ifdef JITMAGIC_WRAPS

#include <unwind.h>

extern "C" {

// libc++'s header lacks these two, and libstdc++'s has them under a namespace.
void* jit_begin_catch(void*) noexcept __asm__("__cxa_begin_catch");
void jit_end_catch() __asm__("__cxa_end_catch");

// A static that was being initialised must be left to the next call.
WRAP(void, __cxa_guard_abort, void* guard) {
    void* paused = jitmagic_pause(false);
    jitmagic_unlocked(guard), __real___cxa_guard_abort(guard);
    jitmagic_resume(paused);
}

WRAP(void, __cxa_guard_release, void* guard) {
    void* paused = jitmagic_pause(false);
    jitmagic_unlocked(guard), __real___cxa_guard_release(guard);
    jitmagic_resume(paused);
}

WRAP(int, __cxa_guard_acquire, void* guard) {
    void* paused = jitmagic_pause(true);
    int is_ours = __real___cxa_guard_acquire(guard);
    if (is_ours) jitmagic_initialising(guard, __real___cxa_guard_abort);
    jitmagic_resume(paused);
    return is_ours;
}

// GCC may call std::terminate with no way to ask for the exception, so that is noted on its way.
WRAP(int, __gxx_personality_v0, int version, int actions, long kind, void* exception, void* place) {
    *jitmagic_unwound() = {exception, (void*)_Unwind_GetIP((_Unwind_Context*)place)};
    return __real___gxx_personality_v0(version, actions, kind, exception, place);
}
}

#endif
