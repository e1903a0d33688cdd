// The last tier of the standard library.
#ifndef JIT_PRELUDE_EVERYTHING
#define JIT_PRELUDE_EVERYTHING

#include "streams.h"

#include <bitset>
#include <chrono>
#include <complex>

#if defined(__GLIBCXX__) && defined(JIT_SPECIAL_FUNCTIONS_WAIT) && __cplusplus >= 201703L
#undef _GLIBCXX_BITS_SPECFUN_H
#include <bits/specfun.h>
#endif

#endif
