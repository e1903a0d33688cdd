// Casters for std::vector, std::deque and std::span.
#pragma once

#include <nanobind/stl/detail/nb_list.h>

#include "arrays.h"

namespace nanobind::detail {

template <class T, class Allocator>
struct type_caster<std::vector<T, Allocator>> : list_caster<std::vector<T, Allocator>, T> {
    bool from_python(handle source, uint32_t flags, cleanup_list* cleanup) noexcept {
        if constexpr (jit::glue::is_element<T>) {
            // An array is copied in one piece, and not as one Python object for each element.
            if (PyObject_CheckBuffer(source.ptr()) ||
                (!PyList_Check(source.ptr()) && !PyTuple_Check(source.ptr()))) {
                jitmagic_view view;
                object array = steal(
                    jitmagic_load_array(source.ptr(), &copied, flags & cast_flags::convert, &view));
                if (!array.is_valid()) return false;
                auto* data = static_cast<const T*>(view.data);
                this->value.assign(data, data + view.shape[0]);
                return true;
            }
        }
        return list_caster<std::vector<T, Allocator>, T>::from_python(source, flags, cleanup);
    }

    static constexpr jitmagic_layout copied{jit::glue::kind_of<T>, sizeof(T), 1, false, false};
};

#if JIT_TIER >= 2
template <class T, class Allocator>
struct type_caster<std::deque<T, Allocator>> : list_caster<std::deque<T, Allocator>, T> {};
#endif

#if __cplusplus >= 202002L
template <class T>
struct type_caster<std::span<T>, enable_if_t<jit::glue::is_element<T>>> : jit::glue::ViewTag {
    NB_TYPE_CASTER(std::span<T>, (jit::glue::array_name<T, 1>()))

    bool from_python(handle source, uint32_t flags, cleanup_list* cleanup) noexcept {
        jitmagic_view view;
        if (!jit::glue::load_view(source, jit::glue::layout_of<T, 1>, flags, cleanup, view))
            return false;
        value = {static_cast<T*>(view.data), static_cast<size_t>(view.shape[0])};
        return true;
    }

    static handle from_cpp(std::span<T> span, rv_policy, cleanup_list*) noexcept {
        jit::index size = span.size();
        return jit::glue::borrowed_array(jit::glue::layout_of<T, 1>, span.data(), &size);
    }

    void check_written_in_place() const {}
};
#endif

}  // namespace nanobind::detail
