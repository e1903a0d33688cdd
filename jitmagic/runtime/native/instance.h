// The base of every bound class.
#pragma once

#include <structmember.h>

// Calls that may be using what Python keeps for C++, on any thread.
static long calls_in_progress;
// Null, or a list for what a callback's arguments borrow from C++.
PER_THREAD PyObject* lending;

static void release_thunk(void* holder, void** arguments, void* result) {
    ((jitmagic_holder*)holder)->release(((jitmagic_holder*)holder)->owner);
}

static void release(const Library* library, jitmagic_holder holder) {
    if (!holder.release) return;
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    if (!guarded(library, library->convert, release_thunk, &holder, NULL, NULL, NULL))
        PyErr_WriteUnraisable(NULL);
    PyErr_Restore(type, error, traceback);
}

static jitmagic_holder owning(const Kind* kind, void* value) {
    return (jitmagic_holder){value, value, kind->destroy};
}

static bool is_alike(const Kind* a, const Kind* b) {
    return a == b || (a->layout && a->layout == b->layout);
}

// Null if `from` is not derived from `to`.
static void* upcast(const Kind* from, const Kind* to, void* value) {
    if (is_alike(from, to)) return value;
    PyObject* steps =
        from->upcasts && to->layout ? PyDict_GetItem(from->upcasts, to->layout) : NULL;
    for (Py_ssize_t i = 0; steps && i < PyTuple_GET_SIZE(steps); i++)
        value = ((void* (*)(void*))PyLong_AsVoidPtr(PyTuple_GET_ITEM(steps, i)))(value);
    return steps ? value : NULL;
}

// A borrowed reference, or null.
COLD PyObject* held_by_exception(PyObject* error) {
    PyObject* held = NULL;
    if (PyExceptionInstance_Check(error))
        PyObject_GetOptionalAttrString(error, "_jit_place", &held);
    Py_XDECREF(held);
    return held && PyObject_TypeCheck(held, &InstanceType) ? held : NULL;
}

static inline void* value_as(const Converter* converter, PyObject* object, Level level) {
    const Kind* kind = converter->kind;
    if (Py_TYPE(object) != kind->type && !PyObject_TypeCheck(object, &InstanceType) &&
        !(object = held_by_exception(object)))
        return NULL;
    Instance* self = (Instance*)object;
    void* value = value_of(self);
    if (!value || (self->readonly && converter->layout.writable)) return NULL;
    if (self->kind == kind) return value;
    if (level == EXACT && !is_alike(self->kind, kind)) return NULL;
    bool is_hosted = self->kind->hosts && kind->library->has_variables &&
                     !PyType_IsSubtype(self->kind->type, kind->type);
    value = upcast(self->kind, kind, value);
    return value && is_hosted && PySet_Add(self->kind->hosts, kind->library->types) ? NULL : value;
}

static Instance* new_instance(const Kind* kind, jitmagic_holder holder, bool vague) {
    Instance* self = (Instance*)kind->type->tp_alloc(kind->type, 0);
    if (!self) return NULL;
    self->vague = vague;
    hold(self, kind, holder.value, holder);
    Instance* owner = holder.release ? NULL : owner_of(self->block);
    if (owner) self->owners = PyTuple_Pack(1, owner);
    return self;
}

static Instance* existing(const Kind* kind, char* address) {
    for (Instance* self = *bucket_of(address); self; self = self->next)
        if (self->address == address && Py_REFCNT(self) && !self->hidden && !is_gone(self) &&
            upcast(self->kind, kind, address) == address)
            return self;
    return NULL;
}

// One C++ object is one Python object, which holds it in the strongest way that it was given.
static PyObject* wrap_again(Instance* self, const Library* library, jitmagic_holder holder) {
    Py_INCREF(self);
    if (self->holder.shared || (holder.shared && self->kind->is_pythons))
        return release(library, holder), (PyObject*)self;
    if (holder.release || !self->holder.value) hold(self, self->kind, self->address, holder);
    if (holder.release) Py_CLEAR(self->owners);
    return (PyObject*)self;
}

// The name's address tells which binary made the object, and so which version of its class it has.
static const Kind* kind_named(const Library* library, const char* name) {
    PyObject *key = PyLong_FromVoidPtr((void*)name), *found = PyDict_GetItem(library->kinds, key);
    found = found ? Py_NewRef(found)
                  : PyObject_CallMethod(jitmagic_hooks, "kind_named", "OO", library->types, key);
    const Kind* kind = found ? PyLong_AsVoidPtr(found) : NULL;
    Py_DECREF(key);
    Py_XDECREF(found);
    return kind;
}

// A polymorphic object gets its most derived class, where that is bound.
static PyObject* wrap(const Kind* kind, const Library* library, jitmagic_holder holder,
                      bool readonly) {
    if (!holder.value) Py_RETURN_NONE;
    bool vague = false;
    if (kind->identify) {
        void* found[2];  // the type's name, and the whole object
        if (!guarded(library, library->convert, kind->identify, holder.value, NULL, found, NULL))
            return NULL;
        const Kind* exact = kind_named(library, found[0]);
        if (PyErr_Occurred()) return release(library, holder), NULL;
        vague = !exact || upcast(exact, kind, found[1]) != holder.value;
        if (!vague) kind = is_alike(exact, kind) ? kind : exact, holder.value = found[1];
    }
    Instance* self = existing(kind, holder.value);
    if (self) {
        self->readonly &= readonly;
        if (lending && self->spare) PyList_Append(lending, (PyObject*)self);
        return wrap_again(self, library, holder);
    }
    if (!(self = new_instance(kind, holder, vague))) return release(library, holder), NULL;
    self->readonly = readonly;
    if (lending && !holder.release) PyList_Append(lending, (PyObject*)self);
    return (PyObject*)self;
}

// What an array or a pointer holds, so that the memory behind it is never freed under it.
static Instance* new_view(const void* address) {
    static const Kind bytes = {&InstanceType};
    return new_instance(&bytes, (jitmagic_holder){(void*)address}, false);
}

static int instance_traverse(Instance* self, visitproc visit, void* arg) {
    Py_VISIT(self->keep);
    Py_VISIT(self->owners);
    Py_VISIT(self->spare);
    Py_VISIT(self->extra);
    return 0;
}

static int instance_clear(Instance* self) {
    unplace(self);
    self->holder = (jitmagic_holder){0};
    Py_CLEAR(self->owners);
    Py_CLEAR(self->keep);
    Py_CLEAR(self->spare);
    Py_CLEAR(self->extra);
    return 0;
}

static void destroy_value(Instance* self) {
    jitmagic_holder holder = self->holder;
    bool is_there = holder.shared || !is_gone(self);
    self->holder = (jitmagic_holder){0};
    unplace(self);
    if (is_there && self->kind->is_trivial && !holder.shared && holder.release)
        holder.release(holder.owner);
    else if (is_there)
        release(self->kind->library, holder);
}

COLD void tell(const char* hook, Instance* self) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyObject* done = PyObject_CallMethod(jitmagic_hooks, hook, "O", self);
    done ? Py_DECREF(done) : PyErr_WriteUnraisable(NULL);
    PyErr_Restore(type, error, traceback);
}

// The destructor runs before `keep` goes, because it may use what the object points into.
static void instance_finalize(Instance* self) {
    if (!self->holder.release) return;
    // The collector takes a cycle in any order, and another value in it may use or free this one.
    if (self->kept && Py_REFCNT(self) > 1) return tell("postpone", self);
    if (self->pending || (self->keep && self->holder.shared)) return tell("let_go", self);
    destroy_value(self);
}

static void instance_dealloc(Instance* self) {
    PyObject_GC_UnTrack(self);
    PyObject_ClearWeakRefs((PyObject*)self);
    instance_clear(self);
    Py_TYPE(self)->tp_free(self);
}

static PyObject* instance_value(Instance* self, void* unused) {
    return PyLong_FromVoidPtr(value_of(self));
}

static PyObject* instance_bound(Instance* self, void* unused) {
    return Py_NewRef(self->kind ? (PyObject*)self->kind->type : Py_None);
}

void jitmagic_destroying(void* object) {
    if (!Py_IsInitialized()) return;  // a global's destructor, at exit
    PyGILState_STATE gil;
    Frame* frame = suspend(&gil);
    Instance* self = *bucket_of(object);
    while (self && !(self->address == object && self->pinned)) self = self->next;
    if (self) self->destroyed = true, pin(self, false);
    resume(frame, gil);
}

COLD PyObject* instance_destroy(Instance* self, PyObject* unused) {
    if (self->previous) destroy_value(self);
    Py_RETURN_NONE;
}

// It loses its value now, or moves to its spare.
COLD PyObject* instance_retire(Instance* self, PyObject* unused) {
    self->destroyed = true;
    void* value = value_of(self);
    PyObject* array = value && self->extra ? PyObject_CallNoArgs(self->extra) : NULL;
    if (array && array != Py_None) ((PyArrayObject_fields*)array)->data = value;
    Py_XDECREF(array);
    Py_RETURN_NONE;
}

// Another instance at its address, which owns nothing and which no call returns.
COLD PyObject* instance_twin(Instance* self, PyObject* unused) {
    Instance* twin = new_instance(self->kind, (jitmagic_holder){self->address}, self->vague);
    if (twin) twin->hidden = true;
    return (PyObject*)twin;
}

#define MEMBER(name, type, field) \
    { "_jit_" #name, type, offsetof(Instance, field) }

static PyTypeObject InstanceType = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "jitmagic.Instance",
    .tp_basicsize = sizeof(Instance),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .tp_new = PyType_GenericNew,
    .tp_finalize = (destructor)instance_finalize,
    .tp_dealloc = (destructor)instance_dealloc,
    .tp_traverse = (traverseproc)instance_traverse,
    .tp_clear = (inquiry)instance_clear,
    .tp_weaklistoffset = offsetof(Instance, weak_references),
    .tp_getset =
        (PyGetSetDef[]){
            {"_jit_value", (getter)instance_value}, {"_jit_bound", (getter)instance_bound}, {NULL}},
    .tp_methods = (PyMethodDef[]){{"_jit_destroy", (PyCFunction)instance_destroy, METH_NOARGS},
                                  {"_jit_retire", (PyCFunction)instance_retire, METH_NOARGS},
                                  {"_jit_twin", (PyCFunction)instance_twin, METH_NOARGS},
                                  {NULL}},
    .tp_members =
        (PyMemberDef[]){
            MEMBER(owner, T_PYSSIZET, holder.owner),
            MEMBER(shared, T_BOOL, holder.shared),
            MEMBER(block, T_PYSSIZET, block),
            MEMBER(keep, T_OBJECT, keep),
            MEMBER(owners, T_OBJECT, owners),
            MEMBER(spare, T_OBJECT, spare),
            MEMBER(extra, T_OBJECT, extra),
            MEMBER(readonly, T_BOOL, readonly),
            MEMBER(owns_block, T_BOOL, owns_block),
            MEMBER(vague, T_BOOL, vague),
            MEMBER(kept, T_BOOL, kept),
            MEMBER(given, T_BOOL, given),
            MEMBER(trusted, T_BOOL, trusted),
            MEMBER(pending, T_BOOL, pending),
            {NULL},
        },
};

// For Python: a new instance at an address, of the Kind at another or else a view.
COLD PyObject* refer(PyObject* module, PyObject* args) {
    Py_ssize_t address, kind = 0;
    if (!PyArg_ParseTuple(args, "n|n", &address, &kind)) return NULL;
    jitmagic_holder holder = {(void*)address};
    return (PyObject*)(kind ? new_instance((Kind*)kind, holder, false) : new_view(holder.value));
}

static void add_to_list(Instance* self, void* list) {
    if (Py_REFCNT(self) && !is_gone(self)) PyList_Append(list, (PyObject*)self);
}

COLD PyObject* instances_within(PyObject* module, PyObject* args) {
    Py_ssize_t start, size;
    PyObject* found = PyArg_ParseTuple(args, "nn", &start, &size) ? PyList_New(0) : NULL;
    if (found) each_within((char*)start, size, add_to_list, found);
    return found;
}

// For Python: runs one of the functions that destroy a Library's globals.
COLD PyObject* finalize(PyObject* module, PyObject* args) {
    Py_ssize_t library, function;
    if (!PyArg_ParseTuple(args, "nn", &library, &function)) return NULL;
    release((Library*)library, (jitmagic_holder){.release = (void (*)(void*))function});
    Py_RETURN_NONE;
}

static PyObject* count_calls(PyObject* module, PyObject* unused) {
    return PyLong_FromLong(calls_in_progress);
}
