// The base of a template in Python. It remembers which instance each kind of arguments led to.
#pragma once

#define MOST_REMEMBERED 8  // arguments of a call, and calls of a template

typedef struct {
    PyObject ob_base;
    vectorcallfunc vectorcall;
    PyObject*
        known;  // a list of tuples: the arguments' sorts as bytes, a function, and their types
} Dispatcher;

// All that deduction looks at in it, or 0 if that takes more than one word.
static inline uintptr_t sort_of(PyObject* object) {
    uintptr_t type = (uintptr_t)Py_TYPE(object);
    if (PyFloat_CheckExact(object) || PyLong_CheckExact(object) || PyBool_Check(object) ||
        PyComplex_CheckExact(object) || PyUnicode_CheckExact(object))
        return type;
    if (PyArray_API && PyArray_CheckExact(object)) {
        PyArrayObject* array = (PyArrayObject*)object;
        if (!PyArray_ISNUMBER(array) || !PyArray_ISNOTSWAPPED(array)) return 0;
        return PyArray_NDIM(array) << 16 | PyArray_TYPE(array) << 8 |
               PyArray_ISWRITEABLE(array) << 2 | 2;
    }
    if (PyObject_TypeCheck(object, &InstanceType)) return type | ((Instance*)object)->readonly;
    return PyArray_API && PyArray_IsScalar(object, Number) ? type : 0;
}

static inline bool find_sorts(PyObject* const* args, Py_ssize_t count, uintptr_t* sorts) {
    for (Py_ssize_t i = 0; i < count; i++)
        if (i == MOST_REMEMBERED || !(sorts[i] = sort_of(args[i]))) return false;
    return true;
}

static PyObject* dispatch(PyObject* self, PyObject* const* args, size_t flagged_count,
                          PyObject* keywords) {
    Py_ssize_t count = PyVectorcall_NARGS(flagged_count);
    PyObject *known = ((Dispatcher*)self)->known, *function = NULL;
    uintptr_t sorts[MOST_REMEMBERED];
    bool is_plain = !keywords && find_sorts(args, count, sorts);
    for (Py_ssize_t n = 0; is_plain && !function && n < PyList_GET_SIZE(known); n++) {
        PyObject* const* call = ((PyTupleObject*)PyList_GET_ITEM(known, n))->ob_item;
        const uintptr_t* theirs = (uintptr_t*)PyBytes_AS_STRING(call[0]);
        Py_ssize_t same = 0;
        if (PyBytes_GET_SIZE(call[0]) != count * sizeof *sorts) continue;
        while (same < count && sorts[same] == theirs[same]) same++;
        if (same == count) function = Py_NewRef(call[1]);
    }
    if (!function && !(function = PyObject_GetAttrString(self, "_call"))) return NULL;
    PyObject* result = PyObject_Vectorcall(function, args, flagged_count, keywords);
    Py_DECREF(function);
    return result;
}

// For Python: a function, a tuple of arguments, and what keeps their types alive.
COLD PyObject* dispatcher_remember(Dispatcher* self, PyObject* args) {
    PyObject *function, *given, *types;
    uintptr_t sorts[MOST_REMEMBERED];
    if (!PyArg_ParseTuple(args, "OO!O", &function, &PyTuple_Type, &given, &types)) return NULL;
    Py_ssize_t count = PyTuple_GET_SIZE(given);
    if (PyList_GET_SIZE(self->known) == MOST_REMEMBERED ||
        !find_sorts(((PyTupleObject*)given)->ob_item, count, sorts))
        Py_RETURN_NONE;
    PyObject* call = Py_BuildValue("y#OO", sorts, count * sizeof *sorts, function, types);
    bool is_kept = call && !PyList_Append(self->known, call);
    Py_XDECREF(call);
    return is_kept ? Py_None : NULL;
}

COLD PyObject* dispatcher_new(PyTypeObject* type, PyObject* args, PyObject* keywords) {
    Dispatcher* self = (Dispatcher*)type->tp_alloc(type, 0);
    if (self) self->vectorcall = dispatch;
    if (self && !(self->known = PyList_New(0))) Py_CLEAR(self);
    return (PyObject*)self;
}

COLD int dispatcher_traverse(Dispatcher* self, visitproc visit, void* arg) {
    Py_VISIT(self->known);
    return 0;
}

COLD void dispatcher_dealloc(Dispatcher* self) {
    PyObject_GC_UnTrack(self);
    Py_XDECREF(self->known);
    Py_TYPE(self)->tp_free(self);
}

static PyTypeObject DispatcherType = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "jitmagic.Dispatcher",
    .tp_basicsize = sizeof(Dispatcher),
    .tp_flags =
        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_new = dispatcher_new,
    .tp_dealloc = (destructor)dispatcher_dealloc,
    .tp_traverse = (traverseproc)dispatcher_traverse,
    .tp_call = PyVectorcall_Call,
    .tp_vectorcall_offset = offsetof(Dispatcher, vectorcall),
    .tp_methods =
        (PyMethodDef[]){{"_remember", (PyCFunction)dispatcher_remember, METH_VARARGS}, {NULL}},
};
