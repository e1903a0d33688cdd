// Python values into C++ ones.
#pragma once

#define ALIGNMENT 64
#define MOST_ON_STACK 1024

// The slot of a unique_ptr. An object that the function does not take goes back to Python.
typedef struct {
    void *pointer, *given;
    Instance* instance;
    jitmagic_holder holder;
} Unique;

typedef struct {
    jitmagic_source base;
    const Converter* converter;
    Loading* loading;
    PyObject* items;  // a list or a tuple
    size_t taken;
    char* slots;  // one for each type of part
    size_t stride;
    void** loaded;
} Source;

static char* aligned(char* memory) { return memory + -(uintptr_t)memory % ALIGNMENT; }

static PyObject* unpacked(const Converter* converter, PyObject* object, Loading* loading) {
    PyObject* level = PyLong_FromLong(loading->level);  // small, so it cannot fail
    PyObject* result = PyObject_CallFunctionObjArgs(converter->unpack, object, level, NULL);
    Py_DECREF(level);
    return keep(loading, result);
}

static void* built(const Converter* converter, jitmagic_source* source, void* slot) {
    return convert(converter->library, converter->build, source, slot) && source->built ? slot
                                                                                        : NULL;
}

// Most values are numbers, and those need no call.
static inline void* load_quickly(const Converter* converter, PyObject* object, void* slot,
                                 Loading* loading) {
    if (converter->method != NUMBER) return load(converter, object, slot, loading);
    return load_number(&converter->layout, object, slot, loading->level) ? slot : NULL;
}

static void unload_part(Source* source, size_t part) {
    if (source->loaded[part]) unload(source->converter->parts[part], source->loaded[part]);
    source->loaded[part] = NULL;
}

void* jitmagic_next(jitmagic_source* base) {
    Source* source = (Source*)base;
    size_t index = source->taken++, part = base->choice;
    if (source->converter->method == PARTS)
        base->choice = part + 1 < source->converter->part_count ? part + 1 : 0;
    unload_part(source, part);
    // Converting one item may run code that shortens the list.
    if (index >= (size_t)PySequence_Fast_GET_SIZE(source->items)) return NULL;
    PyObject* item = Py_NewRef(PySequence_Fast_GET_ITEM(source->items, index));
    void* slot = source->slots + part * source->stride;
    source->loaded[part] =
        load_quickly(source->converter->parts[part], item, slot, source->loading);
    Py_DECREF(item);
    return source->loaded[part];
}

static void* load_parts(const Converter* converter, PyObject* items, size_t choice, void* slot,
                        Loading* loading) {
    size_t count = converter->part_count, stride = 0;
    for (size_t i = 0; i < count; i++) stride = Py_MAX(stride, converter->parts[i]->size);
    stride += -stride % ALIGNMENT;
    char small[MOST_ON_STACK], *memory = small;
    if (count * stride + ALIGNMENT > sizeof small && !(memory = malloc(count * stride + ALIGNMENT)))
        return PyErr_NoMemory();
    void* loaded[count + 1];
    memset(loaded, 0, sizeof loaded);
    Source source = {{PySequence_Fast_GET_SIZE(items), .choice = choice},
                     converter,
                     loading,
                     items,
                     0,
                     aligned(memory),
                     stride,
                     loaded};
    void* value = built(converter, &source.base, slot);
    for (size_t i = 0; i < count; i++) unload_part(&source, i);
    if (memory != small) free(memory);
    return value;
}

// For an optional or a variant: the first of its types that fits best.
static void* load_choice(const Converter* converter, PyObject* object, void* slot,
                         Loading* loading) {
    bool is_empty = converter->method == OPTIONAL && object == Py_None;
    PyObject* items = is_empty ? PyTuple_New(0) : PyTuple_Pack(1, object);
    Level most = loading->level;
    void* value = NULL;
    for (int level = converter->part_count > 1 ? EXACT : most; level <= (int)most; level++)
        for (size_t i = 0; i < converter->part_count && !value && !PyErr_Occurred(); i++) {
            loading->level = level;
            value = load_parts(converter, items, i, slot, loading);
        }
    loading->level = most;
    Py_XDECREF(items);
    if (value || is_empty || converter->method != OPTIONAL || PyErr_Occurred()) return value;
    PyObject* missing = PyObject_CallMethod(jitmagic_hooks, "is_missing", "O", object);
    Py_XDECREF(missing);
    return missing == Py_True ? load_choice(converter, Py_None, slot, loading) : NULL;
}

static void* load_block_as(const Converter* converter, const Layout* layout, PyObject* object,
                           void* slot, Loading* loading) {
    PyArrayObject* array = array_for(object, layout, loading);
    if (!array) return NULL;
    if (converter->library->checks_accesses) note_given(array);
    jitmagic_source source = {PyArray_DIM(array, 0), PyArray_DATA(array), PyArray_DIMS(array),
                              PyArray_STRIDES(array)};
    return built(converter, &source, slot);
}

// Only the glue knows which strides a type allows.
static void* load_block(const Converter* converter, PyObject* object, void* slot,
                        Loading* loading) {
    void* value = load_block_as(converter, &converter->layout, object, slot, loading);
    if (value || !converter->layout.strided || PyErr_Occurred()) return value;
    Layout contiguous = converter->layout;
    contiguous.strided = false;
    return load_block_as(converter, &contiguous, object, slot, loading);
}

static void* load_numbers(const Converter* converter, PyObject* object, void* slot,
                          Loading* loading) {
    if (!PyList_Check(object) && !PyTuple_Check(object))
        return load_block(converter, object, slot, loading);
    jitmagic_source room = {PySequence_Fast_GET_SIZE(object)};
    if (!built(converter, &room, slot)) return NULL;
    const Layout layout = converter->layout;
    char* place = room.data;
    for (size_t i = 0; i < room.count; i++, place += layout.item_size) {
        // Converting one item may run code that shortens the list.
        bool is_there = i < (size_t)PySequence_Fast_GET_SIZE(object);
        if (!is_there ||
            !load_number(&layout, PySequence_Fast_GET_ITEM(object, i), place, loading->level))
            return converter->destroy(slot), NULL;
    }
    return slot;
}

static PyObject* entries_of(PyObject* dict) {
    PyObject *parts = PyTuple_New(2 * PyDict_GET_SIZE(dict)), *key, *value;
    for (Py_ssize_t position = 0, i = 0; parts && PyDict_Next(dict, &position, &key, &value);) {
        PyTuple_SET_ITEM(parts, i++, Py_NewRef(key));
        PyTuple_SET_ITEM(parts, i++, Py_NewRef(value));
    }
    return parts;
}

// A jit::array is its data, its shape and its owner. A jit::view has its strides after those.
static jitmagic_owner** owner_in(const Converter* converter, void* array) {
    return (jitmagic_owner**)array + 1 + converter->layout.ndim;
}

// C++ may move from the array, so the slot has its owner once more.
static jitmagic_owner** spare_owner_in(const Converter* converter, void* slot) {
    return (jitmagic_owner**)((char*)slot + converter->size) - 1;
}

static inline void* load_array(const Converter* converter, PyObject* object, void* slot,
                               Loading* loading) {
    PyArrayObject* array = array_for(object, &converter->layout, loading);
    PythonOwner* owner = array ? own((PyObject*)array, 2) : NULL;
    if (!owner) return NULL;
    if (converter->library->checks_accesses) note_given(array);
    *(void**)slot = PyArray_DATA(array);
    for (int axis = 0; axis < converter->layout.ndim; axis++)
        ((Py_ssize_t*)slot)[1 + axis] = PyArray_DIM(array, axis);
    for (int axis = 0; converter->layout.strided && axis < converter->layout.ndim; axis++)
        ((Py_ssize_t*)owner_in(converter, slot))[1 + axis] =
            PyArray_STRIDE(array, axis) / converter->layout.item_size;
    *owner_in(converter, slot) = *spare_owner_in(converter, slot) = &owner->base;
    return slot;
}

static bool is_instance(PyObject* object) { return PyObject_TypeCheck(object, &InstanceType); }

static void* load_unique(const Converter* converter, PyObject* object, Unique* slot,
                         Loading* loading) {
    *slot = (Unique){0};
    if (object == Py_None) return slot;
    Instance* instance = (Instance*)object;
    void* value = value_as(converter, object, loading->level);
    if (!value || !is_instance(object) || !instance->holder.release || instance->holder.shared)
        return NULL;
    if (loading->trial) return slot;
    *slot = (Unique){value, value, (Instance*)Py_NewRef(object), instance->holder};
    jitmagic_holder rest = {instance->kind->is_pythons ? instance->holder.value : NULL};
    hold(instance, instance->kind, instance->address, rest);
    return slot;
}

static void unload_unique(const Converter* converter, Unique* slot) {
    if (slot->pointer && slot->pointer == slot->given)
        hold(slot->instance, slot->instance->kind, slot->holder.value, slot->holder);
    else if (slot->pointer)
        release(converter->library, owning(converter->kind, slot->pointer));
    Py_XDECREF(slot->instance);
    *slot = (Unique){0};
}

static PyTypeObject FunctionType;

static void* load_callable(const Converter* converter, PyObject* object, void* slot) {
    jitmagic_source source = {0};
    if (Py_TYPE(object) == &FunctionType && converter->unpack != Py_None) {
        PyObject* found = PyObject_CallOneArg(converter->unpack, object);
        if (!found || !PyArg_ParseTuple(found, "nn", &source.data, &source.thunk)) return NULL;
        Py_DECREF(found);
    }
    PythonOwner* owner = PyCallable_Check(object) ? own(object, 1) : NULL;
    if (!owner) return NULL;
    owner->converter = converter;
    owner->types = Py_NewRef(converter->library->types);
    owner->wants_arrays = arrays_given;
    source.python = &owner->base;
    void* value = built(converter, &source, slot);
    drop(&owner->base);
    return value;
}

// C++ shares the Python object, which has the overrides, and that goes on owning the value.
COLD void* load_overrider(const Converter* converter, PyObject* object, void* value, void* slot) {
    PythonOwner* owner = own(object, 1);
    if (!owner) return NULL;
    jitmagic_holder holder = {value, owner, (void (*)(void*))destroy_python_owner};
    value = built(converter, &(jitmagic_source){.data = value, .holder = &holder}, slot);
    holder.release(holder.owner);
    return value;
}

static void* load_shared(const Converter* converter, PyObject* object, void* slot,
                         Loading* loading) {
    Instance* instance = (Instance*)object;
    void* value = value_as(converter, object, loading->level);
    if (!value || !is_instance(object) || !instance->holder.release)
        return NULL;  // it is not Python's to share
    if (instance->kind->is_pythons) return load_overrider(converter, object, value, slot);
    value = built(converter, &(jitmagic_source){.data = value, .holder = &instance->holder}, slot);
    if (instance->owns_block) hold(instance, instance->kind, instance->address, instance->holder);
    return value;
}

// Bytes that are not UTF-8 come back as lone surrogates, and so those go in as these bytes.
static const char* text_of(PyObject* object, Py_ssize_t* size, Loading* loading) {
    if (PyUnicode_Check(object)) {
        const char* text = PyUnicode_AsUTF8AndSize(object, size);
        if (text) return text;
        PyErr_Clear();
        object = keep(loading, PyUnicode_AsEncodedString(object, "utf-8", "surrogateescape"));
    } else if (loading->level == EXACT) {
        return NULL;
    }
    if (!object || !PyBytes_Check(object)) return NULL;
    return *size = PyBytes_GET_SIZE(object), PyBytes_AS_STRING(object);
}

// Another run's class may stand for it.
static bool is_of_class(PyObject* object, PyObject* type) {
    return (PyObject*)Py_TYPE(object) == type || PyObject_IsInstance(object, type) > 0;
}

static void* point(void* slot, const void* target) {
    *(const void**)slot = target;
    return slot;
}

static void* load(const Converter* converter, PyObject* object, void* slot, Loading* loading) {
    if (converter->check != Py_None &&
        !(object = keep(loading, PyObject_CallOneArg(converter->check, object))))
        return NULL;
    bool is_none = object == Py_None;
    Py_ssize_t size;
    const void* found;
    switch (converter->method) {
        case NUMBER:
            return load_number(&converter->layout, object, slot, loading->level) ? slot : NULL;
        case ARRAY:
            return load_array(converter, object, slot, loading);
        case OBJECT:
            return value_as(converter, object, loading->level);
        case OBJECT_POINTER:
            found = value_as(converter, object, loading->level);
            return found || is_none ? point(slot, found) : NULL;
        case ELEMENT:
            found = array_for(object, &converter->layout, loading);
            return found ? PyArray_DATA((PyArrayObject*)found) : NULL;
        case ELEMENTS:
            if (is_none) return point(slot, NULL);
            found = array_for(object, &converter->layout, loading);
            if (found && converter->library->checks_accesses) note_given(found);
            return found ? point(slot, PyArray_DATA((PyArrayObject*)found)) : NULL;
        case CHARACTER:
            return (found = text_of(object, &size, loading)) && size == 1 ? memcpy(slot, found, 1)
                                                                          : NULL;
        case TEXT:  // C would read a string with a NUL in it as a shorter one
            found = text_of(object, &size, loading);
            return is_none || (found && strlen(found) == (size_t)size) ? point(slot, found) : NULL;
        case STRING:
            if (!(found = text_of(object, &size, loading))) return NULL;
            return built(converter, &(jitmagic_source){size, (void*)found}, slot);
        case ENUMERATOR:
            if (!is_of_class(object, converter->type)) return NULL;
            if (!(object = PyObject_GetAttrString(object, "_value_"))) return NULL;
            store_integer(slot, converter->layout.item_size, PyLong_AsUnsignedLongLongMask(object));
            Py_DECREF(object);
            return slot;
        case BYTES:  // the hook gives them, and what they point into
            if (!(object = unpacked(converter, object, loading))) return NULL;
            return memcpy(slot, PyBytes_AS_STRING(PyTuple_GET_ITEM(object, 0)), converter->size);
        case BLANK:
            return is_of_class(object, converter->type) && !((Instance*)object)->kind ? object
                                                                                      : NULL;
        case UNIQUE:
            return load_unique(converter, object, slot, loading);
        case BLOCK:
            return load_block(converter, object, slot, loading);
        case NUMBERS:
            return load_numbers(converter, object, slot, loading);
        case PARTS:
            if ((PyObject*)Py_TYPE(object) != converter->type &&
                !(object = unpacked(converter, object, loading)))
                return NULL;
            if (PyDict_CheckExact(object) && !(object = keep(loading, entries_of(object))))
                return NULL;
            return load_parts(converter, object, 0, slot, loading);
        case OPTIONAL:
        case VARIANT:
            return load_choice(converter, object, slot, loading);
        case SHARED:
            if (is_none) return built(converter, &(jitmagic_source){0}, slot);
            return load_shared(converter, object, slot, loading);
        case CALLABLE:
            if (is_none) return built(converter, &(jitmagic_source){0}, slot);
            return load_callable(converter, object, slot);
        case FOREIGN:
            if (!(object = unpacked(converter, object, loading))) return NULL;
            return built(converter, &(jitmagic_source){.data = PyLong_AsVoidPtr(object)}, slot);
        default:
            return is_none ? slot : NULL;
    }
}

static inline void unload(const Converter* converter, void* slot) {
    if (!converter->needs_unload) return;
    if (converter->method == ARRAY) {
        drop(*owner_in(converter, slot));
        drop(*spare_owner_in(converter, slot));
    } else if (converter->method == UNIQUE) {
        unload_unique(converter, slot);
    } else {
        converter->destroy(slot);
    }
}
