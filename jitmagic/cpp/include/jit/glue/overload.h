// Turns a callable into what the runtime calls. Functions of one signature share the code.
#pragma once

#include "results.h"

namespace jit::glue {

using Thunk = PyObject* (*)(PyObject* const* args, jitmagic_call* call, Cleanup* cleanup);

inline PyObject* entry(void* thunk, PyObject* const* args, jitmagic_call* call) noexcept {
    Cleanup cleanup(nullptr, nb::detail::internals);
    PyObject* result = nullptr;
    try {
        result = reinterpret_cast<Thunk>(thunk)(args, call, &cleanup);
    } catch (...) {
        set_python_error();
    }
    if (cleanup.used()) {
        for (size_t i = 1; call->temporaries && i < cleanup.size(); i++)
            PyList_Append(call->temporaries, cleanup[i]);
        cleanup.release();
    }
    return result;
}

template <class T>
constexpr const char* spelling() {
    return __PRETTY_FUNCTION__;
}

template <size_t I, class A>
struct Slot : Parameter<A> {};

template <class A>
constexpr bool holds_a_value =
    !std::is_trivially_destructible_v<Parameter<A>> || (std::is_reference_v<A> && !is_object<A>);

template <class F, class R, class Indices, class... A>
struct Invocation;

template <class F, class R, size_t... I, class... A>
struct Invocation<F, R, std::index_sequence<I...>, A...> : Slot<I, A>... {
    static PyObject* thunk([[maybe_unused]] PyObject* const* args, jitmagic_call* call,
                           Cleanup* cleanup) {
        Invocation local, *self = &local;
        // Something may point into the converted arguments after the call.
        if constexpr ((holds_a_value<A> || ...))
            if (call->temporaries) cleanup->append(capsule_of(self = new Invocation));
        [[maybe_unused]] uint32_t flags =
            call->convert ? uint32_t(nb::detail::cast_flags::convert) : 0;
        if (!((call->rejected = I, self->Slot<I, A>::load(args[I], flags, cleanup)) && ...))
            return nullptr;
        call->rejected = -1;
        self->callable = static_cast<const F*>(call->callable);
        guarded(body, self, call->name);
        (self->Slot<I, A>::finish(args[I], cleanup), ...);
        return self->result.to_python(cleanup);
    }

    static void body(void* data) {
        auto* self = static_cast<Invocation*>(data);
        self->result.keep([self]() -> R { return (*self->callable)(self->Slot<I, A>::get()...); });
    }

    const F* callable;
    Result<R> result;
};

// The callable's bytes are copied, so it must be a pointer or a lambda that holds only pointers.
template <class R, class... A, class F>
PyObject* overload(F callable) {
    static constexpr jitmagic_type types[] = {{Result<R>::name, spelling<R>()},
                                              {Parameter<A>::name, spelling<A>()}...};
    jitmagic_overload made{entry, nullptr, &callable, sizeof callable, types, sizeof...(A) + 1};
    if constexpr (returning<R>() != Returning::refused &&
                  ((passing<A>() != Passing::refused) && ...))
        made.thunk =
            reinterpret_cast<void*>(Invocation<F, R, std::index_sequence_for<A...>, A...>::thunk);
    return jitmagic_describe(&made);
}

template <class T>
struct Type {
    using type = T;
};

template <class Tag>
using TypeIn = typename Tag::type;

// An overload's address, chosen by its parameters as they are written: pick<void(int n)>::of(&f).
template <class Signature>
struct pick;

template <class... A>
struct pick<void(A...)> {
    template <class R>
    static auto of(R (*function)(A...)) {
        return function;
    }

    template <class R, class C>
    static auto of(R (C::*method)(A...)) {
        return method;
    }

    template <class R, class C>
    static auto of_const(R (C::*method)(A...) const) {
        return method;
    }
};

}  // namespace jit::glue
