# A stand-in for the SDK's CMake packages.
get_filename_component(sdk "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
list(TRANSFORM GPU_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE architectures)
add_library(hip::device INTERFACE IMPORTED)
target_compile_options(hip::device INTERFACE "SHELL:-x hip" ${architectures})
target_include_directories(hip::device INTERFACE "${sdk}/include")
target_link_libraries(hip::device INTERFACE "${sdk}/lib/amdhip64.lib")
add_library(roc::hipblas INTERFACE IMPORTED)
target_link_libraries(roc::hipblas INTERFACE "${sdk}/lib/libhipblas.lib")
