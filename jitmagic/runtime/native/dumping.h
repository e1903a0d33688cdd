// C++ values into Python ones.
#pragma once

struct jitmagic_sink {
    const Converter* converter;
    Mode mode;
    bool as_array;     // numbers are wanted as a view, and not as a list
    PyObject* result;  // for PARTS, the list so far
};

bool jitmagic_may_move(const jitmagic_sink* sink) { return sink->mode == MOVE; }

bool jitmagic_put(jitmagic_sink* sink, size_t part, const void* value) {
    PyObject* item = dump(sink->converter->parts[part], (void*)value, Py_MIN(sink->mode, COPY));
    if (!item) return false;
    if (sink->converter->method != PARTS) return sink->result = item, true;
    bool added = PyList_Append(sink->result, item) == 0;
    Py_DECREF(item);
    return added;
}

static PyObject* dump_text(const char* text, Py_ssize_t size) {
    return PyUnicode_DecodeUTF8(text, size, "surrogateescape");
}

static PyObject* list_of(const Layout* layout, const char* numbers, Py_ssize_t count) {
    PyObject* list = PyList_New(count);
    for (Py_ssize_t i = 0; list && i < count; i++) {
        PyObject* item = dump_number(layout, numbers + i * layout->item_size);
        if (!item) return Py_DECREF(list), NULL;
        PyList_SET_ITEM(list, i, item);
    }
    return list;
}

// Takes over one use of `owner`. With none, the data is C++'s, and Python finds its owners later.
static PyObject* array_over(const Layout* layout, const void* data, const Py_ssize_t* shape,
                            jitmagic_owner* owner) {
    if (owner) return new_array(layout, data, shape, capsule_of(owner));
    Instance* view = new_view(data);
    PyObject* array = new_array(layout, data, shape, (PyObject*)view);
    if (array && lending) {  // a callback gets a copy, which it may keep
        PyObject* copy = PyArray_NewCopy((PyArrayObject*)array, NPY_KEEPORDER);
        if (copy && layout->writable)
            append_new(lending,
                       Py_BuildValue("OON", copy, array,
                                     PyArray_NewCopy((PyArrayObject*)array, NPY_KEEPORDER)));
        else if (copy)
            PyArray_CLEARFLAGS((PyArrayObject*)copy, NPY_ARRAY_WRITEABLE);
        Py_SETREF(array, copy);
    } else if (array) {
        view->extra = PyWeakref_NewRef(array, NULL);
    }
    return array;
}

void jitmagic_put_block(jitmagic_sink* sink, const void* data, const ptrdiff_t* shape,
                        jitmagic_owner* owner) {
    const Converter* converter = sink->converter;
    if (converter->method == STRING)
        sink->result = dump_text(data ? data : "", shape[0]);
    else if (converter->method == CALLABLE)
        sink->result = Py_BuildValue("NN", PyLong_FromVoidPtr((void*)data), capsule_of(owner));
    else if (converter->method == NUMBERS && !sink->as_array && converter->pack == Py_None)
        sink->result = list_of(&converter->layout, data, shape[0]);
    else
        sink->result = array_over(&converter->layout, data, shape, owner);
}

void jitmagic_put_holder(jitmagic_sink* sink, jitmagic_holder holder) {
    const Converter* converter = sink->converter;
    sink->result = wrap(converter->kind, converter->library, holder, !converter->layout.writable);
}

void jitmagic_put_python(jitmagic_sink* sink, void* new_reference) { sink->result = new_reference; }

static PyObject* dict_of(PyObject* parts) {
    PyObject* dict = PyDict_New();
    for (Py_ssize_t i = 0; dict && i < PyList_GET_SIZE(parts); i += 2)
        if (PyDict_SetItem(dict, PyList_GET_ITEM(parts, i), PyList_GET_ITEM(parts, i + 1)))
            Py_CLEAR(dict);
    return dict;
}

static PyObject* split(const Converter* converter, void* value, Mode mode, bool as_array) {
    jitmagic_sink sink = {converter, mode, as_array};
    if (converter->method == PARTS && !(sink.result = PyList_New(0))) return NULL;
    if (!convert(converter->library, converter->split, &sink, value) || PyErr_Occurred())
        return Py_XDECREF(sink.result), NULL;
    if (converter->type == (PyObject*)&PyDict_Type) Py_SETREF(sink.result, dict_of(sink.result));
    if (converter->type == (PyObject*)&PyTuple_Type)
        Py_SETREF(sink.result, PyList_AsTuple(sink.result));
    return sink.result || PyErr_Occurred() ? sink.result : Py_NewRef(Py_None);
}

// Python never frees what it is given a pointer to.
static PyObject* borrowed(const Converter* converter, void* value) {
    jitmagic_holder holder = {value};
    return wrap(converter->kind, converter->library, holder, !converter->layout.writable);
}

// It was found in a unique_ptr, so C++ has taken it over if Python made it.
static PyObject* disowned(PyObject* object) {
    Instance* self = object && object != Py_None ? (Instance*)object : NULL;
    if (self && self->holder.release && !self->holder.shared)
        hold(self, self->kind, self->address, (jitmagic_holder){self->address});
    return object;
}

static PyObject* adopted(const Converter* converter, void* value, bool readonly) {
    return wrap(converter->kind, converter->library, owning(converter->kind, value), readonly);
}

// It was made just now, and as exactly this class.
static PyObject* brand_new(const Converter* converter, void* value) {
    Instance* self = new_instance(converter->kind, owning(converter->kind, value), false);
    if (!self) release(converter->library, owning(converter->kind, value));
    if (self && lending && self->kind->aiming) PyList_Append(lending, (PyObject*)self);
    return (PyObject*)self;
}

static PyObject* dump_object(const Converter* converter, void* value, Mode mode) {
    jitmagic_thunk duplicate = mode == MOVE && converter->move ? converter->move : converter->copy;
    if (mode == BORROW || !duplicate) return borrowed(converter, value);
    void* made;
    if (!converter->library->convert(NULL, &value, &made, duplicate))
        return raise_thrown(converter->library), NULL;
    return brand_new(converter, made);
}

static PyObject* dump_array(const Converter* converter, void* array) {
    jitmagic_owner* owner = *owner_in(converter, array);
    if (owner) __atomic_add_fetch(&owner->users, 1, __ATOMIC_RELAXED);
    return array_over(&converter->layout, *(void**)array, (Py_ssize_t*)array + 1, owner);
}

static PyObject* unpacked_dump(const Converter* converter, void* value, Mode mode) {
    void** pointer = value;
    switch (converter->method) {
        case NOTHING:
            Py_RETURN_NONE;
        case NUMBER:
        case ENUMERATOR:
            return dump_number(&converter->layout, value);
        case CHARACTER:
            return dump_text(value, 1);
        case TEXT:
            return *pointer ? dump_text(*pointer, strlen(*pointer)) : Py_NewRef(Py_None);
        case BYTES:
            return PyBytes_FromStringAndSize(value, converter->size);
        case OBJECT:
            return dump_object(converter, value, mode);
        case OBJECT_POINTER:
            return borrowed(converter, *pointer);
        case NEW_OBJECT:
            return brand_new(converter, *pointer);
        case UNIQUE:
            if (mode != MOVE) return disowned(borrowed(converter, *pointer));
            value = *pointer;
            *pointer = NULL;
            return adopted(converter, value, !converter->layout.writable);
        case REFERENCE:
            return dump(converter->parts[0], *pointer, converter->mode);
        case ARRAY:
            return dump_array(converter, value);
        case BUILTIN_ARRAY:
            return array_over(&converter->layout, value, converter->shape, NULL);
        default:
            return split(converter, value, mode, false);
    }
}

static PyObject* dump(const Converter* converter, void* value, Mode mode) {
    PyObject* object = unpacked_dump(converter, value, mode);
    if (object && converter->pack != Py_None)
        Py_SETREF(object, PyObject_CallOneArg(converter->pack, object));
    if (object && lending && (converter->method == BYTES || converter->method == CALLABLE))
        PyList_Append(lending, object);
    return object;
}

// For hooks that handle a list of pointers: one pointer's value, with what it points into.
COLD PyObject* load_pointer(PyObject* self, PyObject* args) {
    PyObject* object;
    Py_ssize_t converter;
    void* pointer;
    Loading loading = {ANY};
    if (!PyArg_ParseTuple(args, "nO", &converter, &object)) return NULL;
    PyObject* result = NULL;
    if (load((Converter*)converter, object, &pointer, &loading))
        result = Py_BuildValue("NO", PyLong_FromVoidPtr(pointer), loading.keep ?: Py_None);
    else if (!PyErr_Occurred())
        PyErr_SetString(PyExc_TypeError, "one of its items does not fit");
    Py_XDECREF(loading.keep);
    return result;
}

COLD PyObject* dump_pointer(PyObject* self, PyObject* args) {
    Py_ssize_t converter, pointer;
    if (!PyArg_ParseTuple(args, "nn", &converter, &pointer)) return NULL;
    return dump((Converter*)converter, &pointer, COPY);
}
