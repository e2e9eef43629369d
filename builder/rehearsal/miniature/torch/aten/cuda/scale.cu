#include "mini.h"

// Never compiled itself: hipify writes its translation to aten/hip.
MINI_API const char *mini_kernel() { return "cudaScale"; }
MINI_API int mini_scale(int value) { return value * 3; }
