"""What a second build keeps, and what it does again. Each test has a fault that the real torch showed."""

import pytest

from tests.e2e.driver import Workspace, replace_in


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "w")


@pytest.fixture
def patched(workspace):
    workspace.rehearse("--until", "patch")
    return workspace


def vision_object_time(workspace):
    return (workspace.tree / "vision" / "build" / "ops.obj").stat().st_mtime_ns


def time_after_edit(workspace, path, old, new):
    replace_in(workspace.torch / path, old, new)
    run = workspace.rehearse("--until", "build-vision")
    assert "build-vision" in run.ran
    return vision_object_time(workspace)


def test_vision_keeps_its_objects_until_a_header_of_torch_changes(workspace):
    workspace.rehearse("--until", "build-vision")
    first = vision_object_time(workspace)
    assert (
        time_after_edit(workspace, "csrc/core.cpp", "kineto_revision(); }", "-kineto_revision(); }") == first
    )
    assert time_after_edit(workspace, "torch/include/mini.h", "#pragma once", "#pragma once\n// new") > first


def test_a_variable_that_the_script_replaces_is_named(workspace):
    run = workspace.rehearse("--until", "build-torch", env={"USE_MPI": "1"})
    assert "Your USE_MPI=1 has no effect" in run.said


def test_a_configure_that_failed_or_lost_rocm_is_repeated(patched, tmp_path):
    # The causes lie outside the sources, so that mending them changes nothing that CMake watches.
    broken, lost = tmp_path / "broken", tmp_path / "lost"
    fault = f"""if(EXISTS "{broken.as_posix()}")
  file(GENERATE OUTPUT x CONTENT "$<NO_SUCH_EXPRESSION:1>")
endif()
if(EXISTS "{lost.as_posix()}")
  set(ENV{{ROCM_PATH}} "")
endif()
set(USE_ROCM OFF)"""
    replace_in(patched.torch / "CMakeLists.txt", "set(USE_ROCM OFF)", fault)
    broken.touch()
    failed = patched.rehearse("--until", "build-torch", expect=4)
    assert "NO_SUCH_EXPRESSION" in failed.log("build-torch")
    assert (patched.torch / "build" / "CMakeCache.txt").exists()

    broken.rename(lost)
    for_the_cpu = patched.rehearse("--until", "build-torch", expect=4)
    assert "for the CPU only" in for_the_cpu.said

    lost.unlink()
    mended = patched.rehearse("--until", "build-torch")
    assert "USE_ROCM              : ON" in mended.log("build-torch")
