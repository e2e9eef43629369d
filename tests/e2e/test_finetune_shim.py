"""The shim on real CPU torch, and the install's guards on real pip."""

import os
import subprocess
import sys
import zipfile

import pytest

from builder.wheels.undo import installed_packages
from tests import real_packages
from tests.slow import without_distributed
from tests.slow.environments import site_packages

FSDP = "from torch.distributed.fsdp import FullyShardedDataParallel"
PROMISES = f"""
import importlib.util, sys
assert importlib.util.find_spec("torch") and "torch" not in sys.modules
{FSDP}
import torch, torch.distributed as dist
from torch.distributed.tensor import DTensor
assert not dist.is_available() and dist.is_initialized() is False
assert "torch._C._distributed_c10d" not in sys.modules
assert not hasattr(dist, "all_reduce") and not hasattr(dist.fsdp, "anything")
assert dist.tensor.DTensor is DTensor and importlib.util.find_spec("torch.distributed.fsdp")
layer = torch.nn.Linear(2, 2)
layer(torch.ones(2)).sum().backward()
assert not isinstance(layer, FullyShardedDataParallel) and not isinstance(layer.weight.grad, DTensor)
FullyShardedDataParallel(layer)
"""


@pytest.fixture
def venv(tmp_path):
    real_packages.require()
    real_packages.call(sys.executable, "-m", "venv", "--without-pip", tmp_path / "my venv")
    return tmp_path / "my venv"


@pytest.fixture
def torch_venv(venv, monkeypatch, tmp_path_factory):
    """It borrows the shared torch, and writes nothing there."""
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.getbasetemp() / "bytecode"))
    shared = site_packages(real_packages.CPU_TORCH_PYTHON.parents[1])
    (site_packages(venv) / "borrowed.pth").write_text(f"{shared}\n")
    return venv


def complaint(venv, code):
    return subprocess.run([venv / "bin/python", "-c", code], capture_output=True, text=True).stderr


def contents(venv):
    paths = (path for path in site_packages(venv).rglob("*.*") if "without_distributed" not in path.name)
    return {path: path.read_bytes() for path in paths}


def test_the_shim_cures_the_import_in_any_process_and_can_be_removed(cli, torch_venv):
    without_distributed.apply(site_packages(torch_venv))
    before = contents(torch_venv)
    assert "No module named 'torch._C._distributed_c10d'" in complaint(torch_venv, FSDP)

    assert cli("finetune", "--python", torch_venv, "--shim", "add", "--json").json["changed"]
    grandchild = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {PROMISES!r}])"
    last_line = complaint(torch_venv, grandchild).splitlines()[-1]
    assert last_line.startswith("RuntimeError: FullyShardedDataParallel needs torch.distributed")

    # The user moves to a torch that has distributed, and the shim stays behind.
    (site_packages(torch_venv) / "without_distributed.pth").rename("aside")
    real = "import torch; assert torch.distributed.is_initialized.__module__.endswith('distributed_c10d')"
    untouched = "import sys; assert 'torch.distributed.fsdp' not in sys.modules"
    assert "Error" not in complaint(torch_venv, f"{real}; {untouched}")
    (torch_venv.parent / "aside").rename(site_packages(torch_venv) / "without_distributed.pth")

    assert cli("finetune", "--python", torch_venv, "--shim", "remove", "--json").json["changed"]
    assert contents(torch_venv) == before


def test_a_torch_with_distributed_gets_no_shim(cli, torch_venv):
    before = contents(torch_venv)
    assert "needs no shim" in cli("finetune", "--python", torch_venv, "--shim", "add").out
    assert contents(torch_venv) == before


@pytest.mark.parametrize(
    ("needs", "said"),
    [("torch>=99", "helper 1 depends on torch>=99"), ("nvidia-cublas", "would install nvidia-cublas")],
)
def test_an_install_that_would_disturb_torch_changes_nothing(cli, venv, tmp_path, monkeypatch, needs, said):
    (links := tmp_path / "links").mkdir()
    for name in ("torch", "torchaudio"):
        (record := site_packages(venv) / f"{name}-2.10.0+rocm.dist-info").mkdir()
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 2.10.0+rocm\n")
    wheels = {"llamafactory-0.9.5": "helper", "helper-1": needs, "torch-99": "", "nvidia_cublas-1": ""}
    for stem, needed in wheels.items():
        name, version = stem.split("-")
        head = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        with zipfile.ZipFile(links / f"{stem}-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{stem}.dist-info/METADATA", head + (needed and f"Requires-Dist: {needed}\n"))
            wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    for name, value in {"CONFIG_FILE": os.devnull, "NO_INDEX": "1", "FIND_LINKS": links.as_uri()}.items():
        monkeypatch.setenv(f"PIP_{name}", value)
    answer = cli("finetune", "--python", venv, "--install")
    assert answer.code == 4 and said in answer.err.replace("_", "-") and "Nothing was changed" in answer.err
    assert {package.version for package in installed_packages(site_packages(venv)).values()} == {
        "2.10.0+rocm"
    }


def test_an_environment_without_torch_is_not_given_a_cuda_one(cli, venv, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    answer = cli("finetune", "--python", venv, "--install")
    assert answer.code == 3 and "needs torch," in answer.err
    answer = cli("finetune", "--python", venv, "--self-test")
    assert answer.code == 3 and "No module named 'torch'" in answer.err
