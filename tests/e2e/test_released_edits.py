"""Workspaces and shelves that the released product wrote, continued by today's."""

import shutil

import pytest

from tests import released
from tests.e2e.driver import Workspace, git, replace_in

RUNTIME, KERNEL = "csrc/runtime.cpp", "aten/cuda/scale.cu"
EDITS = [
    (RUNTIME, "return 1", "return 4"),
    (KERNEL, "value * 3", "value * 8"),
    ("third_party/kineto/libkineto/kineto.cpp", "return 1", "return 9"),
]
UNTIL = ("--until", "build-torch")


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    """A workspace as the release left it after a build, and then after an update that waits on the shelf."""
    folder = tmp_path_factory.mktemp("released")
    old = released.program(released.unpack(folder / "product"))
    workspace = Workspace(folder / "w")
    workspace.rehearse("--until", "patch", program=old)
    for path, before, after in EDITS:
        replace_in(workspace.torch / path, before, after)
    (workspace.torch / "csrc/mine.cpp").write_text("int mine() { return 5; }\n")
    workspace.rehearse(*UNTIL, program=old)
    shutil.copytree(workspace.root, folder / "built", symlinks=True)
    workspace.push("torch", RUNTIME, "cudaRuntime", "cudaNewer")
    workspace.rehearse("--update", "--until", "checkout-torch", program=old)
    shutil.copytree(workspace.root, folder / "shelved", symlinks=True)

    def put_back(name):
        shutil.rmtree(workspace.root)
        shutil.copytree(folder / name, workspace.root, symlinks=True)
        return workspace

    return put_back


def source_times(workspace):
    names = git(workspace.torch, "ls-files", "--recurse-submodules").splitlines()
    return {name: (workspace.torch / name).stat().st_mtime_ns for name in names}


def test_a_finished_build_with_edits_compiles_nothing_again(past):
    workspace = past("built")
    before = source_times(workspace)
    assert not workspace.rehearse(*UNTIL).ran & {"checkout-torch", "patch", "build-torch"}
    workspace.rehearse("--from", "patch", "--until", "patch")
    assert source_times(workspace) == before
    assert "build-torch" not in workspace.rehearse(*UNTIL).ran


def test_shelved_edits_return_and_only_upstreams_change_is_compiled(past):
    workspace = past("shelved")
    run = workspace.rehearse(*UNTIL)
    answers = "torch.native_text('mini_runtime'), torch.native.mini_streams(), torch.native.mini_scale(1)"
    assert workspace.evaluate(f"{answers}, torch.native.mini_kineto()", venv="venv") == "hipNewer 4 8 9"
    assert (workspace.torch / "csrc/mine.cpp").exists()
    compiled = [line for line in run.log("build-torch").splitlines() if "Building CXX" in line]
    assert len(compiled) == 1 and "runtime.cpp" in compiled[0]


def test_a_truncated_shelf_stops_the_run_and_names_the_edits(past):
    workspace = past("shelved")
    shelf = workspace.tree / "records/torch/shelf"
    (shelf / "shelf.json").write_bytes((shelf / "shelf.json").read_bytes()[:40])
    assert str(shelf / "mine") in workspace.rehearse("--until", "patch", expect=2).said
    run = workspace.rehearse("--discard-edits", "--until", "patch")
    [copy] = workspace.tree.glob(f"records/torch/saved/*/{KERNEL}")
    assert "value * 8" in copy.read_text() and str(copy.parents[2]) in run.said
    assert "value * 8" not in (workspace.torch / KERNEL).read_text()
