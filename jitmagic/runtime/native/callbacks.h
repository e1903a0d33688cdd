// Calls from C++ into Python. A signature's parts are its result, and then its parameters.
#pragma once

static PyObject* call_python(PyObject* callable, const Converter* signature, void** arguments) {
    size_t count = signature->part_count - 1, ready = 0;
    PyObject* given[count + 1];
    for (; ready < count; ready++) {
        const Converter* parameter = signature->parts[1 + ready];
        if (!(given[ready] = dump(parameter, arguments[ready], parameter->mode))) break;
    }
    PyObject* answer = ready == count ? PyObject_Vectorcall(callable, given, count, NULL) : NULL;
    while (ready) Py_DECREF(given[--ready]);
    return answer;
}

static bool take_answer(PythonOwner* owner, const Converter* signature, PyObject* answer,
                        jitmagic_thunk take, void* result) {
    const Converter* converter = signature->parts[0];
    char memory[converter->size + ALIGNMENT];
    Loading loading = {ANY};
    void* value = load(converter, answer, aligned(memory), &loading);
    if (!value && !PyErr_Occurred()) Py_XDECREF(PyObject_CallOneArg(signature->complain, answer));
    bool taken = value && convert(signature->library, take, value, result);
    if (value) unload(converter, value);
    if (converter->points && keep(&loading, Py_NewRef(answer)))
        Py_XSETREF(owner->answer, Py_NewRef(loading.keep));  // the result is a view of it
    Py_XDECREF(loading.keep);
    return taken;
}

jitmagic_owner* jitmagic_call_back(jitmagic_owner* callable, size_t index, void** arguments,
                                   jitmagic_thunk take, void* result) {
    PythonOwner* owner = (PythonOwner*)callable;
    const Converter* signature = owner->converter->parts[index];
    PyGILState_STATE gil;
    Frame* frame = suspend(&gil);
    PyObject* answer = call_python(owner->object, signature, arguments);
    bool done = answer && (!take || take_answer(owner, signature, answer, take, result));
    Py_XDECREF(answer);
    jitmagic_owner* error = done ? NULL : take_error();
    resume(frame, gil);
    return error;
}
