// For --debug: what the compiler calls before each use of a pointer, and the C functions that it
// leaves to us. The cell is linked with --wrap for those. The linker's list is read from this file.
#pragma once

#define ACCESS(size, bytes)                                    \
    void __asan_load##size##_noabort(void* at, size_t count) { \
        jitmagic_access(at, bytes, false);                     \
    }                                                          \
    void __asan_store##size##_noabort(void* at, size_t count) { jitmagic_access(at, bytes, true); }

// clang-format off
ACCESS(1, 1) ACCESS(2, 2) ACCESS(4, 4) ACCESS(8, 8) ACCESS(16, 16) ACCESS(N, count)
    // clang-format on

    void __asan_handle_no_return(void) {}
void __asan_before_dynamic_init(const char* name) {}
void __asan_after_dynamic_init(void) {}

static void copying(void* to, const void* from, size_t size) {
    jitmagic_access((void*)from, size, false), jitmagic_access(to, size, true);
}

WRAP(void*, memcpy, void* to, const void* from, size_t size) {
    return copying(to, from, size), __real_memcpy(to, from, size);
}

WRAP(void*, memmove, void* to, const void* from, size_t size) {
    return copying(to, from, size), __real_memmove(to, from, size);
}

WRAP(void*, memset, void* to, int byte, size_t size) {
    return jitmagic_access(to, size, true), __real_memset(to, byte, size);
}

WRAP(char*, strcpy, char* to, const char* from) {
    return copying(to, from, strlen(from) + 1), __real_strcpy(to, from);
}

WRAP(char*, strcat, char* to, const char* from) {
    return copying(to + strlen(to), from, strlen(from) + 1), __real_strcat(to, from);
}

WRAP(char*, strncpy, char* to, const char* from, size_t size) {
    return jitmagic_access(to, size, true), __real_strncpy(to, from, size);
}
