#ifndef HIP_PLATFORM_AMD
#error "The submodule has not been hipified."
#endif

int kineto_revision() { return 1; }
