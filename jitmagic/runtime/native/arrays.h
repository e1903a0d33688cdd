// Reads NumPy arrays directly. Everything else goes to the Python hook, which may convert it.
#pragma once

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/ndarrayobject.h>
#include <numpy/arrayscalars.h>

static int type_number(const Layout* layout) {
    int size = layout->item_size;
    switch (layout->kind) {
        case 'b':
            return NPY_BOOL;
        case 'f':
            return size == 4 ? NPY_FLOAT : size == 8 ? NPY_DOUBLE : NPY_LONGDOUBLE;
        case 'c':
            return size == 8 ? NPY_CFLOAT : size == 16 ? NPY_CDOUBLE : NPY_CLONGDOUBLE;
        case 'i':
            return size == 1 ? NPY_INT8 : size == 2 ? NPY_INT16 : size == 4 ? NPY_INT32 : NPY_INT64;
        default:
            return size == 1   ? NPY_UINT8
                   : size == 2 ? NPY_UINT16
                   : size == 4 ? NPY_UINT32
                               : NPY_UINT64;
    }
}

// Importing NumPy is slow, so it waits for the first array.
static bool have_numpy(void) { return PyArray_API || _import_array() == 0; }

static bool has_element(PyArrayObject* array, const Layout* layout) {
    if (!layout->record)
        return PyArray_TYPE(array) == type_number(layout) && PyArray_ISNOTSWAPPED(array);
    return PyArray_EquivTypes(PyArray_DESCR(array), (PyArray_Descr*)layout->record) &&
           (uintptr_t)PyArray_DATA(array) % layout->alignment == 0;
}

static bool fits(PyArrayObject* array, const Layout* layout) {
    int order = layout->fortran ? NPY_ARRAY_F_CONTIGUOUS : NPY_ARRAY_C_CONTIGUOUS;
    int flags = (layout->strided ? 0 : order) | NPY_ARRAY_ALIGNED |
                (layout->writable ? NPY_ARRAY_WRITEABLE : 0);
    for (int axis = 0; layout->strided && axis < PyArray_NDIM(array); axis++)
        if (PyArray_STRIDE(array, axis) % layout->item_size) return false;
    return has_element(array, layout) && PyArray_CHKFLAGS(array, flags) &&
           (layout->ndim < 0 || PyArray_NDIM(array) == layout->ndim);
}

COLD PyObject* converted_array(PyObject* object, const Layout* layout, Level level) {
    PyObject* dtype = layout->record ? Py_NewRef(layout->record)
                                     : (PyObject*)PyArray_DescrFromType(type_number(layout));
    const char* order = layout->strided ? "K" : layout->fortran ? "F" : "C";
    return PyObject_CallMethod(jitmagic_hooks, "as_array", "ONiisii", object, dtype, layout->ndim,
                               layout->writable, order, level, layout->alignment);
}

// The object itself if it fits, or else an array that `loading` keeps.
static inline PyArrayObject* array_for(PyObject* object, const Layout* layout, Loading* loading) {
    if (!have_numpy()) return NULL;
    if (PyArray_CheckExact(object) && fits((PyArrayObject*)object, layout))
        return (PyArrayObject*)object;
    return (PyArrayObject*)keep(loading, converted_array(object, layout, loading->level));
}

// Takes over `base`. A strided array has its strides after its shape and its owner.
static PyObject* new_array(const Layout* layout, const void* data, const Py_ssize_t* shape,
                           PyObject* base) {
    if (!base || !have_numpy()) return Py_XDECREF(base), NULL;
    static long double nothing;  // NumPy would allocate for a null pointer
    int flags = (layout->fortran ? NPY_ARRAY_F_CONTIGUOUS : 0) |
                (layout->writable ? NPY_ARRAY_WRITEABLE : 0);
    Py_ssize_t strides[layout->ndim + 1];
    for (int axis = 0; layout->strided && axis < layout->ndim; axis++)
        strides[axis] = shape[layout->ndim + 1 + axis] * layout->item_size;
    PyArray_Descr* dtype = layout->record ? (PyArray_Descr*)Py_NewRef(layout->record)
                                          : PyArray_DescrFromType(type_number(layout));
    PyObject* array = PyArray_NewFromDescr(&PyArray_Type, dtype, layout->ndim, shape,
                                           layout->strided ? strides : NULL,
                                           data ? (void*)data : &nothing, flags, NULL);
    if (!array)
        Py_DECREF(base);
    else if (PyArray_SetBaseObject((PyArrayObject*)array, base))
        Py_CLEAR(array);
    return array;
}
