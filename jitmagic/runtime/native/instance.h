// The base of every bound class.
#pragma once

static PyTypeObject InstanceType;

PyObject* jitmagic_wrap(PyObject* kind, void* value, bool readonly, void* owner,
                        void (*release)(void*)) {
    PyTypeObject* type = (PyTypeObject*)kind;
    jitmagic_instance* self = (jitmagic_instance*)type->tp_alloc(type, 0);
    if (self) {
        self->kind = kind;
        self->value = value;
        self->readonly = readonly;
        self->owner = owner;
        self->release = release;
    }
    return (PyObject*)self;
}

void* jitmagic_upcast(PyObject* object, PyObject* kind) {
    if (!PyObject_TypeCheck(object, &InstanceType)) return NULL;
    jitmagic_instance* self = (jitmagic_instance*)object;
    void* value = self->value;
    if (!value || self->kind == kind) return value;
    static PyObject* name;
    if (!name) name = PyUnicode_InternFromString("_jit_upcasts");
    PyObject* upcasts = PyDict_GetItem(((PyTypeObject*)self->kind)->tp_dict, name);
    PyObject* steps = PyDict_GetItem(upcasts, kind);
    if (!steps) return NULL;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(steps); i++)
        value = ((void* (*)(void*))PyLong_AsVoidPtr(PyTuple_GET_ITEM(steps, i)))(value);
    return value;
}

static int instance_traverse(jitmagic_instance* self, visitproc visit, void* arg) {
    Py_VISIT(self->keep);
    return 0;
}

// The destructor runs first, because it may use what the object points into.
static void instance_finalize(jitmagic_instance* self) {
    if (!self->release) return;
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    self->value = NULL;
    self->release(self->owner);
    self->release = NULL;
    if (PyErr_Occurred()) PyErr_WriteUnraisable((PyObject*)Py_TYPE(self));
    PyErr_Restore(type, error, traceback);
}

static void instance_dealloc(jitmagic_instance* self) {
    PyObject_GC_UnTrack(self);
    PyObject_ClearWeakRefs((PyObject*)self);
    Py_XDECREF(self->keep);
    Py_TYPE(self)->tp_free(self);
}

static PyTypeObject InstanceType = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "jitmagic.Instance",
    .tp_basicsize = sizeof(jitmagic_instance),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .tp_new = PyType_GenericNew,
    .tp_finalize = (destructor)instance_finalize,
    .tp_dealloc = (destructor)instance_dealloc,
    .tp_traverse = (traverseproc)instance_traverse,
    .tp_weaklistoffset = offsetof(jitmagic_instance, weak_references),
    .tp_members =
        (PyMemberDef[]){
            {"_jit_value", T_PYSSIZET, offsetof(jitmagic_instance, value), READONLY},
            {"_jit_owner", T_PYSSIZET, offsetof(jitmagic_instance, owner)},
            {"_jit_release", T_PYSSIZET, offsetof(jitmagic_instance, release)},
            {"_jit_keep", T_OBJECT, offsetof(jitmagic_instance, keep)},
            {"_jit_readonly", T_BOOL, offsetof(jitmagic_instance, readonly)},
            {"_jit_shared", T_BOOL, offsetof(jitmagic_instance, shared), READONLY},
            {NULL},
        },
};
