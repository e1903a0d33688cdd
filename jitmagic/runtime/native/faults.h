// Abandons a call that crashed where that is safe. Elsewhere it leaves a note, and passes on.
#pragma once

#include <fcntl.h>
#include <stdarg.h>

static const int fault_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
static struct sigaction earlier_handlers[NSIG];
static char note_path[PATH_MAX];
static pid_t watched_process;
static void (*earlier_terminate)(void);
PER_THREAD jitmagic_unwinding unwound;

// The heap may be damaged, so this uses none of it.
COLD void leave_note(const char* cause, const char* detail, const char* place) {
    int file =
        getpid() == watched_process ? open(note_path, O_WRONLY | O_CREAT | O_EXCL, 0600) : -1;
    if (file < 0) return;
    PyObject* name = current && !is_overrun() ? current->name : NULL;
    bool readable = name && PyUnicode_Check(name) && PyUnicode_IS_COMPACT_ASCII(name);
    const char* lines[] = {cause, place, readable ? PyUnicode_DATA(name) : "", detail};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(lines); i++)
        if (write(file, lines[i], strlen(lines[i])) < 0 || write(file, "\n", 1) < 0) break;
    close(file);
}

// Returns only if the call cannot be abandoned: true if the code may go on for now.
COLD bool fail(const char* cause, const char* detail, uintptr_t at) {
    void* trace[MAX_TRACE];
    Frame* frame = armed_frame();
    char armed = frame ? frame->armed : DISARMED;
    if (frame) frame->armed = DISARMED;  // no tick may abandon it for another reason
    trace_from(at, trace);
    bool allocating = passes_through(trace, ALLOCATOR_CODE);
    if (frame && !allocating) {
        set_crash(cause, detail);
        memcpy(me->crash.trace, trace, sizeof trace);
        abandon(frame);
    }
    if (frame) frame->armed = armed;
    if (frame && strcmp(cause, "stack") == 0 && stop_with_spare_stack())
        return memcpy(me->crash.trace, trace, sizeof trace), true;
    if (is_overrun())
        leave_note("overrun", "", "far");
    else
        leave_note(cause, detail,
                   allocating                         ? "allocator"
                   : passes_through(trace, CELL_CODE) ? "unguarded"
                                                      : "elsewhere");
    return false;
}

__attribute__((noreturn, cold)) static void fail_or_abort(const char* cause, const char* format,
                                                          ...) {
    char detail[512];
    va_list values;
    va_start(values, format);
    vsnprintf(detail, sizeof detail, format, values);
    va_end(values);
    fail(cause, detail, 0);
    abort();
}

static const char* cause_of(int number, char* address) {
    if (number == SIGABRT) return "abort";
    if (number == SIGFPE) return "division";
    if (number == SIGILL || number == SIGTRAP) return "trap";
    if (address < (char*)(64 << 10)) return "null";
    char* bottom = me ? me->stack_bottom : NULL;
    return bottom && address < bottom + (64 << 10) && address > bottom - (1 << 20) ? "stack"
                                                                                   : "memory";
}

COLD void on_fault(int number, siginfo_t* info, void* context) {
    if (unwinding) siglongjmp(*unwinding, 1);
    bool sent = info->si_code <= 0;
    if (!sent || info->si_pid == getpid()) {
        const char* cause = cause_of(number, has_address(info) ? info->si_addr : (char*)-1);
        if (fail(cause, "", program_counter(context))) return;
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

jitmagic_unwinding* jitmagic_unwound(void) { return &unwound; }

void jitmagic_replaced_terminate(void (*handler)(void)) {
    if (author_of(handler) != CELL_CODE) earlier_terminate = handler;
}

void jitmagic_terminate(bool (*take_exception)(void)) {
    Frame* frame = jitmagic_pause(false);
    if (!frame) earlier_terminate ? earlier_terminate() : (void)0, abort();
    void* passed = unwound.at;
    bool has_exception = take_exception();
    // The cell's own exception may not leave a noexcept function. Anything else should come out.
    bool is_own = has_exception && strcmp(thrown.kind, "subscript") &&
                  strcmp(thrown.kind, "interrupt") && !thrown.exception;
    set_crash(has_exception ? "terminate" : "no exception", has_exception ? thrown.text ?: "" : "");
    trace_from(0, me->crash.trace);
    // Clang calls std::terminate through a function at which a trace ends.
    if (has_exception && !me->crash.trace[MAX_TRACE - 1]) me->crash.trace[MAX_TRACE - 1] = passed;
    if (has_exception && (frame->is_share || !is_own))
        me->crash.thrown = thrown;
    else if (has_exception)
        free(thrown.text);
    abandon(frame);
}

COLD PyObject* watch_faults(PyObject* module, PyObject* path) {
    void* first;
    backtrace(&first, 1);  // its first use loads a library, which a handler may not do
    snprintf(note_path, sizeof note_path, "%s", PyBytes_AsString(path));
    watched_process = getpid();
    locate_allocator();
    watch_ticks();
    if (!me) prepare_thread();
    struct sigaction action = {.sa_sigaction = on_fault,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(fault_signals); i++)
        sigaction(fault_signals[i], &action, &earlier_handlers[fault_signals[i]]);
    Py_RETURN_NONE;
}
