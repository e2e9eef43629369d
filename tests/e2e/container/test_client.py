"""What the real docker client makes of the command, as a stand-in API receives it."""

import contextlib
import http.server
import json
import os
import shutil
import socketserver
import subprocess
import sys
import tempfile
import threading

import pytest

from tests.e2e.container.conftest import TOOL, render_group

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="containers are for Linux")

AWKWARD = ["my models", "a,readonly", "12:30", "x:ro", 'say "hi"', "it's $HOME; 显卡", "k=v"]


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
