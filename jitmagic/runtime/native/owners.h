// Lets C++ keep a Python object alive, and Python a C++ one.
#pragma once

typedef struct PythonOwner {
    jitmagic_owner base;
    PyObject* object;            // null while it is spare
    const Converter* converter;  // of a callable
    PyObject* types;             // keeps that converter alive
    bool wants_arrays;           // the callable came with an array
    struct PythonOwner* next;
} PythonOwner;

// Few arrays outlive their call, so owners are reused and seldom allocated.
static PythonOwner* spare_owners;

static void recycle(PythonOwner* owner) {
    PyObject *object = owner->object, *types = owner->types;
    owner->object = NULL;
    owner->next = spare_owners;
    spare_owners = owner;
    Py_DECREF(object);
    Py_XDECREF(types);
}

static void destroy_python_owner(jitmagic_owner* owner) {
    if (!Py_IsInitialized()) return;  // a global's destructor, at exit
    PyGILState_STATE gil;
    Frame* frame = suspend(&gil);
    recycle((PythonOwner*)owner);
    resume(frame, gil);
}

// No owner is ever freed, so all of them are in one chain.
static struct Chained {
    PythonOwner owner;
    struct Chained* earlier;
} * newest_owner;

COLD PythonOwner* new_owner(void) {
    struct Chained* made = jitmagic_allocated(calloc(1, sizeof *made), sizeof *made);
    if (!made) return (PythonOwner*)PyErr_NoMemory();
    if (zone_of(made)) set_flag((char*)made, PYTHONS);
    made->earlier = newest_owner;
    return &(newest_owner = made)->owner;
}

// For Python: the objects that C++ has now, such as the array behind each jit::array.
COLD PyObject* held_objects(PyObject* module, PyObject* unused) {
    PyObject* held = PyList_New(0);
    for (struct Chained* one = newest_owner; held && one; one = one->earlier) {
        PyObject* object = one->owner.object;
        if (object && PyList_Append(held, object)) Py_CLEAR(held);
    }
    return held;
}

static inline PythonOwner* own(PyObject* object, long users) {
    PythonOwner* owner = spare_owners ?: new_owner();
    if (!owner) return NULL;
    spare_owners = owner->next;
    *owner = (PythonOwner){{users, destroy_python_owner}, Py_NewRef(object)};
    return owner;
}

// Needs the GIL.
static inline void drop(jitmagic_owner* owner) {
    if (!owner) return;
    bool last = __atomic_load_n(&owner->users, __ATOMIC_ACQUIRE) == 1 ||
                __atomic_sub_fetch(&owner->users, 1, __ATOMIC_ACQ_REL) == 0;
    if (last && owner->destroy == destroy_python_owner)
        recycle((PythonOwner*)owner);
    else if (last)
        owner->destroy(owner);
}

static void drop_capsule(PyObject* capsule) { drop(PyCapsule_GetPointer(capsule, NULL)); }

// Takes over one use of `owner`.
static PyObject* capsule_of(jitmagic_owner* owner) {
    return PyCapsule_New(owner, NULL, drop_capsule);
}

// For Python. If the owner has this many users, it gives a new use and hands the references that
// it holds over to the caller; see cycles.py.
COLD PyObject* borrow_owner(PyObject* module, PyObject* args) {
    PythonOwner* owner;
    long users;
    if (!PyArg_ParseTuple(args, "nl", &owner, &users)) return NULL;
    if (!owner->object || !owner->types || owner->base.users != users) Py_RETURN_NONE;
    __atomic_add_fetch(&owner->base.users, 1, __ATOMIC_RELAXED);
    return Py_BuildValue("NNN", capsule_of(&owner->base), owner->object, owner->types);
}
