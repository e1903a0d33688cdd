// A bound function: matches arguments to an overload and calls it.
#pragma once

#include <structmember.h>

typedef struct {
    jitmagic_entry entry;
    void* thunk;
    const char* callable;
    PyObject* names;     // a tuple with each parameter's name
    PyObject* defaults;  // a tuple with None or a function that makes the default
    PyObject* after;     // None, or a function of the result, the arguments and the temporaries
} Overload;

typedef struct {
    PyObject ob_base;
    vectorcallfunc vectorcall;
    PyObject* dict;
    PyObject* weak_references;
    PyObject* details;  // the Python half: its signature, and what to say about a mismatch
    PyObject* name;
    PyObject* table;  // owns what the overloads refer to
    Overload* overloads;
    Py_ssize_t count;
    Py_ssize_t plain_arity;  // -1 if there are several overloads, or a hook to run after
} Function;

PyObject* jitmagic_describe(const jitmagic_overload* overload) {
    PyObject* types = PyTuple_New(overload->type_count);
    for (size_t i = 0; types && i < overload->type_count; i++) {
        const jitmagic_type* type = &overload->types[i];
        PyTuple_SET_ITEM(types, i, Py_BuildValue("ss", type->python, type->cpp));
    }
    return Py_BuildValue("KKy#N", (unsigned long long)overload->entry,
                         (unsigned long long)overload->thunk, overload->callable,
                         (Py_ssize_t)overload->callable_size, types);
}

static PyObject* tuple_of(PyObject* const* items, Py_ssize_t count) {
    PyObject* tuple = PyTuple_New(count);
    for (Py_ssize_t i = 0; tuple && i < count; i++) PyTuple_SET_ITEM(tuple, i, Py_NewRef(items[i]));
    return tuple;
}

static inline PyObject* call_in_order(const Overload* overload, PyObject* const* args,
                                      jitmagic_call* call) {
    call->callable = overload->callable;
    call->rejected = -1;
    call->temporaries = NULL;
    if (overload->after == Py_None) return overload->entry(overload->thunk, args, call);
    if (!(call->temporaries = PyList_New(0))) return NULL;
    PyObject* result = overload->entry(overload->thunk, args, call);
    if (result)
        result = PyObject_CallFunction(overload->after, "NNO", result,
                                       tuple_of(args, PyTuple_GET_SIZE(overload->names)),
                                       call->temporaries);
    Py_DECREF(call->temporaries);
    return result;
}

// Puts keywords and defaults in their places. `rejected` is past the end if they do not fit.
static PyObject* call_arranged(const Overload* overload, PyObject* const* args, Py_ssize_t given,
                               PyObject* keywords, jitmagic_call* call) {
    Py_ssize_t count = PyTuple_GET_SIZE(overload->names);
    Py_ssize_t unplaced = keywords ? PyTuple_GET_SIZE(keywords) : 0;
    PyObject* arranged[count + 1];
    call->rejected = count;
    if (given > count) return NULL;
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject* name = PyTuple_GET_ITEM(overload->names, i);
        arranged[i] = i < given ? args[i] : NULL;
        for (Py_ssize_t k = 0; !arranged[i] && unplaced && k < PyTuple_GET_SIZE(keywords); k++) {
            PyObject* keyword = PyTuple_GET_ITEM(keywords, k);
            if (keyword == name || PyUnicode_Compare(keyword, name) == 0) {
                arranged[i] = args[given + k];
                unplaced--;
            }
        }
        if (!arranged[i] && PyTuple_GET_ITEM(overload->defaults, i) == Py_None) return NULL;
    }
    if (unplaced) return NULL;
    call->rejected = -1;
    Py_ssize_t ready = 0;
    for (; ready < count; ready++) {
        PyObject* make_default = PyTuple_GET_ITEM(overload->defaults, ready);
        arranged[ready] =
            arranged[ready] ? Py_NewRef(arranged[ready]) : PyObject_CallNoArgs(make_default);
        if (!arranged[ready]) break;
    }
    PyObject* result = ready == count ? call_in_order(overload, arranged, call) : NULL;
    while (ready) Py_DECREF(arranged[--ready]);
    return result;
}

__attribute__((noinline)) static PyObject* mismatch(Function* self, PyObject* const* args,
                                                    Py_ssize_t given, PyObject* keywords,
                                                    int rejected) {
    Py_ssize_t total = given + (keywords ? PyTuple_GET_SIZE(keywords) : 0);
    return PyObject_CallMethod(self->details, "mismatch", "ONOi", self, tuple_of(args, total),
                               keywords ? keywords : Py_None, rejected);
}

__attribute__((noinline)) static PyObject* call_any(PyObject* object, PyObject* const* args,
                                                    size_t flagged_count, PyObject* keywords) {
    Function* self = (Function*)object;
    Py_ssize_t given = PyVectorcall_NARGS(flagged_count);
    jitmagic_call call = {.name = self->name};
    for (int pass = self->count > 1 ? 0 : 1; pass < 2; pass++) {
        call.convert = pass;
        for (Py_ssize_t i = 0; i < self->count; i++) {
            const Overload* overload = &self->overloads[i];
            PyObject* result = !keywords && given == PyTuple_GET_SIZE(overload->names)
                                   ? call_in_order(overload, args, &call)
                                   : call_arranged(overload, args, given, keywords, &call);
            if (call.rejected < 0) return result;
        }
    }
    return mismatch(self, args, given, keywords, call.rejected);
}

// The usual call: the only overload, with all of its arguments in order.
static PyObject* function_call(PyObject* object, PyObject* const* args, size_t flagged_count,
                               PyObject* keywords) {
    Function* self = (Function*)object;
    if (!keywords && PyVectorcall_NARGS(flagged_count) == self->plain_arity) {
        const Overload* only = self->overloads;
        jitmagic_call call = {only->callable, self->name, NULL, true, -1};
        PyObject* result = only->entry(only->thunk, args, &call);
        return call.rejected < 0 ? result
                                 : mismatch(self, args, self->plain_arity, NULL, call.rejected);
    }
    return call_any(object, args, flagged_count, keywords);
}

static PyObject* function_new(PyTypeObject* type, PyObject* args, PyObject* keywords) {
    PyObject *name, *details, *table;
    if (!PyArg_ParseTuple(args, "UOO!", &name, &details, &PyTuple_Type, &table)) return NULL;
    Function* self = (Function*)type->tp_alloc(type, 0);
    if (!self) return NULL;
    self->vectorcall = function_call;
    self->name = Py_NewRef(name);
    self->details = Py_NewRef(details);
    self->table = Py_NewRef(table);
    self->count = PyTuple_GET_SIZE(table);
    self->overloads = PyMem_Calloc(self->count, sizeof(Overload));
    for (Py_ssize_t i = 0; self && i < self->count; i++) {
        Overload* overload = &self->overloads[i];
        Py_ssize_t size;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(table, i), "KKy#OOO", &overload->entry,
                              &overload->thunk, &overload->callable, &size, &overload->names,
                              &overload->defaults, &overload->after))
            Py_CLEAR(self);
    }
    if (self) {
        bool plain = self->count == 1 && self->overloads->after == Py_None;
        self->plain_arity = plain ? PyTuple_GET_SIZE(self->overloads->names) : -1;
    }
    return (PyObject*)self;
}

static int function_traverse(Function* self, visitproc visit, void* arg) {
    Py_VISIT(self->dict);
    Py_VISIT(self->details);
    Py_VISIT(self->table);
    return 0;
}

static void function_dealloc(Function* self) {
    PyObject_GC_UnTrack(self);
    PyObject_ClearWeakRefs((PyObject*)self);
    Py_XDECREF(self->dict);
    Py_DECREF(self->name);
    Py_DECREF(self->details);
    Py_DECREF(self->table);
    PyMem_Free(self->overloads);
    PyObject_GC_Del(self);
}

static PyObject* function_bind(PyObject* self, PyObject* instance, PyObject* type) {
    return instance && instance != Py_None ? PyMethod_New(self, instance) : Py_NewRef(self);
}

static PyObject* function_repr(Function* self) { return PyObject_Repr(self->details); }

static PyObject* function_signature(Function* self, void* closure) {
    return PyObject_CallMethod(self->details, "signature", NULL);
}

static PyObject* function_reduce(Function* self, PyObject* unused) {
    return PyObject_CallMethod(self->details, "reduce", NULL);
}

static PyTypeObject FunctionType = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "jitmagic.Function",
    .tp_basicsize = sizeof(Function),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL |
                Py_TPFLAGS_METHOD_DESCRIPTOR,
    .tp_new = function_new,
    .tp_dealloc = (destructor)function_dealloc,
    .tp_traverse = (traverseproc)function_traverse,
    .tp_call = PyVectorcall_Call,
    .tp_descr_get = function_bind,
    .tp_repr = (reprfunc)function_repr,
    .tp_vectorcall_offset = offsetof(Function, vectorcall),
    .tp_dictoffset = offsetof(Function, dict),
    .tp_weaklistoffset = offsetof(Function, weak_references),
    .tp_methods =
        (PyMethodDef[]){{"__reduce__", (PyCFunction)function_reduce, METH_NOARGS}, {NULL}},
    .tp_members =
        (PyMemberDef[]){{"_jit_details", T_OBJECT, offsetof(Function, details), READONLY}, {NULL}},
    .tp_getset = (PyGetSetDef[]){{"__signature__", (getter)function_signature},
                                 {"__dict__", PyObject_GenericGetDict},
                                 {NULL}},
};
