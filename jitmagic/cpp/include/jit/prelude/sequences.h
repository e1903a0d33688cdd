// The second tier.
#ifndef JIT_PRELUDE_SEQUENCES
#define JIT_PRELUDE_SEQUENCES

#include "numbers.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>
#include <vector>
#if __cplusplus >= 202002L
#include <numbers>
#include <span>
#endif

#endif
