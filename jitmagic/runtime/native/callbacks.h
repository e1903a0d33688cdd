// Calls from C++ into Python. A signature's parts are its result, and then its parameters.
#pragma once

static bool answers_lent;  // Python is keeping what a callback returned a view of

static bool is_on_stack(void* value) {
    return (char*)value > (char*)&value && (char*)value < me->stack_top;
}

// For Python: the part of the stack that the call in progress is using.
COLD PyObject* stack_of_call(PyObject* module, PyObject* unused) {
    return Py_BuildValue("nn", &unused, current ? current->base : me->stack_top);
}

static PyObject* dump_argument(const Converter* parameter, void* value, bool as_array) {
    if (parameter->method == NUMBERS && parameter->layout.writable)
        return split(parameter, value, BORROW, true);
    if (as_array && parameter->as_array != Py_None) {
        PyObject* items = parameter->method == NUMBERS ? split(parameter, value, COPY, true)
                                                       : dump(parameter, value, COPY);
        if (items) Py_SETREF(items, PyObject_CallOneArg(parameter->as_array, items));
        return items;
    }
    // Slices of a built-in array could not follow their object off the stack.
    if (!(parameter->is_flat && is_on_stack(value))) return dump(parameter, value, parameter->mode);
    PyObject* copy = dump(parameter, value, COPY);
    if (copy) append_new(lending, Py_BuildValue("On", copy, value));
    return copy;
}

static void count_instance(Instance* self, void* count) { *(long*)count += !is_gone(self); }

// By anything but the list of loans. A reference to a part of an object counts too.
static bool is_still_used(PyObject* loan) {
    long count = 0;
    Instance* self = PyObject_TypeCheck(loan, &InstanceType) ? (Instance*)loan : NULL;
    if (self && Py_REFCNT(loan) == 1)
        each_within(self->address, self->kind->size, count_instance, &count);
    return Py_REFCNT(loan) > 1 || count > 1;
}

// What Python keeps of the arguments must outlive them. See binding/memory/borrowing.py.
static PyObject* end_loans(PyObject* loans, PyObject* answer) {
    for (Py_ssize_t i = PyList_GET_SIZE(loans); i--;) {
        PyObject* loan = PyList_GET_ITEM(loans, i);
        if (!PyTuple_CheckExact(loan) && !is_still_used(loan))
            PyList_SetSlice(loans, i, i + 1, NULL);
    }
    if (!PyList_GET_SIZE(loans)) return answer;
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyObject* done = PyObject_CallMethod(jitmagic_hooks, "end_loans", "O", loans);
    if (!answer) return Py_XDECREF(done), PyErr_Restore(type, error, traceback), NULL;
    return done ? (Py_DECREF(done), answer) : (Py_DECREF(answer), NULL);
}

static PyObject* call_python(PythonOwner* owner, const Converter* signature, void** arguments) {
    size_t count = signature->part_count - 1, ready = 0;
    PyObject *given[count + 1], *loans = signature->lends ? PyList_New(0) : NULL;
    if (signature->lends && !loans) return NULL;
    PyObject* earlier = lending;
    lending = loans;
    for (bool as_arrays = owner->wants_arrays || arrays_given; ready < count; ready++)
        if (!(given[ready] =
                  dump_argument(signature->parts[1 + ready], arguments[ready], as_arrays)))
            break;
    lending = earlier;
    PyObject* answer =
        ready == count ? PyObject_Vectorcall(owner->object, given, count, NULL) : NULL;
    while (ready) Py_DECREF(given[--ready]);
    if (loans) answer = end_loans(loans, answer), Py_DECREF(loans);
    return answer;
}

static bool take_answer(const Converter* signature, PyObject* answer, jitmagic_thunk take,
                        void* result) {
    const Converter* converter = signature->parts[0];
    char memory[converter->size + ALIGNMENT];
    Loading loading = {ANY};
    void* value = load(converter, answer, aligned(memory), &loading);
    if (!value && !PyErr_Occurred()) Py_XDECREF(PyObject_CallOneArg(signature->complain, answer));
    bool taken = value && convert(signature->library, take, value, result);
    if (value) unload(converter, value);
    if (taken && converter->points) {  // the result is a view of it
        Py_XDECREF(PyObject_CallMethod(jitmagic_hooks, "lend_answer", "OO", answer,
                                       loading.keep ?: Py_None));
        taken = answers_lent = !PyErr_Occurred();
    }
    Py_XDECREF(loading.keep);
    return taken;
}

jitmagic_owner* jitmagic_call_back(jitmagic_owner* callable, size_t index, void** arguments,
                                   jitmagic_thunk take, void* result) {
    PythonOwner* owner = (PythonOwner*)callable;
    const Converter* signature = owner->converter->parts[index];
    PyGILState_STATE gil;
    Frame* frame = suspend(&gil);
    if (!me) prepare_thread();
    // The callable may replace the std::function that is running it.
    __atomic_add_fetch(&callable->users, 1, __ATOMIC_RELAXED);
    PyObject* answer = call_python(owner, signature, arguments);
    bool done = answer && (!take || take_answer(signature, answer, take, result));
    Py_XDECREF(answer);
    jitmagic_owner* error = done ? NULL : take_error();
    drop(callable);
    resume(frame, gil);
    if (!error) stop_if_due();
    return error;
}
