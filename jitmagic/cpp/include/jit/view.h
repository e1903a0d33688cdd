// jit::view: an array with any strides, such as a crop or a transpose. Copies share their data.
#pragma once

#if __has_include(<bits/stl_iterator_base_types.h>)
#include <bits/stl_iterator_base_types.h>  // all of <iterator> would slow every edit
#else
#include <iterator>
#endif

#include "array.h"

namespace jit {

template <class T, int N = 1>
class view {
  public:
    using value_type = std::remove_const_t<T>;

    view() = default;
    // The strides count elements. It takes over one use of `owner`.
    view(T* data, const index* shape, const index* strides, detail::Owner* owner)
        : first_(data, shape, owner) {
        for (int axis = 0; axis < N; axis++) strides_[axis] = strides[axis];
    }

    template <class U, std::enable_if_t<std::is_convertible_v<U (*)[], T (*)[]>, int> = 0>
    view(const array<U, N>& whole) : first_(whole) {
        index stride = 1;
        for (int axis = N; axis--; stride *= shape()[axis]) strides_[axis] = stride;
    }

    template <class U, std::enable_if_t<std::is_same_v<const U, T>, int> = 0>
    view(const view<U, N>& other) : first_(other.first_) {
        for (int axis = 0; axis < N; axis++) strides_[axis] = other.strides_[axis];
    }

    template <class... Rest>
    T& operator()(detail::Index first, Rest... rest) const {
        static_assert(1 + sizeof...(Rest) == N, "this view needs one index for each dimension");
        static_assert((!std::is_floating_point_v<Rest> && ...), "an index must be an integer");
        index offset = detail::below(first, shape()[0], N > 1 ? 0 : -1) * strides_[0];
        [[maybe_unused]] int axis = 0;
        ((axis++, offset +=
                  detail::below(detail::beside(first, rest), shape()[axis], axis) * strides_[axis]),
         ...);
        return first_.data()[offset];
    }

    T& operator[](detail::Index i) const {
        static_assert(N == 1, "v[i] is for one dimension; write v(i, j)");
        return (*this)(i);
    }

    auto row(detail::Index i) const {
        static_assert(N > 1, "a row of one dimension is an element; write v[i]");
        T* data = first_.data() + detail::below(i, shape()[0], 0) * strides_[0];
        return view<T, N - 1>(data, shape() + 1, strides_ + 1, detail::share(first_.owner()));
    }

    index shape(detail::Index axis) const { return first_.shape(axis); }
    const index* shape() const { return first_.shape(); }
    index stride(detail::Index axis) const { return strides_[detail::below(axis, N, -1)]; }
    index size() const { return first_.size(); }

    // It goes through all elements, with the last index changing fastest.
    struct iterator {
        using iterator_category = std::forward_iterator_tag;
        using value_type = view::value_type;
        using difference_type = index;
        using pointer = T*;
        using reference = T&;

        T& operator*() const { return *at; }
        T* operator->() const { return at; }
        bool operator==(const iterator& other) const { return count == other.count; }
        bool operator!=(const iterator& other) const { return count != other.count; }
        iterator operator++(int) { return std::exchange(*this, ++iterator(*this)); }

        iterator& operator++() {
            count++, at += strides[N - 1];
            for (int axis = N - 1; axis > 0 && ++indices[axis] == shape[axis]; axis--)
                indices[axis] = 0, at += strides[axis - 1] - shape[axis] * strides[axis];
            return *this;
        }

        T* at;
        index count, indices[N], shape[N], strides[N];
    };

    iterator begin() const {
        iterator first{first_.data()};
        for (int axis = 0; axis < N; axis++)
            first.shape[axis] = shape()[axis], first.strides[axis] = strides_[axis];
        return first;
    }

    iterator end() const { return {nullptr, size()}; }

  private:
    template <class, int>
    friend class view;

    array<T, N> first_;  // only for its address, its shape and its owner
    index strides_[N] = {};
};

}  // namespace jit
