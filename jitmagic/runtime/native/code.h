// Whose code an address is in. That decides whether a call can be abandoned there.
#pragma once

#include <dlfcn.h>
#include <execinfo.h>
#include <setjmp.h>

#define MAX_TRACE 32

// The system's is the C and C++ libraries, GCC's OpenMP, and this runtime.
// A signal handler must not unwind while the unwinder itself runs, or it would break its cache.
typedef enum { FOREIGN_CODE, CELL_CODE, SYSTEM_CODE, UNWINDER_CODE, ALLOCATOR_CODE } Author;

typedef struct Code {
    uintptr_t start, end;
    Author author;
    struct Code* next;
} Code;

static Code* known_code;  // none in an exported package, which is not guarded
static Code allocator = {UINTPTR_MAX};
static void* diversion;  // it stands where a return address into a cell was; see interrupts.h
PER_THREAD sigjmp_buf* unwinding;

static Author author_of(const void* address) {
    uintptr_t at = (uintptr_t)address;
    if (at && address == diversion) return CELL_CODE;
    if (allocator.start <= at && at < allocator.end) return ALLOCATOR_CODE;
    for (Code* code = known_code; code; code = code->next)
        if (code->start <= at && at < code->end) return code->author;
    return FOREIGN_CODE;
}

// Fills `trace` with return addresses, from the one that is `at` a signal if there is one.
COLD void trace_from(uintptr_t at, void** trace) {
    void* volatile all[2 * MAX_TRACE] = {0};
    sigjmp_buf damaged;  // a smashed stack makes the unwinder fault as well
    unwinding = &damaged;
    if (!sigsetjmp(damaged, 0)) backtrace((void**)all, 2 * MAX_TRACE);
    unwinding = NULL;
    int first = 0;
    while (at && first < MAX_TRACE && all[first] != (void*)at) first++;
    for (int i = 0; i < MAX_TRACE; i++) trace[i] = all[first % MAX_TRACE + i];
    if (at) trace[0] = (void*)(at + 1);  // as if it were a return address
}

static bool passes_through(void* const* trace, Author author) {
    for (int i = 0; i < MAX_TRACE; i++)
        if (author_of(trace[i]) == author) return true;
    return false;
}

// Whether a cell called the system, and nobody else is in between.
static bool is_called_by_cell(void* const* trace) {
    int i = 0;
    while (i < MAX_TRACE - 1 && author_of(trace[i]) == SYSTEM_CODE) i++;
    return author_of(trace[i]) == CELL_CODE;
}

// glibc keeps its allocator in one piece, with the unnamed functions just before the named ones.
COLD void locate_allocator(void) {
    const char* names[] = {"malloc", "free", "realloc", "calloc", "posix_memalign"};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(names); i++) {
        uintptr_t address = (uintptr_t)dlsym(RTLD_NEXT, names[i]);
        if (!address) continue;
        allocator.start = Py_MIN(allocator.start, address - (20 << 10));
        allocator.end = Py_MAX(allocator.end, address + (1 << 10));
    }
}

COLD PyObject* add_code(PyObject* module, PyObject* args) {
    Code* code = malloc(sizeof(Code));
    if (!code) return PyErr_NoMemory();
    if (!PyArg_ParseTuple(args, "kki", &code->start, &code->end, &code->author)) return NULL;
    code->next = known_code;
    known_code = code;
    Py_RETURN_NONE;
}
