# Uses the SDK's compilers as torch does: C++ with clang-cl on Windows, HIP with clang++.
cmake_minimum_required(VERSION 3.27)
project(canary LANGUAGES CXX)

file(TO_CMAKE_PATH "$ENV{ROCM_PATH}" rocm)
set(hip_compiler "${rocm}/lib/llvm/bin/clang++${CMAKE_EXECUTABLE_SUFFIX}")
set(targets "$ENV{PYTORCH_ROCM_ARCH}")
set(hip_flags -std=c++17 -O2 "-I${rocm}/include")
if(WIN32)
  list(APPEND hip_flags -fms-runtime-lib=dll)
else()
  list(APPEND hip_flags -fPIC)
endif()

if("$ENV{CANARY_HIP_LANGUAGE}")
  include(hip_language.cmake)
  add_library(canary_hip STATIC kernel.hip)
  target_compile_options(canary_hip PRIVATE ${hip_flags})
  set_target_properties(canary_hip PROPERTIES MSVC_RUNTIME_LIBRARY "")
else()
  list(TRANSFORM targets PREPEND --offload-arch=)
  set(kernel "${CMAKE_CURRENT_SOURCE_DIR}/kernel.hip")
  add_custom_command(
    OUTPUT kernel.obj DEPENDS "${kernel}" VERBATIM
    COMMAND "${hip_compiler}" ${hip_flags} ${targets} -x hip -c "${kernel}" -o kernel.obj)
  add_library(canary_hip STATIC kernel.obj)
  set_target_properties(canary_hip PROPERTIES LINKER_LANGUAGE CXX)
endif()

find_library(hip_runtime amdhip64 PATHS "${rocm}/lib" NO_DEFAULT_PATH)
add_library(canary SHARED host.cpp)
add_dependencies(canary canary_hip)
# By file, so that the C++ linker is used, with none of HIP's link settings.
target_link_libraries(canary PRIVATE "$<TARGET_FILE:canary_hip>")
if(hip_runtime)
  target_link_libraries(canary PRIVATE "${hip_runtime}")
endif()
install(TARGETS canary DESTINATION canary)
