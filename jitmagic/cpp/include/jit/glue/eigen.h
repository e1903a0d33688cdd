// Eigen's dense types, under the same rules as jit::array.
#pragma once

namespace jit::glue {

// Rows and columns, or the steps between them. A vector's array has only one of the two.
template <class T>
std::pair<index, index> by_axis(const index* values, index other) {
    if (T::RowsAtCompileTime == 1) return {other, values[0]};
    return {values[0], T::IsVectorAtCompileTime ? other : values[1]};
}

template <class T>
bool has_shape(std::pair<index, index> shape) {
    auto fits = [](index size, index fixed, index most) {
        return (fixed < 0 || size == fixed) && (most < 0 || size <= most);
    };
    return fits(shape.first, T::RowsAtCompileTime, T::MaxRowsAtCompileTime) &&
           fits(shape.second, T::ColsAtCompileTime, T::MaxColsAtCompileTime);
}

// It is copied in any case, so NumPy's usual order costs nothing extra.
template <class T>
void build_matrix(void* source, void**, void* place) {
    using Scalar = typename T::Scalar;
    using ByRows = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    auto shape = by_axis<T>(as_source(source)->shape, 1);
    Eigen::Map<const ByRows> map(static_cast<Scalar*>(as_source(source)->data), shape.first,
                                 shape.second);
    if (has_shape<T>(shape)) finish<T>(source, place, map);
}

// It is not built if the array has strides that its type cannot have.
template <class Matrix, int Options, class Allowed>
void build_strided(void* source, Eigen::Ref<Matrix, Options, Allowed>* place) {
    using T = Eigen::Ref<Matrix, Options, Allowed>;
    constexpr index fixed_inner = Allowed::InnerStrideAtCompileTime;
    constexpr index fixed_outer = Allowed::OuterStrideAtCompileTime;
    auto shape = by_axis<T>(as_source(source)->shape, 1);
    auto [inner_size, outer_size] = shape;
    auto [inner, outer] = by_axis<T>(as_source(source)->strides, 0);
    if (T::IsRowMajor) std::swap(inner_size, outer_size), std::swap(inner, outer);
    constexpr index item = sizeof(typename T::Scalar);
    bool is_empty = !inner_size || !outer_size;
    inner = inner_size == 1 || is_empty ? std::max<index>(fixed_inner, 1) : inner / item;
    outer = outer_size == 1 || is_empty ? std::max(fixed_outer, inner_size * inner) : outer / item;
    auto allows = [](index stride, index fixed, index usual) {
        return fixed < 0 ? stride > 0 : stride == (fixed ? fixed : usual);
    };
    if (!has_shape<T>(shape) || !allows(inner, fixed_inner, 1) ||
        !(is_empty || allows(outer, fixed_outer, inner_size * inner)))
        return;
    Eigen::Stride<fixed_outer, fixed_inner> strides(fixed_outer < 0 ? outer : fixed_outer,
                                                    fixed_inner < 0 ? inner : fixed_inner);
    auto* data = static_cast<typename T::Scalar*>(as_source(source)->data);
    Eigen::Map<Matrix, 0, decltype(strides)> map(data, shape.first, shape.second, strides);
    finish<T>(source, place, map);
}

template <class T>
void build_matrix_view(void* source, void**, void* place) {
    build_strided(source, static_cast<T*>(place));
}

template <class T>
void split_matrix(void* sink, void**, void* value) {
    using Plain = Owned<typename T::PlainObject>;
    T& given = *static_cast<T*>(value);
    auto* made = jitmagic_may_move(as_sink(sink)) ? new Plain(std::move(given)) : new Plain(given);
    auto& matrix = made->value;
    index shape[] = {T::IsVectorAtCompileTime ? matrix.size() : matrix.rows(), matrix.cols()};
    jitmagic_put_block(as_sink(sink), matrix.data(), shape, as_owner(made));
}

}  // namespace jit::glue
