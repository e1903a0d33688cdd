// Guards code that no binding of ours calls: Cython's functions, and a binary's initialisers.
#pragma once

static Library unbound_library;
static PyObject* cython_title;

_Static_assert(sizeof(Frame) <= sizeof(jitmagic_frame), "a Frame must fit");

sigjmp_buf* jitmagic_enter(jitmagic_frame* room) {
    Frame* frame = (Frame*)room;
    enter(frame, &unbound_library, cython_title);
    frame->python_frame = PyThreadState_GetUnchecked()->current_frame;
    frame->sees_python = true;
    frame->base = (char*)frame;
    return &frame->jump;
}

bool jitmagic_arm(jitmagic_frame* room) {
    Frame* frame = (Frame*)room;
    // A built-in function such as sum() may call again and again, and never look for a signal.
    if (me->heeded != stop_requests && (me->heeded = stop_requests, PyErr_CheckSignals())) {
        me->crash = (Crash){"interrupt", .thrown = {"", NULL, take_error()}};
        return !(frame->abandoned = true);
    }
    // Cython's own way out frees what the frames hold.
    if (!is_near_the_stack_bottom()) return frame->armed = ARMED;
    set_crash("stack", "");
    trace_from(0, me->crash.trace);
    return !(frame->abandoned = true);
}

bool jitmagic_leave(jitmagic_frame* room) {
    Frame* frame = (Frame*)room;
    frame->armed = DISARMED;
    if (frame->abandoned && !frame->released && !PyGILState_Check())
        frame->released = PyGILState_GetThisThreadState();
    if (me->doomed && !frame->abandoned) frame->threw = PyErr_Occurred();
    return leave(frame);
}

int jitmagic_check_stop(void) {
    if (!me || !me->interrupted) return 0;
    end_stop();
    if (me == main_thread) return PyErr_CheckSignals();
    return PyErr_SetNone(PyExc_KeyboardInterrupt), -1;
}

// For Python: calls a built-in function of one argument, which runs a module's top-level code.
COLD PyObject* call_guarded(PyObject* module, PyObject* args) {
    PyObject *function, *argument, *volatile result = NULL;
    if (!PyArg_ParseTuple(args, "OO", &function, &argument)) return NULL;
    jitmagic_frame frame;
    if (!sigsetjmp(*jitmagic_enter(&frame), 0) && jitmagic_arm(&frame))
        result = PyObject_CallOneArg(function, argument);
    if (!jitmagic_leave(&frame)) Py_CLEAR(result);
    return result;
}

static void initialise_thunk(void* function, void** arguments, void* result) {
    static char* none[1];
    ((void (*)(int, char**, char**))function)(0, none, none);
}

static bool without_catching(void* callee, void** arguments, void* result, jitmagic_thunk thunk) {
    return thunk(callee, arguments, result), true;
}

// For Python: runs one of a binary's initialisers.
COLD PyObject* initialise(PyObject* module, PyObject* args) {
    void* function;
    PyObject* title;
    Library* library;
    if (!PyArg_ParseTuple(args, "nnO", &library, &function, &title)) return NULL;
    jitmagic_catcher catcher = library->convert ?: without_catching;
    if (!guarded(library, catcher, initialise_thunk, function, NULL, NULL, title)) return NULL;
    Py_RETURN_NONE;
}
