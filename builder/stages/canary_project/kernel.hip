// What torch's kernels include.
#include <cmath>
#include <complex>

#include <hip/hip_runtime.h>
#ifdef CANARY_THRUST
#include <thrust/complex.h>
#endif
#ifdef CANARY_ROCPRIM
#include <rocprim/block/block_reduce.hpp>
#endif

__global__ void canary_kernel(float *values) {
  float value = values[0] * 2;
#ifdef CANARY_THRUST
  value = thrust::abs(thrust::complex<float>(value, 1));
#endif
#ifdef CANARY_ROCPRIM
  rocprim::block_reduce<float, 64>().reduce(value, value);
#endif
  values[0] = value;
}

extern "C" int canary_has_kernel() { return 1; }
