// Carries an exception from the catch block, which may lack the GIL, to Python.
#pragma once

void jitmagic_thrown(const char* kind, const char* text, jitmagic_owner* exception) {
    thrown.kind = kind;
    thrown.text = exception ? NULL : strdup(text);
    thrown.exception = exception;
    thrown.object = (jitmagic_object){0};
    if (exception) __atomic_add_fetch(&exception->users, 1, __ATOMIC_RELAXED);
}

void jitmagic_thrown_object(jitmagic_object object) { thrown.object = object; }

COLD bool raise_thrown(const Library* library) {
    Thrown caught = thrown;
    if (caught.exception) {
        PyObject* error = ((PythonOwner*)caught.exception)->object;
        PyErr_Restore(Py_NewRef(Py_TYPE(error)), Py_NewRef(error), PyException_GetTraceback(error));
        drop(caught.exception);
    } else if (!strcmp(caught.kind, "interrupt")) {
        raise_interrupt();
        free(caught.text);
    } else {
        jitmagic_object object = caught.object;
        raise_made(PyObject_CallMethod(
            jitmagic_hooks, "thrown", "syO(OnnN)", caught.kind, caught.text ? caught.text : "",
            library->sources, library->types ?: Py_None, object.type_name, object.address,
            object.owner ? capsule_of(object.owner) : Py_NewRef(Py_None)));
        free(caught.text);
    }
    return false;
}

// Takes the error that is set, for C++ to throw.
COLD jitmagic_owner* take_error(void) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    if (traceback) PyException_SetTraceback(error, traceback);
    PythonOwner* owner = own(error, 1);
    Py_DECREF(type);
    Py_DECREF(error);
    Py_XDECREF(traceback);
    if (!owner) Py_FatalError("no memory is left for an exception");
    return &owner->base;
}

static bool convert(const Library* library, jitmagic_thunk thunk, void* callee, void* result) {
    return library->convert(callee, NULL, result, thunk) || raise_thrown(library);
}

COLD bool leave_by_exception(Frame* frame) {
    Thrown caught = thrown;  // delivering the output may run other calls
    if (!leave(frame))
        return drop(caught.exception), drop(caught.object.owner), free(caught.text), false;
    thrown = caught;
    return raise_thrown(frame->library);
}

// Runs the user's code, so that a crash or an exception becomes a Python error.
static bool guarded(const Library* library, jitmagic_catcher catcher, jitmagic_thunk thunk,
                    void* callee, void** arguments, void* result, PyObject* name) {
    Frame frame;
    enter(&frame, library, name);
    if (sigsetjmp(frame.jump, 0) == 0) run(&frame, catcher, thunk, callee, arguments, result);
    return __builtin_expect(frame.threw, 0) ? leave_by_exception(&frame) : leave(&frame);
}
