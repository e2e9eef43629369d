"""verify against real torch. No GPU takes part: where one is listed, the CPU does its work."""

import re
import subprocess
import sys

import pytest

from builder.host.environment import base_changes
from builder.host.python import find_interpreter
from builder.verify.runner import DEVICE_CHECK_IDS, Request, verify
from builder.wheels.bundle import Bundle
from tests import real_packages
from tests.synthetic_bundles import write_test_bundle
from tests.synthetic_wheels import write_wheel

OPERATIONS = ("matmul", "convolution", "backward", "attention", "vdot", "batch-norm", "linear")
CPU_IDS = [f"cpu-{name}" for name in OPERATIONS]
GPU_IDS = [f"gpu-{name}" for name in (*OPERATIONS, "training", "timing", "fused-attention")]
EXPERIMENTAL = "TORCH_ROCM_AOTRITON_ENABLE_EXPERIMENTAL"

# Each operator is 10% out while wrong() is true. The backward pass keeps a right forward result.
SPOIL = """
import torch

def spoil(owner, name):
    real = getattr(owner, name)
    setattr(owner, name, lambda *arguments, **more: real(*arguments, **more) * (1.1 if wrong() else 1))

spoil(torch, "matmul")
spoil(torch, "vdot")
spoil(torch.nn.functional, "conv2d")
spoil(torch.nn.functional, "batch_norm")
spoil(torch.nn.functional, "linear")
spoil(torch.nn.functional, "scaled_dot_product_attention")
real_backward = torch.Tensor.backward
torch.Tensor.backward = lambda self: real_backward(self * (1.1 if wrong() else 1))
"""
TWO_GPUS = """
import os, types, torch

moved = []
real_to = torch.Tensor.to

def to(self, where):
    if where == "cuda:0":
        assert os.environ["HIP_VISIBLE_DEVICES"] == "1", "the integrated GPU was used"
        moved.append(where)
    return real_to(self, "cpu" if where == "cuda:0" else where)

torch.Tensor.to = to
torch.version.hip = "7.2.0"
torch._C._cuda_getArchFlags = lambda: "gfx1036 gfx1100"
torch.cuda.is_available = lambda: True
torch.cuda.device_count = lambda: 2
torch.cuda.synchronize = lambda device: None
torch.cuda.get_device_properties = lambda index: types.SimpleNamespace(
    name="Radeon", gcnArchName=["gfx1036", "gfx1100:xnack-"][index], total_memory=(2 + 22 * index) << 30
)
"""
# As torch does on a GPU that aotriton calls experimental. The refusal that follows is the real one.
EXPERIMENTAL_GPU = f"""
real_attention = torch.nn.functional.scaled_dot_product_attention

def attention(*arguments):
    if os.environ.get("{EXPERIMENTAL}") != "1" or not has_kernels:
        torch.backends.cuda.enable_flash_sdp(False)
    return real_attention(*arguments)

torch.nn.functional.scaled_dot_product_attention = attention
has_kernels = True
"""
# Some GPUs multiply float32 with 10 bits.
ROUNDING = """
def round_inputs(name):
    real = getattr(torch.nn.functional, name)
    def rounded(*arguments, **more):
        return real(*(a.half().to(a.dtype) if moved else a for a in arguments), **more)
    setattr(torch.nn.functional, name, rounded)

round_inputs("conv2d")
round_inputs("linear")
"""


@pytest.fixture(autouse=True)
def real_torch_and_no_gpu(monkeypatch):
    real_packages.require()
    monkeypatch.setattr("builder.host.gpus.find_devices", list)
    monkeypatch.delenv("HIP_VISIBLE_DEVICES", raising=False)
    monkeypatch.delenv(EXPERIMENTAL, raising=False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def alteration(code):
    """Files that give an environment the real torch, and run `code` at each start."""
    real = next(real_packages.CPU_TORCH_PYTHON.parents[1].glob("lib/*/site-packages"))
    return {"alteration.py": code.encode(), "alteration.pth": f"{real}\nimport alteration\n".encode()}


def verify_altered(folder, code, only):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "altered"], check=True)
    site = next(folder.glob("altered/lib/*/site-packages"))
    for name, content in alteration(code).items():
        (site / name).write_bytes(content)
    result = verify(Request(folder / "altered" / "bin" / "python", base_changes(), only))
    return result, {check.id: check for check in result.checks if check.id in only}


def test_a_torch_without_rocm_fails_that_check_alone(cli):
    answer = cli("verify", "--python", real_packages.CPU_TORCH_PYTHON, "--json")
    statuses = {check["id"]: check["status"] for check in answer.json["checks"]}
    assert statuses == {
        **dict.fromkeys(["imports", "distributed", *CPU_IDS, "cpu-training"], "pass"),
        **dict.fromkeys(["torchvision", "torchaudio", *DEVICE_CHECK_IDS], "not-run"),
        "hip-build": "fail",
    }, answer.err
    assert answer.code == 5 and "Not tested on a GPU." in answer.err


def test_each_cpu_check_fails_on_a_wrong_result(tmp_path):
    _, checks = verify_altered(tmp_path, SPOIL + "wrong = lambda: True", CPU_IDS)
    for name in CPU_IDS:
        assert checks[name].status == "fail" and "known values by 0.1;" in checks[name].detail


def test_training_fails_on_a_wrong_gradient_alone(tmp_path):
    code = "import torch; real = torch.Tensor.backward; torch.Tensor.backward = lambda self: real(self * 1.1)"
    _, checks = verify_altered(tmp_path, code, ["cpu-training"])
    assert "differs from the measured slope" in checks["cpu-training"].detail


def test_a_wrong_complex_product_blames_the_blas_and_not_the_wheels_or_the_gpu(tmp_path):
    code = TWO_GPUS + "torch.vdot = lambda a, b: a.sum() if moved else a.sum() * 0"
    _, checks = verify_altered(tmp_path, code, ["cpu-vdot", "gpu-vdot"])
    assert "BLAS" in checks["cpu-vdot"].fix
    assert checks["gpu-vdot"].status == "not-run"


def test_fused_attention_that_torch_holds_back_is_tried_and_the_variable_is_named(tmp_path):
    _, checks = verify_altered(
        tmp_path, TWO_GPUS + EXPERIMENTAL_GPU, ["gpu-attention", "gpu-fused-attention"]
    )
    assert checks["gpu-attention"].status == "pass"
    assert checks["gpu-fused-attention"].status == "warn"
    assert "matches the CPU in flash attention" in checks["gpu-fused-attention"].detail
    assert f"Set {EXPERIMENTAL}=1" in checks["gpu-fused-attention"].fix


def test_a_torch_without_fused_kernels_does_not_pass_on_the_fallback(tmp_path, monkeypatch):
    monkeypatch.setenv(EXPERIMENTAL, "1")
    code = TWO_GPUS + EXPERIMENTAL_GPU + "has_kernels = False"
    check = verify_altered(tmp_path, code, ["gpu-fused-attention"])[1]["gpu-fused-attention"]
    assert (check.status, check.detail) == ("warn", "torch has no fused attention for this GPU")


def test_the_gpu_checks_pass_on_the_card_behind_an_integrated_gpu(tmp_path):
    only = ["hip-build", "devices", "device-targets", "device-order", "native-bf16", *GPU_IDS]
    result, checks = verify_altered(tmp_path, TWO_GPUS + ROUNDING, only)
    assert checks.pop("device-order").fix == "Set HIP_VISIBLE_DEVICES=1."
    assert [check for check in checks.values() if check.status != "pass"] == []
    assert "(gfx1100), 24.0 GiB" in checks["devices"].detail
    assert result.tested_on_gpu and result.present_targets == ("gfx1036", "gfx1100")
    milliseconds, speed = re.search(r"(\S+) ms, (\S+) TFLOPS", checks["gpu-timing"].detail).groups()
    assert float(milliseconds) * float(speed) == pytest.approx(2.147, rel=0.02)  # GFLOP in one product


def test_each_gpu_check_fails_when_only_the_gpu_is_wrong(tmp_path):
    result, checks = verify_altered(tmp_path, TWO_GPUS + SPOIL + "wrong = lambda: moved", GPU_IDS)
    for name in GPU_IDS:
        assert checks[name].status == "fail" and "differs from the CPU" in checks[name].detail
    assert not result.tested_on_gpu


def test_a_bundle_that_passes_on_a_gpu_runner_is_published_as_tested(cli, tmp_path):
    members = alteration(TWO_GPUS)
    wheels = {
        "built": write_wheel(tmp_path, "torch-2.13.0-py3-none-any", members),
        "rocm": write_wheel(tmp_path, "rocm_sdk_core-7.14.0-py3-none-any", {}),
        "dependency": write_wheel(tmp_path, "helper-1.0-py3-none-any", {}),
    }
    python = find_interpreter(None)
    folder = tmp_path / "bundle"
    made_for = {"targets": ("gfx1100",), "python": python.series, "platform": python.platform}
    write_test_bundle(folder, wheels, requirements=("helper",), **made_for)
    assert cli("publish", folder, "--to", "site").code == 5

    answer = cli("verify", "--bundle", folder, "--require-gpu")
    assert answer.code == 0, answer.out + answer.err
    Bundle.open(folder).check_files()
    assert cli("publish", folder, "--to", "site", "--json").json["published"][0]["tested_on_gpu"]
