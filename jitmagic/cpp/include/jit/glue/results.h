// How each kind of result is held during a call, and handed to Python after it.
#pragma once

#include "parameters.h"

namespace jit::glue {

enum class Returning { refused, nothing, new_object, object, elements, reference, value };

template <class R>
constexpr Returning returning() {
    using Bare = std::remove_cv_t<std::remove_reference_t<R>>;
    using Pointee = std::remove_pointer_t<Bare>;
    if constexpr (std::is_void_v<R>)
        return Returning::nothing;
    else if constexpr (std::is_array_v<Bare> && is_element<std::remove_all_extents_t<Bare>>)
        return Returning::elements;
    else if constexpr (std::is_same_v<std::decay_t<R>, const char*> ||
                       std::is_same_v<std::decay_t<R>, char*>)
        return Returning::value;
    else if constexpr (std::is_array_v<Bare> || std::is_pointer_v<Pointee> ||
                       std::is_function_v<Pointee> || std::is_void_v<Pointee>)
        return Returning::refused;
    else if constexpr (!has_caster<R> || (std::is_pointer_v<Bare> && !is_object<R>))
        return Returning::refused;
    else if constexpr (std::is_pointer_v<Bare>)
        return Returning::value;
    else if constexpr (std::is_reference_v<R>)
        return is_object<R> ? Returning::object : Returning::reference;
    else
        return is_object<R> ? Returning::new_object : Returning::value;
}

template <class R, Returning How = returning<R>()>
struct Result {
    using Target = std::remove_reference_t<R>;
    using Element = std::remove_all_extents_t<Target>;

    static constexpr auto spell() {
        if constexpr (How == Returning::elements)
            return array_name<Element, std::rank_v<Target>>();
        else
            return Caster<R>::Name;
    }

    static constexpr auto spelled = spell();
    static constexpr const char* name = spelled.text;

    template <class Call>
    void keep(Call call) {
        if constexpr (How == Returning::new_object) {
            target = new Target(call());  // built in place: no copy constructor runs
        } else {
            R reference = call();
            target = __builtin_addressof(reference);
        }
    }

    PyObject* to_python(Cleanup* cleanup) {
        if constexpr (How == Returning::new_object) {
            return adopt(const_cast<std::remove_const_t<Target>*>(target));
        } else if constexpr (How == Returning::object) {
            return wrap(target);
        } else if constexpr (How == Returning::elements) {
            static_assert(std::rank_v<Target> <= 3, "an array with more than 3 dimensions");
            index shape[] = {std::extent_v<Target, 0>, std::extent_v<Target, 1>,
                             std::extent_v<Target, 2>};
            return borrowed_array(layout_of<Element, std::rank_v<Target>>, target, shape);
        } else {
            return Caster<R>::from_cpp(*target, nb::rv_policy::copy, cleanup).ptr();
        }
    }

    Target* target;
};

template <class R>
struct Result<R, Returning::value> {
    using Value = std::decay_t<R>;
    static constexpr const char* name = Caster<Value>::Name.text;

    Result() {}
    ~Result() {
        if (kept) value.~Value();
    }

    template <class Call>
    void keep(Call call) {
        ::new (static_cast<void*>(&value)) Value(call());
        kept = true;
    }

    PyObject* to_python(Cleanup* cleanup) {
        return Caster<Value>::from_cpp(std::move(value), nb::rv_policy::move, cleanup).ptr();
    }

    bool kept = false;
    union {
        Value value;
    };
};

template <class R>
struct Result<R, Returning::nothing> {
    static constexpr const char* name = "None";

    template <class Call>
    void keep(Call call) {
        call();
    }

    PyObject* to_python(Cleanup*) { return nb::none().release().ptr(); }
};

template <class R>
struct Result<R, Returning::refused> {
    static constexpr const char* name = nullptr;
};

}  // namespace jit::glue
