"""What runs inside the container. A venv plays the image."""

import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from builder import cli as command_line
from builder.rehearsal.packages import serve_wheel
from tests import real_packages
from tests.e2e.container.conftest import TOOL, values
from tests.synthetic_bundles import write_test_bundle

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="containers are for Linux")


def test_a_commands_input_output_and_exit_code_pass_through(engines):
    done = subprocess.run(
        [*TOOL, "--run", "--gpu=none", "--json", "--", "sh", "-c", "cat; exit 42"],
        input="typed text",
        capture_output=True,
        text=True,
    )
    assert done.returncode == json.loads(done.stdout)["exit_code"] == 42 and "typed text" in done.stderr


def test_the_container_ends_with_the_tool(engines):
    argv = [*TOOL, "--run", "--gpu=none", "--", "sh", "-c", "echo up; exec sleep 600"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as tool:
        assert tool.stdout.readline() == b"up\n"
        tool.terminate()
        assert tool.wait() == 128 + signal.SIGTERM


@pytest.fixture
def image(engines, tmp_path, monkeypatch):
    """A Python with neither the tool, its dependencies nor pip. Returns its site-packages."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "image"], check=True)
    monkeypatch.setenv("PATH", f"{tmp_path}/image/bin:{os.environ['PATH']}")
    return next(tmp_path.glob("image/lib/*/site-packages"))


def wheel(name, version, content):
    serve_wheel(Path("index"), name, version, content)
    return next(Path("index", name).glob(f"*-{version}-*.whl"))


def make_bundle(folder, **changes):
    torch = {"torch/__init__.py": b"import helper, _rocm_core\nWHOSE = 'ours'"}
    wheels = {
        "built": wheel("torch", "2.10.0", torch),
        "rocm": wheel("rocm-sdk-core", "7.14.0", {"_rocm_core.py": b""}),
        "dependency": wheel("helper", "1.0", {"helper.py": b""}),
    }
    here = {"python": sysconfig.get_python_version(), "platform": sysconfig.get_platform()}
    return write_test_bundle(folder, wheels, targets=["gfx1100"], requirements=["helper"], **here | changes)


def test_a_bundle_replaces_the_images_torch(cli, image, tmp_path, monkeypatch):
    for name in ("torch", "torchvision"):
        shutil.unpack_archive(wheel(name, "9", {f"{name}.py": b""}), image, "zip")
    monkeypatch.setenv("LD_LIBRARY_PATH", "/opt/rocm/lib:/other")
    code = "import os, torch; open('seen', 'w').write(torch.WHOSE + os.environ['LD_LIBRARY_PATH'])"
    bundle = make_bundle(tmp_path / "a bundle, v1:2")
    answer = cli("container", "--run", "--gpu=none", "--bundle", bundle, "--", "python3", "-c", code)
    assert answer.code == 0 and "has not passed its smoke tests" in answer.err
    assert Path("seen").read_text() == "ours/other"
    assert not (image / "torch.py").exists() and not (image / "torchvision.py").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"python": "3.9"}, "an --image whose tag has py3.9"),
        ({"platform": "win-amd64"}, "Build a bundle on Linux"),
        ({"stand_in": True}, "--allow-stand-in"),
        ({}, "does not match its SHA-256"),
    ],
)
def test_a_bundle_that_does_not_fit(capfd, image, tmp_path, changes, message):
    bundle = make_bundle(tmp_path / "bundle", **changes)
    if not changes:
        next(bundle.glob("torch*")).write_bytes(b"cut short")
    assert command_line.run(["container", "--run", "--gpu=none", "--bundle", str(bundle)]) == 2
    assert message in capfd.readouterr().err and not list(image.iterdir())


LISTS_A_GPU = """
from types import SimpleNamespace as Thing
__version__, _C, version = "2.10.0", Thing(_cuda_getArchFlags=lambda: "gfx1030"), Thing(hip="7.2", cuda=None)
card = Thing(name="Radeon", gcnArchName="gfx1030", total_memory=1 << 34)
cuda = Thing(is_available=lambda: True, device_count=lambda: 1, get_device_properties=lambda index: card)
"""


def test_verify_judges_a_gpu_without_the_tools_dependencies(cli, machine, image):
    (image / "torch.py").write_text(LISTS_A_GPU)
    answer = cli("container", "--run", "--verify", "--gpu=gfx1100", "--json")
    status = {check["id"]: check["status"] for check in answer.json["checks"]}
    assert answer.code == 5 and values(answer.json["command"], "--env") == ["ROCR_VISIBLE_DEVICES=0,1"]
    # This torch lists a device, and can do no sums.
    wanted = {"hip-build": "pass", "native-bf16": "warn", "cpu-matmul": "fail", "gpu-tested": "fail"}
    assert status["gpu-matmul"] == "not-run"
    assert wanted.items() <= status.items()


def test_verify_on_real_torch(cli, engines, monkeypatch):
    real_packages.require()
    monkeypatch.setenv("PATH", f"{real_packages.CPU_TORCH_PYTHON.parent}:{os.environ['PATH']}")
    answer = cli("container", "--run", "--verify", "--gpu=none", "--json")
    status = {check["id"]: check["status"] for check in answer.json["checks"]}
    assert answer.code == 5 and [name for name in status if status[name] == "fail"] == ["hip-build"]
    assert (status["cpu-attention"], status["distributed"], status["gpu-matmul"]) == (
        "pass",
        "pass",
        "not-run",
    )
