// The least that a cell finds already included. Each tier in this folder adds to the one before.
#ifndef JIT_PRELUDE_NUMBERS
#define JIT_PRELUDE_NUMBERS

// GCC would instantiate the special functions in every build, so they wait for everything.h.
#ifndef _GLIBCXX_BITS_SPECFUN_H
#define _GLIBCXX_BITS_SPECFUN_H
#define JIT_SPECIAL_FUNCTIONS_WAIT
#endif

// After <cfloat>, Apple's would lack INFINITY.
#include <cmath>

#include <cassert>
#include <cctype>
#include <cfloat>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <limits>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <type_traits>
#include <utility>
#ifdef _OPENMP
#include <omp.h>
#endif

#include "../array.h"
#include "../interrupt.h"
#include "../view.h"
#ifdef JIT_GLUE
#include <jit/glue.h>
#endif

#endif
