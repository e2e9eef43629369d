import functools
import http.server
import shutil
import subprocess
import sys
import threading

import pytest

from tests.e2e.driver import Workspace
from tests.e2e.torture import Torture


@pytest.fixture(scope="module")
def torture(tmp_path_factory):
    return Torture(tmp_path_factory.mktemp("faults"))


@pytest.mark.skipif(sys.platform == "win32", reason="sends Unix signals")
@pytest.mark.parametrize("seed", [10, 18])  # SIGKILL in patch, and in build-vision
def test_the_run_after_a_kill_ends_with_the_same_wheels(torture, seed):
    torture.round(seed)


def test_a_moved_workspace_keeps_its_sources_and_wheels(torture):
    workspace = torture.workspace
    workspace.rehearse()
    moved = type(workspace)(workspace.root.rename(workspace.root.with_name("moved")))
    try:
        assert moved.rehearse().having("cached") >= {"checkout-torch", "patch", "build-torch", "build-vision"}
        assert moved.evaluate("torch.native.mini_add(2, 3)") == "5"
    finally:
        moved.root.rename(workspace.root)


def test_a_download_that_is_cut_off_is_finished(tmp_path):
    workspace, dropped = Workspace(tmp_path / "w"), set()
    workspace.rehearse("--until", "preflight")

    class Flaky(http.server.SimpleHTTPRequestHandler):
        def copyfile(self, source, destination):
            cut = "rocm_sdk_devel" in self.path and self.path not in dropped
            destination.write(source.read(100 if cut else -1))
            dropped.update([self.path] if cut else [])

    handler = functools.partial(Flaky, directory=workspace.inputs / "indexes")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        workspace.rehearse("--index-url", f"http://127.0.0.1:{server.server_port}/rocm/", "--until", "sdk")
        server.shutdown()
    [kept], [served] = (
        folder.glob("*/rocm_sdk_devel-7*")
        for folder in (workspace.root / "downloads", workspace.inputs / "indexes/rocm")
    )
    assert dropped and kept.read_bytes() == served.read_bytes()


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if (
        sys.platform != "linux"
        or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", disk]).returncode
    ):
        pytest.skip("needs the right to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_is_named_and_the_next_run_finishes(small_disk):
    workspace = Workspace(small_disk / "w")
    workspace.rehearse("--until", "patch")
    for room in (0, 3 << 20):
        (small_disk / "filler").unlink(missing_ok=True)
        (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - room))
        assert "No space left on device" in workspace.rehearse(expect=4).said
    (small_disk / "filler").unlink()
    assert workspace.rehearse().having("cached") >= {"therock", "checkout-torch", "patch"}


def test_stale_git_locks_half_a_submodule_and_half_a_venv_heal(tmp_path):
    workspace = Workspace(tmp_path / "w", "--until", "build-torch")
    workspace.rehearse()
    for lock in ("index.lock", "shallow.lock", "modules/third_party/kineto/index.lock"):
        (workspace.torch / ".git" / lock).touch()
    shutil.rmtree(workspace.torch / "third_party/kineto")
    workspace.python("venv").unlink()
    workspace.push("torch", "csrc/runtime.cpp", "return 1", "return 4")
    assert workspace.rehearse("--update").ran >= {"sdk", "checkout-torch", "build-torch"}
    assert workspace.evaluate("torch.native.mini_streams()", venv="venv") == "4"
