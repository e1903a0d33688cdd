// Builds library types from their parts, and splits them. The runtime converts the parts.
//
// Each is a thunk whose callee is the source or the sink, and whose result is the value.
// A `Part` is how a part is passed on: `T&&` for a converted value, `const T&` for an object.
#pragma once

namespace jit::glue {

inline jitmagic_source* as_source(void* callee) { return static_cast<jitmagic_source*>(callee); }
inline jitmagic_sink* as_sink(void* callee) { return static_cast<jitmagic_sink*>(callee); }

template <class Part>
Part passed(void* value) {
    return static_cast<Part>(*static_cast<std::remove_reference_t<Part>*>(value));
}

template <class T, class... Arguments>
void finish(void* source, void* place, Arguments&&... arguments) {
    ::new (place) T(std::forward<Arguments>(arguments)...);
    as_source(source)->built = true;
}

template <class T>
bool put(void* sink, size_t part, const T& value) {
    return jitmagic_put(as_sink(sink), part, __builtin_addressof(value));
}

template <class T>
void destroy_in_place(void* value) {
    static_cast<T*>(value)->~T();
}

// Strings, spans, and vectors of numbers. `Size` is -1 unless the type fixes it.

template <class T, class Element, long Size>
void build_view(void* source, void**, void* place) {
    size_t count = as_source(source)->count;
    if (Size < 0 || count == size_t(Size))
        finish<T>(source, place, static_cast<Element*>(as_source(source)->data), count);
}

// A source with no data is given room, which the runtime then fills.
template <class T>
void build_numbers(void* source, void**, void* place) {
    auto* first = static_cast<const typename T::value_type*>(as_source(source)->data);
    if (first) return finish<T>(source, place, first, first + as_source(source)->count);
    finish<T>(source, place, as_source(source)->count);
    as_source(source)->data = static_cast<T*>(place)->data();
}

template <class T>
void split_block(void* sink, void**, void* value) {
    index size = static_cast<T*>(value)->size();
    jitmagic_put_block(as_sink(sink), static_cast<T*>(value)->data(), &size, nullptr);
}

// Sequences, sets and maps

template <class T, class Part>
void build_sequence(void* source, void**, void* place) {
    T made;
    for (size_t left = as_source(source)->count; left; left--) {
        void* item = jitmagic_next(as_source(source));
        if (!item) return;
        made.push_back(passed<Part>(item));
    }
    finish<T>(source, place, std::move(made));
}

// For a std::array, or a valarray.
template <class T, long Size, class Part>
void build_indexed(void* source, void**, void* place) {
    size_t count = as_source(source)->count;
    if (Size >= 0 && count != size_t(Size)) return;
    finish<T>(source, place);
    T& made = *static_cast<T*>(place);
    if constexpr (Size < 0) made.resize(count);
    for (size_t i = 0; i < count; i++) {
        void* item = jitmagic_next(as_source(source));
        if (!item) return made.~T(), void(as_source(source)->built = false);
        made[i] = passed<Part>(item);
    }
}

// For a set, whose entries have one part, or a map, whose entries have two.
template <class T, class Key, class... Value>
void build_keyed(void* source, void**, void* place) {
    T made;
    for (size_t left = as_source(source)->count; left; left -= 1 + sizeof...(Value)) {
        void* key = jitmagic_next(as_source(source));
        void* value = key && sizeof...(Value) ? jitmagic_next(as_source(source)) : key;
        if (!value) return;
        made.emplace(passed<Key>(key), passed<Value>(value)...);
    }
    finish<T>(source, place, std::move(made));
}

template <class T, class Item>
void split_range(void* sink, void**, void* value) {
    for (const Item& item : *static_cast<T*>(value))
        if (!put(sink, 0, item)) return;
}

template <class T>
void split_map(void* sink, void**, void* value) {
    for (auto& entry : *static_cast<T*>(value))
        if (!put(sink, 0, entry.first) || !put(sink, 1, entry.second)) return;
}

// Pairs, tuples and variants

template <class T, class Indices, class... Parts>
struct Product;

template <class T, size_t... I, class... Parts>
struct Product<T, std::index_sequence<I...>, Parts...> {
    static void build_tuple(void* source, void**, void* place) {
        [[maybe_unused]] void* parts[sizeof...(I) + 1];
        if (as_source(source)->count == sizeof...(I) &&
            ((parts[I] = jitmagic_next(as_source(source))) && ...))
            finish<T>(source, place, passed<Parts>(parts[I])...);
    }

    static void split_tuple([[maybe_unused]] void* sink, void**, [[maybe_unused]] void* value) {
        using std::get;
        (put(sink, I, get<I>(*static_cast<T*>(value))) && ...);
    }

    static void build_variant(void* source, void**, void* place) {
        if (void* part = jitmagic_next(as_source(source)))
            ((as_source(source)->choice == I
                  ? finish<T>(source, place, std::in_place_index<I>, passed<Parts>(part))
                  : void()),
             ...);
    }

    static void split_variant(void* sink, void**, void* value) {
        using std::get;
        T& variant = *static_cast<T*>(value);
        ((variant.index() == I && put(sink, I, get<I>(variant))), ...);
    }
};

template <class T, class... Parts>
using Parted = Product<T, std::index_sequence_for<Parts...>, Parts...>;

// An optional, or a smart pointer to a number, a string or a container

template <class T, bool Allocates, class Part>
void build_optional(void* source, void**, void* place) {
    if (!as_source(source)->count) return finish<T>(source, place);
    void* part = jitmagic_next(as_source(source));
    if constexpr (Allocates) {
        if (part) finish<T>(source, place, new typename T::element_type(passed<Part>(part)));
    } else {
        if (part) finish<T>(source, place, std::in_place, passed<Part>(part));
    }
}

template <class T>
void split_optional(void* sink, void**, void* value) {
    if (T& optional = *static_cast<T*>(value)) put(sink, 0, *optional);
}

}  // namespace jit::glue
