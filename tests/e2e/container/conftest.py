"""A made-up /dev and stand-in engines. No real engine takes part."""

import os
import sys

import pytest

from builder.apps.container import devices
from builder.host import gpus

TOOL = [sys.executable, "-m", "builder", "container"]
# Runs the inner command on this machine, with each mount as a link.
ENGINE = """
import csv, os, sys, tempfile
words = sys.argv[1:]
if words[0] != "run":
    print(os.environ.get("ENGINE_VERSION", "Docker version 28"))
    sys.exit(os.environ.get("ENGINE_COMPLAINT") if words == ["version"] else 0)
root = tempfile.mkdtemp(dir=os.path.dirname(sys.argv[0]))
for word in words:
    if word.startswith("--mount="):
        mount = dict(field.partition("=")[::2] for field in next(csv.reader([word[8:]])))
        os.makedirs(os.path.dirname(root + mount["target"]), exist_ok=True)
        os.symlink(mount["source"], root + mount["target"])
inner = words[words.index("docker.io/rocm/pytorch:latest") + 1 :]
inner = [word.replace("/opt/rocm-build", root + "/opt/rocm-build") for word in inner]
os.execvp(inner[0], inner)
"""


@pytest.fixture(autouse=True)
def no_real_engine(monkeypatch, tmp_path):
    """No client may reach its default socket, or read the developer's settings."""
    for name in list(os.environ):
        if name.startswith(("DOCKER_", "CONTAINER_")):
            monkeypatch.delenv(name)
    for name in ("DOCKER_HOST", "CONTAINER_HOST"):
        monkeypatch.setenv(name, f"unix://{tmp_path}/none")
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "docker-config"))


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """A processor, its own graphics and two like cards. Returns the /dev folder."""
    dev, sysfs = tmp_path / "dev", tmp_path / "sys"
    (dev / "dri").mkdir(parents=True)
    (dev / "kfd").touch()
    for node, version, minor in [(0, 0, 0), (1, 100306, 130), (2, 110000, 128), (10, 110000, 129)]:
        folder = sysfs / f"class/kfd/kfd/topology/nodes/{node}"
        folder.mkdir(parents=True)
        facts = f"simd_count {minor}\ngfx_target_version {version}\ndrm_render_minor {minor}\n"
        (folder / "properties").write_text(facts)
        if minor:
            (dev / f"dri/renderD{minor}").touch()
    for file in [dev / "kfd", *dev.glob("dri/*")]:
        file.chmod(0o660)
        os.chown(file, -1, render_group())
    monkeypatch.setattr(devices, "DEV", dev)
    monkeypatch.setattr(gpus, "SYSFS", sysfs)
    return dev


def render_group():
    return 4242 if os.getuid() == 0 else os.getgid()


@pytest.fixture
def engines(monkeypatch, tmp_path):
    """Stand-ins for both programs, first on PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("docker", "podman"):
        (folder / name).write_text(f"#!{sys.executable} -IS\n{ENGINE}")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    return folder


def values(words, flag):
    return [word.partition("=")[2] for word in words if word.startswith(f"{flag}=")]
