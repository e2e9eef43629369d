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


def test_real_windows_torch_passes_all_that_needs_no_rocm(windows):
    checks = windows.tool("verify", "--python", wine.TORCH_PYTHON, "--require-gpu", expect=5).report["checks"]
    ran = {check["id"]: check["status"] for check in checks if check["status"] != "not-run"}
    operations = [f"cpu-{name}" for name in ("matmul", "convolution", "backward", "attention", "vdot")]
    assert ran == {
        **dict.fromkeys(["imports", *operations, "torchvision", "torchaudio"], "pass"),
        **dict.fromkeys(["hip-build", "gpu-tested"], "fail"),
        "distributed": "warn",  # this wheel says that gloo is available, but has no transport for it
    }, "\n".join(map(str, checks))


def test_the_exit_status_of_a_crash_is_named(windows):
    assert windows.python(CRASH) == "crashed with 0xC0000005 (access violation)"
