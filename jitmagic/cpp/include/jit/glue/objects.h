// Casters for the cell's own classes and enums.
//
// nanobind's registry finds a class by its C++ name, and a notebook defines the same name again
// and again. Here each load of a cell holds its own Python classes.
#pragma once

#include "guard.h"

namespace jit::glue {

template <class T>
inline PyObject* python_class;
inline PyObject* classes_by_type_name;  // a dict, to find the most derived one

struct ObjectTag : nb::detail::type_caster_base_tag {};

template <class T>
constexpr bool is_object = std::is_base_of_v<ObjectTag, nb::detail::make_caster<T>>;

inline jitmagic_instance* instance_of(nb::handle object) {
    return reinterpret_cast<jitmagic_instance*>(object.ptr());
}

template <class T>
void destroy(void* value) noexcept {
    if constexpr (std::is_trivially_destructible_v<T>) {
        delete static_cast<T*>(value);
    } else if constexpr (std::is_destructible_v<T>) {
        try {
            guarded([](void* value) { delete static_cast<T*>(value); }, value, nullptr);
        } catch (...) {
            set_python_error();
        }
    }
}

template <class T>
PyObject* wrap(T* value, void* owner = nullptr, void (*release)(void*) = nullptr) {
    if (!value) return nb::none().release().ptr();
    PyObject* kind = python_class<std::remove_const_t<T>>;
    const void* address = value;
    if constexpr (std::is_polymorphic_v<T>) {
        if (PyObject* derived = PyDict_GetItemString(classes_by_type_name, typeid(*value).name())) {
            kind = derived;
            address = dynamic_cast<const void*>(value);
        }
    }
    return jitmagic_wrap(kind, const_cast<void*>(address), std::is_const_v<T>, owner, release);
}

template <class T>
PyObject* adopt(T* value) {
    using Plain = std::remove_const_t<T>;
    return wrap(value, const_cast<Plain*>(value), destroy<Plain>);
}

template <class T>
struct ObjectCaster : ObjectTag {
    template <class As>
    using Cast = nb::detail::precise_cast_t<As>;

    bool from_python(nb::handle source, uint32_t flags, nb::detail::cleanup_list*) noexcept {
        value = nullptr;
        readonly = false;
        if (source.is_none()) return true;
        // An overload for the exact class goes before one for its base.
        if (reinterpret_cast<PyObject*>(Py_TYPE(source.ptr())) == python_class<T>)
            value = static_cast<T*>(instance_of(source)->value);
        else if (flags & nb::detail::cast_flags::convert)
            value = static_cast<T*>(jitmagic_upcast(source.ptr(), python_class<T>));
        readonly = value && instance_of(source)->readonly;
        return value;
    }

    template <class As>
    bool can_cast() const noexcept {
        constexpr bool pointer = nb::detail::is_pointer_v<As>;
        using Target = std::remove_pointer_t<std::remove_reference_t<As>>;
        constexpr bool writes = (pointer || std::is_reference_v<As>)&&!std::is_const_v<Target>;
        return (pointer || value) && !(writes && readonly);
    }

    // Python never frees what it is given a pointer to.
    template <class Given>
    static nb::handle from_cpp(Given&& given, nb::rv_policy, nb::detail::cleanup_list*) noexcept {
        if constexpr (nb::detail::is_pointer_v<Given>) {
            return wrap(given);
        } else if constexpr (!std::is_constructible_v<T, Given>) {
            return wrap(&given);
        } else {
            try {
                return adopt(new T(std::forward<Given>(given)));
            } catch (...) {
                set_python_error();
                return {};
            }
        }
    }

    operator T*() { return value; }
    operator T&() { return *value; }
    operator T&&() { return std::move(*value); }

    T* value;
    bool readonly;
};

template <class T>
struct EnumCaster {
    using Number = std::conditional_t<std::is_signed_v<std::underlying_type_t<T>>, long long,
                                      unsigned long long>;
    template <class As>
    using Cast = nb::detail::movable_cast_t<As>;

    bool from_python(nb::handle source, uint32_t, nb::detail::cleanup_list*) noexcept {
        if (reinterpret_cast<PyObject*>(Py_TYPE(source.ptr())) != python_class<T>) return false;
        nb::object number = nb::steal(PyObject_GetAttrString(source.ptr(), "_value_"));
        value = static_cast<T>(PyLong_AsUnsignedLongLongMask(number.ptr()));
        return true;
    }

    static nb::handle from_cpp(T given, nb::rv_policy, nb::detail::cleanup_list*) noexcept {
        const char* format = std::is_signed_v<Number> ? "L" : "K";
        return PyObject_CallFunction(python_class<T>, format, static_cast<Number>(given));
    }

    template <class As>
    static constexpr bool can_cast() {
        return true;
    }

    explicit operator T*() { return &value; }
    explicit operator T&() { return value; }
    explicit operator T&&() { return std::move(value); }

    T value;
};

// The `self` of __init__: an object that has no value yet.
template <class T>
struct Blank {
    void fill(T* value) const {
        instance->kind = python_class<T>;
        instance->value = instance->owner = value;
        instance->release = destroy<T>;
    }

    jitmagic_instance* instance;
};

}  // namespace jit::glue

namespace nanobind::detail {

template <class T>
struct type_caster<jit::glue::Blank<T>> {
    NB_TYPE_CASTER(jit::glue::Blank<T>, make_caster<T>::Name)

    bool from_python(handle source, uint32_t, cleanup_list*) noexcept {
        auto* type = reinterpret_cast<PyTypeObject*>(jit::glue::python_class<T>);
        value.instance = jit::glue::instance_of(source);
        return PyType_IsSubtype(Py_TYPE(source.ptr()), type) && !value.instance->kind;
    }
};

}  // namespace nanobind::detail

// Declares that a class or an enum crosses as itself. Python knows it by `name`.
#define JIT_TYPE(Caster, name, ...)                                                      \
    template <>                                                                          \
    struct nanobind::detail::type_caster<__VA_ARGS__> : jit::glue::Caster<__VA_ARGS__> { \
        static constexpr auto Name = const_name("{" name "}");                           \
    }
#define JIT_CLASS(...) JIT_TYPE(ObjectCaster, __VA_ARGS__)
#define JIT_ENUM(...) JIT_TYPE(EnumCaster, __VA_ARGS__)
