// Eigen's sparse matrices. The parts of one are SciPy's data, indices, indptr and shape.
#pragma once

namespace jit::glue {

template <class T>
void build_sparse(void* source, void**, void* place) {
    using Scalar = typename T::Scalar;
    using Index = typename T::StorageIndex;
    void* parts[5];
    for (void*& part : parts)
        if (!(part = jitmagic_next(as_source(source)))) return;
    auto& values = *static_cast<array<Scalar>*>(parts[0]);
    Index* inner = static_cast<array<Index>*>(parts[1])->data();
    Index* outer = static_cast<array<Index>*>(parts[2])->data();
    index rows = *static_cast<index*>(parts[3]), columns = *static_cast<index*>(parts[4]);
    using Plain = Eigen::SparseMatrix<Scalar, T::IsRowMajor ? Eigen::RowMajor : 0, Index>;
    using Map = Eigen::Map<Plain>;
    if constexpr (std::is_same_v<T, Eigen::Map<const Plain>>) {
        finish<T>(source, place, rows, columns, values.size(), outer, inner, values.data());
    } else {
        Map map(rows, columns, values.size(), outer, inner, values.data());
        finish<T>(source, place, map);
    }
}

template <class T>
void split_sparse(void* sink, void**, void* value) {
    using Plain = Eigen::SparseMatrix<typename T::Scalar, T::IsRowMajor ? Eigen::RowMajor : 0,
                                      typename T::StorageIndex>;
    auto* made = new Owned<Plain>(Plain());
    Plain& matrix = made->value;
    if constexpr (std::is_same_v<T, Plain>)
        if (jitmagic_may_move(as_sink(sink))) matrix.swap(*static_cast<T*>(value));
    if (!std::is_same_v<T, Plain> || !jitmagic_may_move(as_sink(sink)))
        matrix = *static_cast<T*>(value);
    matrix.makeCompressed();
    index count = matrix.nonZeros(), starts = matrix.outerSize() + 1;
    array<typename T::Scalar> values(matrix.valuePtr(), &count, made);
    array<typename T::StorageIndex> inner(matrix.innerIndexPtr(), &count, detail::share(made));
    array<typename T::StorageIndex> outer(matrix.outerIndexPtr(), &starts, detail::share(made));
    put(sink, 0, values) && put(sink, 1, inner) && put(sink, 2, outer) &&
        put(sink, 3, index(matrix.rows())) && put(sink, 4, index(matrix.cols()));
}

}  // namespace jit::glue
