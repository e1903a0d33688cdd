// Eigen's dense types, under the same rules as jit::array.
#pragma once

namespace jit::glue {

// `Stored` is the matrix type whose order the array has.
template <class T, class Stored, class Scalar>
void build_mapped(void* source, void* place) {
    const index* shape = as_source(source)->shape;
    bool is_row = T::RowsAtCompileTime == 1;
    index rows = is_row ? 1 : shape[0];
    index columns = is_row ? shape[0] : T::IsVectorAtCompileTime ? 1 : shape[1];
    auto fits = [](index size, index fixed, index most) {
        return (fixed < 0 || size == fixed) && (most < 0 || size <= most);
    };
    if (fits(rows, T::RowsAtCompileTime, T::MaxRowsAtCompileTime) &&
        fits(columns, T::ColsAtCompileTime, T::MaxColsAtCompileTime)) {
        Eigen::Map<Stored> map(static_cast<Scalar*>(as_source(source)->data), rows, columns);
        finish<T>(source, place, map);
    }
}

// It is copied in any case, so NumPy's usual order costs nothing extra.
template <class T>
void build_matrix(void* source, void**, void* place) {
    using Scalar = typename T::Scalar;
    using ByRows = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    build_mapped<T, const ByRows, const Scalar>(source, place);
}

template <class Matrix, int Options, class Stride>
Matrix* viewed_by(Eigen::Ref<Matrix, Options, Stride>*);

template <class T>
void build_matrix_view(void* source, void**, void* place) {
    using Matrix = std::remove_pointer_t<decltype(viewed_by(static_cast<T*>(nullptr)))>;
    build_mapped<T, Matrix, typename T::Scalar>(source, place);
}

template <class T>
void split_matrix(void* sink, void**, void* value) {
    using Plain = Owned<typename T::PlainObject>;
    T& given = *static_cast<T*>(value);
    auto* made = jitmagic_may_move(as_sink(sink)) ? new Plain(std::move(given)) : new Plain(given);
    auto& matrix = made->value;
    index shape[] = {T::IsVectorAtCompileTime ? matrix.size() : matrix.rows(), matrix.cols()};
    jitmagic_put_block(as_sink(sink), matrix.data(), shape, made->owner());
}

}  // namespace jit::glue
