// Numbers, to and from memory of the size that C++ expects.
#pragma once

HOT bool is_integer(char kind) { return kind == 'i' || kind == 'u'; }

static bool is_scalar(PyObject* object) {
    return have_numpy() ? PyArray_IsScalar(object, Generic) : (PyErr_Clear(), false);
}

static int mantissa_bits(int size) { return size == 4 ? 24 : size == 8 ? 53 : 64; }

// The first level at which a number of one type may become another. An integer has `bits`, and
// its range is checked later. binding/arrays.py has the same rule.
static Level level_between(char kind, int size, int bits, const Layout* to) {
    int part = to->kind == 'c' ? to->item_size / 2 : to->item_size;
    if (kind == to->kind && size == to->item_size) return EXACT;
    if (kind == 'b') return LOSSLESS;
    if (is_integer(kind) && is_integer(to->kind))
        return to->item_size > size || to->item_size == 8 ? WIDER : LOSSLESS;
    if (is_integer(kind)) return bits <= mantissa_bits(part) ? LOSSLESS : ANY;
    if (kind == to->kind) return to->item_size > size ? WIDER : ANY;
    return kind == 'f' && to->kind == 'c' && part >= size ? LOSSLESS : ANY;
}

COLD int bits_of(PyObject* integer) {
    PyObject* index = PyNumber_Index(integer);
    PyObject* length = index ? PyObject_CallMethod(index, "bit_length", NULL) : NULL;
    int bits = length ? PyLong_AsLong(length) : (PyErr_Clear(), 64);
    Py_XDECREF(index);
    Py_XDECREF(length);
    return bits;
}

static Level level_of(const Layout* to, PyObject* object) {
    if (PyBool_Check(object)) return level_between('b', 1, 1, to);
    if (PyLong_Check(object) && is_integer(to->kind)) return WIDER;
    if (PyLong_Check(object)) return level_between('i', 8, bits_of(object), to);
    if (PyFloat_Check(object)) return level_between('f', 8, 0, to);
    if (PyComplex_Check(object)) return level_between('c', 16, 0, to);
    if (!is_scalar(object)) return ANY;
    PyArray_Descr* dtype = PyArray_DescrFromScalar(object);
    PyObject* item_size = PyObject_GetAttrString((PyObject*)dtype, "itemsize");
    char kind = dtype->kind;
    long size = PyLong_AsLong(item_size);
    Py_DECREF(item_size);
    Py_DECREF(dtype);
    return level_between(kind, size, is_integer(kind) ? bits_of(object) : 0, to);
}

HOT void store_integer(void* slot, int size, unsigned long long value) {
    if (size == 8)
        *(uint64_t*)slot = value;
    else if (size == 4)
        *(uint32_t*)slot = value;
    else if (size == 2)
        *(uint16_t*)slot = value;
    else
        *(uint8_t*)slot = value;
}

static inline void store_real(void* slot, int size, double value) {
    if (size == sizeof(double))
        *(double*)slot = value;
    else if (size == sizeof(float))
        *(float*)slot = value;
    else
        *(long double*)slot = value;
}

HOT double real_at(const void* value, int size) {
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
    } else if (size > 8 && is_scalar(object) && PyArray_IsScalar(object, LongDouble)) {
        *(long double*)slot = PyArrayScalar_VAL(object, LongDouble);
    } else if (size > 8 && PyIndex_Check(object) && bits_of(object) < 64) {
        *(long double*)slot = PyNumber_AsSsize_t(object, NULL);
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

__attribute__((noinline)) static bool load_unusual(const Layout* layout, PyObject* object,
                                                   void* slot, Level level) {
    // An array with no dimensions would give up a masked value, or drop an imaginary part.
    bool is_array =
        !PyLong_Check(object) && !PyFloat_Check(object) && PyArray_API && PyArray_Check(object);
    if (is_array && PyArray_NDIM((PyArrayObject*)object)) return false;
    // Its own methods may drop it from the list that it is in.
    object = is_array ? PyObject_CallMethod(jitmagic_hooks, "only_item", "O", object)
                      : Py_NewRef(object);
    if (!object) return refused();
    bool fits = (level == ANY || level >= level_of(layout, object)) &&
                (is_integer(layout->kind) ? load_integer : load_other_number)(layout, object, slot);
    Py_DECREF(object);
    return fits;
}

// False, with no effect, for any other object and for one that does not fit.
HOT bool load_builtin_number(const Layout* layout, PyObject* object, void* slot, Level level) {
    bool is_real = layout->kind == 'f' && PyFloat_CheckExact(object);
    if (__builtin_expect(is_real && layout->item_size == sizeof(double), 1))
        return *(double*)slot = PyFloat_AS_DOUBLE(object), true;
    if (is_real && level == ANY)
        return store_real(slot, layout->item_size, PyFloat_AS_DOUBLE(object)), true;
    return PyLong_CheckExact(object) && is_integer(layout->kind) &&
           load_integer(layout, object, slot);
}

static inline bool load_number(const Layout* layout, PyObject* object, void* slot, Level level) {
    return load_builtin_number(layout, object, slot, level) ||
           load_unusual(layout, object, slot, level);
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
