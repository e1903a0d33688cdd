// For --fast-math. glibc declares its vector functions only under -ffast-math, which would also
// assume that there is no NaN or infinity. <math.h> finds this file in place of glibc's own.
#pragma once

#if defined(__FAST_MATH__) || defined(__clang__) || defined(__CUDACC__)
#include_next <bits/math-vector.h>
#else
#define __FAST_MATH__
#include_next <bits/math-vector.h>
#undef __FAST_MATH__

// GCC joins sin(x) and cos(x) into one call that has no vector form, unless it cannot tell cos.
__BEGIN_DECLS
__DECL_SIMD_cos extern double __REDIRECT_NTH(__jit_cos, (double), cos) __attribute__((const));
extern __inline __attribute__((always_inline, gnu_inline, artificial)) double __NTH(cos(double x)) {
    return __builtin_constant_p(x) ? __builtin_cos(x) : __jit_cos(x);
}
__END_DECLS
#endif
