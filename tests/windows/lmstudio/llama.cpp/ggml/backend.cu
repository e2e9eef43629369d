#include <hip/hip_runtime.h>

extern "C" int ggml_nelements();
extern "C" int hipblasCreate();

__global__ void scale(float *values) { values[0] *= 2; }

// Its answer passes through ggml-base, hipBLAS and rocBLAS, so calling it shows that all of them load.
extern "C" __declspec(dllexport) int ggml_backend_init() { return ggml_nelements() + hipblasCreate(); }
extern "C" __declspec(dllexport) int ggml_backend_cuda_reg() { return 0; }
