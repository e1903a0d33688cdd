// std::function, from any Python callable and to one.
#pragma once

#include "cell.h"

namespace jit::glue {

template <class R, class... A>
class Callback {
  public:
    explicit Callback(nb::handle callable) : callable_(callable.inc_ref().ptr(), drop_reference) {}

    R operator()(A... args) const {
        InPython in_python;
        struct Temporaries : Cleanup {
            Temporaries() : Cleanup(nullptr, nb::detail::internals) {}
            ~Temporaries() { release(); }
        } cleanup;
        nb::object given[] = {to_python<A>(args, &cleanup)..., nb::object()};
        nb::object result = nb::steal(call(given, std::index_sequence_for<A...>()));
        if (!result.is_valid()) throw nb::python_error();
        if constexpr (!std::is_void_v<R>) {
            Parameter<R> returned;
            if (!returned.load(result.ptr(), nb::detail::cast_flags::convert, &cleanup)) {
                result =
                    nb::steal(PyObject_CallMethod(jitmagic_hooks, "callback_result", "Oss",
                                                  result.ptr(), Parameter<R>::name, spelling<R>()));
                if (!result.is_valid()) throw nb::python_error();
                if (!returned.load(result.ptr(), nb::detail::cast_flags::convert, &cleanup))
                    throw std::invalid_argument("a callback returned a value of the wrong type");
            }
            return returned.get();
        }
    }

  private:
    template <size_t... I>
    PyObject* call([[maybe_unused]] const nb::object* given, std::index_sequence<I...>) const {
        return PyObject_CallFunctionObjArgs(callable_.get(), given[I].ptr()..., nullptr);
    }

    template <class As, class T>
    static nb::object to_python(T& value, Cleanup* cleanup) {
        nb::handle object;
        if constexpr (is_object<As> && std::is_same_v<As, std::decay_t<As>&>)
            object = wrap(&value);
        else
            object = Caster<As>::from_cpp(std::forward<As>(value), nb::rv_policy::copy, cleanup);
        if (!object.is_valid()) throw nb::python_error();
        return nb::steal(object);
    }

    std::shared_ptr<PyObject> callable_;
};

// Python would write to a copy of anything else that it is given a mutable reference to.
template <class A>
constexpr bool reaches_callback = returning<A>() != Returning::refused &&
                                  (passing<A>() == Passing::converted ||
                                   passing<A>() == Passing::text ||
                                   passing<A>() == Passing::viewed);

// What a callback returns must not point into a Python object that is about to go.
template <class R>
constexpr bool leaves_callback = !std::is_reference_v<R> && !std::is_pointer_v<R>;

}  // namespace jit::glue

namespace nanobind::detail {

template <class R, class... A>
struct type_caster<std::function<R(A...)>, enable_if_t<jit::glue::leaves_callback<R> &&
                                                       (jit::glue::reaches_callback<A> && ...)>>
    : jit::glue::CallableTag {
    using Function = std::function<R(A...)>;
    using Returned = std::conditional_t<std::is_void_v<R>, void_type, R>;
    NB_TYPE_CASTER(Function, const_name("Callable[[") + concat(make_caster<A>::Name...) +
                                 const_name("], ") + make_caster<Returned>::Name + const_name("]"))

    bool from_python(handle source, uint32_t, cleanup_list*) noexcept {
        value = nullptr;
        if (PyCallable_Check(source.ptr())) value = jit::glue::Callback<R, A...>(source);
        return value || source.is_none();
    }

    static handle from_cpp(const Function& function, rv_policy, cleanup_list*) noexcept {
        if (!function) return none().release();
        auto* copy = new Function(function);
        auto call = [copy](auto&&... args) -> R {
            return (*copy)(static_cast<decltype(args)>(args)...);
        };
        return PyObject_CallMethod(jit::glue::Cell::binder, "closure", "NN",
                                   jit::glue::overload<R, A...>(call), jit::glue::capsule_of(copy));
    }
};

}  // namespace nanobind::detail

namespace jit::glue {

// What a template's `F f` becomes when Python passes it a callable.
struct NumericCallback {
    template <class... A>
    double operator()(A... args) const {
        InPython in_python;
        return Callback<double, A...>(callable.get())(args...);
    }

    std::shared_ptr<PyObject> callable;
};

}  // namespace jit::glue

template <>
struct nanobind::detail::type_caster<jit::glue::NumericCallback> : jit::glue::CallableTag {
    NB_TYPE_CASTER(jit::glue::NumericCallback, const_name("Callable[..., float]"))

    bool from_python(handle source, uint32_t, cleanup_list*) noexcept {
        value.callable = {source.inc_ref().ptr(), jit::glue::drop_reference};
        return PyCallable_Check(source.ptr());
    }
};
