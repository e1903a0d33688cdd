// One attempt to call one overload.
#pragma once

#define FITTED -1

static inline void unload_all(const Overload* overload, void** values, Py_ssize_t count) {
    while (count--) unload(overload->arguments[count].converter, values[count]);
}

static PyObject* tuple_of(PyObject* const* items, Py_ssize_t count, Py_ssize_t size) {
    PyObject* tuple = PyTuple_New(size);
    for (Py_ssize_t i = 0; tuple && i < size; i++)
        PyTuple_SET_ITEM(tuple, i, Py_NewRef(i < count ? items[i] : Py_None));
    return tuple;
}

HOT PyObject* call_loaded(const Overload* overload, PyObject* name, Py_ssize_t count, char* slots,
                          void** values) {
    const Library* library = overload->library;
    const Converter* result = overload->result;
    if (result->needs_unload) memset(slots, 0, result->size);
    jitmagic_thunk thunk = overload->thunks[overload->count - count];
    calls_in_progress++;
    bool returned = guarded(library, library->call, thunk, overload->callee, values, slots, name);
    calls_in_progress--;
    given_array_count = 0;
    if (!returned) return NULL;
    if (result->method == NUMBER) return dump_number(&result->layout, slots);
    if (overload->constructs) {
        hold(values[0], result->kind, *(void**)slots, owning(result->kind, *(void**)slots));
        Py_RETURN_NONE;
    }
    PyObject* object = dump(result, slots, MOVE);
    unload(result, slots);
    return object;
}

static PyObject* call_carefully(PyObject* name, const Overload* overload, PyObject* const* args,
                                Py_ssize_t count, Level level, int* rejected);
static bool has_edges(const Overload* overload, PyObject* const* args, Py_ssize_t count);

// `rejected` becomes the argument that did not fit, or FITTED.
HOT PyObject* call_in_order(PyObject* name, const Overload* overload, PyObject* const* args,
                            Py_ssize_t count, Level level, int* rejected) {
    if (overload->careful || (overload->moves_pointers && has_edges(overload, args, count)))
        return call_carefully(name, overload, args, count, level, rejected);
    char memory[MOST_ON_STACK + ALIGNMENT], *slots = aligned(memory);
    void* values[MOST_ON_STACK / sizeof(void*)];  // no slot is smaller than a pointer
    Loading loading = {level};
    Py_ssize_t loaded = 0;
    for (const Argument* argument = overload->arguments; loaded < count; loaded++, argument++)
        if (!(values[loaded] = load_quickly(argument->converter, args[loaded],
                                            slots + argument->offset, &loading)))
            break;
    // An array that had to be copied may overlap another.
    bool fits = loaded == count && (!loading.keep || check_overlaps(overload, args, count, NULL));
    PyObject* result = fits ? call_loaded(overload, name, count, slots, values) : NULL;
    *rejected = loaded == count || PyErr_Occurred() ? FITTED : loaded;
    unload_all(overload, values, loaded);
    Py_XDECREF(loading.keep);
    return result;
}
