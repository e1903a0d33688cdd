// Tells the runtime what a cell allocates and frees. It is C too, for Cython's cells.
// The cell is linked with --wrap for each function here. The linker's list is read from this file.
#pragma once

#include <jitmagic_abi.h>

#ifdef JITMAGIC_WRAPS

#include <string.h>

// Each is declared with the most parameters that any of its kind has, and passes them on.
#define WRAP(result, name, ...)        \
    result __real_##name(__VA_ARGS__); \
    JITMAGIC_API result __wrap_##name(__VA_ARGS__)

#ifdef JIT_DEBUG
#define COPY __real_memcpy  // the checked one would object to the freed block
#else
#define COPY memcpy
#endif

// Under --debug each block has room after it, in which an overrun is seen.
static size_t spare(size_t size) {
#ifdef JIT_DEBUG
    return size >> 60 ? 0 : 128 - size % 64 + (size < 4096 ? size / 64 * 64 : 4096);
#endif
    return 0;
}

static void* allocated(void* memory, size_t size) {
    if (spare(size)) return jitmagic_allocated_padded(memory, size, spare(size));
    return jitmagic_allocated(memory, size);
}

#define ALLOCATES(name)                                                  \
    WRAP(void*, name, size_t size, size_t b, size_t c) {                 \
        return allocated(__real_##name(size + spare(size), b, c), size); \
    }

#define FREES(name)                                                       \
    WRAP(void, name, void* memory, size_t b, size_t c) {                  \
        if (!jitmagic_freeing(memory, true)) __real_##name(memory, b, c); \
    }

#ifdef __cplusplus
extern "C" {
#endif

#ifdef JIT_DEBUG
#include "accesses.h"
#endif

// clang-format off
ALLOCATES(malloc)
FREES(free)
#ifdef __cplusplus
ALLOCATES(_Znwm)
ALLOCATES(_Znam)
ALLOCATES(_ZnwmRKSt9nothrow_t)
ALLOCATES(_ZnamRKSt9nothrow_t)
ALLOCATES(_ZnwmSt11align_val_t)
ALLOCATES(_ZnamSt11align_val_t)
FREES(_ZdlPv)
FREES(_ZdlPvm)
FREES(_ZdaPv)
FREES(_ZdaPvm)
FREES(_ZdlPvSt11align_val_t)
FREES(_ZdaPvSt11align_val_t)
FREES(_ZdlPvmSt11align_val_t)
FREES(_ZdaPvmSt11align_val_t)
#endif
// clang-format on

WRAP(void*, calloc, size_t count, size_t size) {
    if (__builtin_mul_overflow(count, size, &size)) return NULL;
    return allocated(__real_calloc(1, size + spare(size)), size);
}

WRAP(void*, aligned_alloc, size_t alignment, size_t size) {
    return jitmagic_allocated(__real_aligned_alloc(alignment, size), size);
}

WRAP(int, posix_memalign, void** memory, size_t alignment, size_t size) {
    int error = __real_posix_memalign(memory, alignment, size);
    if (!error) jitmagic_allocated(*memory, size);
    return error;
}

WRAP(void*, realloc, void* memory, size_t size) {
    size_t kept = jitmagic_freeing(memory, false);
    void* moved = allocated(__real_realloc(kept ? NULL : memory, size + spare(size)), size);
    if (moved && kept) COPY(moved, memory, kept < size ? kept : size);
    return moved;
}

#ifdef __cplusplus
}
#endif
#endif
