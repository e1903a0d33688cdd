// Casters for jit::array, and what other array-like types share with them.
#pragma once

#include "guard.h"

namespace jit::glue {

template <class T, class = void>
constexpr bool is_complex = false;
template <class T>
constexpr bool is_complex<T, std::void_t<typename T::value_type, decltype(T().imag())>> = true;

// Whether NumPy has a dtype for T.
template <class T>
constexpr bool is_element = is_complex<std::remove_const_t<T>> || std::is_floating_point_v<T> ||
                            (std::is_integral_v<T> &&
                             !std::is_same_v<std::remove_const_t<T>, char>);

template <class T>
constexpr char kind_of = is_complex<std::remove_const_t<T>>             ? 'c'
                         : std::is_same_v<std::remove_const_t<T>, bool> ? 'b'
                         : std::is_floating_point_v<T>                  ? 'f'
                         : std::is_signed_v<T>                          ? 'i'
                                                                        : 'u';

template <class T, int N, bool Fortran = false>
inline constexpr jitmagic_layout layout_of{kind_of<T>, sizeof(T), N, !std::is_const_v<T>, Fortran};

// As in "<f8 2w>", which Python spells out.
template <class T, int N>
constexpr auto array_name() {
    using nb::detail::const_name;
    return const_name('<') + const_name(kind_of<T>) + const_name<sizeof(T)>() + const_name(' ') +
           const_name<(N < 0 ? 0 : N)>() + const_name<std::is_const_v<T>>("r>", "w>");
}

// The array stays alive until the call ends.
inline bool load_view(nb::handle source, const jitmagic_layout& layout, uint32_t flags,
                      nb::detail::cleanup_list* cleanup, jitmagic_view& view) {
    bool convert = flags & nb::detail::cast_flags::convert;
    PyObject* array = jitmagic_load_array(source.ptr(), &layout, convert, &view);
    if (array) cleanup->append(array);
    return array;
}

// A view of memory that C++ owns. Python adds that owner to the list that is its base.
inline PyObject* borrowed_array(const jitmagic_layout& layout, const void* data,
                                const index* shape) {
    return jitmagic_make_array(&layout, {const_cast<void*>(data), shape}, PyList_New(0));
}

struct PythonOwner : detail::Owner {
    // Few arrays outlive their call, so owners are reused and seldom allocated.
    static PythonOwner* take(PyObject* array) {
        PythonOwner* owner = spare ? spare : new PythonOwner;
        spare = spare ? spare->next : nullptr;
        owner->users = 2;  // the caster, and the jit::array
        owner->array = array;
        owner->destroy = [](Owner* self) {
            drop_reference(static_cast<PythonOwner*>(self)->array);
            delete static_cast<PythonOwner*>(self);
        };
        return owner;
    }

    void give_back() {
        if (__atomic_load_n(&users, __ATOMIC_ACQUIRE) > 1) return detail::drop(this);
        PyObject* finished = array;
        next = std::exchange(spare, this);
        Py_DECREF(finished);
    }

    PyObject* array;
    PythonOwner* next;
    static inline PythonOwner* spare;
};

// Writing through one of these changes the caller's data, with no copy in between.
struct ViewTag {};

}  // namespace jit::glue

namespace nanobind::detail {

template <class T, int N>
struct type_caster<jit::array<T, N>, enable_if_t<jit::glue::is_element<T>>> : jit::glue::ViewTag {
    using Array = jit::array<T, N>;
    NB_TYPE_CASTER(Array, (jit::glue::array_name<T, N>()))

    type_caster() = default;
    type_caster(const type_caster&) = delete;
    ~type_caster() { forget(); }

    bool from_python(handle source, uint32_t flags, cleanup_list*) noexcept {
        jitmagic_view view;
        PyObject* array = jitmagic_load_array(source.ptr(), &jit::glue::layout_of<T, N>,
                                              flags & cast_flags::convert, &view);
        if (!array) return false;
        forget();
        owner = jit::glue::PythonOwner::take(array);
        value = Array(static_cast<T*>(view.data), view.shape, owner);
        return true;
    }

    static handle from_cpp(const Array& array, rv_policy, cleanup_list*) noexcept {
        void* data = const_cast<std::remove_const_t<T>*>(array.data());
        return jitmagic_make_array(&jit::glue::layout_of<T, N>, {data, array.shape()},
                                   jit::glue::capsule_of(new Array(array)));
    }

    void check_written_in_place() const {
        if (value.owner() != owner)
            throw std::invalid_argument(
                "the function gave its jit::array& parameter a new array, which cannot reach the "
                "caller; return the array");
    }

    void forget() {
        value = Array();
        if (owner) std::exchange(owner, nullptr)->give_back();
    }

    jit::glue::PythonOwner* owner = nullptr;
};

}  // namespace nanobind::detail
