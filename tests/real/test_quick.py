"""The quick form: the real sources and compilers, as far as the first C++ and HIP objects."""

import shutil
from collections import Counter

import pytest

from tests.real.root import TIER, outside
from tests.real.tier import RealBuild

# torch compiles its HIP files last. This hand edit has two of them compiled first, with the same flags.
KERNELS_FIRST = """
set(first_kernels hip/Sleep.hip native/hip/FillKernel.hip)
list(TRANSFORM first_kernels PREPEND ${CMAKE_SOURCE_DIR}/aten/src/ATen/)
set_source_files_properties(${first_kernels} PROPERTIES HIP_SOURCE_PROPERTY_FORMAT 1)
hip_add_library(first_kernels STATIC ${first_kernels})
target_include_directories(first_kernels PRIVATE $<TARGET_PROPERTY:torch_hip,INCLUDE_DIRECTORIES>)
target_compile_definitions(first_kernels PRIVATE $<TARGET_PROPERTY:torch_hip,COMPILE_DEFINITIONS>)
add_dependencies(first_kernels ATEN_CPU_FILES_GEN_TARGET ATEN_CUDA_FILES_GEN_TARGET)
add_dependencies(c10 first_kernels)
"""
TIME_LIMITS = ("100s", "200s", "300s")


@pytest.fixture(scope="module")
def build(product):
    shutil.rmtree(outside(TIER / "quick"), ignore_errors=True)
    return RealBuild("quick")


@pytest.fixture(scope="module")
def patched(build):
    run = build.build("--until", "patch")
    assert run.code == 0, run.said
    return run


@pytest.fixture(scope="module")
def stopped(build, patched):
    """A slow machine gets more time, until it has compiled something of each kind."""
    with outside(build.tree / "torch/caffe2/CMakeLists.txt").open("a") as cmake:
        cmake.write(KERNELS_FIRST)
    for limit in TIME_LIMITS:
        run = build.build("--time-limit", limit)
        assert run.code == 75, run.said
        if len(build.compiled()) > 10:
            break
    return run


def test_the_fixups_fit_the_real_sources(build, patched):
    listed = build.command("patches", "--workspace", build.workspace).report["fixups"]
    states = {fixup["id"]: fixup["state"] for fixup in listed}
    assert states["build-amd-utf8"] == "applied"
    assert states["license-fallback"] == "applied"
    assert "drifted" not in states.values()


def test_hipify_has_translated_the_kernels(build, patched):
    kernels = list(outside(build.tree / "torch/aten/src/ATen/native/hip").glob("*.hip"))
    assert len(kernels) > 200
    assert "hipLaunchKernelGGL" in outside(build.tree / "torch/aten/src/ATen/hip/Sleep.hip").read_text()


def test_the_canary_passes_with_the_real_compilers(build, stopped):
    assert "canary" in stopped.having("ran") | stopped.having("cached")
    assert "gfx1150" in outside(build.folder / "logs/2.6/canary.log").read_text()


def test_torch_is_configured_for_the_target_and_without_its_cpp_tests(build, stopped):
    cache = outside(build.tree / "torch/build/CMakeCache.txt").read_text()
    assert "USE_ROCM:BOOL=ON" in cache
    assert "BUILD_TEST:BOOL=False" in cache
    script = next(outside(build.tree / "torch/build").rglob("torch_hip_*.hip.o.cmake"))
    assert "--offload-arch=gfx1150" in script.read_text()


def test_a_resume_goes_on_and_repeats_no_object(build, stopped):
    before, cut_off = build.compiled(), build.cut_off()
    assert {entry.compiler for entry in before} == {"clang++", "hipcc"}
    resumed = build.command("resume", "--workspace", build.workspace, "--time-limit", "60s", expect=75)
    times_compiled = Counter(entry.output for entry in build.compiled())
    assert resumed.ran == set()
    assert len(times_compiled) > len(before)
    assert {output for output, count in times_compiled.items() if count > 1} <= cut_off
