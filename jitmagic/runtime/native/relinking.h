// The common case of memory/keeping.py: a few objects of Python's that point only to each other.
#pragma once

#define MOST_RELINKED 32

static bool is_simple(PyObject* object) {
    Instance* self = (Instance*)object;
    return PyObject_TypeCheck(object, &InstanceType) && self->owns_block && !is_gone(self) &&
           !self->pending && !self->trusted;
}

// A tuple of the instances that it points to, or null if it points to anything else.
static PyObject* targets_of(Instance* self) {
    PyObject* found[MOST_RELINKED];
    Py_ssize_t count = 0;
    const Span* span = (const Span*)PyBytes_AS_STRING(self->kind->aiming);
    for (size_t left = PyBytes_GET_SIZE(self->kind->aiming) / sizeof(Span); left--; span++)
        for (size_t at = 0; at < span->size; at += WORD) {
            char* word = *(char**)(self->address + span->offset + at);
            PyObject* target = word ? (PyObject*)owner_of(block_around(word).start) : NULL;
            if (word && (!target || !is_simple(target) || count == MOST_RELINKED)) return NULL;
            if (word && target != (PyObject*)self) found[count++] = target;
        }
    return tuple_of(found, count, count);
}

// False if it is not that case.
static bool relink(PyObject* const* args, Py_ssize_t count) {
    Instance* nodes[MOST_RELINKED];
    PyObject* keeps[MOST_RELINKED];
    size_t total = 0, done = 0;
    bool fits = !calls_in_progress;
    // First the arguments, and then all that they kept: the call may have changed any of those.
    for (size_t next = 0; fits && next <= total; next++) {
        PyObject* keep = next ? nodes[next - 1]->keep : NULL;
        if (next && (!keep || keep == Py_None)) continue;
        for (Py_ssize_t i = 0; fits && i < (keep ? PyTuple_GET_SIZE(keep) : count); i++) {
            PyObject* node = keep ? PyTuple_GET_ITEM(keep, i) : args[i];
            size_t place = 0;
            while (place < total && nodes[place] != (Instance*)node) place++;
            if (place < total || (!keep && !as_holder(node))) continue;
            if ((fits = is_simple(node) && total < MOST_RELINKED)) nodes[total++] = (Instance*)node;
        }
    }
    int collecting = PyGC_Disable();
    for (; fits && done < total; done += fits)
        fits = (keeps[done] = nodes[done]->kind->aiming ? targets_of(nodes[done]) : PyTuple_New(0));
    for (size_t i = 0; fits && i < total; i++) {
        PyObject* keep = keeps[i];
        for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(keep); k++)
            ((Instance*)PyTuple_GET_ITEM(keep, k))->kept = true;
        keeps[i] = nodes[i]->keep;
        nodes[i]->keep = PyTuple_GET_SIZE(keep) ? keep : (Py_DECREF(keep), NULL);
    }
    if (collecting) PyGC_Enable();
    while (done) Py_XDECREF(keeps[--done]);
    return fits;
}
