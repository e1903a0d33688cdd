// Everything that generated glue uses, after the prelude. As system headers they give no warnings.
#include <nanobind/nanobind.h>

#include "prelude.h"

#include <jit/glue/arrays.h>
#include <jit/glue/cell.h>
#include <jit/glue/wide_integers.h>

#if JIT_TIER >= 1
#include <nanobind/stl/array.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>

#include <jit/glue/sequences.h>
#endif

#if JIT_TIER >= 2
#include <nanobind/stl/list.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unordered_map.h>
#include <nanobind/stl/unordered_set.h>
#endif

#if JIT_TIER >= 3
#include <nanobind/stl/complex.h>
#include <nanobind/stl/variant.h>

#include <jit/glue/callbacks.h>
#include <jit/glue/smart_pointers.h>
#endif

#ifdef JIT_EIGEN
#include <jit/glue/eigen.h>
#endif
#ifdef JIT_TORCH
#include <jit/glue/torch.h>
#endif
#ifdef __CUDACC__
#include <jit/glue/cuda.h>
#endif
