// Casters for 128-bit integers, which nanobind lacks.
#pragma once
#if defined(__SIZEOF_INT128__) && !defined(__CUDACC__)

#include "guard.h"

namespace jit::glue {

template <class T>
struct WideCaster {
    using handle = nb::handle;
    static constexpr int is_signed = T(-1) < T(0);
    static constexpr auto Name = nb::detail::const_name("int");
    template <class As>
    using Cast = T;

    template <class As>
    static constexpr bool can_cast() {
        return true;
    }

    bool from_python(handle source, uint32_t, nb::detail::cleanup_list*) noexcept {
        PyObject* bytes =
            PyObject_CallMethod(jitmagic_hooks, "wide_to_bytes", "Oi", source.ptr(), is_signed);
        if (bytes) std::memcpy(&value, PyBytes_AsString(bytes), sizeof value);
        bytes ? Py_DECREF(bytes) : PyErr_Clear();
        return bytes;
    }

    static handle from_cpp(T value, nb::rv_policy, nb::detail::cleanup_list*) noexcept {
        PyObject* bytes = PyBytes_FromStringAndSize(reinterpret_cast<char*>(&value), sizeof value);
        return PyObject_CallMethod(jitmagic_hooks, "wide_from_bytes", "Ni", bytes, is_signed);
    }

    explicit operator T() { return value; }

    T value;
};

}  // namespace jit::glue

template <>
struct nanobind::detail::type_caster<__int128> : jit::glue::WideCaster<__int128> {};
template <>
struct nanobind::detail::type_caster<unsigned __int128> : jit::glue::WideCaster<unsigned __int128> {
};

#endif
