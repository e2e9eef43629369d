#include "mini.h"

// Hipify rewrites this file in place, and adds a folder to <THC/streams.h> each time that it reads it.
MINI_API const char *mini_runtime() { return "cudaRuntime"; }

// Far enough from the line above for edits to the two to merge.

MINI_API int mini_streams() { return 1; }
