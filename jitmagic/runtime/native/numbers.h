// Numbers, to and from memory of the size that C++ expects.
#pragma once

static bool is_integer(char kind) { return kind == 'i' || kind == 'u'; }

static bool is_scalar(PyObject* object) {
    return have_numpy() ? PyArray_IsScalar(object, Generic) : (PyErr_Clear(), false);
}

// Whether a strict pass over the overloads lets this object be that number.
static bool resembles(const Layout* layout, PyObject* object, Level level) {
    if (PyLong_CheckExact(object)) return is_integer(layout->kind);
    if (PyFloat_CheckExact(object)) return layout->kind == 'f';
    if (PyBool_Check(object)) return layout->kind == 'b';
    if (PyComplex_CheckExact(object)) return layout->kind == 'c';
    if (!is_scalar(object)) return false;
    PyArray_Descr* dtype = PyArray_DescrFromScalar(object);
    PyObject* item_size = PyObject_GetAttrString((PyObject*)dtype, "itemsize");
    char kind = dtype->kind;
    long size = PyLong_AsLong(item_size);
    Py_DECREF(item_size);
    Py_DECREF(dtype);
    if (level == EXACT) return kind == layout->kind && size == layout->item_size;
    bool alike = kind == layout->kind || (is_integer(kind) && is_integer(layout->kind));
    return alike && size <= layout->item_size;
}

static void store_integer(void* slot, int size, unsigned long long value) {
    if (size == 8)
        *(uint64_t*)slot = value;
    else if (size == 4)
        *(uint32_t*)slot = value;
    else if (size == 2)
        *(uint16_t*)slot = value;
    else
        *(uint8_t*)slot = value;
}

static void store_real(void* slot, int size, double value) {
    if (size == sizeof(double))
        *(double*)slot = value;
    else if (size == sizeof(float))
        *(float*)slot = value;
    else
        *(long double*)slot = value;
}

static double real_at(const void* value, int size) {
    if (size == sizeof(double)) return *(const double*)value;
    return size == sizeof(float) ? *(const float*)value : *(const long double*)value;
}

static bool is_numpy_bool(PyObject* object) {
    return is_scalar(object) && PyArray_IsScalar(object, Bool);
}

static bool load_integer(const Layout* layout, PyObject* object, void* slot) {
    if (!PyLong_Check(object)) {
        if (PyFloat_Check(object)) return false;
        PyObject* index = is_numpy_bool(object) ? PyNumber_Long(object) : PyNumber_Index(object);
        bool fits = index ? load_integer(layout, index, slot) : refused() != NULL;
        Py_XDECREF(index);
        return fits;
    }
    int overflow, spare_bits = 64 - 8 * layout->item_size;
    long long value = PyLong_AsLongLongAndOverflow(object, &overflow);
    unsigned long long bits = value;
    if (layout->kind == 'i') {
        if (overflow || (long long)(bits << spare_bits) >> spare_bits != value) return false;
    } else {
        if (overflow > 0 && (bits = PyLong_AsUnsignedLongLong(object), PyErr_Occurred()))
            return refused();
        if ((overflow <= 0 && value < 0) || bits << spare_bits >> spare_bits != bits) return false;
    }
    store_integer(slot, layout->item_size, bits);
    return true;
}

static bool load_other_number(const Layout* layout, PyObject* object, void* slot) {
    int size = layout->item_size;
    if (layout->kind == 'b') {
        if (!PyBool_Check(object) && !is_numpy_bool(object)) return false;
        *(bool*)slot = PyObject_IsTrue(object);
    } else if (layout->kind == 'c') {
        Py_complex value = PyComplex_AsCComplex(object);
        if (PyErr_Occurred()) return refused();
        store_real(slot, size / 2, value.real);
        store_real((char*)slot + size / 2, size / 2, value.imag);
    } else {
        // NumPy would drop an imaginary part, and read a number from a string.
        if (!PyFloat_Check(object) && !PyLong_Check(object) && is_scalar(object) &&
            (PyArray_IsScalar(object, ComplexFloating) || PyArray_IsScalar(object, Flexible)))
            return false;
        double value = PyFloat_AsDouble(object);
        if (value == -1 && PyErr_Occurred()) return refused();
        store_real(slot, size, value);
    }
    return true;
}

static inline bool load_number(const Layout* layout, PyObject* object, void* slot, Level level) {
    if (layout->kind == 'f' && PyFloat_CheckExact(object)) {
        store_real(slot, layout->item_size, PyFloat_AS_DOUBLE(object));
        return true;
    }
    if (PyLong_CheckExact(object) && is_integer(layout->kind))
        return load_integer(layout, object, slot);
    if (level != ANY && !resembles(layout, object, level)) return false;
    Py_INCREF(object);  // its own methods may drop it from the list that it is in
    bool fits = (is_integer(layout->kind) ? load_integer : load_other_number)(layout, object, slot);
    Py_DECREF(object);
    return fits;
}

static inline PyObject* dump_number(const Layout* layout, const void* value) {
    int size = layout->item_size;
    switch (layout->kind) {
        case 'f':
            return PyFloat_FromDouble(real_at(value, size));
        case 'i':
            return PyLong_FromLongLong(size == 8   ? *(const int64_t*)value
                                       : size == 4 ? *(const int32_t*)value
                                       : size == 2 ? *(const int16_t*)value
                                                   : *(const int8_t*)value);
        case 'u':
            return PyLong_FromUnsignedLongLong(size == 8   ? *(const uint64_t*)value
                                               : size == 4 ? *(const uint32_t*)value
                                               : size == 2 ? *(const uint16_t*)value
                                                           : *(const uint8_t*)value);
        case 'b':
            return PyBool_FromLong(*(const uint8_t*)value);
        default:
            return PyComplex_FromDoubles(real_at(value, size / 2),
                                         real_at((const char*)value + size / 2, size / 2));
    }
}
