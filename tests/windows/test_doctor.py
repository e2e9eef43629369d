"""doctor against real Windows state: the registry, variables, folders."""

import contextlib

from tests.windows import provision
from tests.windows.changing import changed, renamed, strawberry_prompt
from tests.windows.wine import DRIVE, NEW_TOOLSET, OLD_TOOLSET, PYTHON, TOOLSETS, VISUAL_STUDIO, WINDOWS_SDK

CONTROL = "HKLM\\SYSTEM\\CurrentControlSet\\Control"
DISPLAY = CONTROL + "\\Class\\{4d36e968-e325-11ce-bfc1-08002be10318}\\0007"
VSWHERE = DRIVE / "Program Files (x86)" / "Microsoft Visual Studio" / "Installer" / "vswhere.py"


def doctor(windows, *arguments, **how):
    checks = windows.tool("doctor", *arguments, **how).report["checks"]
    return {check["id"]: check["status"] for check in checks}, str(checks)


@contextlib.contextmanager
def registry(windows, *values):
    for key, name, value in values:
        kind = "REG_DWORD" if isinstance(value, int) else "REG_SZ"
        windows.run("reg", "add", key, "/v", name, "/t", kind, "/d", str(value), "/f")
    try:
        yield
    finally:
        for key, name, _ in values:
            windows.run("reg", "delete", key, "/v", name, "/f")


def test_a_ready_machine_passes_and_its_gpu_is_detected(windows):
    state = [
        (CONTROL + "\\FileSystem", "LongPathsEnabled", 1),
        (DISPLAY, "MatchingDeviceId", "pci\\ven_1002&dev_150e"),
        (DISPLAY, "DriverDesc", "AMD Radeon(TM) 890M Graphics"),
    ]
    with registry(windows, *state):
        statuses, details = doctor(windows)
    passing = """python-path python-venv python-headers msvc msvc-toolset windows-sdk libomp140 prompt long-paths
        path hip-sdk smart-app-control gpu workspace"""
    assert {statuses[name] for name in passing.split()} == {"pass"}, details
    assert "890M Graphics (gfx1150)" in details


def test_an_unready_machine_hears_of_everything_at_once(windows):
    spaced = DRIVE / "rb python"
    spaced.symlink_to(PYTHON.parent)
    prompt = {"WINEPATH": "C:\\Strawberry\\c\\bin", "HIP_PATH": "C:\\ROCm", "VSCMD_ARG_TGT_ARCH": "x86"}
    options = [
        "--python",
        spaced,
        "--msvc-toolset",
        "14.42",
        "--workspace",
        "C:\\users\\张 三\\" + "deep" * 12,
    ]
    with (
        contextlib.ExitStack() as cleanup,
        registry(windows, (CONTROL + "\\CI\\Policy", "VerifiedAndReputablePolicyState", 1)),
        renamed(TOOLSETS / NEW_TOOLSET, "14.42.1"),
        renamed(VISUAL_STUDIO / "VC" / "Redist", "moved"),
    ):
        cleanup.callback(spaced.unlink)
        statuses, details = doctor(windows, *options, env=prompt, expect=3)
    assert {name for name in statuses if statuses[name] == "fail"} == {
        "git",
        "python-path",
        "libomp140",
        "smart-app-control",
    }
    warning = "msvc-toolset prompt long-paths path hip-sdk gpu workspace"
    assert {statuses[name] for name in warning.split()} == {"warn"}, details
    assert "张" not in details


def test_a_long_workspace_warns_and_a_missing_visual_studio_fails(windows):
    with renamed(VISUAL_STUDIO, "moved"):
        statuses, details = doctor(windows, "--workspace", "C:\\" + "deep" * 12, expect=3)
    assert [statuses[name] for name in ("msvc", "libomp140", "workspace")] == ["fail", "not-run", "warn"]
    assert "winget install" in details


def test_no_windows_sdk_and_an_embedded_python_fail(windows):
    with (
        renamed(WINDOWS_SDK, "moved"),
        renamed(PYTHON.parent / "include", "moved"),
        renamed(PYTHON.parent / "Lib" / "venv", "moved"),
    ):
        statuses, details = doctor(windows, "--python", PYTHON, expect=3)
    failed = {name for name in statuses if statuses[name] == "fail"}
    assert failed == {"windows-sdk", "python-venv", "python-headers"}, details


def test_strawberry_perls_ccache_is_not_counted_on(windows):
    statuses, details = doctor(windows, env=strawberry_prompt())
    assert statuses["compiler-cache"] == "warn"
    assert "not on the build's PATH" in details


def test_an_old_ccache_is_passed_over(windows):
    provision.script(DRIVE / "rb-old" / "ccache.exe", "print('ccache version 4.13.2')")
    statuses, details = doctor(windows, env={"WINEPATH": "C:\\rb-old;C:\\ccache;C:\\git"})
    assert statuses["compiler-cache"] == "warn"
    assert "Windows needs 4.13.3" in details


def test_a_preview_beside_released_toolsets_is_not_chosen(windows):
    named = VISUAL_STUDIO / "VC" / "Auxiliary" / "Build" / "Microsoft.VCToolsVersion.Preview.txt"
    with changed(named, f"{NEW_TOOLSET}\r\n".encode()):
        checks = windows.tool("doctor").report["checks"]
    assert next(check for check in checks if check["id"] == "msvc-toolset")["detail"].startswith(OLD_TOOLSET)


def test_a_preview_of_visual_studio_warns(windows):
    with changed(VSWHERE, VSWHERE.read_bytes().replace(b'"displayName"', b'"isPrerelease": true, "name"')):
        statuses, details = doctor(windows)
    assert statuses["msvc-toolset"] == "warn"
    assert "not released yet" in details
