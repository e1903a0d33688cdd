// A running thread may have the only pointer to an argument, so what it was given is noted.
#pragma once

#include <dlfcn.h>

#define START_THREAD \
    "_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE"

static void* volatile thread_arguments[64];

static void remember_thread(void* argument) {
    static unsigned next;
    size_t count = Py_ARRAY_LENGTH(thread_arguments);
    for (size_t tries = count; tries; tries--) {
        void* volatile* slot =
            &thread_arguments[__atomic_fetch_add(&next, 1, __ATOMIC_RELAXED) % count];
        if (tries == 1 || !block_around(*slot).start) return (void)(*slot = argument);
    }
}

static int start_pthread(pthread_t* thread, const pthread_attr_t* attributes, void* (*run)(void*),
                         void* argument) {
    remember_thread(argument);
    return pthread_create(thread, attributes, run, argument);
}

static void start_std_thread(void* thread, void** state, void* dependency) {
    static void (*start)(void*, void**, void*);
    if (!start) start = dlsym(dlopen("libstdc++.so.6", RTLD_LAZY), START_THREAD);
    remember_thread(*state);
    start(thread, state, dependency);
}

// For Python: where those notes are, and the function that is to replace each of a library's.
static PyObject* thread_watch(PyObject* module, PyObject* unused) {
    return Py_BuildValue("nn{ynyn}", thread_arguments, sizeof thread_arguments, "pthread_create",
                         start_pthread, START_THREAD, start_std_thread);
}
