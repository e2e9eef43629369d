#include "config.h"
#include "mini.h"

int kineto_revision();

MINI_API int mini_add(int left, int right) { return left + right; }
MINI_API int mini_kineto() { return kineto_revision(); }
MINI_API int mini_found_blas() { return BLAS_PROBE; }
MINI_API int mini_found_libuv() { return LIBUV_INCLUDE; }
MINI_API const char *mini_targets() { return MINI_TARGETS; }
MINI_API const char *mini_flavour() { return MINI_FLAVOUR; }
