"""The command that container prints, and what it refuses."""

import os
import platform
import shlex
import shutil
import sys

import pytest

from tests.e2e.container.conftest import render_group, values

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="containers are for Linux")


@pytest.fixture
def printed(cli, machine, engines):
    def words(*arguments):
        answer = cli("container", *arguments)
        assert answer.code == 0, answer.err
        return shlex.split(answer.out)

    return words


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ([], ["dri"]),
        (["ALL"], ["dri"]),
        (["0"], ["dri/renderD130"]),
        (["2, 0"], ["dri/renderD129", "dri/renderD130"]),
        (["GFX1100"], ["dri/renderD128", "dri/renderD129"]),
        (["renderD129"], ["dri/renderD129"]),
        (["/dev/dri/renderD130", "gfx1036", "1"], ["dri/renderD128", "dri/renderD130"]),
        (["none"], []),
    ],
)
def test_each_gpu_selection(printed, machine, wanted, expected):
    words = printed(*(f"--gpu={word}" for word in wanted))
    assert values(words, "--device") == [f"{machine}/{name}" for name in expected and ["kfd", *expected]]
    assert values(words, "--group-add") == ([str(render_group())] if expected else [])
    assert not values(words, "--env") and not values(words, "--cap-add")
    assert "--tty" in words and words[-1] == "bash"


def test_rootless_podman_keeps_the_users_groups(printed, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    assert values(printed("--engine=podman"), "--group-add") == [str(render_group())]
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert values(printed("--engine=podman"), "--group-add") == ["keep-groups"]
    assert values(printed(), "--group-add") == [str(render_group())]
    monkeypatch.setenv("ENGINE_VERSION", "podman version 5.0")
    assert printed()[0] == "docker" and values(printed(), "--group-add") == ["keep-groups"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--gpu=3"], "0 is gfx1036 at renderD130; 1 is gfx1100 at renderD128"),
        (["--gpu=none,0"], "by itself"),
        (["--gpu="], "matches no GPU"),
        (["--mount=absent:/data"], "names no file or folder"),
        (["--mount=dev:relative"], "starts with a slash"),
        (["--mount=:/data"], "names no file or folder"),
        (["--mount=dev:/"], "the image itself"),
        (["--mount=dev:/a", "--mount=sys://a/"], "would be at /a"),
        (["--mount=dev:/a "], "ends in a space"),
        (["--shm=8"], "not a size"),
        (["--image=--privileged"], "not an image's name"),
        (["--engine=lxc"], "Unknown engine"),
        (["--option=8888:8888"], "not a flag"),
        (["--verify", "ls"], "both given"),
        (["--bundle=dev"], "not a bundle"),
    ],
)
def test_bad_input(cli, machine, engines, arguments, message):
    answer = cli("container", *arguments)
    assert (answer.code, answer.out) == (2, "") and message in answer.err


def refusal(cli, *arguments):
    answer = cli("container", "--json", *arguments)
    assert answer.code == 3
    return "{message} {hint}".format(**answer.json["error"])


def test_missing_devices(cli, machine, engines):
    (machine / "dri/renderD128").unlink()
    assert "renderD128 is missing" in refusal(cli, "--gpu=1")
    shutil.rmtree(machine / "dri")
    assert "renderD* is missing" in refusal(cli)
    (machine / "kfd").unlink()
    assert "kfd is missing" in refusal(cli) and "modprobe amdgpu" in refusal(cli)
    (machine / "dxg").touch()
    assert "WSL" in refusal(cli)


def test_a_missing_group(cli, machine, engines, monkeypatch):
    # The tests may run as root, whom no file refuses.
    access = os.access
    monkeypatch.setattr(os, "access", lambda path, mode: path != machine / "kfd" and access(path, mode))
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert "usermod -aG" in refusal(cli, "--engine=podman")
    with_docker = cli("container")
    assert with_docker.code == 0 and "kfd belongs to the group" in with_docker.err
    (machine / "kfd").chmod(0o600)
    assert "groupadd" in refusal(cli, "--engine=podman")
    monkeypatch.setenv("ENGINE_COMPLAINT", "permission denied while trying to connect")
    assert "usermod -aG docker" in refusal(cli, "--run")


def test_a_missing_engine(cli, printed, engines, monkeypatch):
    monkeypatch.setenv("PATH", str(engines))
    (engines / "docker").unlink()
    assert printed()[0] == "podman"
    assert "PATH has no docker." in refusal(cli, "--engine=docker")
    (engines / "podman").unlink()
    assert "no docker and no podman" in refusal(cli)


def test_windows(cli, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    assert "this is Windows" in refusal(cli)
