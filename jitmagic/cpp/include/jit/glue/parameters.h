// How each kind of parameter is filled. No write may land in a temporary copy.
#pragma once

#include "arrays.h"
#include "objects.h"

namespace jit::glue {

using Cleanup = nb::detail::cleanup_list;

template <class T>
using Caster = nb::detail::make_caster<T>;

// nanobind leaves a placeholder in the name of a type, at any depth, that has no caster.
template <class T>
constexpr bool has_caster = Caster<T>::Name.type_count() == 0;

template <class T, class = void>
constexpr bool is_container = false;
template <class T>
constexpr bool is_container<T, std::void_t<decltype(std::declval<T&>().size())>> =
    Caster<T>::Name.size() > 3;  // and not "str"

struct CallableTag {};

enum class Passing { refused, converted, written_back, viewed, elements, text };

template <class A>
constexpr Passing passing() {
    using Bare = std::remove_cv_t<std::remove_reference_t<A>>;
    constexpr bool pointer = std::is_pointer_v<Bare>;
    using Target =
        std::conditional_t<pointer, std::remove_pointer_t<Bare>, std::remove_reference_t<A>>;
    constexpr bool writes = (pointer || std::is_lvalue_reference_v<A>)&&!std::is_const_v<Target>;
    if constexpr (std::is_same_v<A, void*>)
        return Passing::converted;  // None or a capsule, as callbacks for SciPy have
    else if constexpr ((pointer && (std::is_pointer_v<Target> || std::is_same_v<A, Bare&>)) ||
                       std::is_array_v<Target> || std::is_function_v<Target> ||
                       std::is_void_v<Target>)
        return Passing::refused;
    else if constexpr (std::is_same_v<Bare, const char*>)
        return Passing::text;
    else if constexpr (pointer && is_element<Target>)
        return Passing::elements;
    else if constexpr (!has_caster<A>)
        return Passing::refused;
    else if constexpr (!writes || is_object<A> || std::is_base_of_v<CallableTag, Caster<A>>)
        return Passing::converted;
    else if constexpr (std::is_base_of_v<ViewTag, Caster<A>>)
        return Passing::viewed;
    else
        return is_container<Target> ? Passing::written_back : Passing::refused;
}

template <class A, Passing How = passing<A>()>
struct Parameter {
    static constexpr const char* name = Caster<A>::Name.text;

    bool load(PyObject* source, uint32_t flags, Cleanup* cleanup) {
        if constexpr (How == Passing::written_back) {
            PyObject* fits = PyObject_CallMethod(jitmagic_hooks, "can_write_back", "Oss", source,
                                                 name, element_name());
            fits ? Py_DECREF(fits) : PyErr_Clear();
            if (fits != Py_True) return false;
        }
        return caster.from_python(source, flags, cleanup) && caster.template can_cast<A>();
    }

    nb::detail::cast_t<A> get() { return caster.operator nb::detail::cast_t<A>(); }

    void finish(PyObject* source, Cleanup* cleanup) {
        if constexpr (How == Passing::viewed) caster.check_written_in_place();
        if constexpr (How == Passing::written_back) {
            PyObject* done = PyObject_CallMethod(jitmagic_hooks, "write_back", "ON", source,
                                                 written(source, cleanup));
            if (!done) throw nb::python_error();
            Py_DECREF(done);
        }
    }

    Caster<A> caster;

  private:
    template <class T>
    static auto elements(T& value) -> std::enable_if_t<is_element<typename T::value_type>,
                                                       decltype(value.reserve(0), *value.data())>;
    static void elements(...);

    static const char* element_name() {
        using Element =
            std::remove_reference_t<decltype(elements(std::declval<Caster<A>&>().value))>;
        if constexpr (std::is_void_v<Element>) {
            return "";
        } else {
            static constexpr auto spelled = array_name<Element, 1>();
            return spelled.text;
        }
    }

    PyObject* written(PyObject* source, Cleanup* cleanup) {
        using Element = std::remove_reference_t<decltype(elements(caster.value))>;
        if constexpr (!std::is_void_v<Element>) {
            index size = caster.value.size();
            if (!PyList_Check(source))
                return borrowed_array(layout_of<Element, 1>, caster.value.data(), &size);
        }
        return Caster<A>::from_cpp(std::move(caster.value), nb::rv_policy::move, cleanup).ptr();
    }
};

template <class A>
struct Parameter<A, Passing::refused> {
    static constexpr const char* name = nullptr;
};

template <class A>
struct Parameter<A, Passing::elements> {
    using T = std::remove_pointer_t<std::decay_t<A>>;
    static constexpr auto spelled = array_name<T, -1>();
    static constexpr const char* name = spelled.text;

    bool load(PyObject* source, uint32_t flags, Cleanup* cleanup) {
        return source == Py_None || load_view(source, layout_of<T, -1>, flags, cleanup, view);
    }

    T* get() { return static_cast<T*>(view.data); }
    void finish(PyObject*, Cleanup*) {}

    jitmagic_view view{};
};

template <class A>
struct Parameter<A, Passing::text> {
    static constexpr const char* name = "str";

    // C would read a string with a NUL in it as a shorter one.
    bool load(PyObject* source, uint32_t flags, Cleanup* cleanup) {
        return source == Py_None || (caster.from_python(source, flags, cleanup) &&
                                     std::strlen(caster.value) == size_t(caster.size));
    }

    const char* get() { return caster.value; }
    void finish(PyObject*, Cleanup*) {}

    Caster<const char*> caster{};
};

}  // namespace jit::glue
