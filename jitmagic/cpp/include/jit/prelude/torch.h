// For a cell with --pkg torch.
#ifndef JIT_PRELUDE_TORCH
#define JIT_PRELUDE_TORCH

#include "everything.h"

#include <torch/types.h>

#endif
