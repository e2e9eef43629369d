"""A Windows machine under Wine: code page 936, and a user folder with a space and Chinese in it."""

import contextlib
import os
import subprocess
from pathlib import Path

ROOT = Path(os.environ.get("ROCM_BUILD_TEST_WINE") or Path.home() / ".cache" / "rocm-build-wine")
PREFIX = ROOT / "prefix"
DRIVE = PREFIX / "drive_c"
HOME = DRIVE / "users" / "张 三"
PYTHON = DRIVE / "Python312" / "python.exe"
TOOL_PYTHON = HOME / "venv" / "Scripts" / "python.exe"
TOOL = HOME / "venv" / "Scripts" / "rocm-build.exe"
TORCH_PYTHON = DRIVE / "torch" / "Scripts" / "python.exe"
SDK = DRIVE / "sdk"
VISUAL_STUDIO = DRIVE / "Program Files" / "Microsoft Visual Studio" / "18" / "Community"
TOOLSETS = VISUAL_STUDIO / "VC" / "Tools" / "MSVC"
WINDOWS_SDK = VISUAL_STUDIO / "Kit"
CCACHE = DRIVE / "ccache" / "ccache.exe"
OLD_TOOLSET, NEW_TOOLSET = "14.44.35207", "14.51.36231"
LOADERS = Path("/usr/lib/wine")


def on_one_core(program):
    """Each file operation is a round trip to wineserver, which is three times quicker on the same core."""
    # Debian's loader has no preloader, so now and then a randomised heap lands on Windows' fixed addresses.
    return [
        "setarch",
        "--addr-no-randomize",
        "taskset",
        "--cpu-list",
        str(max(os.sched_getaffinity(0))),
        LOADERS / program,
    ]


def windows_path(path):
    path = Path(path)
    drive, rest = (
        ("C:", path.relative_to(DRIVE)) if path.is_relative_to(DRIVE) else ("Z:", path.relative_to("/"))
    )
    return "\\".join([drive, *rest.parts])


def unix_path(text):
    return (DRIVE if text[0].upper() == "C" else Path("/")) / text[3:].replace("\\", "/")


def environment(**extra):
    return {
        "PATH": "/usr/bin:/bin",
        "HOME": str(ROOT),
        "WINEPREFIX": str(PREFIX),
        "WINEARCH": "win64",
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "winedbg.exe=d;mscoree=d;mshtml=d;ucrtbase=n,b",
        "WINEPATH": "C:\\git",
        "LOCPATH": str(ROOT / "locales"),
        "LC_ALL": "zh_CN.UTF-8",
        "KMP_AFFINITY": "disabled",  # torch's OpenMP asks Wine for more than it knows
        **extra,
    }


def start(*argv, env=None, cwd=HOME):
    """Windows Python needs pipes: a Unix file as its stdout is an invalid handle."""
    words = [windows_path(word) if isinstance(word, Path) else word for word in argv]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(
        [*on_one_core("wine64"), *words], env=environment(**(env or {})), cwd=cwd, **pipes
    )


def run(*argv, expect=0, **how):
    """Returns stdout and stderr as text."""
    with start(*argv, **how) as child:
        try:
            streams = [data.decode("gbk", "replace") for data in child.communicate(timeout=1200)]
        finally:
            child.kill()
    assert expect is None or child.returncode == expect, "\n".join(streams)
    return streams


@contextlib.contextmanager
def running():
    """Wine's services must not inherit a pipe, or its reader would never see the end."""
    silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    PREFIX.mkdir(parents=True, exist_ok=True)
    subprocess.run([*on_one_core("wineserver64"), "-p"], env=environment(), **silent)
    try:
        subprocess.run([*on_one_core("wine64"), "wineboot", "-i"], env=environment(), check=True, **silent)
        yield
    finally:
        for flag in ("-k", "-w"):
            subprocess.run([LOADERS / "wineserver64", flag], env=environment(), **silent)
