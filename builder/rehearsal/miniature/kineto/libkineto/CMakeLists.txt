# An em dash — as in the real file — cannot be read in code page 936.
add_library(kineto STATIC kineto.cpp)
target_compile_definitions(kineto PRIVATE HIP_PLATFORM_HCC)
