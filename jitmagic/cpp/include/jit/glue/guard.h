// Runs the user's code so that a crash or an exception becomes a Python error.
#pragma once

#include <jitmagic_abi.h>
#include <nanobind/nanobind.h>

#include "../array.h"
#include "../interrupt.h"

namespace jit::glue {

namespace nb = nanobind;

inline bool releases_gil, starts_threads;

#ifdef __CUDACC__
inline void wait_for_device();
#else
inline void wait_for_device() {}
#endif

[[gnu::noinline]] inline void guarded(void (*body)(void*), void* data, PyObject* name) {
    jitmagic_frame frame;
    frame.name = name;
    frame.threaded = starts_threads;
#ifdef _OPENMP
    frame.parallel_level = omp_get_level;
#else
    frame.parallel_level = nullptr;
#endif
    jitmagic_enter(&frame, releases_gil);
    if (sigsetjmp(frame.jump, 0) == 0) {
        try {
            wait_for_device();
            jitmagic_run(&frame, body, data);
            wait_for_device();
        } catch (...) {
            frame.armed = false;
            jitmagic_leave(&frame);
            throw;
        }
    }
    if (!jitmagic_leave(&frame)) throw nb::python_error();
}

// For use inside a catch block. The Python hook chooses the exception's class.
[[gnu::cold]] inline void set_python_error() noexcept {
    auto raise = [](const char* kind, const char* text) {
        Py_XDECREF(PyObject_CallMethod(jitmagic_hooks, "thrown", "sy", kind, text));
    };
    try {
        throw;
    } catch (nb::python_error& error) {
        error.restore();
    } catch (const interrupt&) {
        raise("interrupt", "");
    } catch (const detail::BadShape&) {
        raise("value", "an array's size cannot be negative");
    } catch (const std::bad_alloc& error) {
        raise("memory", error.what());
    } catch (const std::out_of_range& error) {
        raise("index", error.what());
    } catch (const std::overflow_error& error) {
        raise("overflow", error.what());
    } catch (const std::invalid_argument& error) {
        raise("value", error.what());
    } catch (const std::domain_error& error) {
        raise("value", error.what());
    } catch (const std::length_error& error) {
        raise("value", error.what());
    } catch (const std::range_error& error) {
        raise("value", error.what());
    } catch (const std::exception& error) {
        raise("other", error.what());
    } catch (const std::string& text) {
        raise("other", text.c_str());
    } catch (const char* text) {
        raise("other", text);
    } catch (...) {
        raise("other", "C++ threw something that is not a std::exception");
    }
}

// Holds the GIL, outside the guard, for as long as it lives.
class InPython {
  public:
    InPython() : frame_(jitmagic_suspend(&gil_)) {}
    InPython(const InPython&) = delete;
    ~InPython() { jitmagic_resume(frame_, gil_); }

  private:
    PyGILState_STATE gil_;
    jitmagic_frame* frame_;
};

inline void drop_reference(PyObject* object) {
    if (!Py_IsInitialized()) return;  // a global's destructor, at exit
    InPython in_python;
    Py_DECREF(object);
}

// A Python object that deletes `value` when it goes.
template <class T>
PyObject* capsule_of(T* value) {
    return PyCapsule_New(value, nullptr, [](PyObject* capsule) {
        delete static_cast<T*>(PyCapsule_GetPointer(capsule, nullptr));
    });
}

}  // namespace jit::glue
