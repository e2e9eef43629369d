"""The variable without which torch leaves flash attention unused on many Radeons."""

import sys

import pytest

from builder.apps.finetune.environment import Environment
from builder.host.python import Venv, find_interpreter
from builder.verify.after_install import settings_to_make
from builder.wheels.bundle import Bundle
from tests.synthetic_bundles import write_test_bundle
from tests.synthetic_wheels import write_wheel

VARIABLE = "TORCH_ROCM_AOTRITON_ENABLE_EXPERIMENTAL"
TORCH = """
import sys
from types import SimpleNamespace as N
__version__, _C, version = "2.10", N(), N(hip="7.2", cuda=None)
gpu = N(name="Radeon", gcnArchName="gfx1150", total_memory=1)
cuda = N(is_available=lambda: True, device_count=lambda: 1, get_device_properties=lambda index: gpu)
sys.modules["torch.distributed"] = N(is_available=bool)
"""


@pytest.fixture(autouse=True)
def unset(monkeypatch):
    monkeypatch.delenv(VARIABLE, raising=False)


def advice(folder, target, member):
    wheel = write_wheel(folder, "torch-2.10.0-py3-none-any", {member: b""})
    bundle = write_test_bundle(folder / "bundle", {"built": wheel}, targets=(target,))
    return " ".join(settings_to_make(Bundle.open(bundle)))


@pytest.mark.parametrize(
    ("target", "member", "is_told"),
    [
        ("gfx1150", "torch/lib/aotriton_v2.dll", True),
        ("gfx1201", "torch/lib/aotriton_v2.dll", False),
        ("gfx1150", "torch/lib/c10.dll", False),
    ],
)
def test_the_user_is_told_to_set_it_only_where_it_helps(tmp_path, target, member, is_told):
    assert (f"Set {VARIABLE}=1" in advice(tmp_path, target, member)) == is_told


def test_install_ends_by_naming_it(cli, tmp_path):
    venv = Venv(tmp_path / "venv", python := find_interpreter(sys.executable))
    venv.creation({}).output()
    members = {"torch/__init__.py": b"", "torch/lib/aotriton_v2.dll": b""}
    paths = {
        "built": write_wheel(tmp_path, "torch-2.10.0-py3-none-any", members),
        "rocm": write_wheel(tmp_path, "rocm_sdk_core-7.14.0-py3-none-any", {}),
    }
    facts = {"targets": ("gfx1150",), "python": python.series, "platform": python.platform}
    answer = cli("install", write_test_bundle(tmp_path / "bundle", paths, **facts), "--python", venv.root)
    assert answer.code == 0, answer.err
    assert f"Set {VARIABLE}=1" in answer.out.partition("Installed.")[2]


@pytest.mark.parametrize(("own", "expected"), [("", "1"), ("0", "0")])
def test_finetune_sets_it_unless_the_user_has(tmp_path, monkeypatch, own, expected):
    monkeypatch.setenv(VARIABLE, own)
    venv = Venv(tmp_path / "venv", find_interpreter(sys.executable))
    venv.creation({}).output()
    (venv.site_packages / "torch.py").write_text(TORCH)
    (package := venv.site_packages / "llamafactory").mkdir()
    (package / "cli.py").write_text(f"import os; print(os.environ['{VARIABLE}'])")
    (info := venv.site_packages / "llamafactory-0.9.5.dist-info").mkdir()
    (info / "METADATA").write_text("Name: llamafactory\nVersion: 0.9.5\n")
    environment = Environment.inspect(find_interpreter(str(venv.python)), None)
    assert environment.training(tmp_path / "lora.yaml").capture().text == expected
