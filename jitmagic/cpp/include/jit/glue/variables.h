// Thunks for a field, whose callee is its offset, and for a global, whose callee is its address.
#pragma once

namespace jit::glue {

// Zero, if the compiler gives a variable the type that the reader saw.
template <class Declared, class Read>
constexpr std::enable_if_t<
    std::is_same_v<std::remove_cv_t<std::remove_reference_t<Declared>>, Read>, int>
    agrees = 0;

template <bool IsField>
void locate(void* callee, [[maybe_unused]] void** arguments, void* result) {
    if constexpr (IsField) callee = static_cast<char*>(arguments[0]) + size_t(callee);
    *static_cast<void**>(result) = callee;
}

template <bool IsField, class T, class Part>
void assign(void* callee, void** arguments, void*) {
    void* place;
    locate<IsField>(callee, arguments, &place);
    *static_cast<T*>(place) = passed<Part>(arguments[IsField]);
}

template <bool IsField, class T, class Part>
constexpr jitmagic_thunk assigner() {
    if constexpr (std::is_assignable_v<T&, Part>) return assign<IsField, T, Part>;
    return nullptr;
}

// What a unique_ptr held goes to Python, where there may be references to it.
template <bool IsField, class T>
void exchange(void* callee, void** arguments, void* result) {
    void* place;
    locate<IsField>(callee, arguments, &place);
    ::new (result) T(std::exchange(*static_cast<T*>(place), passed<T&&>(arguments[IsField])));
}

struct DoesNotFit {};

// One element of a container, by a key or by an index as Python counts. It throws if there is none.
template <bool IsField, class T, class Key, bool IsMap>
void locate_item(void* callee, void** arguments, void* result) {
    locate<IsField>(callee, arguments, result);
    T& container = **static_cast<T**>(result);
    const Key& key = *static_cast<Key*>(arguments[IsField]);
    if constexpr (IsMap) {
        *static_cast<const void**>(result) = __builtin_addressof(container.at(key));
    } else {
        size_t size = container.size(), place = key < 0 ? key + size : key;
        if (place >= size) throw DoesNotFit();
        *static_cast<const void**>(result) = __builtin_addressof(container[place]);
    }
}

}  // namespace jit::glue
