# A miniature with llama.cpp's option names, target names and output folder.
cmake_minimum_required(VERSION 3.21)
project(miniature_llama C CXX)

if(NOT GGML_HIP OR NOT GGML_BACKEND_DL OR NOT BUILD_SHARED_LIBS)
  message(FATAL_ERROR "The miniature builds only a loadable HIP backend.")
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")
find_package(hip REQUIRED)

add_library(ggml-base SHARED ggml/base.c)
add_library(ggml-hip MODULE ggml/backend.cu)
set_source_files_properties(ggml/backend.cu PROPERTIES LANGUAGE CXX)
target_link_libraries(ggml-hip PRIVATE ggml-base hip::device roc::hipblas)
