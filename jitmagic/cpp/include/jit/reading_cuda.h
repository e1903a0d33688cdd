// Lets the reader take CUDA as plain C++. No compiler sees this file.
#if __has_include(<cuda_runtime.h>)
#include <cuda_runtime.h>
#endif

#undef __global__
#undef __device__
#undef __host__
#undef __constant__
#undef __shared__
#undef __managed__
#undef __launch_bounds__
#define __global__ __attribute__((annotate("kernel")))
#define __device__ __attribute__((annotate("device")))
#define __host__ __attribute__((annotate("host")))
#define __constant__ __device__
#define __shared__ __device__
#define __managed__ __device__
#define __launch_bounds__(...)
