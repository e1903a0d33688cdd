// Carries writes to converted arguments back. binding/writes.py decides what they come to.
#pragma once

static PyObject* tuple_of(PyObject* const* items, Py_ssize_t count, Py_ssize_t size);

// False, with an error, if arguments overlap. Those that are one and the same get one value.
COLD bool check_overlaps(const Overload* overload, PyObject* const* args, Py_ssize_t count,
                         void** values) {
    if (overload->overlaps == Py_None) return true;
    PyObject* same = PyObject_CallFunction(overload->overlaps, "(N)", tuple_of(args, count, count));
    for (Py_ssize_t i = 0; same && values && i < count; i++)
        values[i] = values[PyLong_AsSsize_t(PyList_GET_ITEM(same, i))];
    Py_XDECREF(same);
    return same;
}

// What a written argument holds now, as far as it matters for telling what changed.
static PyObject* written_state(const Converter* converter, PyObject* object, void* value,
                               bool is_final) {
    bool is_array = PyArray_API && PyArray_Check(object);
    if (!is_final && converter->write == WRITE_IF_RESEATED)
        return PyLong_FromVoidPtr(*(void**)value);
    if (!is_final && is_array) Py_RETURN_NONE;
    if (is_array && converter->method == NUMBERS) return split(converter->back, value, MOVE, true);
    return dump(converter->back, value, is_final ? MOVE : COPY);
}

// A list with None or the state of each argument.
static PyObject* states_before(const Overload* overload, PyObject* const* args, Py_ssize_t count,
                               void** values) {
    PyObject* states = PyList_New(count);
    for (Py_ssize_t i = 0; states && i < count; i++) {
        const Converter* converter = overload->arguments[i].converter;
        PyObject* state = converter->write ? written_state(converter, args[i], values[i], false)
                                           : Py_NewRef(Py_None);
        if (!state) return Py_DECREF(states), NULL;
        PyList_SET_ITEM(states, i, state);
    }
    return states;
}

static bool write_back(const Overload* overload, PyObject* const* args, Py_ssize_t count,
                       void** values, PyObject* states) {
    PyObject *writes = PyList_New(0), *done = NULL;
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++) {
        const Converter* converter = overload->arguments[i].converter;
        PyObject* before = PyList_GET_ITEM(states, i);
        bool is_done = false;  // a value that two arguments share can be moved from only once
        for (Py_ssize_t k = 0; k < i; k++)
            is_done |= values[k] == values[i] && overload->arguments[k].converter->write;
        if (is_done) continue;
        if (converter->write == WRITE_CONTENTS ||
            (converter->write && *(void**)values[i] != PyLong_AsVoidPtr(before)))
            append_new(writes, Py_BuildValue("OOON", converter->write_back, args[i], before,
                                             written_state(converter, args[i], values[i], true)));
    }
    if (!PyErr_Occurred()) done = PyObject_CallMethod(jitmagic_hooks, "write_back", "O", writes);
    Py_XDECREF(writes);
    Py_XDECREF(done);
    return done;
}
