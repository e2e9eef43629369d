"""A build uses the programs and the folder that were checked, and outlives a cache that fails."""

import os
import shutil
import sys

import pytest

from tests import released
from tests.e2e.driver import Workspace, require_program

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in programs are shell scripts")


def with_program(folder, name, script):
    """A PATH that begins with this program."""
    folder.mkdir()
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


def test_a_cache_that_can_compile_nothing_is_dropped(tmp_path):
    prompt = {"PATH": with_program(tmp_path / "bin", "ccache", "exit 1")}
    workspace = Workspace(tmp_path / "w", "--until", "build-torch")
    assert "ccache may be the cause" in workspace.rehearse(env=prompt).said
    assert "LAUNCHER" not in (workspace.torch / "build/build.ninja").read_text()


def test_a_cache_that_dies_on_one_file_goes_idle_and_a_real_error_is_not_retried(tmp_path):
    require_program("ccache")
    dies = 'case "$CCACHE_DISABLE$*" in 1*) ;; *runtime.cpp) exit 139;; esac'
    prompt = {"PATH": with_program(tmp_path / "bin", "ccache", f'{dies}\nexec {shutil.which("ccache")} "$@"')}
    workspace = Workspace(tmp_path / "w", "--until", "build-torch")
    run = workspace.rehearse(env=prompt)
    assert "ccache may be the cause" in run.said
    assert "CMakeCache.txt" not in run.said

    (workspace.torch / "csrc/core.cpp").write_text("int broken() { return undeclared; }\n")
    assert "trying again" not in workspace.rehearse(env=prompt, expect=4).said


def test_the_release_built_through_a_link_and_on_a_recipes_path_and_nothing_compiles_again(tmp_path):
    other = f'[ "$1" = --version ] && echo "c++ 99" || exec {shutil.which("c++")} "$@"'
    (tmp_path / "r.toml").write_text(f"[env]\nPATH = '{with_program(tmp_path / 'bin', 'c++', other)}'")
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    workspace = Workspace(tmp_path / "link/w", "--until", "build-torch", "--recipe", tmp_path / "r.toml")
    workspace.rehearse(program=released.program(released.unpack(tmp_path / "release")))
    assert "build-torch" in workspace.rehearse().having("cached")
