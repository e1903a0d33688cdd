// jit::array: a C-ordered array that is shared with NumPy. Copies share their data.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <new>
#include <type_traits>
#include <utility>

#ifdef __CUDACC__
#define JIT_ANYWHERE __host__ __device__
#else
#define JIT_ANYWHERE
#endif

#ifdef JIT_CHECKED
#include "checks.h"
#endif

namespace jit {

using index = std::ptrdiff_t;

namespace detail {

// Whatever owns an array's memory, with a count of the arrays that use it.
struct Owner {
    long users;
    void (*destroy)(Owner*);
};

inline Owner* share(Owner* owner) {
    if (owner) __atomic_add_fetch(&owner->users, 1, __ATOMIC_RELAXED);
    return owner;
}

inline void drop(Owner* owner) {
    if (owner && __atomic_sub_fetch(&owner->users, 1, __ATOMIC_ACQ_REL) == 0) owner->destroy(owner);
}

// Keeps a C++ value alive.
template <class T>
struct Owned : Owner {
    template <class From>
    explicit Owned(From&& from)
        : Owner{1, [](Owner* self) { delete static_cast<Owned*>(self); }},
          value(std::forward<From>(from)) {}

    T value;
};

struct BadShape {};

#ifdef JIT_CHECKED
using Index = Subscript;

JIT_INLINE index below(Index i, index size, int axis) { return i._below(size, axis); }

// Only the first index of a call can know its line.
JIT_INLINE Index beside(Index first, index i) { return {size_t(i), first._file, first._line}; }
JIT_INLINE Index beside(Index, Index i) { return i; }
#else
using Index = index;
JIT_ANYWHERE inline index below(index i, index, int) { return i; }
JIT_ANYWHERE inline index beside(index, index i) { return i; }
#endif

template <class T, int N>
class View {
  public:
    using value_type = std::remove_const_t<T>;

    View() = default;
    JIT_ANYWHERE View(T* data, const index* shape) : data_(data) {
        for (int axis = 0; axis < N; axis++) shape_[axis] = shape[axis];
    }

    template <class... Rest>
    JIT_ANYWHERE T& operator()(Index first, Rest... rest) const {
        static_assert(1 + sizeof...(Rest) == N, "this array needs one index for each dimension");
        static_assert((!std::is_floating_point_v<Rest> && ...), "an index must be an integer");
        index offset = below(first, shape_[0], N > 1 ? 0 : -1);
        [[maybe_unused]] int axis = 0;
        ((axis++, offset = offset * shape_[axis] + below(beside(first, rest), shape_[axis], axis)),
         ...);
        return data_[offset];
    }

    template <class First, class... Rest,
              std::enable_if_t<std::is_floating_point_v<First>, int> = 0>
    JIT_ANYWHERE T& operator()(First, Rest...) const {
        static_assert(!sizeof(First), "an index must be an integer");
        return *data_;
    }

    JIT_ANYWHERE T& operator[](Index i) const {
        static_assert(N == 1, "a[i] is for one dimension; write a(i, j)");
        return data_[below(i, shape_[0], -1)];
    }

    JIT_ANYWHERE index shape(Index axis) const { return shape_[below(axis, N, -1)]; }
    JIT_ANYWHERE const index* shape() const { return shape_; }
    JIT_ANYWHERE T* data() const { return data_; }
    JIT_ANYWHERE T* begin() const { return data_; }
    JIT_ANYWHERE T* end() const { return data_ + size(); }

    JIT_ANYWHERE index size() const {
        index size = 1;
        for (index extent : shape_) size *= extent;
        return size;
    }

  private:
    T* data_ = nullptr;
    index shape_[N] = {};
};

}  // namespace detail

template <class T, int N = 1>
class array : public detail::View<T, N> {
    using View = detail::View<T, N>;

  public:
    array() = default;
    // Takes over one use of `owner`.
    array(T* data, const index* shape, detail::Owner* owner) : View(data, shape), owner_(owner) {}
    array(const array& other) : View(other), owner_(detail::share(other.owner_)) {}
    array(array&& other) noexcept : View(other), owner_(other.owner_) { other.owner_ = nullptr; }
    ~array() { detail::drop(owner_); }

    template <class U, std::enable_if_t<std::is_same_v<const U, T>, int> = 0>
    array(const array<U, N>& other)
        : View(other.data(), other.shape()), owner_(detail::share(other.owner())) {}

    // Takes a vector's data.
    template <template <class, class> class Vector, class Allocator>
    array(Vector<std::remove_const_t<T>, Allocator>&& vector) {
        static_assert(N == 1, "a vector has one dimension");
        auto* held = new detail::Owned<std::decay_t<decltype(vector)>>(std::move(vector));
        index size = held->value.size();
        *this = array(held->value.data(), &size, held);
    }

    array& operator=(array other) noexcept {
        detail::Owner* previous = owner_;
        View::operator=(other);
        owner_ = other.owner_;
        other.owner_ = previous;
        return *this;
    }

    auto row(detail::Index i) const {
        static_assert(N > 1, "a row of one dimension is an element; write a[i]");
        index offset = detail::below(i, this->shape()[0], 0);
        for (int axis = 1; axis < N; axis++) offset *= this->shape()[axis];
        return array<T, N - 1>(this->data() + offset, this->shape() + 1, detail::share(owner_));
    }

    detail::Owner* owner() const { return owner_; }

  private:
    detail::Owner* owner_ = nullptr;
};

template <template <class, class> class Vector, class T, class Allocator>
array(Vector<T, Allocator>&&) -> array<T, 1>;

// The same view of GPU memory. It owns nothing, so that it can be passed to a kernel.
template <class T, int N = 1>
struct device_array : detail::View<T, N> {
    using detail::View<T, N>::View;
};

namespace detail {

template <class T, int N>
array<T, N> allocate(const index (&shape)[N], bool zeroed) {
    static_assert(std::is_trivially_copyable_v<T>, "a jit::array holds numbers or plain structs");
    constexpr std::size_t alignment = 64;  // a cache line, and the widest vector register
    std::size_t bytes = sizeof(T);
    for (index extent : shape) {
        if (extent < 0) throw BadShape();
        if (__builtin_mul_overflow(bytes, extent, &bytes) || bytes >> 62) throw std::bad_alloc();
    }
    bytes += sizeof(Owner) + alignment;
    void* memory = zeroed ? std::calloc(bytes, 1) : std::malloc(bytes);
    if (!memory) throw std::bad_alloc();
    auto* owner = new (memory) Owner{1, [](Owner* self) { std::free(self); }};
    char* data = reinterpret_cast<char*>(owner + 1);
    data += -reinterpret_cast<std::size_t>(data) % alignment;
    return {reinterpret_cast<T*>(data), shape, owner};
}

}  // namespace detail

template <class T, class... Extents>
array<T, sizeof...(Extents)> zeros(Extents... extents) {
    return detail::allocate<T, sizeof...(Extents)>({static_cast<index>(extents)...}, true);
}

template <class T, class... Extents>
array<T, sizeof...(Extents)> empty(Extents... extents) {
    return detail::allocate<T, sizeof...(Extents)>({static_cast<index>(extents)...}, false);
}

namespace detail {

template <template <class, int> class Array, class T, int N>
array<std::remove_const_t<T>, N> allocate_like(const Array<T, N>& other, bool zeroed) {
    index shape[N];
    for (int axis = 0; axis < N; axis++) shape[axis] = other.shape()[axis];
    return allocate<std::remove_const_t<T>, N>(shape, zeroed);
}

}  // namespace detail

template <class Array>
auto zeros_like(const Array& other) {
    return detail::allocate_like(other, true);
}

template <class Array>
auto empty_like(const Array& other) {
    return detail::allocate_like(other, false);
}

}  // namespace jit
