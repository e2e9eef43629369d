"""verify against PyPI's Windows torch, which is a CPU build."""

from tests.windows import wine

CRASH = """
import pathlib, sys, tempfile
from builder.verify.runner import Request, verify
with tempfile.TemporaryDirectory() as folder:
    code = "import ctypes; ctypes.windll.kernel32.ExitProcess(ctypes.c_uint(0xC0000005))"
    pathlib.Path(folder, "torch.py").write_text(code, encoding="utf-8")
    print(verify(Request(pathlib.Path(sys.executable), {"PYTHONPATH": folder}, companions=())).checks[0].detail)
"""
# A torch with one GPU, on which every check fails as MIOpen's does.
MIOPEN = """
import pathlib, sys, tempfile
from builder.verify.runner import Request, verify
with tempfile.TemporaryDirectory() as folder:
    pathlib.Path(folder, "torch.py").write_text('''
from types import SimpleNamespace as N
__version__, _C, version = "2.10", N(), N(hip="7.2", cuda=None)
gpu = N(name="Radeon", gcnArchName="gfx1150", total_memory=1)
cuda = N(is_available=lambda: True, device_count=lambda: 1, get_device_properties=lambda index: gpu)
def tensor(values):
    raise RuntimeError("miopenStatusInternalError")
''')
    # Wine names the profile after the Linux user, and the tests run in the Chinese one.
    changes = {"PYTHONPATH": folder, "USERPROFILE": str(pathlib.Path.cwd())}
    request = Request(pathlib.Path(sys.executable), changes, ["gpu-batch-norm"], companions=())
    print(*(check.fix for check in verify(request).checks if check.status == "fail"))
"""


def test_a_user_folder_that_miopen_cannot_open_is_named(windows):
    fix = windows.python(MIOPEN)
    assert "张 三" in fix
    assert "Set MIOPEN_CUSTOM_CACHE_DIR and MIOPEN_USER_DB_PATH" in fix


def test_the_user_folder_is_not_blamed_once_miopen_has_another(windows):
    moved = dict.fromkeys(["MIOPEN_CUSTOM_CACHE_DIR", "MIOPEN_USER_DB_PATH"], "C:\\miopen")
    assert "C++ headers of the MSVC Build Tools" in windows.python(MIOPEN, env=moved)


def test_real_windows_torch_passes_all_that_needs_no_rocm(windows):
    checks = windows.tool("verify", "--python", wine.TORCH_PYTHON, "--require-gpu", expect=5).report["checks"]
    ran = {check["id"]: check["status"] for check in checks if check["status"] != "not-run"}
    names = ("matmul", "convolution", "backward", "attention", "vdot", "batch-norm", "linear", "training")
    operations = [f"cpu-{name}" for name in names]
    assert ran == {
        **dict.fromkeys(["imports", *operations, "torchvision", "torchaudio"], "pass"),
        **dict.fromkeys(["hip-build", "gpu-tested"], "fail"),
        "distributed": "warn",  # this wheel says that gloo is available, but has no transport for it
    }, "\n".join(map(str, checks))


def test_the_exit_status_of_a_crash_is_named(windows):
    assert windows.python(CRASH) == "crashed with 0xC0000005 (access violation)"
