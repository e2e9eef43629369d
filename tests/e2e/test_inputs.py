"""Other indexes, recipes and shapes, and input that is wrong."""

import contextlib
import functools
import http.server
import re
import socket
import threading
from pathlib import Path

import pytest

from builder.engine.workspace import occupy
from builder.rehearsal.packages import serve_wheel
from tests.e2e.driver import Workspace, git


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "w")


def recipe(tmp_path, text):
    (tmp_path / "recipe.toml").write_text(text)
    return "--recipe", tmp_path / "recipe.toml"


@contextlib.contextmanager
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize(
    ("ref", "torch"),
    [
        ("therock-7.13", "2.10"),
        ("therock-7.14", "2.10"),
        ("16adc4d87", "2.13"),
        ("89553ce37", "2.10"),
        ("89553ce37", "2.14"),
    ],
)
def test_real_therock_builds_three_wheels_unmodified(real_therock, tmp_path, ref, torch):
    workspace = Workspace(tmp_path / "w", tree=torch)
    run = workspace.rehearse("--therock", real_therock, "--therock-ref", ref, "--torch", torch)
    assert len(run.report["wheels"]) == 3 and "++ Exec" in run.log("build-torch")
    assert "libraries that torch will preload" in run.log("sdk")
    assert (
        workspace.evaluate(
            "__import__('torchvision').native.mini_torch_sum(), __import__('torchaudio').__name__"
        )
        == "42 torchaudio"
    )
    [checkout] = (workspace.root / "therock").iterdir()
    assert git(checkout, "status", "--porcelain") == ""
    assert git(checkout, "rev-parse", "HEAD") == git(real_therock, "rev-parse", f"{ref}^{{commit}}")


def test_nightly_has_the_scikit_build_shape_and_a_rising_version(tmp_path):
    options = recipe(tmp_path, 'audio = false\n[env]\nUSE_MINIATURE_FLAVOUR = "a & b $(c) %d%"\n')
    workspace = Workspace(tmp_path / "w", "--torch", "nightly", *options, tree="nightly")
    first = workspace.rehearse()
    assert first.having("skipped") >= {"checkout-audio", "build-audio"}
    assert "scikit-build-core" in first.log("build-torch")
    assert workspace.evaluate("torch.native_text('mini_flavour')") == "a & b $(c) %d%"
    workspace.push("vision", "csrc/ops.cpp", "value + 1", "value + 2", branch="nightly")
    second = workspace.rehearse("--update", "--until", "bundle")
    assert second.ran == {"checkout-vision", "build-vision", "bundle"}
    old, new = (
        re.search(r"\+rocm10\.2\.0\.(\d{14})", Path(run.report["wheels"][1]).name)[1]
        for run in (first, second)
    )
    assert new > old


def test_a_per_family_index_works_and_the_wrong_family_is_refused(workspace):
    workspace.rehearse("--until", "preflight")
    serve_wheel(
        workspace.inputs / "indexes" / "pypi", "setuptools", "99.0", {"setuptools/__init__.py": b"1/0"}
    )
    v2 = (workspace.inputs / "indexes" / "v2").as_uri()
    run = workspace.rehearse("--target", "gfx1100", "--index-url", v2 + "/{family}/", "--until", "sdk")
    assert "rocm_sdk_libraries_gfx110x_all" in run.log("sdk") and "setuptools-99" not in run.log("sdk")
    wrong = workspace.rehearse(
        "--target", "gfx1201", "--index-url", v2 + "/gfx110X-all/", "--until", "sdk", expect=2
    )
    assert "no device package for gfx1201" in wrong.said


def test_the_licence_scan_fails_without_its_fixup_and_passes_with_it(workspace, tmp_path):
    off = recipe(tmp_path, 'disable_fixups = ["license-fallback"]')
    assert (
        "could not identify license file" in workspace.rehearse(*off, "--until", "build-torch", expect=4).said
    )
    run = workspace.rehearse(*recipe(tmp_path, 'license_id = "LicenseRef-odd"'), "--until", "build-torch")
    assert "unknown licence in" in run.said and "Building CXX" not in run.log("build-torch")
    assert "oddity: LicenseRef-odd" in (workspace.torch / "torch" / "LICENSES.txt").read_text()


def test_missing_refs_and_versions_are_named(workspace):
    assert "Did you mean release/2." in workspace.rehearse("--torch", "release/2.19", expect=2).said
    assert "7.14.0, 10.0.0, 10.2.0" in workspace.rehearse("--rocm-version", "6.1", expect=2).said
    assert "does not exist" in workspace.rehearse("--therock", workspace.root / "nowhere", expect=2).said


@pytest.mark.parametrize("option", ["--torch-origin", "--index-url"])
def test_an_unreachable_remote_is_retried_a_bounded_number_of_times(workspace, option):
    with closed_port() as address:
        run = workspace.rehearse(option, f"{address}/x", expect=4)
    assert "cannot be reached" in run.report["error"]["message"] and run.said.count("Trying again") == 2


def test_an_output_folder_that_cannot_be_made_is_refused_at_once(workspace, tmp_path):
    (tmp_path / "file").touch()
    assert "--output-dir" in workspace.rehearse("--output-dir", tmp_path / "file" / "wheels", expect=2).said
    assert not workspace.tree.exists()


def test_a_busy_workspace_is_left_alone(workspace):
    with occupy(workspace.root):
        assert "Another rocm-build" in workspace.rehearse(expect=6).said


def test_credentials_reach_no_file(workspace, tmp_path):
    workspace.rehearse("--until", "preflight")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=workspace.inputs / "indexes")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        index = f"http://me:it's-hunter2secret@127.0.0.1:{server.server_port}/rocm/"
        run = workspace.rehearse("--index-url", index, "--until", "sdk", "-v")
        server.shutdown()
    assert "****@127.0.0.1" in run.log("sdk") and "hunter2secret" not in run.said
    assert [p for p in workspace.root.rglob("*") if p.is_file() and b"hunter2secret" in p.read_bytes()] == []
