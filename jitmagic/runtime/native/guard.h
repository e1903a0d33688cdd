// Tracks the calls in progress, so that a signal handler can abandon one.
#pragma once

#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#ifdef __linux__
#include <link.h>
#endif

#define SIGNAL_STACK_SIZE (256 << 10)
#define MAX_TRACE 32
#define STACK_GAP (256 << 10)

typedef struct {
    const char* cause;  // a key that the Python hook turns into a message
    char detail[512];
    void* trace[MAX_TRACE];
    int depth;
} Crash;

// A call in progress, and where to resume if it crashes.
typedef struct Frame {
    const void* seal;  // its own address, until an overrun from below gets this far
    sigjmp_buf jump;
    struct Frame* outer;
    const Library* library;
    PyObject* name;
    PyThreadState* released;
    char* base;           // of the stack that its code uses
    volatile bool armed;  // the cell's code is running, and not Python's
    volatile bool abandoned;
    volatile bool threw;
} Frame;

typedef struct Code {
    uintptr_t start, end;
    struct Code* next;
} Code;

PER_THREAD Frame* current;
PER_THREAD Crash* crash;  // set once the thread is prepared
PER_THREAD char *stack_bottom, *stack_top;
static pthread_key_t signal_stack_key;
static Code* cell_code;  // none in an exported package, which is not guarded

static volatile bool output_pending, stop_pending;
static void deliver_output(bool flush);
static void end_call_output(void);
static void end_stop(void);

static void free_signal_stack(void* memory) {
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    free(memory);
}

// A handler for stack overflow needs a stack of its own.
__attribute__((noinline)) static void prepare_thread(void) {
    crash = calloc(1, sizeof(Crash) + SIGNAL_STACK_SIZE);
    sigaltstack(&(stack_t){.ss_sp = crash + 1, .ss_size = SIGNAL_STACK_SIZE}, NULL);
    pthread_setspecific(signal_stack_key, crash);
#ifdef __linux__
    pthread_attr_t attributes;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, (void**)&stack_bottom, &size);
        stack_top = stack_bottom + size;
        pthread_attr_destroy(&attributes);
    }
#endif
}

static inline void enter(Frame* frame, const Library* library, PyObject* name) {
    if (__builtin_expect(!crash, 0)) prepare_thread();
    frame->seal = frame;
    frame->library = library;
    frame->name = name;
    frame->armed = frame->abandoned = frame->threw = false;
    frame->outer = current;
    frame->released = library->releases_gil ? PyEval_SaveThread() : NULL;
    current = frame;
}

// Code that overruns a local array writes up the stack: into this gap, and not into our frames.
__attribute__((noinline)) static void run(Frame* frame, jitmagic_catcher catcher,
                                          jitmagic_thunk thunk, void* callee, void** arguments,
                                          void* result) {
    bool roomy = stack_bottom && (char*)frame > stack_bottom + 8 * STACK_GAP;
    char gap[cell_code && roomy && !frame->outer ? STACK_GAP : 1];
    __asm__ volatile("" : : "r"(gap) : "memory");
    frame->base = gap;
    frame->armed = true;
    frame->threw = !catcher(callee, arguments, result, thunk);
    frame->armed = false;
}

__attribute__((noinline)) static void raise_crash(Frame* frame) {
    PyObject* trace = PyTuple_New(crash->depth);
    for (int i = 0; trace && i < crash->depth; i++)
        PyTuple_SET_ITEM(trace, i, PyLong_FromVoidPtr(crash->trace[i]));
    Py_XDECREF(PyObject_CallMethod(jitmagic_hooks, "crashed", "OsyNO",
                                   frame->name ? frame->name : Py_None, crash->cause, crash->detail,
                                   trace, frame->library->sources));
}

// False, with an error, after a crash.
static inline bool leave(Frame* frame) {
    current = frame->outer;
    if (frame->released) PyEval_RestoreThread(frame->released);
    if (stop_pending) end_stop();
    if (output_pending) end_call_output();
    if (frame->abandoned) raise_crash(frame);
    return !frame->abandoned;
}

static bool is_overrun(void) { return current && current->seal != current; }

static Frame* armed_frame(void) {
    return current && !is_overrun() && current->armed ? current : NULL;
}

static bool in_parallel_region(const Frame* frame) {
    return frame->library->parallel_level && frame->library->parallel_level() > 0;
}

__attribute__((noreturn)) static void abandon(Frame* frame, const char* cause, const char* detail) {
    frame->armed = false;
    frame->abandoned = true;
    crash->cause = cause;
    strncpy(crash->detail, detail, sizeof crash->detail - 1);
    siglongjmp(frame->jump, 1);
}

// Overflowing the stack is best noticed here, before any lock is taken or Python is entered.
static void require_stack(void) {
    Frame* frame = armed_frame();
    if (frame && stack_bottom && (char*)&frame < stack_bottom + (128 << 10) &&
        !in_parallel_region(frame)) {
        crash->depth = 0;
        abandon(frame, "stack", "");
    }
}

// Around a call back into Python.
static Frame* suspend(PyGILState_STATE* gil) {
    require_stack();
    Frame* frame = armed_frame();
    if (frame) frame->armed = false;
    *gil = PyGILState_Ensure();
    if (output_pending) deliver_output(false);
    return frame;
}

static void resume(Frame* frame, PyGILState_STATE gil) {
    PyGILState_Release(gil);
    if (frame) frame->armed = true;
}

static bool is_cell_code(uintptr_t address) {
    for (Code* code = cell_code; code; code = code->next)
        if (code->start <= address && address < code->end) return true;
    return false;
}

static uintptr_t program_counter(void* context) {
#if defined(__linux__) && defined(__x86_64__)
    return ((ucontext_t*)context)->uc_mcontext.gregs[REG_RIP];
#elif defined(__linux__) && defined(__aarch64__)
    return ((ucontext_t*)context)->uc_mcontext.pc;
#else
    return 0;
#endif
}

#ifdef __linux__
static int add_segments(struct dl_phdr_info* library, size_t size, void* path) {
    if (strcmp(library->dlpi_name, path) != 0) return 0;
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr)* segment = &library->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            Code* code = malloc(sizeof(Code));
            uintptr_t start = library->dlpi_addr + segment->p_vaddr;
            *code = (Code){start, start + segment->p_memsz, cell_code};
            cell_code = code;
        }
    }
    return 1;
}
#endif

// Marks the library that was loaded from this path as a cell.
static PyObject* add_code(PyObject* self, PyObject* path) {
#ifdef __linux__
    dl_iterate_phdr(add_segments, PyBytes_AsString(path));
#endif
    Py_RETURN_NONE;
}
