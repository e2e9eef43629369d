import json

import pytest

from tests.e2e.driver import Workspace, git, replace_in


@pytest.fixture(params=["stand-in", "real"])
def workspace(request, tmp_path):
    real = ("--therock", request.getfixturevalue("real_therock")) if request.param == "real" else ()
    return Workspace(tmp_path / "w", *real)


def test_update_moves_hipified_files_and_keeps_hand_edits(workspace):
    workspace.rehearse("--until", "build-torch")
    replace_in(workspace.torch / "csrc/runtime.cpp", "return 1", "return 4")
    kineto = workspace.torch / "third_party/kineto"
    replace_in(kineto / "libkineto/kineto.cpp", "return 1", "return 9")
    git(kineto, "commit", "--quiet", "-am", "My own commit")
    workspace.rehearse("--until", "build-torch")
    commit = workspace.push("torch", "csrc/runtime.cpp", "cudaRuntime", "cudaNewer")
    assert workspace.rehearse("--until", "build-torch").ran == set()

    run = workspace.rehearse("--update", "--until", "build-torch")
    assert run.ran == {"checkout-torch", "patch", "build-torch"}
    assert json.loads((workspace.tree / "lock.json").read_text())["pins"]["torch"]["resolved"] == commit
    answers = "torch.native_text('mini_runtime'), torch.native.mini_streams(), torch.native.mini_kineto()"
    assert workspace.evaluate(answers, venv="venv") == "hipNewer 4 9"
    compiled = [line for line in run.log("build-torch").splitlines() if "Building CXX" in line]
    assert len(compiled) == 1 and "runtime.cpp" in compiled[0]
    assert workspace.rehearse("--update", "--until", "build-torch").ran == set()


def test_a_clash_with_upstream_keeps_both_sides_until_told_otherwise(workspace):
    workspace.rehearse("--until", "patch")
    source = workspace.torch / "aten/cuda/scale.cu"
    replace_in(source, "value * 3", "value * 4")
    workspace.push("torch", "aten/cuda/scale.cu", "value * 3", "value * 5")
    for _ in range(2):
        assert "clashes with upstream" in workspace.rehearse("--update", "--until", "patch", expect=4).said
        assert "value * 4" in source.read_text() and "value * 5" in source.read_text()
    workspace.rehearse("--discard-edits", "--until", "patch")
    assert "value * 4" not in source.read_text()
    assert "value * 5" in (workspace.torch / "aten/hip/scale.hip").read_text()


def test_update_writes_a_damaged_lock_anew_and_whole(workspace):
    workspace.rehearse("--until", "checkout-vision")
    (workspace.tree / "lock.json").write_text("{")
    assert "--update" in workspace.rehearse(expect=2).said
    workspace.rehearse("--update", "--until", "checkout-vision")
    assert "vision" in json.loads((workspace.tree / "lock.json").read_text())["pins"]


def test_an_edit_to_hipifys_own_output_survives(workspace):
    workspace.rehearse("--until", "patch")
    generated = workspace.torch / "aten/hip/scale.hip"
    replace_in(generated, "value * 3", "value * 8")
    assert workspace.rehearse("--until", "patch").ran == {"patch"}
    assert "value * 8" in generated.read_text()


def test_a_new_submodule_commit_is_fetched_and_hipified(workspace, tmp_path):
    workspace.rehearse("--until", "patch")
    commit = workspace.push(
        "kineto", "libkineto/CMakeLists.txt", "An em dash", "A newer em dash", branch="main"
    )
    git(
        tmp_path,
        "clone",
        "--quiet",
        "--branch",
        "release/2.10",
        workspace.inputs / "origins/torch.git",
        "clone",
    )
    git(tmp_path / "clone", "update-index", "--cacheinfo", f"160000,{commit},third_party/kineto")
    git(tmp_path / "clone", "commit", "--quiet", "-m", "Move kineto")
    git(tmp_path / "clone", "push", "--quiet")
    workspace.rehearse("--update", "--until", "patch")
    text = (workspace.torch / "third_party/kineto/libkineto/CMakeLists.txt").read_text(encoding="utf-8")
    assert "A newer em dash" in text and "HIP_PLATFORM_AMD" in text


def test_clean_finds_no_work_of_the_users_in_untouched_checkouts(workspace):
    for ref in ("2.10", "2.11"):
        workspace.rehearse("--torch", ref, "--until", "patch")
    run = workspace.command("clean", "--level", "all")
    assert not workspace.torch.exists() and not (workspace.root / "therock").exists()
    assert "saved" not in run.said
