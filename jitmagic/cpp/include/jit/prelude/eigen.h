// For a cell that includes Eigen.
#ifndef JIT_PRELUDE_EIGEN
#define JIT_PRELUDE_EIGEN

#include "everything.h"

#include <Eigen/Dense>

#endif
