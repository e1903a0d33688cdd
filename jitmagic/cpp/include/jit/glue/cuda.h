// A caster for jit::device_array, and the checks around each call.
#pragma once

#include <cuda_runtime.h>

#include "arrays.h"

namespace jit::glue {

// Waiting before and after a call orders it with every stream, and brings out failed launches.
inline void wait_for_device() {
    int count = 0;
    if (cudaError_t status = cudaGetDeviceCount(&count); status || !count)
        throw std::runtime_error(std::string("this cell needs a CUDA GPU, and there is none: ") +
                                 cudaGetErrorString(cudaGetLastError()));
    cudaError_t status = cudaGetLastError();
    if (!status) status = cudaDeviceSynchronize();
    if (status) throw std::runtime_error(std::string("CUDA error: ") + cudaGetErrorString(status));
}

}  // namespace jit::glue

template <class T, int N>
struct nanobind::detail::type_caster<jit::device_array<T, N>> : jit::glue::ViewTag {
    using Array = jit::device_array<T, N>;
    NB_TYPE_CASTER(Array, (const_name("GPU ") + jit::glue::array_name<T, N>()))

    bool from_python(handle source, uint32_t, cleanup_list*) noexcept {
        object found = steal(PyObject_CallMethod(jitmagic_hooks, "on_device", "OCiii", source.ptr(),
                                                 jit::glue::kind_of<T>, int(sizeof(T)), N,
                                                 int(!std::is_const_v<T>)));
        if (!found.is_valid()) return PyErr_Clear(), false;
        jit::index shape[N];
        for (int axis = 0; axis < N; axis++)
            shape[axis] = PyLong_AsSsize_t(PyTuple_GetItem(found.ptr(), axis + 1));
        value = Array(static_cast<T*>(PyLong_AsVoidPtr(PyTuple_GetItem(found.ptr(), 0))), shape);
        return true;
    }

    static handle from_cpp(const Array&, rv_policy, cleanup_list*) noexcept {
        static_assert(N < 0, "a device_array owns no memory, and so cannot be returned");
        return {};
    }

    void check_written_in_place() const {}
};
