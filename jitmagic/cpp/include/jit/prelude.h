// The headers that a cell finds already included. JIT_TIER says how many it needs, since a
// precompiled header costs by its size. jitmagic/cpp/prelude.py reads the tiers from this file.
#include <cassert>
#include <cctype>
#include <cfloat>
#include <climits>
#include <cmath>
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

#if JIT_TIER >= 1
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

#if JIT_TIER >= 2
#include <deque>
#include <list>
#include <map>
#include <optional>
#include <queue>
#include <set>
#include <stack>
#include <stdexcept>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#endif

#if JIT_TIER >= 3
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
#endif

#ifdef _OPENMP
#include <omp.h>
#endif
#ifdef JIT_EIGEN
#include <Eigen/Dense>
#endif
#ifdef JIT_TORCH
#include <torch/types.h>
#endif

#include "array.h"
#include "interrupt.h"
