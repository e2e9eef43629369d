#include "mini.h"

// Hipify rewrites this file in place.
MINI_API const char *mini_runtime() { return "cudaRuntime"; }

// Far enough from the line above for edits to the two to merge.

MINI_API int mini_streams() { return 1; }
