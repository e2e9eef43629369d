#include "mini.h"

MINI_API int mini_offset(int value) { return value + 1; }
MINI_API int mini_torch_sum() { return TORCH_SUM; }
