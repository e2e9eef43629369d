#include <hip/hip_runtime.h>

__global__ void canary_kernel(float *values) { values[0] *= 2; }

extern "C" int canary_has_kernel() { return 1; }
