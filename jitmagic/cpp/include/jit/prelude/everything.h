// The last tier of the standard library.
#ifndef JIT_PRELUDE_EVERYTHING
#define JIT_PRELUDE_EVERYTHING

#include "containers.h"

#include <bitset>
#include <chrono>
#include <complex>
#include <functional>
#include <iomanip>
#include <iostream>
#include <memory>
#include <random>
#include <sstream>
#include <variant>

#if defined(__GLIBCXX__) && defined(JIT_SPECIAL_FUNCTIONS_WAIT) && __cplusplus >= 201703L
#undef _GLIBCXX_BITS_SPECFUN_H
#include <bits/specfun.h>
#endif

#endif
