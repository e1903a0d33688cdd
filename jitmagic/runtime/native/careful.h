// A call that may write to its arguments, take them, or store a pointer.
#pragma once

static bool is_keeping(Instance* self) {
    return self->pending || (self->keep && self->keep != Py_None);
}

// The arguments, and then what else can hold a pointer: globals, or a std::function's captures.
static Instance* party(const Overload* overload, PyObject* const* args, Py_ssize_t count,
                       Py_ssize_t i) {
    return as_holder(i < count ? args[i] : PyTuple_GET_ITEM(overload->holders, i - count));
}

// Whether any party has a pointer for whose sake Python keeps something.
static bool has_edges(const Overload* overload, PyObject* const* args, Py_ssize_t count) {
    for (Py_ssize_t i = 0; i < count + PyTuple_GET_SIZE(overload->holders); i++) {
        Instance* self = party(overload, args, count, i);
        if (self && (is_keeping(self) || self->holder.shared)) return true;
        bool has_owners = self && self->owners && self->owners != Py_None;
        for (Py_ssize_t k = 0; has_owners && k < PyTuple_GET_SIZE(self->owners); k++) {
            Instance* owner = as_holder(PyTuple_GET_ITEM(self->owners, k));
            if (owner && is_keeping(owner)) return true;
        }
    }
    return false;
}

// 0 if it cannot be told. What is pending will be looked at anyway, unless it is lent more.
static uint64_t glance_at_all(const Overload* overload, PyObject* const* args, Py_ssize_t count) {
    uint64_t sum = 1;
    for (Py_ssize_t i = 0; i < count + PyTuple_GET_SIZE(overload->holders); i++) {
        Instance* self = party(overload, args, count, i);
        uint64_t hash = !self || (self->pending && !overload->lends) ? 1 : glance(self);
        if (!hash) return 0;
        sum = 31 * sum + hash;
    }
    return sum;
}

static void destroy_temporary(PyObject* capsule) {
    Temporary* temporary = PyCapsule_GetPointer(capsule, TEMPORARY);
    unload(temporary->converter, temporary->value);
    Py_DECREF(temporary->types);
    PyMem_Free(temporary);
}

// C++ may keep a reference to the converted value, so that gets a life of its own.
static void* load_lent(const Overload* overload, Py_ssize_t index, PyObject* object,
                       Loading* loading) {
    const Converter* converter = overload->arguments[index].converter;
    Temporary* temporary = PyMem_Malloc(sizeof(Temporary) + ALIGNMENT + converter->size);
    if (!temporary) return PyErr_NoMemory();
    void* value = load(converter, object, aligned(temporary->memory), loading);
    if (!value) return PyMem_Free(temporary), NULL;
    *temporary = (Temporary){converter, Py_NewRef(overload->library->types), value};
    PyObject* capsule = PyCapsule_New(temporary, TEMPORARY, destroy_temporary);
    return capsule && keep(loading, capsule) ? value : NULL;
}

// Returns how many were loaded.
static Py_ssize_t load_all(const Overload* overload, PyObject* const* args, Py_ssize_t count,
                           char* slots, void** values, Loading* loading) {
    for (Py_ssize_t i = 0; i < count; i++) {
        const Argument* argument = &overload->arguments[i];
        values[i] = argument->lent
                        ? load_lent(overload, i, args[i], loading)
                        : load(argument->converter, args[i], slots + argument->offset, loading);
        if (!values[i]) return i;
    }
    return count;
}

static void unload_unlent(const Overload* overload, void** values, Py_ssize_t count) {
    while (count--)
        if (!overload->arguments[count].lent)
            unload(overload->arguments[count].converter, values[count]);
}

// C++ may store a pointer and then throw, so the hook also follows a call that failed.
COLD PyObject* follow_up(const Overload* overload, PyObject* result, PyObject* const* args,
                         Py_ssize_t count, Loading* loading, bool changed) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    calls_in_progress++;
    PyObject* final = PyObject_CallFunction(overload->after, "ONOOi", result ?: Py_None,
                                            tuple_of(args, count, overload->count),
                                            loading->keep ?: Py_None, overload->holders, changed);
    calls_in_progress--;
    if (result) return Py_DECREF(result), final;
    Py_XDECREF(final);
    PyErr_Restore(type, error, traceback);
    return NULL;
}

static PyObject* call_and_write_back(PyObject* name, const Overload* overload,
                                     PyObject* const* args, Py_ssize_t count, char* slots,
                                     void** loaded) {
    void* values[count + 1];
    memcpy(values, loaded, count * sizeof(void*));
    if (!check_overlaps(overload, args, count, values)) return NULL;
    PyObject* states = overload->writes ? states_before(overload, args, count, values) : NULL;
    if (PyErr_Occurred()) return NULL;
    PyObject* result = call_loaded(overload, name, count, slots, values);
    if (result && states && !write_back(overload, args, count, values, states)) Py_CLEAR(result);
    Py_XDECREF(states);
    return result;
}

__attribute__((noinline)) static PyObject* call_carefully(PyObject* name, const Overload* overload,
                                                          PyObject* const* args, Py_ssize_t count,
                                                          Level level, int* rejected) {
    char small[MOST_ON_STACK + ALIGNMENT], *memory = small;
    *rejected = FITTED;
    if (overload->size > MOST_ON_STACK && !(memory = PyMem_Malloc(overload->size + ALIGNMENT)))
        return PyErr_NoMemory();
    void* values[count + 1];
    bool earlier_arrays = arrays_given;
    arrays_given = false;
    for (Py_ssize_t i = 0; PyArray_API && i < count; i++) arrays_given |= PyArray_Check(args[i]);
    // Loading may take objects from Python, and so it is tried first.
    Loading loading = {level, overload->takes};
    Py_ssize_t loaded = load_all(overload, args, count, aligned(memory), values, &loading);
    if (loading.trial && loaded == count) {
        unload_unlent(overload, values, loaded);
        Py_CLEAR(loading.keep);
        loading.trial = false;
        loaded = load_all(overload, args, count, aligned(memory), values, &loading);
    }
    if (loaded < count && !PyErr_Occurred()) *rejected = loaded;
    bool watches =
        loaded == count &&
        (overload->lends || (overload->moves_pointers && has_edges(overload, args, count)));
    uint64_t before = watches && !overload->makes_holder ? glance_at_all(overload, args, count) : 0;
    PyObject* result =
        loaded == count ? call_and_write_back(name, overload, args, count, aligned(memory), values)
                        : NULL;
    unload_unlent(overload, values, loaded);
    arrays_given = earlier_arrays;
    bool changed = watches && (!before || before != glance_at_all(overload, args, count));
    if (changed && result && overload->relinks && relink(args, count)) changed = false;
    if (answers_lent && !calls_in_progress) changed = true, answers_lent = false;
    if (changed || (result && overload->finishes))
        result = follow_up(overload, result, args, count, &loading, changed);
    Py_XDECREF(loading.keep);
    if (memory != small) PyMem_Free(memory);
    return result;
}
