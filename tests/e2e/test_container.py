"""container. No engine takes part: the real clients talk to a stand-in API, and a venv plays the image."""

import contextlib
import http.server
import json
import os
import platform
import shlex
import shutil
import signal
import socketserver
import subprocess
import sys
import sysconfig
import tempfile
import threading
from pathlib import Path

import pytest

from builder import cli as command_line
from builder.apps.container import devices
from builder.config.lock import Pin
from builder.host import files, gpus
from builder.rehearsal.packages import serve_wheel
from builder.wheels.bundle import BundleFile, Manifest, write_bundle
from tests import real_packages

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="containers are for Linux")

TOOL = [sys.executable, "-m", "builder", "container"]
AWKWARD = ["my models", "a,readonly", "12:30", "x:ro", 'say "hi"', "it's $HOME; 显卡", "k=v"]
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


@pytest.fixture
def printed(cli, machine, engines):
    def words(*arguments):
        answer = cli("container", *arguments)
        assert answer.code == 0, answer.err
        return shlex.split(answer.out)

    return words


def values(words, flag):
    return [word.partition("=")[2] for word in words if word.startswith(f"{flag}=")]


class Api(http.server.BaseHTTPRequestHandler):
    """Answers a client's greeting, notes what it asks to have created, and declines."""

    def reply(self, status, document):
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Api-Version", "1.44")
        self.send_header("Ostype", "linux")
        self.end_headers()
        if self.command != "HEAD":
            with contextlib.suppress(ConnectionError):  # a greeting's body may go unread
                self.wfile.write(body)

    def do_GET(self):
        self.reply(200, {"Version": "28.0.0", "ApiVersion": "1.44", "Os": "linux"})

    do_HEAD = do_GET

    def do_POST(self):
        assert "/containers/create" in self.path
        self.server.created.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        # Not 404, at which the client would ask for a pull.
        self.reply(500, {"message": "the stand-in creates nothing"})

    def log_message(self, *_):
        pass


@pytest.fixture
def docker():
    if not shutil.which("docker") or "podman" in subprocess.check_output(["docker", "--version"], text=True):
        pytest.skip("no docker client is on PATH")


@pytest.fixture
def created(docker, monkeypatch):
    """The create requests that the real docker client sends."""
    # A socket's path has room for about 100 bytes, which tmp_path can exceed.
    with (
        tempfile.TemporaryDirectory() as folder,
        socketserver.ThreadingUnixStreamServer(f"{folder}/api", Api) as server,
    ):
        server.created = []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/api")
        yield server.created
        server.shutdown()


def test_the_real_client_sends_what_was_meant(cli, machine, created, tmp_path):
    for name in AWKWARD:
        (tmp_path / name).mkdir()
    mounts = [*(f"--mount={name}" for name in AWKWARD), '--mount=12:30:/in, "side":1:ro']
    program = ["python3", "-c", "print('a b')"]
    answer = cli("container", "--run", "--gpu=1", "--ptrace", "--option=--user=7:8", *mounts, "--", *program)
    assert answer.code == 3 and "docker could not start the container" in answer.err
    [request] = created
    host = request["HostConfig"]
    assert (request["Image"], request["Cmd"]) == ("docker.io/rocm/pytorch:latest", program)
    assert (request["WorkingDir"], request["User"]) == ("/workspace/my models", "7:8")
    assert [(m["Source"], m["Target"], m.get("ReadOnly", False)) for m in host["Mounts"]] == [
        *((str(tmp_path / name), f"/workspace/{name}", False) for name in AWKWARD),
        (str(tmp_path / "12:30"), '/in, "side":1', True),
    ]
    assert [d["PathOnHost"] for d in host["Devices"]] == [f"{machine}/kfd", f"{machine}/dri/renderD128"]
    assert host["GroupAdd"] == [str(render_group())]
    assert [name.removeprefix("CAP_") for name in host["CapAdd"]] == ["SYS_PTRACE"]
    assert host["SecurityOpt"] == ["seccomp=unconfined"]
    assert (host["ShmSize"], host["AutoRemove"], host["Init"]) == (8 << 30, True, True)


def test_a_shell_gives_the_printed_line_to_the_real_client(cli, machine, created, tmp_path):
    (folder := tmp_path / """it's "a, b": $HOME""").mkdir()
    line = cli("container", "--verify", "--shm=host", "--mount", folder).out
    assert not created
    subprocess.run(["sh", "-c", line], capture_output=True)
    [request] = created
    host = request["HostConfig"]
    assert host["Mounts"][0]["Source"] == str(folder)
    assert [mount["ReadOnly"] for mount in host["Mounts"][1:]] == [True, True]
    assert [d["PathOnHost"] for d in host["Devices"]] == [f"{machine}/kfd", f"{machine}/dri"]
    assert (host["IpcMode"], request["Cmd"][-1]) == ("host", "--verify=gpu")
    assert not (host["CapAdd"] or host["SecurityOpt"] or host["Privileged"])


@contextlib.contextmanager
def terminal():
    ours, theirs = os.openpty()
    with os.fdopen(ours, "rb", 0), os.fdopen(theirs, "r+b", 0) as end:
        yield end


def test_the_real_client_gets_the_terminal_if_there_is_one(created):
    with terminal() as end:
        for stdin in (end, subprocess.DEVNULL):
            subprocess.run([*TOOL, "--run", "--gpu=none"], stdin=stdin, stdout=end, stderr=subprocess.DEVNULL)
    assert [(r["Tty"], r["OpenStdin"], r["Cmd"]) for r in created] == [
        (True, True, ["bash"]),
        (False, True, ["bash"]),
    ]


def test_an_engine_that_is_not_running(cli, docker):
    answer = cli("container", "--run", "--gpu=none")
    assert answer.code == 3 and "does not answer" in answer.err and "systemctl start docker" in answer.err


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
        wheel("torch", "2.10.0", torch): "built",
        wheel("rocm-sdk-core", "7.14.0", {"_rocm_core.py": b""}): "rocm",
        wheel("helper", "1.0", {"helper.py": b""}): "dependency",
    }
    fields = {
        **dict.fromkeys(["id", "created", "tool_version", "toolchain"], "0"),
        "stand_in": False,
        "targets": ["gfx1100"],
        "python": sysconfig.get_python_version(),
        "platform": sysconfig.get_platform(),
        "pins": {"rocm": Pin(origin="", ref="", resolved="7.14.0", stamp="0" * 14)},
        "requirements": ["helper"],
        "files": [
            BundleFile(name=path.name, role=role, sha256=files.sha256(path), size=path.stat().st_size)
            for path, role in wheels.items()
        ],
    }
    return write_bundle(folder, Manifest(**fields | changes), {p.name: p for p in wheels}, "test").folder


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
    wanted = {"hip-build": "pass", "native-bf16": "warn", "gpu-matmul": "fail", "gpu-tested": "fail"}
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
