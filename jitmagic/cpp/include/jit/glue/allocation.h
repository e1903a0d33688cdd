// Tells the runtime what a cell allocates and frees.
// The cell is linked with --wrap for each function here. The linker's list is read from this file.
#pragma once
#ifdef __linux__

#include <cstring>

// Each is declared with the most parameters that any of its kind has, and passes them on.
#define WRAP(result, name, ...)        \
    result __real_##name(__VA_ARGS__); \
    [[gnu::visibility("default")]] result __wrap_##name(__VA_ARGS__)

// Under --debug each block has room after it, in which an overrun is seen.
static size_t spare([[maybe_unused]] size_t size) {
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

extern "C" {

// clang-format off
ALLOCATES(malloc)
ALLOCATES(_Znwm)
ALLOCATES(_Znam)
ALLOCATES(_ZnwmRKSt9nothrow_t)
ALLOCATES(_ZnamRKSt9nothrow_t)
ALLOCATES(_ZnwmSt11align_val_t)
ALLOCATES(_ZnamSt11align_val_t)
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

WRAP(void*, calloc, size_t count, size_t size) {
    if (__builtin_mul_overflow(count, size, &size)) return nullptr;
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
    void* moved = allocated(__real_realloc(kept ? nullptr : memory, size + spare(size)), size);
    if (moved && kept) std::memcpy(moved, memory, kept < size ? kept : size);
    return moved;
}

#ifdef JIT_DEBUG
#define ACCESS(size, bytes)                                    \
    void __asan_load##size##_noabort(void* at, size_t count) { \
        jitmagic_access(at, bytes, false);                     \
    }                                                          \
    void __asan_store##size##_noabort(void* at, size_t count) { jitmagic_access(at, bytes, true); }

// clang-format off
ACCESS(1, 1) ACCESS(2, 2) ACCESS(4, 4) ACCESS(8, 8) ACCESS(16, 16) ACCESS(N, count)
    // clang-format on
    void __asan_handle_no_return() {}
void __asan_before_dynamic_init(const char*) {}
void __asan_after_dynamic_init() {}
#endif
}

#endif
