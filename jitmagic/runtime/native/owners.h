// Lets C++ keep a Python object alive, and Python a C++ one.
#pragma once

typedef struct PythonOwner {
    jitmagic_owner base;
    PyObject* object;
    const Converter* converter;  // of a callable
    PyObject* answer;            // what a callable's last result may point into
    struct PythonOwner* next;
} PythonOwner;

// Few arrays outlive their call, so owners are reused and seldom allocated.
static PythonOwner* spare_owners;

static void recycle(PythonOwner* owner) {
    PyObject *object = owner->object, *answer = owner->answer;
    owner->next = spare_owners;
    spare_owners = owner;
    Py_DECREF(object);
    Py_XDECREF(answer);
}

static void destroy_python_owner(jitmagic_owner* owner) {
    if (!Py_IsInitialized()) return;  // a global's destructor, at exit
    PyGILState_STATE gil;
    Frame* frame = suspend(&gil);
    recycle((PythonOwner*)owner);
    resume(frame, gil);
}

static inline PythonOwner* own(PyObject* object, long users) {
    PythonOwner* owner = spare_owners ? spare_owners : malloc(sizeof(PythonOwner));
    if (!owner) return (PythonOwner*)PyErr_NoMemory();
    spare_owners = spare_owners ? spare_owners->next : NULL;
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

// Takes over one use of `owner`. With none, it is a list, to which Python adds the real owners.
static PyObject* base_for(jitmagic_owner* owner) {
    return owner ? PyCapsule_New(owner, NULL, drop_capsule) : PyList_New(0);
}
