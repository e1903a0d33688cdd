// What a cell's glue and the runtime know of each other.
#pragma once

#include <Python.h>
#include <setjmp.h>
#include <stdbool.h>

#ifndef JITMAGIC_API
#define JITMAGIC_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

// One attempt to call one overload.
typedef struct {
    const void* callable;
    PyObject* name;
    PyObject* temporaries;  // a list, when converted arguments must outlive the call
    bool convert;           // false in the first pass over several overloads
    int rejected;           // the argument that did not fit, or -1
} jitmagic_call;

typedef PyObject* (*jitmagic_entry)(void* thunk, PyObject* const* args, jitmagic_call* call);

typedef struct {
    const char* python;  // null when the type cannot cross
    const char* cpp;
} jitmagic_type;

typedef struct {
    jitmagic_entry entry;
    void* thunk;
    const void* callable;
    size_t callable_size;
    const jitmagic_type* types;  // the result, then the parameters
    size_t type_count;
} jitmagic_overload;

// The Python object around a C++ one.
typedef struct {
    PyObject ob_base;
    void* value;
    PyObject* kind;  // the bound class that `value` points to
    void* owner;     // null when C++ owns the value
    void (*release)(void* owner);
    PyObject* keep;  // what the value points into
    PyObject* weak_references;
    bool readonly;
    bool shared;  // `owner` is a std::shared_ptr<void>
} jitmagic_instance;

typedef struct {
    char kind;  // as in NumPy: b, i, u, f or c
    int item_size;
    int ndim;  // -1 for any
    bool writable;
    bool fortran;
} jitmagic_layout;

typedef struct {
    void* data;
    const Py_ssize_t* shape;
} jitmagic_view;

// A call in progress, and where to resume if it crashes.
typedef struct jitmagic_frame {
    const void* seal;  // its own address, until an overrun from below gets this far
    sigjmp_buf jump;
    struct jitmagic_frame* outer;
    PyObject* name;
    PyThreadState* released;
    int (*parallel_level)(void);
    volatile bool armed;  // the cell's code is running, and not Python's
    volatile bool abandoned;
    bool threaded;  // the cell starts threads, which may be using this stack
} jitmagic_frame;

JITMAGIC_API extern PyObject* jitmagic_hooks;

JITMAGIC_API PyObject* jitmagic_describe(const jitmagic_overload* overload);
JITMAGIC_API PyObject* jitmagic_wrap(PyObject* kind, void* value, bool readonly, void* owner,
                                     void (*release)(void*));
JITMAGIC_API void* jitmagic_upcast(PyObject* object, PyObject* kind);

// Returns a reference to the array that `view` looks at, or null with no error set.
JITMAGIC_API PyObject* jitmagic_load_array(PyObject* object, const jitmagic_layout* layout,
                                           bool convert, jitmagic_view* view);
// Takes over `base`. With none, the data is copied.
JITMAGIC_API PyObject* jitmagic_make_array(const jitmagic_layout* layout, jitmagic_view view,
                                           PyObject* base);

JITMAGIC_API void jitmagic_enter(jitmagic_frame* frame, bool release_gil);
JITMAGIC_API void jitmagic_run(jitmagic_frame* frame, void (*body)(void*), void* data);
JITMAGIC_API bool jitmagic_leave(jitmagic_frame* frame);  // false, with an error, after a crash
// Around a call back into Python.
JITMAGIC_API jitmagic_frame* jitmagic_suspend(PyGILState_STATE* gil);
JITMAGIC_API void jitmagic_resume(jitmagic_frame* frame, PyGILState_STATE gil);

#ifdef __cplusplus
}
#endif
