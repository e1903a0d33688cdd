// A bound function: matches arguments to an overload and calls it.
#pragma once

#define MOST_NUMBERS 8

typedef struct {
    PyObject ob_base;
    vectorcallfunc vectorcall;
    PyObject* dict;
    PyObject* weak_references;
    PyObject* details;  // the Python half: it owns the overloads, and explains a mismatch
    PyObject* name;
    PyObject* ufunc;  // null, or what applies it to arrays, for this many arguments
    Py_ssize_t ufunc_count;
    PyObject* update;  // null, or what to call first, since its code is outdated
    const Overload* overloads;
    Py_ssize_t count;
    // For call_with_numbers, which would spend most of its time following pointers to these.
    struct {
        const Library* library;
        jitmagic_catcher catcher;
        jitmagic_thunk thunk;
        void* callee;
        Py_ssize_t count;
        Layout result, parameters[MOST_NUMBERS];
    } plain;
} Function;

// Puts keywords in their places. C++ itself supplies the defaults after the last argument.
__attribute__((noinline)) static PyObject* call_arranged(Function* self, const Overload* overload,
                                                         PyObject* const* args, Py_ssize_t given,
                                                         PyObject* keywords, Level level,
                                                         int* rejected) {
    Py_ssize_t unplaced = keywords ? PyTuple_GET_SIZE(keywords) : 0, count = 0, ready = 0;
    PyObject* arranged[overload->count + 1];
    *rejected = overload->count;
    if (given > overload->count) return NULL;
    for (; count < given || (unplaced && count < overload->count); count++) {
        PyObject* name = PyTuple_GET_ITEM(overload->names, count);
        arranged[count] = count < given ? args[count] : NULL;
        for (Py_ssize_t k = 0; !arranged[count] && k < PyTuple_GET_SIZE(keywords); k++) {
            PyObject* keyword = PyTuple_GET_ITEM(keywords, k);
            if (keyword == name || PyUnicode_Compare(keyword, name) == 0) {
                arranged[count] = args[given + k];
                unplaced--;
            }
        }
        if (!arranged[count] && PyTuple_GET_ITEM(overload->defaults, count) == Py_None) return NULL;
    }
    if (unplaced || count < overload->required) return NULL;
    *rejected = FITTED;
    for (; ready < count; ready++) {
        PyObject* make_default = PyTuple_GET_ITEM(overload->defaults, ready);
        arranged[ready] =
            arranged[ready] ? Py_NewRef(arranged[ready]) : PyObject_CallNoArgs(make_default);
        if (!arranged[ready]) break;
    }
    PyObject* result = ready == count
                           ? call_in_order(self->name, overload, arranged, count, level, rejected)
                           : NULL;
    while (ready) Py_DECREF(arranged[--ready]);
    return result;
}

static PyObject* function_call(PyObject* object, PyObject* const* args, size_t flagged_count,
                               PyObject* keywords) {
    Function* self = (Function*)object;
    Py_ssize_t given = PyVectorcall_NARGS(flagged_count);
    int rejected = 0;
    for (int level = self->count > 1 ? EXACT : ANY; level <= ANY; level++)
        for (const Overload* one = self->overloads; one < self->overloads + self->count; one++) {
            PyObject* result =
                !keywords && given <= one->count && given >= one->required
                    ? call_in_order(self->name, one, args, given, level, &rejected)
                    : call_arranged(self, one, args, given, keywords, level, &rejected);
            if (rejected == FITTED) return result;
            given_array_count = 0;
        }
    bool has_array = false;
    for (Py_ssize_t i = 0; self->ufunc && given == self->ufunc_count && !keywords; i++) {
        if (i == given && has_array) return PyObject_Vectorcall(self->ufunc, args, given, NULL);
        if (i == given) break;
        if (!PyArray_CheckExact(args[i]) && !PyFloat_CheckExact(args[i]) &&
            !PyLong_CheckExact(args[i]))
            break;
        has_array |= PyArray_CheckExact(args[i]);
    }
    Py_ssize_t total = given + (keywords ? PyTuple_GET_SIZE(keywords) : 0);
    return PyObject_CallMethod(self->details, "mismatch", "ONOi", self,
                               tuple_of(args, total, total), keywords ? keywords : Py_None,
                               rejected);
}

// Numbers need no choice of overload, no care for pointers, and no clean-up.
static PyObject* call_with_numbers(PyObject* object, PyObject* const* args, size_t flagged_count,
                                   PyObject* keywords) {
    const Function* self = (Function*)object;
    Py_ssize_t count = PyVectorcall_NARGS(flagged_count);
    _Alignas(16) char slots[MOST_NUMBERS + 1][sizeof(long double[2])];
    void* values[MOST_NUMBERS];
    if (keywords || count != self->plain.count)
        return function_call(object, args, flagged_count, keywords);
    for (Py_ssize_t i = 0; i < count; i++)
        if (!load_builtin_number(&self->plain.parameters[i], args[i], values[i] = slots[i + 1],
                                 ANY))
            return function_call(object, args, flagged_count, keywords);
    Layout result = self->plain.result;  // the call may see the function rebuilt
    calls_in_progress++;
    bool returned = guarded(self->plain.library, self->plain.catcher, self->plain.thunk,
                            self->plain.callee, values, slots, self->name);
    calls_in_progress--;
    return !returned ? NULL : result.kind ? dump_number(&result, slots) : Py_None;
}

COLD void take_overloads(Function* self, const Overload* one, Py_ssize_t count) {
    self->overloads = one, self->count = count, self->vectorcall = function_call;
    if (count != 1 || one->count > MOST_NUMBERS || one->careful || one->moves_pointers ||
        one->result->method > NUMBER)
        return;
    self->plain = (__typeof__(self->plain)){one->library, one->library->call, one->thunks[0],
                                            one->callee, one->count};
    if (one->result->method == NUMBER) self->plain.result = one->result->layout;
    for (Py_ssize_t i = 0; i < one->count; i++) {
        if (one->arguments[i].converter->method != NUMBER) return;
        self->plain.parameters[i] = one->arguments[i].converter->layout;
    }
    self->vectorcall = call_with_numbers;
}

// For whatever is about to use its code.
COLD PyObject* function_catch_up(Function* self, PyObject* unused) {
    if (!self->update) Py_RETURN_NONE;
    PyObject *update = Py_NewRef(self->update), *newest = PyObject_CallNoArgs(update);
    Py_DECREF(update);
    if (!newest) return NULL;
    const Function* other = (Function*)newest;
    take_overloads(self, other->overloads, other->count);
    // A call that is in progress goes on using the old overloads.
    if (calls_in_progress && self != other)
        PyObject_SetAttrString(other->details, "replaced", self->details);
    Py_SETREF(self->details, Py_NewRef(other->details));
    Py_CLEAR(self->update);
    Py_CLEAR(self->ufunc);
    Py_DECREF(newest);
    Py_RETURN_NONE;
}

COLD PyObject* call_outdated(PyObject* self, PyObject* const* args, size_t count,
                             PyObject* keywords) {
    PyObject* done = function_catch_up((Function*)self, NULL);
    return done ? (Py_DECREF(done), function_call(self, args, count, keywords)) : NULL;
}

// `update` gives the function whose code it is to have from its next call on.
COLD PyObject* function_outdate(Function* self, PyObject* update) {
    Py_XSETREF(self->update, Py_NewRef(update));
    self->vectorcall = call_outdated;
    Py_RETURN_NONE;
}

COLD PyObject* function_new(PyTypeObject* type, PyObject* args, PyObject* keywords) {
    PyObject *name, *details;
    Py_ssize_t overloads, count;
    if (!PyArg_ParseTuple(args, "UOnn", &name, &details, &overloads, &count)) return NULL;
    Function* self = (Function*)type->tp_alloc(type, 0);
    if (!self) return NULL;
    self->name = Py_NewRef(name);
    self->details = Py_NewRef(details);
    take_overloads(self, (const Overload*)overloads, count);
    return (PyObject*)self;
}

static int function_traverse(Function* self, visitproc visit, void* arg) {
    Py_VISIT(self->dict);
    Py_VISIT(self->details);
    Py_VISIT(self->update);
    Py_VISIT(self->ufunc);
    return 0;
}

COLD void function_dealloc(Function* self) {
    PyObject_GC_UnTrack(self);
    PyObject_ClearWeakRefs((PyObject*)self);
    Py_XDECREF(self->dict);
    Py_XDECREF(self->update);
    Py_XDECREF(self->ufunc);
    Py_DECREF(self->name);
    Py_DECREF(self->details);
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
    .tp_methods = (PyMethodDef[]){{"__reduce__", (PyCFunction)function_reduce, METH_NOARGS},
                                  {"_jit_catch_up", (PyCFunction)function_catch_up, METH_NOARGS},
                                  {"_jit_outdate", (PyCFunction)function_outdate, METH_O},
                                  {NULL}},
    .tp_members = (PyMemberDef[]){{"_jit_details", T_OBJECT, offsetof(Function, details), READONLY},
                                  {"_jit_ufunc", T_OBJECT, offsetof(Function, ufunc)},
                                  {"_jit_ufunc_count", T_PYSSIZET, offsetof(Function, ufunc_count)},
                                  {NULL}},
    .tp_getset = (PyGetSetDef[]){{"__signature__", (getter)function_signature},
                                 {"__dict__", PyObject_GenericGetDict},
                                 {NULL}},
};
