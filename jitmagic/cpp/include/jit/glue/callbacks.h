// Python's callables as C++'s, and a std::function as Python's.
#pragma once

namespace jit::glue {

// Keeps a Python object alive.
class Reference {
  public:
    explicit Reference(jitmagic_owner* owner) : owner_(reinterpret_cast<detail::Owner*>(owner)) {
        detail::share(owner_);
    }
    Reference(const Reference& other) : Reference(other.get()) {}
    ~Reference() { detail::drop(owner_); }

    Reference& operator=(Reference other) { return std::swap(owner_, other.owner_), *this; }
    jitmagic_owner* get() const { return reinterpret_cast<jitmagic_owner*>(owner_); }

  private:
    detail::Owner* owner_;
};

// Keeps a C++ value alive for Python.
using detail::Owned;

inline jitmagic_owner* as_owner(detail::Owner* owner) {
    return reinterpret_cast<jitmagic_owner*>(owner);
}

struct PythonError : std::exception {
    explicit PythonError(jitmagic_owner* raised) : exception(raised) {
        detail::drop(reinterpret_cast<detail::Owner*>(raised));
    }
    const char* what() const noexcept override { return "a Python callback raised an exception"; }

    Reference exception;
};

// Has `fill` construct the result in the place that it is given.
template <class R, class Fill>
R made_by(Fill fill) {
    if constexpr (std::is_void_v<R>) {
        fill(nullptr);
    } else {
        alignas(R) char place[sizeof(R)];
        fill(place);
        R* made = std::launder(reinterpret_cast<R*>(place));
        R answer(std::move(*made));
        made->~R();
        return answer;
    }
}

// `Answer` is how the result is passed on, as a container's part is.
template <class R, class Answer, class... A>
R call_back(jitmagic_owner* callable, size_t signature, A&... arguments) {
    void* addresses[] = {(void*)__builtin_addressof(arguments)..., nullptr};
    jitmagic_thunk take = nullptr;
    if constexpr (!std::is_void_v<R>)
        take = [](void* value, void**, void* result) { ::new (result) R(passed<Answer>(value)); };
    return made_by<R>([&](void* result) {
        if (auto* raised = jitmagic_call_back(callable, signature, addresses, take, result))
            throw PythonError(raised);
    });
}

// What a std::function is made of. A bound function is called with no Python in between.
template <class R, class Answer, class... A>
struct Given {
    R operator()(A... arguments) const {
        if (direct) return direct(static_cast<A&&>(arguments)...);
        return indirectly(static_cast<A&&>(arguments)...);
    }

    [[gnu::noinline]] R indirectly(A... arguments) const {
        if (!thunk) return call_back<R, Answer>(callable.get(), 0, arguments...);
        void* addresses[] = {(void*)__builtin_addressof(arguments)..., nullptr};
        return made_by<R>([&](void* result) { thunk(callee, addresses, result); });
    }

    R (*direct)(A...);
    jitmagic_thunk thunk;
    void* callee;
    Reference callable;
};

template <class T, class R, class Answer, class... A>
void build_function(void* source, void**, void* place) {
    jitmagic_source& given = *as_source(source);
    if (!given.python) return finish<T>(source, place);
    auto direct = reinterpret_cast<R (*)(A...)>(given.thunk ? nullptr : given.data);
    finish<T>(source, place,
              Given<R, Answer, A...>{direct, given.thunk, given.data, Reference(given.python)});
}

// Where a function pointer to a Python callable leads. See the runtime's stubs.h.
template <class R, class Answer, class... A>
R enter_python(A... arguments) {
    return call_back<R, Answer>(jitmagic_called(), 0, arguments...);
}

template <class T>
void split_function(void* sink, void**, void* value) {
    if (!*static_cast<T*>(value)) return;
    auto* copy = new Owned<T>(*static_cast<T*>(value));
    jitmagic_put_block(as_sink(sink), &copy->value, nullptr, as_owner(copy));
}

// In a question to the reader, an argument that takes no part in deduction.
struct Any {
    template <class T>
    operator T&() const;
};

// The glue numbers each list of types with which a template calls a Callable.
template <class... A>
struct SignatureNumber;

// What a template's `F f` becomes when Python passes it a callable.
struct Callable {
    template <class... A>
    double operator()(A... arguments) const {
#ifdef JIT_READING
        return 0;
#else
        return call_back<double, double&&>(callable.get(), SignatureNumber<A...>::value,
                                           arguments...);
#endif
    }

    Reference callable;
};

template <class T>
void build_callable(void* source, void**, void* place) {
    if (auto* python = as_source(source)->python) finish<T>(source, place, T{Reference(python)});
}

}  // namespace jit::glue
