// NumPy's ufuncs, with loops that run under the guard. See binding/elementwise.py.
#pragma once

#include <numpy/ufuncobject.h>

typedef struct {
    PyObject* make;      // gives the function, when it is first needed
    Function* function;  // a compiled loop, or else one that takes a single element
    PyObject* name;
    Py_ssize_t overload, count;  // for the second kind; the count of arguments is 0 for the first
} Loop;

typedef struct {
    const Overload* overload;
    Py_ssize_t count;
    const npy_intp* steps;
} OneByOne;

static void call_one_by_one(void* given, void** data, void* length) {
    OneByOne* loop = given;
    jitmagic_thunk thunk = loop->overload->thunks[loop->overload->count - loop->count];
    void* places[loop->count + 1];
    for (npy_intp i = 0; i < *(npy_intp*)length; i++) {
        for (Py_ssize_t k = 0; k <= loop->count; k++)
            places[k] = (char*)data[k] + i * loop->steps[k];
        thunk(loop->overload->callee, places, places[loop->count]);
    }
}

static bool prepare_loop(Loop* loop) {
    if (!loop->function) Py_XDECREF(PyObject_CallNoArgs(loop->make));
    if (loop->function && loop->function->update)
        Py_XDECREF(function_catch_up(loop->function, NULL));
    return !PyErr_Occurred();
}

// NumPy may have released the GIL. It looks for an error only after the last call of this.
static void run_loop(char** data, const npy_intp* length, const npy_intp* steps, void* given) {
    Loop* loop = given;
    PyGILState_STATE gil = PyGILState_Ensure();
    if (!PyErr_Occurred() && !PyErr_CheckSignals() && prepare_loop(loop)) {
        const Overload* overload = &loop->function->overloads[loop->overload];
        const Library* library = overload->library;
        OneByOne each = {overload, loop->count, steps};
        calls_in_progress++;
        if (loop->count)
            guarded(library, library->call, call_one_by_one, &each, (void**)data, (void*)length,
                    loop->name);
        else
            guarded(library, library->call, overload->callee, data, (void**)steps, (void*)length,
                    loop->name);
        calls_in_progress--;
    }
    PyGILState_Release(gil);
}

// For Python: from arrays of NumPy's loops, of ours and of their types. `keep` has all of those.
COLD PyObject* new_ufunc(PyObject* module, PyObject* args) {
    PyUFuncGenericFunction* functions;
    void** loops;
    const char *types, *name, *doc;
    int count, inputs;
    PyObject* keep;
    if (!PyArg_ParseTuple(args, "nnniiyyO", &functions, &loops, &types, &count, &inputs, &name,
                          &doc, &keep) ||
        !have_numpy() || (!PyUFunc_API && _import_umath()))
        return NULL;
    for (int i = 0; i < count; i++) functions[i] = run_loop;
    PyObject* made = PyUFunc_FromFuncAndData(functions, loops, types, count, inputs, 1,
                                             PyUFunc_None, name, doc, 0);
    if (!made) return NULL;
    ((PyUFuncObject*)made)->obj = Py_NewRef(keep);
    if (!PyObject_GC_IsTracked(made)) PyObject_GC_Track(made);
    return made;
}
