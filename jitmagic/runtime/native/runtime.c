// The part of jitmagic that cannot be Python: the call path, signal handlers and C's output.
// It is built once and shared by every cell. Decisions are left to the Python hooks.
#define _GNU_SOURCE 1
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "jitmagic_abi.h"

static PyObject* jitmagic_hooks;

#include "descriptions.h"
#include "guard.h"
#include "owners.h"
#include "exceptions.h"
#include "arrays.h"
#include "numbers.h"
#include "instance.h"
#include "loading.h"
#include "dumping.h"
#include "callbacks.h"
#include "calls.h"
#include "function.h"
#include "output.h"
#include "interrupts.h"
#include "faults.h"
#include "wrappers.h"

static PyObject* set_hooks(PyObject* self, PyObject* hooks) {
    Py_XSETREF(jitmagic_hooks, Py_NewRef(hooks));
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"set_hooks", set_hooks, METH_O},
    {"load_pointer", load_pointer, METH_VARARGS},
    {"dump_pointer", dump_pointer, METH_VARARGS},
    {"watch_faults", watch_faults, METH_O},
    {"watch_interrupts", watch_interrupts, METH_NOARGS},
    {"add_code", add_code, METH_O},
    {"take_output", take_output, METH_NOARGS},
    {"limit_output", limit_output, METH_O},
    {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_jitmagic_runtime", NULL, -1, methods};

PyMODINIT_FUNC PyInit__jitmagic_runtime(void) {
    PyObject* module = PyModule_Create(&definition);
    if (!module || PyModule_AddType(module, &FunctionType) ||
        PyModule_AddType(module, &InstanceType))
        return NULL;
    pthread_key_create(&signal_stack_key, free_signal_stack);
    pthread_atfork(NULL, NULL, forget_output);
    pthread_atfork(lock_buckets, unlock_buckets, unlock_buckets);
    return module;
}
