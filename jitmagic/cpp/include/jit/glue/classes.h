// What every class needs. Each function that returns a thunk gives null where C++ forbids it.
#pragma once

// Optimising these would take longer than all of their calls.
#ifdef __clang__
#define JIT_THIN [[clang::optnone]]
#else
#define JIT_THIN [[gnu::optimize("O0")]]
#endif

namespace jit::glue {

// Lets any type stand where a name must, and a class be derived from to see its names.
template <class T>
using Named = T;
template <class C>
using Scope = std::conditional_t<std::is_final_v<C> || std::is_union_v<C>, std::true_type, C>;

template <class C>
JIT_THIN void destroy(void* value) {
    if constexpr (std::is_destructible_v<C>) delete static_cast<C*>(value);
}

template <class C, class Base>
JIT_THIN void* upcast(void* value) {
    return static_cast<Base*>(static_cast<C*>(value));
}

// Gives the name of an object's type, and the whole object.
template <class C>
JIT_THIN void identify(void* value, void**, void* result) {
    C* object = static_cast<C*>(value);
    static_cast<const void**>(result)[0] = typeid(*object).name();
    static_cast<const void**>(result)[1] = dynamic_cast<void*>(object);
}

template <class C, class... From>
JIT_THIN void make(void*, [[maybe_unused]] void** arguments, void* result) {
    *static_cast<C**>(result) = new C(static_cast<From>(*static_cast<C*>(arguments[0]))...);
}

// Makes one from nothing, from `const C&` or from `C&&`.
template <class C, class... From>
constexpr jitmagic_thunk maker() {
    if constexpr (std::is_constructible_v<C, From...>) return make<C, From...>;
    return nullptr;
}

template <class C, auto... Fields>
JIT_THIN void make_blank(void*, void**, void* result) {
    struct Bytes {
        alignas(C) char bytes[sizeof(C)];
    };
    C* made = *static_cast<C**>(result) = reinterpret_cast<C*>(new Bytes());
    (::new (&(made->*Fields)) std::remove_reference_t<decltype(made->*Fields)>(), ...);
}

// What unpickling starts from. With no default constructor, `Fields` must be all that it has.
template <class C, auto... Fields>
constexpr jitmagic_thunk blank_maker() {
    if constexpr (std::is_default_constructible_v<C>)
        return make<C>;
    else if constexpr (std::is_trivially_copyable_v<C> ||
                       (sizeof...(Fields) > 0 && !std::is_polymorphic_v<C>))
        return make_blank<C, Fields...>;
    return nullptr;
}

}  // namespace jit::glue
