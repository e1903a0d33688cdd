// The base of every bound class.
#pragma once

#include <structmember.h>

#define BUCKETS (1 << 16)

typedef struct Instance {
    PyObject ob_base;
    jitmagic_holder holder;
    const Kind* kind;  // of what the holder's value points to
    PyObject* keep;    // null, or a dict of what the value points into
    PyObject* weak_references;
    struct Instance *next, **previous;  // in its bucket
    bool readonly;
    bool lent;  // an object that may free it has its address
} Instance;

static PyTypeObject InstanceType;

// Every instance, by its value's address. C++ frees memory on any thread, without the GIL.
static Instance* buckets[BUCKETS];
static pthread_mutex_t buckets_lock = PTHREAD_MUTEX_INITIALIZER;

static Instance** bucket_of(void* value) {
    return &buckets[((uintptr_t)value >> 4 ^ (uintptr_t)value >> 20) % BUCKETS];
}

static void unlock_buckets(void) { pthread_mutex_unlock(&buckets_lock); }
static void lock_buckets(void) { pthread_mutex_lock(&buckets_lock); }

static void unlist(Instance* self) {
    if (!self->previous) return;
    if ((*self->previous = self->next)) self->next->previous = self->previous;
    self->previous = NULL;
}

static void hold(Instance* self, const Kind* kind, jitmagic_holder holder) {
    Instance** bucket = bucket_of(holder.value);
    self->kind = kind;
    self->holder = holder;
    lock_buckets();
    if ((self->next = *bucket)) self->next->previous = &self->next;
    *(self->previous = bucket) = self;
    unlock_buckets();
}

static jitmagic_holder let_go(Instance* self) {
    lock_buckets();
    jitmagic_holder holder = self->holder;
    self->holder = (jitmagic_holder){0};
    unlist(self);
    unlock_buckets();
    return holder;
}

JITMAGIC_API size_t jitmagic_borrowers;
JITMAGIC_API void jitmagic_destroyed(const volatile void* p, size_t n) {}

void jitmagic_freed(void* memory) {
    Instance** bucket = bucket_of(memory);
    if (!__atomic_load_n(bucket, __ATOMIC_RELAXED)) return;
    lock_buckets();
    for (Instance* self = *bucket; self; self = self->next)
        if (self->holder.value == memory) {
            self->holder = (jitmagic_holder){0};
            unlist(self);
        }
    unlock_buckets();
}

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

// A polymorphic object gets its most derived class, where that is bound.
static PyObject* wrap(const Kind* kind, const Library* library, jitmagic_holder holder,
                      bool readonly) {
    if (!holder.value) Py_RETURN_NONE;
    if (kind->identify) {
        void* found[2];  // the type's name, and the whole object
        if (!guarded(library, library->convert, kind->identify, holder.value, NULL, found, NULL))
            return NULL;
        PyObject* derived = PyDict_GetItemString(library->kinds, found[0]);
        const Kind* exact = derived ? PyLong_AsVoidPtr(derived) : NULL;
        if (exact && PyType_IsSubtype(exact->type, kind->type)) {
            kind = exact;
            holder.value = found[1];
        }
    }
    Instance* self = (Instance*)kind->type->tp_alloc(kind->type, 0);
    if (!self) return release(library, holder), NULL;
    hold(self, kind, holder);
    self->readonly = readonly;
    return (PyObject*)self;
}

static jitmagic_holder owning(const Kind* kind, void* value) {
    return (jitmagic_holder){value, value, kind->destroy};
}

static inline void* value_as(const Converter* converter, PyObject* object, Level level) {
    const Kind* kind = converter->kind;
    if (Py_TYPE(object) != kind->type && !PyObject_TypeCheck(object, &InstanceType)) return NULL;
    Instance* self = (Instance*)object;
    void* value = self->holder.value;
    if (!value || (self->readonly && converter->layout.writable)) return NULL;
    if (self->kind == kind) return value;
    PyObject* steps = PyDict_GetItem(self->kind->upcasts, (PyObject*)kind->type);
    if (!steps || level == EXACT) return NULL;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(steps); i++)
        value = ((void* (*)(void*))PyLong_AsVoidPtr(PyTuple_GET_ITEM(steps, i)))(value);
    return value;
}

static int instance_traverse(Instance* self, visitproc visit, void* arg) {
    Py_VISIT(self->keep);
    return 0;
}

// The destructor runs before `keep` goes, because it may use what the object points into.
static void instance_finalize(Instance* self) {
    // The collector takes a cycle in any order, and a borrower in it may still free this object.
    if (self->lent && Py_REFCNT(self) > 1) return;
    if (!self->holder.release) return;
    jitmagic_holder holder = let_go(self);
    if (self->kind->is_trivial && !holder.shared && holder.release)
        holder.release(holder.owner);
    else
        release(self->kind->library, holder);
}

static void instance_dealloc(Instance* self) {
    PyObject_GC_UnTrack(self);
    PyObject_ClearWeakRefs((PyObject*)self);
    if (self->previous) {
        jitmagic_holder holder = let_go(self);
        if (!self->keep) release(self->kind->library, holder);
    }
    Py_XDECREF(self->keep);
    Py_TYPE(self)->tp_free(self);
}

static PyTypeObject InstanceType = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "jitmagic.Instance",
    .tp_basicsize = sizeof(Instance),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .tp_new = PyType_GenericNew,
    .tp_finalize = (destructor)instance_finalize,
    .tp_dealloc = (destructor)instance_dealloc,
    .tp_traverse = (traverseproc)instance_traverse,
    .tp_weaklistoffset = offsetof(Instance, weak_references),
    .tp_members =
        (PyMemberDef[]){
            {"_jit_value", T_PYSSIZET, offsetof(Instance, holder.value), READONLY},
            {"_jit_owner", T_PYSSIZET, offsetof(Instance, holder.owner), READONLY},
            {"_jit_shared", T_BOOL, offsetof(Instance, holder.shared), READONLY},
            {"_jit_keep", T_OBJECT, offsetof(Instance, keep)},
            {"_jit_readonly", T_BOOL, offsetof(Instance, readonly)},
            {"_jit_lent", T_BOOL, offsetof(Instance, lent)},
            {NULL},
        },
};
