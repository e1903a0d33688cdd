// Reads NumPy arrays directly. Everything else goes to the Python hook, which may convert it.
#pragma once

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/ndarrayobject.h>

static int type_number(const jitmagic_layout* layout) {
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

static bool fits(PyArrayObject* array, const jitmagic_layout* layout) {
    int flags = (layout->fortran ? NPY_ARRAY_F_CONTIGUOUS : NPY_ARRAY_C_CONTIGUOUS) |
                NPY_ARRAY_ALIGNED | (layout->writable ? NPY_ARRAY_WRITEABLE : 0);
    return PyArray_TYPE(array) == type_number(layout) && PyArray_CHKFLAGS(array, flags) &&
           PyArray_ISNOTSWAPPED(array) && (layout->ndim < 0 || PyArray_NDIM(array) == layout->ndim);
}

PyObject* jitmagic_load_array(PyObject* object, const jitmagic_layout* layout, bool convert,
                              jitmagic_view* view) {
    PyObject* array = NULL;
    if (have_numpy()) {
        if (PyArray_CheckExact(object) && fits((PyArrayObject*)object, layout))
            array = Py_NewRef(object);
        else
            array = PyObject_CallMethod(jitmagic_hooks, "as_array", "OCiiiii", object, layout->kind,
                                        layout->item_size, layout->ndim, layout->writable,
                                        layout->fortran, convert);
    }
    if (!array) {
        PyErr_Clear();
        return NULL;
    }
    view->data = PyArray_DATA((PyArrayObject*)array);
    view->shape = PyArray_DIMS((PyArrayObject*)array);
    return array;
}

PyObject* jitmagic_make_array(const jitmagic_layout* layout, jitmagic_view view, PyObject* base) {
    if (!have_numpy()) {
        Py_XDECREF(base);
        return NULL;
    }
    static long double nothing;  // NumPy would allocate for a null pointer
    int flags = (layout->fortran ? NPY_ARRAY_F_CONTIGUOUS : 0) |
                (layout->writable ? NPY_ARRAY_WRITEABLE : 0);
    PyObject* array = PyArray_New(&PyArray_Type, layout->ndim, view.shape, type_number(layout),
                                  NULL, view.data ? view.data : &nothing, 0, flags, NULL);
    if (!array)
        Py_XDECREF(base);
    else if (!base)
        Py_SETREF(array, PyArray_NewCopy((PyArrayObject*)array, NPY_KEEPORDER));
    else if (PyArray_SetBaseObject((PyArrayObject*)array, base))
        Py_CLEAR(array);
    return array;
}
