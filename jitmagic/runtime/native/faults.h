// Abandons a call that crashed where that is safe. Elsewhere it leaves a note, and passes on.
#pragma once

#include <dlfcn.h>
#include <fcntl.h>

static const int fault_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
static struct sigaction earlier_handlers[NSIG];
static char note_folder[PATH_MAX];
static uintptr_t allocator_start, allocator_end;
PER_THREAD sigjmp_buf* unwinding;

static bool is_allocator(uintptr_t address) {
    return allocator_start <= address && address < allocator_end;
}

static bool passes_through(void* const* trace, int depth, bool (*test)(uintptr_t)) {
    while (depth--)
        if (test((uintptr_t)trace[depth])) return true;
    return false;
}

static void leave_note(const char* cause, const char* detail, const char* place) {
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/%d", note_folder, (int)getpid());
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (file < 0) return;
    PyObject* name = current && !is_overrun() ? current->name : NULL;
    bool readable = name && PyUnicode_IS_COMPACT_ASCII(name);
    dprintf(file, "%s\n%s\n%s\n%s", cause, place, readable ? (char*)PyUnicode_DATA(name) : "",
            detail);
    close(file);
}

// Returns only if the call cannot be abandoned: true if the code may go on for now.
static bool fail(const char* cause, const char* detail, uintptr_t at) {
    void* trace[MAX_TRACE] = {0};
    sigjmp_buf damaged;  // a smashed stack makes the unwinder fault as well
    unwinding = &damaged;
    if (!sigsetjmp(damaged, 0)) backtrace(trace, MAX_TRACE);
    unwinding = NULL;
    for (int i = 0; at && i < MAX_TRACE; i++)
        if (trace[i] == (void*)at) trace[i] = (void*)(at + 1);  // as if it were a return address

    Frame* frame = armed_frame();
    bool allocating = passes_through(trace, MAX_TRACE, is_allocator);
    if (frame && !in_parallel_region(frame)) {
        if (!allocating) {
            memcpy(crash->trace, trace, sizeof trace);
            crash->depth = MAX_TRACE;
            abandon(frame, cause, detail);
        }
        if (strcmp(cause, "stack") == 0 && stop_with_spare_stack()) return true;
    }
    if (is_overrun())
        leave_note("overrun", "", "far");
    else if (frame || passes_through(trace, MAX_TRACE, is_cell_code))
        leave_note(cause, detail, allocating ? "allocator" : frame ? "parallel" : "unguarded");
    return false;
}

static const char* cause_of(int number, char* address) {
    if (number == SIGABRT) return "abort";
    if (number == SIGFPE) return "division";
    if (number == SIGILL || number == SIGTRAP) return "trap";
    if (address < (char*)4096) return "null";
    bool at_bottom = address < stack_bottom + (64 << 10) && address > stack_bottom - (1 << 20);
    return stack_bottom && at_bottom ? "stack" : "memory";
}

static void on_fault(int number, siginfo_t* info, void* context) {
    if (unwinding) siglongjmp(*unwinding, 1);
    bool sent = info->si_code <= 0;
    if (!sent || info->si_pid == getpid()) {
#ifdef __linux__
        bool addressed = !sent && info->si_code != SI_KERNEL;
#else
        bool addressed = !sent;
#endif
        const char* cause = cause_of(number, addressed ? info->si_addr : (char*)-1);
        // An exception that cannot leave a function ends in abort().
        Frame* frame = number == SIGABRT ? armed_frame() : NULL;
        const char* bad_index = frame ? frame->library->take_bad_index() : NULL;
        if (fail(bad_index ? "index" : cause, bad_index ?: "", program_counter(context))) return;
    }
    struct sigaction* earlier = &earlier_handlers[number];
    if (earlier->sa_handler == SIG_DFL || earlier->sa_handler == SIG_IGN) {
        sigaction(number, earlier, NULL);
        raise(number);
    } else if (earlier->sa_flags & SA_SIGINFO) {
        earlier->sa_sigaction(number, info, context);
    } else {
        earlier->sa_handler(number);
    }
}

// glibc keeps its allocator in one piece, with the unnamed functions just before the named ones.
static void locate_allocator(void) {
    const char* names[] = {"malloc", "free", "realloc", "calloc", "posix_memalign"};
    allocator_start = UINTPTR_MAX;
    for (size_t i = 0; i < Py_ARRAY_LENGTH(names); i++) {
        uintptr_t address = (uintptr_t)dlsym(RTLD_NEXT, names[i]);
        if (!address) continue;
        allocator_start = Py_MIN(allocator_start, address - (20 << 10));
        allocator_end = Py_MAX(allocator_end, address + (1 << 10));
    }
}

static PyObject* watch_faults(PyObject* self, PyObject* folder) {
    void* first;
    backtrace(&first, 1);  // its first use loads a library, which a handler may not do
    snprintf(note_folder, sizeof note_folder, "%s", PyBytes_AsString(folder));
    locate_allocator();
    if (!crash) prepare_thread();
    struct sigaction action = {.sa_sigaction = on_fault,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(fault_signals); i++)
        sigaction(fault_signals[i], &action, &earlier_handlers[fault_signals[i]]);
    Py_RETURN_NONE;
}
