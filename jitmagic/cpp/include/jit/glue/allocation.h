// Tells the runtime what a cell allocates and frees.
// The cell is linked with --wrap for each function here. The linker's list is read from this file.
#pragma once
#ifdef __linux__

#include <cstring>

// Each is declared with the most parameters that any of its kind has, and passes them on.
#define WRAP(result, name, ...)        \
    result __real_##name(__VA_ARGS__); \
    [[gnu::visibility("default")]] result __wrap_##name(__VA_ARGS__)

#define ALLOCATES(name, size)                                    \
    WRAP(void*, name, size_t a, size_t b, size_t c) {            \
        return jitmagic_allocated(__real_##name(a, b, c), size); \
    }

#define FREES(name)                                                 \
    WRAP(void, name, void* memory, size_t b, size_t c) {            \
        if (!jitmagic_freeing(memory)) __real_##name(memory, b, c); \
    }

extern "C" {

// clang-format off
ALLOCATES(malloc, a)
ALLOCATES(calloc, a * b)
ALLOCATES(aligned_alloc, b)
ALLOCATES(_Znwm, a)
ALLOCATES(_Znam, a)
ALLOCATES(_ZnwmRKSt9nothrow_t, a)
ALLOCATES(_ZnamRKSt9nothrow_t, a)
ALLOCATES(_ZnwmSt11align_val_t, a)
ALLOCATES(_ZnamSt11align_val_t, a)
FREES(free)
FREES(_ZdlPv)
FREES(_ZdlPvm)
FREES(_ZdaPv)
FREES(_ZdaPvm)
FREES(_ZdlPvSt11align_val_t)
FREES(_ZdaPvSt11align_val_t)
FREES(_ZdlPvmSt11align_val_t)
FREES(_ZdaPvmSt11align_val_t)
// clang-format on

WRAP(int, posix_memalign, void** memory, size_t alignment, size_t size) {
    int error = __real_posix_memalign(memory, alignment, size);
    if (!error) jitmagic_allocated(*memory, size);
    return error;
}

WRAP(void*, realloc, void* memory, size_t size) {
    size_t kept = jitmagic_freeing(memory);
    void* moved = jitmagic_allocated(__real_realloc(kept ? nullptr : memory, size), size);
    if (moved && kept) std::memcpy(moved, memory, kept < size ? kept : size);
    return moved;
}
}

#endif
