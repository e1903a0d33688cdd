// The loop of a ufunc, with the function inlined. The arguments are NumPy's.
#pragma once

namespace jit::glue {

// An integer of an array, for a parameter of a narrower type.
template <class To>
To narrowed(long value) {
    if (long(To(value)) != value || (value < 0 && To(-1) > 0)) throw DoesNotFit();
    return To(value);
}

template <class R, class... A, class F, size_t... I>
void each(F f, char** data, const index* steps, index count, std::index_sequence<I...>) {
    constexpr index last = sizeof...(A), chunk = 128;
    if (steps[last] != sizeof(R) || ((steps[I] && steps[I] != sizeof(A)) || ...)) {
        for (index i = 0; i < count; i++)
            *(R*)(data[last] + i * steps[last]) = f(*(A*)(data[I] + i * steps[I])...);
        return;
    }
    // A number that is broadcast is repeated here, so that one loop can be vectorised for all.
    alignas(64) char repeated[last][chunk * sizeof(long double[2])];
    index size = (steps[I] && ...) || count < chunk ? count : chunk;
    for (index i = 0; i < size && !(steps[I] && ...); i++)
        ((steps[I] ? nullptr : __builtin_memcpy(repeated[I] + i * sizeof(A), data[I], sizeof(A))),
         ...);
    for (index start = 0; start < count; start += size) {
        const void* inputs[] = {(steps[I] ? data[I] + start * sizeof(A) : repeated[I])...};
        R* output = (R*)data[last] + start;
        index length = count - start < size ? count - start : size;
        for (index i = 0; i < length; i++) output[i] = f(((const A*)inputs[I])[i]...);
    }
}

template <class R, class... A, class F>
void each(F f, void* data, void* steps, void* count) {
    each<R, A...>(f, (char**)data, (index*)steps, *(index*)count, std::index_sequence_for<A...>());
}

}  // namespace jit::glue
