// Casters for Eigen's dense types, under the same rules as jit::array.
#pragma once

#include <Eigen/Core>

#include "parameters.h"

namespace jit::glue {

template <class M>
constexpr int rank_of = M::IsVectorAtCompileTime ? 1 : 2;

template <class M, class Scalar>
constexpr const jitmagic_layout& eigen_layout = layout_of<Scalar, rank_of<M>, !M::IsRowMajor>;

template <class M>
bool read_shape(const jitmagic_view& view, index& rows, index& columns) {
    rows = rank_of<M> == 1 && M::RowsAtCompileTime == 1 ? 1 : view.shape[0];
    columns = rank_of<M> == 2 ? view.shape[1] : M::RowsAtCompileTime == 1 ? view.shape[0] : 1;
    return (M::RowsAtCompileTime < 0 || M::RowsAtCompileTime == rows) &&
           (M::ColsAtCompileTime < 0 || M::ColsAtCompileTime == columns) &&
           (M::MaxRowsAtCompileTime < 0 || M::MaxRowsAtCompileTime >= rows) &&
           (M::MaxColsAtCompileTime < 0 || M::MaxColsAtCompileTime >= columns);
}

template <class M>
PyObject* array_of(M* owned) {
    index shape[] = {rank_of<M> == 1 ? owned->size() : owned->rows(), owned->cols()};
    return jitmagic_make_array(&eigen_layout<M, typename M::Scalar>, {owned->data(), shape},
                               capsule_of(owned));
}

template <class T>
constexpr bool is_dense = std::is_base_of_v<Eigen::DenseBase<T>, T>;
template <class T>
constexpr bool is_plain = std::is_base_of_v<Eigen::PlainObjectBase<T>, T>;

template <class T, class = void>
constexpr bool is_eigen = false;
template <class T>
constexpr bool is_eigen<T, std::void_t<typename T::PlainObject>> = is_dense<T>;

template <class T>
constexpr bool is_eigen_ref = false;
template <class M, int Options, class Stride>
constexpr bool is_eigen_ref<Eigen::Ref<M, Options, Stride>> = true;

// Results: a matrix is moved out. What refers to another's data is a read-only copy.
template <class T>
struct EigenResult {
    using Plain = typename T::PlainObject;

    template <class Given>
    static nb::handle from_cpp(Given&& given, nb::rv_policy, Cleanup*) noexcept {
        nb::handle array = array_of(new Plain(std::forward<Given>(given)));
        if (array.is_valid() &&
            (std::is_reference_v<Given> || (!is_plain<T> && T::Flags & Eigen::LvalueBit)))
            Py_XDECREF(PyObject_CallMethod(array.ptr(), "setflags", "O", Py_False));
        return array;
    }

    template <class As>
    static constexpr bool can_cast() {
        return true;
    }
};

}  // namespace jit::glue

namespace nanobind::detail {

template <class T>
struct type_caster<T, enable_if_t<jit::glue::is_eigen<T> && !jit::glue::is_eigen_ref<T>>>
    : jit::glue::EigenResult<T> {
    using Plain = typename T::PlainObject;
    using Scalar = typename T::Scalar;
    static constexpr int rank = jit::glue::rank_of<Plain>;
    static constexpr auto Name = jit::glue::array_name<const Scalar, rank>();
    template <class As>
    using Cast = movable_cast_t<As>;

    // It is copied in any case, so NumPy's usual order costs nothing extra.
    bool from_python(handle source, uint32_t flags, cleanup_list* cleanup) noexcept {
        static_assert(jit::glue::is_plain<T>, "take a matrix or an Eigen::Ref");
        using ByRows = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
        jitmagic_view view;
        jit::index rows, columns;
        if (!jit::glue::load_view(source, jit::glue::layout_of<const Scalar, rank>, flags, cleanup,
                                  view) ||
            !jit::glue::read_shape<Plain>(view, rows, columns))
            return false;
        value = Eigen::Map<const ByRows>(static_cast<const Scalar*>(view.data), rows, columns);
        return true;
    }

    explicit operator Plain*() { return &value; }
    explicit operator Plain&() { return value; }
    explicit operator Plain&&() { return std::move(value); }

    Plain value;
};

template <class M, int Options, class Stride>
struct type_caster<Eigen::Ref<M, Options, Stride>>
    : jit::glue::EigenResult<Eigen::Ref<M, Options, Stride>>, jit::glue::ViewTag {
    using Ref = Eigen::Ref<M, Options, Stride>;
    using Scalar =
        std::conditional_t<std::is_const_v<M>, const typename M::Scalar, typename M::Scalar>;
    static constexpr auto Name = jit::glue::array_name<Scalar, jit::glue::rank_of<M>>();
    template <class As>
    using Cast = Ref&;

    bool from_python(handle source, uint32_t flags, cleanup_list* cleanup) noexcept {
        jitmagic_view view;
        jit::index rows, columns;
        if (!jit::glue::load_view(source, jit::glue::eigen_layout<M, Scalar>, flags, cleanup,
                                  view) ||
            !jit::glue::read_shape<M>(view, rows, columns))
            return false;
        Eigen::Map<M> map(static_cast<Scalar*>(view.data), rows, columns);
        value.emplace(map);
        return true;
    }

    explicit operator Ref&() { return *value; }
    void check_written_in_place() const {}

    std::optional<Ref> value;
};

}  // namespace nanobind::detail
