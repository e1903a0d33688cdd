// The vocabulary of generated glue. Each call describes one thing to the Python binder.
#pragma once

#include "overload.h"

namespace jit::glue {

// What a registration returns, so that defaults can follow it.
template <class... A>
struct Defaults {
    // `make` is given the parameter's type, so that it can return `{}` too.
    template <size_t I, class Make>
    Defaults with_default(Make make) const;
};

class Cell {
  public:
    static inline PyObject* binder;

    static void start(PyObject* module) {
        binder = PyObject_GetAttrString(module, "binder");
        if (!binder) throw nb::python_error();
        classes_by_type_name = checked(PyObject_GetAttrString(binder, "classes_by_type_name"));
    }

    static void traits(const char* words) {
        releases_gil = std::strstr(words, "nogil");
        starts_threads = std::strstr(words, "threads");
        Py_DECREF(checked(PyObject_CallMethod(binder, "set_traits", "s", words)));
    }

    template <class R, class... A, class F>
    static Defaults<A...> add(const char* kind, const char* path, const char* parameters,
                              const char* doc, F callable) {
        record(kind, path, parameters, doc, overload<R, A...>(callable));
        return {};
    }

    template <class R, class... A>
    static auto function(const char* path, const char* parameters, const char* doc,
                         R (*function)(A...)) {
        return add<R, A...>("function", path, parameters, doc, function);
    }

    template <class R, class C, class... A>
    static auto function(const char* path, const char* parameters, const char* doc,
                         R (C::*method)(A...)) {
        auto call = [method](C& self, auto&&... args) -> R {
            return (self.*method)(static_cast<decltype(args)>(args)...);
        };
        return add<R, C&, A...>("method", path, parameters, doc, call);
    }

    template <class R, class C, class... A>
    static auto function(const char* path, const char* parameters, const char* doc,
                         R (C::*method)(A...) const) {
        auto call = [method](const C& self, auto&&... args) -> R {
            return (self.*method)(static_cast<decltype(args)>(args)...);
        };
        return add<R, const C&, A...>("method", path, parameters, doc, call);
    }

    // For what has no address of its own, such as an operator or a field, given as a lambda.
    template <class F>
    static auto expression(const char* kind, const char* path, const char* parameters,
                           const char* doc, F lambda) {
        return add_lambda(kind, path, parameters, doc, lambda, &F::operator());
    }

    template <class T>
    static void variable(const char* path, const char* doc, T* address) {
        add<T&>(std::is_const_v<T> ? "constant" : "get", path, "", doc,
                [address]() -> T& { return *address; });
        if constexpr (is_assignable<T>)
            add<void, T>("set", path, "value", "",
                         [address](T value) { *address = std::move(value); });
    }

    template <class T, class C>
    static void field(const char* path, const char* doc, T C::*member) {
        add<T&, const C&>("get", path, "self", doc,
                          [member](const C& self) -> T& { return const_cast<C&>(self).*member; });
        if constexpr (is_assignable<T>)
            add<void, C&, T>("set", path, "self, value", "",
                             [member](C& self, T value) { self.*member = std::move(value); });
    }

    // `reach` is operator[], or operator(), as an expression. It serves if it gives a reference.
    template <class C, class Signature, class Reach>
    static void item_setter(const char* path, Reach reach) {
        add_item_setter<C>(path, reach, static_cast<Signature*>(nullptr));
    }

    template <class C, class... Bases>
    static void structure(const char* path, const char* name, const char* doc, const char* traits) {
        PyObject* bases = PyList_New(0);
        (add_base<C, Bases>(bases), ...);
        python_class<C> =
            checked(PyObject_CallMethod(binder, "add_class", "ssssNsi", path, name, doc, traits,
                                        bases, typeid(C).name(), int(std::is_polymorphic_v<C>)));
    }

    // A class or an enum that another load has bound.
    template <class T>
    static void existing(const char* name) {
        python_class<T> =
            checked(PyObject_CallMethod(binder, "existing", "ss", name, typeid(T).name()));
    }

    template <class C, class Signature>
    static auto constructor(const char* path, const char* parameters, const char* doc) {
        return add_constructor<C>(path, parameters, doc, static_cast<Signature*>(nullptr));
    }

    template <class C, class... Fields>
    static void from_fields(const char* path, const char* fields) {
        if constexpr (std::is_aggregate_v<C>)
            add<void, Blank<C>, std::remove_const_t<Fields>...>(
                "method", path, fields, "", [](Blank<C> self, auto&&... values) {
                    self.fill(new C{static_cast<decltype(values)>(values)...});
                });
    }

    // For a class that declares no constructor. An aggregate takes its fields.
    template <class C, class... Fields>
    static void implicit_constructor(const char* path, const char* fields) {
        constexpr bool by_field =
            std::is_default_constructible_v<C> && (!std::is_const_v<Fields> && ...);
        if constexpr (std::is_aggregate_v<C> && !by_field) {
            from_fields<C, Fields...>(path, fields);
        } else if constexpr (std::is_default_constructible_v<C>) {
            add<void, Blank<C>>(std::is_aggregate_v<C> ? "aggregate" : "method", path, "self", "",
                                [](Blank<C> self) { self.fill(new C()); });
        }
    }

    // What unpickling starts from, before it sets each field.
    // A class with no default constructor starts from `Fields`, if they are all that it has.
    template <class C, auto... Fields>
    static void blank(const char* path) {
        if constexpr (std::is_default_constructible_v<C>)
            add<void, Blank<C>>("method", path, "self", "",
                                [](Blank<C> self) { self.fill(new C()); });
        else if constexpr (std::is_trivially_copyable_v<C> ||
                           (sizeof...(Fields) > 0 && !std::is_polymorphic_v<C>))
            add<void, Blank<C>>("method", path, "self", "", [](Blank<C> self) {
                struct Bytes {
                    alignas(C) char bytes[sizeof(C)];
                };
                C* made = reinterpret_cast<C*>(new Bytes());
                (::new (&(made->*Fields)) std::remove_reference_t<decltype(made->*Fields)>(), ...);
                self.fill(made);
            });
    }

    template <class C>
    static void copier(const char* path) {
        if constexpr (std::is_copy_constructible_v<C>)
            add<C, const C&>("method", path, "self", "", [](const C& self) { return C(self); });
    }

#if JIT_TIER >= 1
    // Iteration is over a copy, which nothing that the loop does can invalidate.
    template <class C>
    static void iterable(const char* path) {
        using Item = std::decay_t<decltype(*std::declval<C&>().begin())>;
        add<std::vector<Item>, const C&>("method", path, "self", "", [](const C& self) {
            std::vector<Item> items;
            for (auto&& item : const_cast<C&>(self)) items.push_back(item);
            return items;
        });
    }
#endif

    template <class E>
    static void enumeration(const char* path, const char* name, const char* doc, const char* names,
                            std::initializer_list<E> values) {
        using Number = typename EnumCaster<E>::Number;
        PyObject* numbers = PyList_New(0);
        for (E value : values)
            append(numbers, Py_BuildValue(std::is_signed_v<Number> ? "L" : "K", Number(value)));
        python_class<E> =
            checked(PyObject_CallMethod(binder, "add_enum", "ssssNi", path, name, doc, names,
                                        numbers, int(std::is_convertible_v<E, Number>)));
    }

    // What the glue leaves to Python: a template, or a declaration that cannot be bound.
    static void note(const char* kind, const char* path, const char* text) {
        Py_DECREF(checked(PyObject_CallMethod(binder, "note", "sss", kind, path, text)));
    }

    static void does_not_fit() {
        throw std::overflow_error("the value does not fit in this bit field");
    }

    static void record(const char* kind, const char* path, const char* parameters, const char* doc,
                       PyObject* overload) {
        Py_DECREF(checked(
            PyObject_CallMethod(binder, "add", "ssssN", kind, path, parameters, doc, overload)));
    }

  private:
    // A span or a string_view can be set: Python keeps what it looks at alive.
    template <class T>
    static constexpr bool is_assignable = std::is_move_assignable_v<T> && !std::is_array_v<T>;

    static PyObject* checked(PyObject* object) {
        if (!object) throw nb::python_error();
        return object;
    }

    static void append(PyObject* list, PyObject* item) {
        PyList_Append(list, checked(item));
        Py_DECREF(item);
    }

    template <class F, class R, class... A>
    static auto add_lambda(const char* kind, const char* path, const char* parameters,
                           const char* doc, F lambda, R (F::*)(A...) const) {
        return add<R, A...>(kind, path, parameters, doc, lambda);
    }

    template <class C, class Base>
    static void add_base(PyObject* bases) {
        if constexpr (is_object<Base> && std::is_convertible_v<C*, Base*>) {
            void* (*upcast)(void*) = [](void* value) -> void* {
                return static_cast<Base*>(static_cast<C*>(value));
            };
            append(bases,
                   Py_BuildValue("On", python_class<Base>, reinterpret_cast<Py_ssize_t>(upcast)));
        }
    }

    template <class C, class... A>
    static auto add_constructor(const char* path, const char* parameters, const char* doc,
                                void (*)(A...)) {
        if constexpr (std::is_abstract_v<C>) {
            record("abstract", path, parameters, doc, nb::none().release().ptr());
            return Defaults<Blank<C>, A...>();
        } else {
            return add<void, Blank<C>, A...>(
                "method", path, parameters, doc, [](Blank<C> self, auto&&... args) {
                    self.fill(new C(
                        static_cast<std::conditional_t<std::is_reference_v<A>, A, decltype(args)>>(
                            args)...));
                });
        }
    }

    template <class C, class Reach, class... A>
    static void add_item_setter(const char* path, Reach reach, void (*)(A...)) {
        using Place = decltype(reach(std::declval<C&>(), std::declval<A>()...));
        using T = std::remove_reference_t<Place>;
        if constexpr (std::is_lvalue_reference_v<Place> && is_assignable<T>)
            add<void, C&, T, A...>("item setter", path, "", "",
                                   [reach](C& self, T value, A... index) {
                                       reach(self, index...) = std::move(value);
                                   });
    }
};

template <size_t I, class First, class... Rest>
struct Nth : Nth<I - 1, Rest...> {};
template <class First, class... Rest>
struct Nth<0, First, Rest...> : Type<First> {};

template <class... A>
template <size_t I, class Make>
Defaults<A...> Defaults<A...>::with_default(Make make) const {
    using Given = typename Nth<I, A...>::type;
    using Value = std::decay_t<Given>;
    // A reference to an object stays one. Anything else may be a temporary.
    using R = std::conditional_t<std::is_same_v<Given, Value&> && is_object<Given>, Given, Value>;
    if constexpr (passing<Given>() == Passing::elements)
        Cell::add<std::nullptr_t>("default", "", "", "", [make] {
            if (make(Type<R>()))
                throw std::invalid_argument("this default pointer cannot cross; pass the array");
            return nullptr;
        });
    else if constexpr (passing<Given>() != Passing::refused)
        Cell::add<R>("default", "", "", "", [make]() -> R { return make(Type<R>()); });
    return *this;
}

// Glue derives from this to see a class's own names. Some classes cannot be derived from.
template <class C>
using Scope = std::conditional_t<std::is_final_v<C> || std::is_union_v<C>, Type<C>, C>;

}  // namespace jit::glue

// The module's entry point. It stands before the user's code, out of reach of its macros.
#define JIT_MODULE(name)                          \
    static void jit_bind();                       \
    NB_MODULE(name, jit_module) {                 \
        jit::glue::Cell::start(jit_module.ptr()); \
        jit_bind();                               \
    }                                             \
    using jit_cell = jit::glue::Cell;
