"""Which compiler, cache and folder a build gets."""

import sys
from pathlib import Path

import pytest

from builder.config.plan import resolve_plan
from builder.diagnose.cache_blame import blames_cache, suspects_cache
from builder.host.msvc import Toolset, choose_toolset

OLD, NEW = Toolset((14, 44, 1), Path("vs")), Toolset((14, 51, 1), Path("vs"))
PREVIEW = Toolset((14, 52, 1), Path("vs"), preview=True)
FAILED = "FAILED: [code=1] a.obj\nccache clang-cl.exe -c a.cpp\n"
STOPPED = "ninja: build stopped: subcommand failed.\n"


@pytest.mark.parametrize(
    ("wanted", "chosen"), [(None, NEW), ("v145", NEW), ("v143", OLD), ("14.52", PREVIEW)]
)
def test_a_preview_is_chosen_only_by_its_number(wanted, chosen):
    assert choose_toolset([OLD, NEW, PREVIEW], wanted) == chosen


def test_a_preview_serves_when_it_is_alone_or_already_in_use():
    assert choose_toolset([PREVIEW], None) == PREVIEW
    assert choose_toolset([NEW, PREVIEW], "v145", accepted=[PREVIEW]) == PREVIEW
    assert choose_toolset([OLD, PREVIEW], "v143", accepted=[PREVIEW]) == OLD


@pytest.mark.parametrize(
    ("launcher", "output"),
    [
        ("ccache", "ccache: error: Failed to create directory"),
        ("ccache", "/bin/sh: 1: ccache: not found"),
        ("ccache", "'ccache' is not recognized as an internal or external command"),
        ("ccache", 'CreateProcess failed. Command attempted:\n"ccache clang-cl.exe -c a.cpp"'),
        ("/opt/sccache;--flag", "sccache: encountered fatal error"),
    ],
)
def test_a_launcher_that_complains_or_is_missing_is_blamed(launcher, output):
    assert blames_cache(launcher, output)


@pytest.mark.parametrize(
    ("output", "suspected"),
    [
        (FAILED + STOPPED, True),
        (FAILED + "Segmentation fault\n[2/9] Building b.obj\n", True),
        ("FAILED: [code=1] v3src/FONLY__bf16.cc.obj\n", True),
        (FAILED + "a.cpp(1,1): error: expected expression\n" + STOPPED, False),
    ],
)
def test_a_compile_that_fails_without_a_reason_is_only_suspected(output, suspected):
    assert suspects_cache("ccache", output) == suspected
    assert not blames_cache("ccache", output)


@pytest.mark.skipif(sys.platform == "win32", reason="a symlink needs a privilege there")
def test_a_new_workspace_goes_by_its_real_path(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    plan = resolve_plan({"target": ["gfx1150"], "workspace": str(tmp_path / "link" / "w")})
    assert plan.workspace == tmp_path / "real" / "w"
