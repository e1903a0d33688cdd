// Casters for std::shared_ptr and std::unique_ptr.
#pragma once

#include "parameters.h"

namespace jit::glue {

using Shared = std::shared_ptr<const void>;

// The deleter of an object that Python made, once it is shared with C++.
struct Release {
    void operator()(const void*) const {
        if (!Py_IsInitialized()) return;
        InPython in_python;
        release(owner);
        Py_XDECREF(keep);
    }

    void* owner;
    void (*release)(void*);
    PyObject* keep;
};

}  // namespace jit::glue

namespace nanobind::detail {

template <class T>
struct type_caster<std::shared_ptr<T>, enable_if_t<jit::glue::is_object<T>>> {
    NB_TYPE_CASTER(std::shared_ptr<T>, optional_name(make_caster<T>::Name))
    using Shared = jit::glue::Shared;

    bool from_python(handle source, uint32_t flags, cleanup_list* cleanup) noexcept {
        make_caster<T> object;
        value = nullptr;
        if (!object.from_python(source, flags, cleanup) || !object.template can_cast<T*>())
            return false;
        if (!object.value) return true;
        jitmagic_instance* instance = jit::glue::instance_of(source);
        if (!instance->release) return false;  // it is not Python's to share
        if (!instance->shared) {
            jit::glue::Release release{instance->owner, instance->release,
                                       Py_XNewRef(instance->keep)};
            instance->owner = new Shared(std::shared_ptr<T>(object.value, release));
            instance->release = jit::glue::destroy<Shared>;
            instance->shared = true;
        }
        value = std::shared_ptr<T>(*static_cast<Shared*>(instance->owner), object.value);
        return true;
    }

    static handle from_cpp(const Value& pointer, rv_policy, cleanup_list*) noexcept {
        if (!pointer) return none().release();
        handle object =
            jit::glue::wrap(pointer.get(), new Shared(pointer), jit::glue::destroy<Shared>);
        if (object.is_valid()) jit::glue::instance_of(object)->shared = true;
        return object;
    }
};

template <class T>
struct type_caster<std::unique_ptr<T>, enable_if_t<jit::glue::is_object<T>>> {
    using Value = std::unique_ptr<T>;
    static constexpr auto Name = optional_name(make_caster<T>::Name);
    template <class As>
    using Cast = movable_cast_t<As>;

    // An object that the function did not take goes back to Python.
    ~type_caster() {
        if (value) instance->value = address, instance->release = release, (void)value.release();
    }

    bool from_python(handle source, uint32_t flags, cleanup_list* cleanup) noexcept {
        if (!object.from_python(source, flags, cleanup) || !object.template can_cast<T*>())
            return false;
        instance = jit::glue::instance_of(source);
        return !object.value || (instance->release && !instance->shared);
    }

    template <class As>
    static constexpr bool can_cast() {
        return true;
    }

    explicit operator Value&&() { return std::move(operator Value&()); }
    explicit operator Value&() {
        if (object.value && instance->value) {
            address = std::exchange(instance->value, nullptr);
            release = std::exchange(instance->release, nullptr);
            value.reset(object.value);
        }
        return value;
    }

    template <class Given>
    static handle from_cpp(Given&& pointer, rv_policy, cleanup_list*) noexcept {
        if constexpr (std::is_same_v<Given, Value>)
            return jit::glue::adopt(pointer.release());
        else
            return jit::glue::wrap(pointer.get());
    }

    make_caster<T> object;
    jitmagic_instance* instance;
    void* address;
    void (*release)(void*);
    Value value;
};

// A smart pointer to a number, a string or a container crosses as that value, or None.
template <class Pointer, class T>
struct pointed_value_caster {
    NB_TYPE_CASTER(Pointer, optional_name(make_caster<T>::Name))

    bool from_python(handle source, uint32_t flags, cleanup_list* cleanup) noexcept {
        static_assert(std::is_const_v<T> || !std::is_copy_constructible_v<Pointer>,
                      "a write through this shared_ptr would land in a copy; point to const");
        make_caster<T> target;
        value = nullptr;
        if (source.is_none()) return true;
        if (!target.from_python(source, flags, cleanup)) return false;
        value.reset(new T(target.operator cast_t<T>()));
        return true;
    }

    static handle from_cpp(const Pointer& pointer, rv_policy, cleanup_list* cleanup) noexcept {
        if (!pointer) return none().release();
        return make_caster<T>::from_cpp(*pointer, rv_policy::copy, cleanup);
    }
};

template <class T>
struct type_caster<std::shared_ptr<T>, enable_if_t<!jit::glue::is_object<T> && !std::is_array_v<T>>>
    : pointed_value_caster<std::shared_ptr<T>, T> {};

template <class T>
struct type_caster<std::unique_ptr<T>, enable_if_t<!jit::glue::is_object<T> && !std::is_array_v<T>>>
    : pointed_value_caster<std::unique_ptr<T>, T> {};

}  // namespace nanobind::detail
