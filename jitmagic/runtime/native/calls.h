// One attempt to call one overload.
#pragma once

#define FITTED -1
#define HOT __attribute__((always_inline)) static inline

// The converted arguments of a call whose hook may keep them, since C++ may point into them.
typedef struct {
    const Overload* overload;
    Py_ssize_t count;
    PyObject* function;  // owns the overload
    void** values;
    char memory[];
} Held;

static inline void unload_all(const Overload* overload, void** values, Py_ssize_t count) {
    while (count--) unload(overload->arguments[count].converter, values[count]);
}

static void destroy_held(PyObject* capsule) {
    Held* held = PyCapsule_GetPointer(capsule, NULL);
    unload_all(held->overload, held->values, held->count);
    Py_DECREF(held->function);
    free(held);
}

static PyObject* tuple_of(PyObject* const* items, Py_ssize_t count, Py_ssize_t size) {
    PyObject* tuple = PyTuple_New(size);
    for (Py_ssize_t i = 0; tuple && i < size; i++)
        PyTuple_SET_ITEM(tuple, i, Py_NewRef(i < count ? items[i] : Py_None));
    return tuple;
}

// Returns how many were loaded.
HOT Py_ssize_t load_all(const Overload* overload, PyObject* const* args, Py_ssize_t count,
                        char* slots, void** values, Loading* loading) {
    for (Py_ssize_t i = 0; i < count; i++) {
        const Argument* argument = &overload->arguments[i];
        values[i] = load_quickly(argument->converter, args[i], slots + argument->offset, loading);
        if (!values[i]) return i;
    }
    return count;
}

HOT PyObject* call_loaded(const Overload* overload, PyObject* name, Py_ssize_t count, char* slots,
                          void** values) {
    const Library* library = overload->library;
    const Converter* result = overload->result;
    if (result->needs_unload) memset(slots, 0, result->size);
    jitmagic_thunk thunk = overload->thunks[overload->count - count];
    if (!guarded(library, library->call, thunk, overload->callee, values, slots, name)) return NULL;
    if (result->method == NUMBER) return dump_number(&result->layout, slots);
    if (overload->constructs) {
        hold(values[0], result->kind, owning(result->kind, *(void**)slots));
        Py_RETURN_NONE;
    }
    PyObject* object = dump(result, slots, MOVE);
    unload(result, slots);
    return object;
}

__attribute__((noinline)) static PyObject* call_and_write_back(const Overload* overload,
                                                               PyObject* name,
                                                               PyObject* const* args,
                                                               Py_ssize_t count, char* slots,
                                                               void** values) {
    void* before[count + 1];
    for (Py_ssize_t i = 0; i < count; i++)
        if (overload->arguments[i].converter->write == WRITE_IF_RESEATED)
            before[i] = *(void**)values[i];
    PyObject* result = call_loaded(overload, name, count, slots, values);
    for (Py_ssize_t i = 0; result && i < count; i++)
        if (!write_back(overload->arguments[i].converter, args[i], values[i], before[i]))
            Py_CLEAR(result);
    return result;
}

// `rejected` becomes the argument that did not fit, or FITTED. `values` stay loaded if `held`.
HOT PyObject* attempt(const Overload* overload, PyObject* name, PyObject* const* args,
                      Py_ssize_t count, char* slots, void** values, Loading* loading, int* rejected,
                      Held* held) {
    Py_ssize_t loaded = load_all(overload, args, count, slots, values, loading);
    PyObject* result = NULL;
    if (loaded == count && !loading->trial)
        result = overload->writes ? call_and_write_back(overload, name, args, count, slots, values)
                                  : call_loaded(overload, name, count, slots, values);
    *rejected = loaded == count || PyErr_Occurred() ? FITTED : loaded;
    if (held)
        held->count = loaded;
    else
        unload_all(overload, values, loaded);
    return result;
}

// For an overload with a hook, with large arguments, or that takes objects from Python.
__attribute__((noinline)) static PyObject* call_holding(PyObject* function, PyObject* name,
                                                        const Overload* overload,
                                                        PyObject* const* args, Py_ssize_t count,
                                                        Level level, int* rejected) {
    size_t values_size = count * sizeof(void*);
    Held* held = malloc(sizeof(Held) + values_size + ALIGNMENT + overload->size);
    *rejected = FITTED;
    if (!held) return PyErr_NoMemory();
    *held = (Held){overload, 0, Py_NewRef(function), (void**)held->memory};
    char* slots = aligned(held->memory + values_size);
    Loading loading = {level, overload->takes};
    PyObject *capsule = PyCapsule_New(held, NULL, destroy_held), *result = NULL;
    if (!capsule) return NULL;
    if (loading.trial)
        attempt(overload, name, args, count, slots, held->values, &loading, rejected, NULL);
    loading.trial = false;
    if (*rejected == FITTED && !PyErr_Occurred())
        result = attempt(overload, name, args, count, slots, held->values, &loading, rejected,
                         overload->takes ? NULL : held);
    if (result && overload->after != Py_None) {
        bool kept = keep(&loading, Py_NewRef(capsule));
        Py_SETREF(result,
                  kept ? PyObject_CallFunction(overload->after, "ONO", result,
                                               tuple_of(args, count, overload->count), loading.keep)
                       : NULL);
    }
    Py_DECREF(capsule);
    Py_XDECREF(loading.keep);
    return result;
}

HOT PyObject* call_in_order(PyObject* function, PyObject* name, const Overload* overload,
                            PyObject* const* args, Py_ssize_t count, Level level, int* rejected) {
    if (overload->after != Py_None || overload->takes || overload->size > MOST_ON_STACK)
        return call_holding(function, name, overload, args, count, level, rejected);
    char memory[MOST_ON_STACK + ALIGNMENT];
    void* values[MOST_ON_STACK / sizeof(void*)];  // no slot is smaller than a pointer
    Loading loading = {level};
    PyObject* result =
        attempt(overload, name, args, count, aligned(memory), values, &loading, rejected, NULL);
    Py_XDECREF(loading.keep);
    return result;
}
