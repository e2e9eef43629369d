#include "uv.h"

unsigned uv_version() { return 0x012f00; }
