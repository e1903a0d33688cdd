// The part of jitmagic that cannot be Python: the call path, signal handlers and C's output.
// It is built once and shared by every cell. Decisions are left to the Python hooks.
#define _GNU_SOURCE 1
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "jitmagic_abi.h"
#include "jitmagic_cython.h"

// A signal handler may not allocate, as the first use of other thread-local storage does.
#define PER_THREAD static __thread __attribute__((tls_model("initial-exec")))
// Cells are linked with --wrap for each of these, so no other code in the process changes.
// The linker's list is read from the headers.
#define WRAP(name) __wrap_##name
#define HOT __attribute__((always_inline)) static inline

// A first cell waits for this to compile, so what seldom runs is not optimised.
#ifdef __clang__
#define COLD __attribute__((noinline, optnone)) static
#define BEGIN_COLD _Pragma("clang optimize off")
#define END_COLD _Pragma("clang optimize on")
#else
#define COLD __attribute__((noinline, optimize("O0"))) static
#define BEGIN_COLD _Pragma("GCC push_options") _Pragma("GCC optimize(\"O0\")")
#define END_COLD _Pragma("GCC pop_options")
#endif

static PyObject* jitmagic_hooks;

__attribute__((noreturn)) static void fail_or_abort(const char* cause, const char* format, ...);

#include "descriptions.h"
#include "system.h"
#include "code.h"
#include "threads.h"
#include "guard.h"
#include "heap.h"
#include "places.h"
#include "owners.h"
#include "exceptions.h"
#include "arrays.h"
#include "numbers.h"
#include "instance.h"
#include "tracing.h"
#include "accesses.h"
#include "loading.h"
#include "dumping.h"
#include "callbacks.h"
BEGIN_COLD
#include "stubs.h"
#include "writing.h"
END_COLD
#include "calls.h"
#include "relinking.h"
#include "careful.h"
#include "function.h"
#include "dispatch.h"
#include "ufuncs.h"
#include "locks.h"
#include "output.h"
BEGIN_COLD
#include "shares.h"
#include "input.h"
#include "interrupts.h"
#include "faults.h"
#include "wrappers.h"
#ifdef JITMAGIC_SIGNALS_THREADS
#include "sampling.h"
#endif
END_COLD
#include "entries.h"

static PyObject* set_hooks(PyObject* self, PyObject* hooks) {
    Py_XSETREF(jitmagic_hooks, Py_NewRef(hooks));
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"set_hooks", set_hooks, METH_O},
    {"load_pointer", load_pointer, METH_VARARGS},
    {"dump_pointer", dump_pointer, METH_VARARGS},
    {"refer", refer, METH_VARARGS},
    {"instances_within", instances_within, METH_VARARGS},
    {"count_calls", count_calls, METH_NOARGS},
    {"stack_of_call", stack_of_call, METH_NOARGS},
    {"trace", trace, METH_VARARGS},
    {"extent", extent, METH_O},
    {"borrow_owner", borrow_owner, METH_VARARGS},
    {"held_objects", held_objects, METH_NOARGS},
    {"open_stub", open_stub, METH_VARARGS},
    {"close_stub", close_stub, METH_O},
    {"new_ufunc", new_ufunc, METH_VARARGS},
    {"finalize", finalize, METH_VARARGS},
    {"thread_watch", thread_watch, METH_NOARGS},
    {"watch_faults", watch_faults, METH_O},
    {"watch_interrupts", watch_interrupts, METH_O},
    {"add_code", add_code, METH_VARARGS},
    {"call_guarded", call_guarded, METH_VARARGS},
    {"initialise", initialise, METH_VARARGS},
#ifdef JITMAGIC_WRAPS
    {"reset_files", reset_files, METH_NOARGS},
#endif
#ifdef JITMAGIC_SIGNALS_THREADS
    {"start_sampling", start_sampling, METH_NOARGS},
    {"stop_sampling", stop_sampling, METH_NOARGS},
#endif
    {"take_output", take_output, METH_NOARGS},
    {"limit_output", limit_output, METH_O},
    {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_jitmagic_runtime", NULL, -1, methods};

// In an exported package, this must come before the globals of the code that it serves.
__attribute__((constructor(101))) static void reserve_tables(void) {
    pthread_key_create(&thread_key, end_thread);
    zones = reserve(ZONES * sizeof *zones);
    buckets = reserve(BUCKETS * sizeof *buckets);
}

PyMODINIT_FUNC PyInit__jitmagic_runtime(void) {
    PyObject* module = PyModule_Create(&definition);
    if (!buckets || !zones) return PyErr_NoMemory();
    if (!(watch_counts = PyDict_New())) return NULL;
    if (!module || PyModule_AddType(module, &FunctionType) ||
        PyModule_AddType(module, &InstanceType) || PyModule_AddType(module, &DispatcherType))
        return NULL;
    cython_title = PyUnicode_InternFromString("Cython code");
    if (!(unbound_library.sources = PyDict_New())) return NULL;
    pthread_atfork(NULL, NULL, forget_other_threads);
    pthread_atfork(NULL, NULL, forget_output);
    pthread_atfork(lock_buckets, unlock_buckets, unlock_buckets);
    return module;
}
