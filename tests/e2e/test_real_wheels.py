"""The inspection against PyPI's Windows wheels, and against device code that clang compiled."""

import shutil
import subprocess
import zipfile

import pytest

from builder.wheels.inspection import Expectation, inspect_wheels
from tests import real_packages
from tests.synthetic_wheels import write_wheel

KERNEL = """
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, __SIZE_TYPE__, struct Stream*);
__attribute__((global)) void twice(float* x) { *x *= 2; }
"""


@pytest.fixture(autouse=True)
def _real_packages():
    real_packages.require()


def inspect(built, *targets):
    expected = Expectation(targets or ("gfx1150",), "cp312", "win-amd64", "7.14.0", True, None)
    return {check.id: check for check in inspect_wheels(built, [], expected)}


def windows_wheels():
    return sorted(real_packages.WINDOWS_WHEELS.glob("torch*.whl"))


def test_real_windows_wheels_are_whole_but_hold_no_rocm_code():
    checks = inspect(windows_wheels())
    assert [checks[name].status for name in ("record", "tags", "dlls", "distributed")] == ["pass"] * 4
    assert checks["device-code"].status == checks["rocm-init"].status == "fail"
    assert "torch holds no ROCm code" in checks["device-code"].detail


def test_a_dll_taken_out_of_a_real_wheel_is_named(tmp_path):
    torch, *others = windows_wheels()
    with zipfile.ZipFile(torch) as source, zipfile.ZipFile(tmp_path / torch.name, "w") as copy:
        for name in source.namelist():
            if name != "torch/lib/libiomp5md.dll":
                with source.open(name) as reading, copy.open(name, "w") as writing:
                    shutil.copyfileobj(reading, writing)
    dlls = inspect([tmp_path / torch.name, *others])["dlls"]
    (tmp_path / torch.name).unlink()
    assert dlls.status == "fail"
    assert dlls.detail.startswith("libiomp5md.dll, imported by")
    assert "torch/lib/torch_cpu.dll" in dlls.detail


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("library", ["torch_hip.dll", "libtorch_hip.so"])
def test_the_target_is_read_from_real_device_code(tmp_path, library, compress):
    def run(program, *arguments):
        subprocess.run([real_packages.LLVM / program, *arguments], cwd=tmp_path, check=True)

    (tmp_path / "k.hip").write_text(KERNEL, encoding="utf-8")
    is_pe = library.endswith(".dll")
    flags = ["--target=x86_64-pc-windows-msvc"] if is_pe else ["-fPIC"]
    flags += ["--offload-compress"] if compress else []
    run(
        "clang", *flags, "--offload-arch=gfx1150", "-nogpulib", "-nogpuinc", "-O2", "-c", "k.hip", "-o", "k.o"
    )
    if is_pe:
        run("lld-link", "/dll", "/noentry", "/force:unresolved", "/opt:noref", f"/out:{library}", "k.o")
    else:
        run("ld.lld", "-shared", "-o", library, "k.o")
    code = (tmp_path / library).read_bytes()
    assert (b"CCOB" in code) == compress
    built = [write_wheel(tmp_path, "torch-2.10.0-cp312-cp312-win_amd64", {f"torch/lib/{library}": code})]
    assert inspect(built)["device-code"].status == "pass"
    other = inspect(built, "gfx1150", "gfx1201")["device-code"]
    assert (other.status, other.detail) == (
        "fail",
        "torch has device code for gfx1150, but none for gfx1201.",
    )
