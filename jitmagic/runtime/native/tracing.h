// Finds what a value points to. Any word that could be an address counts as one.
#pragma once

#define GLANCE_WORDS 768
#define BLOCK_COST 8
#define SMALLEST_MAPPED (128 << 10)

enum { FLAT, POINTING, VECTOR };

// Part of a value. Python packs these into bytes.
typedef struct {
    ptrdiff_t offset;
    size_t size;   // 0 for the whole block that it is in
    size_t depth;  // one of those; interface.py says what they mean
} Span;

typedef struct {
    char* start;
    bool deep;
} Visit;

typedef struct {
    Py_ssize_t budget;  // in words
    Visit* visits;      // each block that was reached
    size_t count, capacity;
    uint64_t seed, hash;
    const uintptr_t* bounds;  // of sorted ranges to look for: start, end, start, end...
    size_t bound_count;
    PyObject *ranges, *owners, *pythons;  // lists of what was found; null for a mere glance
} Walk;

static void append_new(PyObject* list, PyObject* item) {
    if (item) PyList_Append(list, item), Py_DECREF(item);
}

static void find_range(Walk* walk, uintptr_t word) {
    size_t low = 0, high = walk->bound_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (walk->bounds[middle] <= word)
            low = middle + 1;
        else
            high = middle;
    }
    if (low % 2) append_new(walk->ranges, PyLong_FromSize_t(low / 2));
}

static void reach(Walk* walk, char* start, bool deep) {
    Mark mark = *mark_of(start);
    if (mark & SEEN || walk->budget < 0) return;
    deep &= !(mark & FREED);
    if (walk->count == walk->capacity) {
        Visit* more = walk->ranges ? PyMem_Resize(walk->visits, Visit, 2 * walk->count + 64) : NULL;
        if (!more) return (void)(walk->budget = -1);
        walk->capacity = 2 * walk->count + 64;
    }
    // A block may be reached again by a way that must look inside it.
    if (deep) set_flag(start, SEEN);
    walk->visits[walk->count++] = (Visit){start, deep};
    walk->budget -= BLOCK_COST;
}

static void scan(Walk* walk, char* start, size_t size, bool deep) {
    if ((walk->budget -= size / WORD) < 0) return;
    for (char* at = start + -(uintptr_t)start % WORD; at + WORD <= start + size; at += WORD) {
        uintptr_t word = *(volatile uintptr_t*)at;
        if (word < 1 << 16 || word >= ZONES * ZONE) continue;
        walk->hash += (word ^ walk->seed) * (word * 0x9e3779b97f4a7c15 >> 17 | 1);
        if (!deep && !walk->ranges) continue;
        if (walk->bound_count) find_range(walk, word);
        // A pointer may be just past its block, or an element before it.
        char* block = block_around((char*)word).start
                          ?: block_around((char*)word - 1).start
                          ?: block_around((char*)word + WORD).start;
        if (block && *mark_of(block) & PYTHONS) {
            PythonOwner* owner = (PythonOwner*)block;
            if (walk->pythons && owner->object)
                append_new(walk->pythons, Py_BuildValue("nnO", owner, at, owner->object));
        } else if (block) {
            reach(walk, block, deep || *mark_of(block) & OWNED);
        }
    }
}

static void scan_spans(Walk* walk, char* value, PyObject* spans) {
    const Span* span = (const Span*)PyBytes_AS_STRING(spans);
    for (size_t left = PyBytes_GET_SIZE(spans) / sizeof(Span); left--; span++) {
        Block block = span->size ? (Block){value + span->offset, value + span->offset + span->size}
                                 : block_around(value);
        scan(walk, block.start, block.end - block.start, span->depth == POINTING);
        // What is left in a vector's spare room counts for nothing.
        char** ends = (char**)block.start;
        if (span->depth == VECTOR && ends[0] < ends[1] && ends[1] <= block_around(ends[0]).end)
            scan(walk, ends[0], ends[1] - ends[0], true);
    }
}

static void scan_instance(Walk* walk, Instance* self) {
    walk->seed = (uintptr_t)self * 0xbf58476d1ce4e5b9;
    if (!self->holder.value || is_gone(self)) return;
    Block block = self->vague ? block_around(self->address) : (Block){0};
    if (block.start)
        scan(walk, block.start, block.end - block.start, true);
    else if (self->kind->aiming)
        scan_spans(walk, self->address, self->kind->aiming);
}

// A trace ends at an object that Python owns. A glance goes on, by that object's layout.
static void follow(Walk* walk) {
    for (size_t i = 0; i < walk->count && walk->budget >= 0; i++) {
        Visit visit = walk->visits[i];
        Instance* owner = visit.deep ? owner_of(visit.start) : NULL;
        Block block = block_at(visit.start, *mark_of(visit.start));
        size_t size = block.end - block.start;
        if (owner && walk->owners) {
            if (Py_REFCNT(owner)) PyList_Append(walk->owners, (PyObject*)owner);
        } else if (owner) {
            scan_instance(walk, owner);
        } else if (visit.deep) {
            // A library that we do not watch may have freed it.
            char* page = next_page(block.start);
            if (size < SMALLEST_MAPPED || !msync(page, block.end - page, MS_ASYNC))
                scan(walk, block.start, size, true);
        }
    }
    for (size_t i = 0; i < walk->count; i++)
        __atomic_and_fetch(mark_of(walk->visits[i].start), (Mark)~SEEN, __ATOMIC_RELAXED);
}

static Instance* as_holder(PyObject* object) {
    Instance* self = PyObject_TypeCheck(object, &InstanceType) ? (Instance*)object : NULL;
    return self && self->kind && (self->kind->aiming || self->vague) ? self : NULL;
}

// A number that changes when a pointer that the instance leads to does. It is 0 if there are too
// many to look at.
static uint64_t glance(Instance* self) {
    Visit visits[GLANCE_WORDS / BLOCK_COST];
    Walk walk = {GLANCE_WORDS, visits, 0, Py_ARRAY_LENGTH(visits)};
    if (self->owns_block)
        reach(&walk, self->block, true);
    else
        scan_instance(&walk, self);
    follow(&walk);
    return walk.budget < 0 ? 0 : walk.hash | 1;
}

// For Python. It gives what is left of the budget, and lists of what was found: the blocks, the
// numbers of ranges, the instances, and each PythonOwner with the word that points to it.
COLD PyObject* trace(PyObject* module, PyObject* args) {
    Py_ssize_t address, bounds_size;
    PyObject* spans;
    Walk walk = {0};
    if (!PyArg_ParseTuple(args, "nSy#n", &address, &spans, &walk.bounds, &bounds_size,
                          &walk.budget))
        return NULL;
    walk.bound_count = bounds_size / WORD;
    int collecting = PyGC_Disable();  // a finalizer could start another walk
    PyObject* blocks = PyList_New(0);
    walk.ranges = PyList_New(0), walk.owners = PyList_New(0), walk.pythons = PyList_New(0);
    if (!PyErr_Occurred()) scan_spans(&walk, (char*)address, spans), follow(&walk);
    for (size_t i = 0; walk.budget >= 0 && i < walk.count; i++)
        append_new(blocks, PyLong_FromVoidPtr(walk.visits[i].start));
    PyMem_Free(walk.visits);
    if (collecting) PyGC_Enable();
    PyObject* found =
        Py_BuildValue("nNNNN", walk.budget, blocks, walk.ranges, walk.owners, walk.pythons);
    if (PyErr_Occurred()) Py_CLEAR(found);
    return found;
}

// For Python: where an object keeps the bytes that C++ can be given, how many they are, and
// what they may own.
COLD PyObject* extent(PyObject* module, PyObject* object) {
    Py_ssize_t size = 0;
    const void* start = NULL;
    Py_buffer view;
    enum { NO_TERRITORY, SHALLOW, DEEP, SHARES } territory = NO_TERRITORY;
    if (PyUnicode_Check(object)) {
        start = PyUnicode_AsUTF8AndSize(object, &size);
    } else if (PyCapsule_IsValid(object, TEMPORARY)) {
        Temporary* temporary = PyCapsule_GetPointer(object, TEMPORARY);
        Method method = temporary->converter->method;
        start = temporary->value, size = temporary->converter->size;
        territory = method == SHARED                        ? SHARES
                    : method == NUMBERS || method == STRING ? SHALLOW
                                                            : DEEP;
    } else if (PyArray_API && PyArray_Check(object)) {
        PyArrayObject* array = (PyArrayObject*)object;
        start = PyArray_DATA(array);
        size = PyArray_SIZE(array) ? PyArray_NBYTES(array) / PyArray_SIZE(array) : 0;
        for (int axis = 0; size && axis < PyArray_NDIM(array); axis++) {
            Py_ssize_t reach = (PyArray_DIM(array, axis) - 1) * PyArray_STRIDE(array, axis);
            start = (char*)start + Py_MIN(reach, 0), size += Py_ABS(reach);
        }
    } else if (PyObject_CheckBuffer(object) && !PyObject_GetBuffer(object, &view, PyBUF_SIMPLE)) {
        start = view.buf, size = view.len;
        PyBuffer_Release(&view);
    }
    PyErr_Clear();
    return Py_BuildValue("nni", start, size, territory);
}
