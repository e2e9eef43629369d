"""Each check that holds everywhere, passing and not. tests/windows has the rest."""

import os
import shutil
import sys
import sysconfig
import zipfile
from dataclasses import replace

import pytest

from builder.config.options import gather
from builder.config.plan import resolve_plan
from builder.diagnose import machine_checks
from builder.diagnose.doctor import examine
from builder.host import gpus, machine
from builder.host.machine import GIB
from builder.host.privacy import without_user_name

linux_only = pytest.mark.skipif(sys.platform == "win32", reason="a check for Linux")


@pytest.fixture
def status(tmp_path):
    def of(check, recipe="", python=None, **options):
        (tmp_path / "r.toml").write_text(recipe)
        plan = resolve_plan(
            gather({"target": ["gfx1150"], "recipe": "r.toml", "workspace": "/rb-none", **options})
        )
        [found] = [
            c for c in examine(replace(plan, python=replace(plan.python, **(python or {})))) if c.id == check
        ]
        assert bool(found.fix) == (found.status in ("warn", "fail"))
        return found.status

    return of


def test_python(status):
    assert (status("python-version"), status("python-version", python={"version": (3, 9, 1)})) == (
        "pass",
        "fail",
    )
    assert (status("python-bits"), status("python-bits", python={"bits": 32})) == ("pass", "fail")


def test_a_python_without_headers_or_venv_fails(status, monkeypatch, tmp_path):
    assert (status("python-headers"), status("python-venv")) == ("pass", "pass")
    get_path = sysconfig.get_path
    monkeypatch.setattr(sysconfig, "get_path", lambda name: get_path(name).replace("nclude", "nowhere"))
    monkeypatch.setitem(sysconfig.get_config_vars(), "INCLUDEPY", str(tmp_path))
    monkeypatch.setitem(sys.modules, "venv", None)
    assert (status("python-headers"), status("python-venv")) == ("fail", "fail")


def test_git(status, monkeypatch):
    assert status("git") == "pass"
    monkeypatch.setenv("PATH", "")
    assert status("git") == "fail"


def test_ninja(status):
    assert (status("ninja"), status("ninja", 'ninja = "nowhere"')) == ("pass", "fail")


def test_workspace(status, tmp_path):
    found = [status("workspace", workspace=folder) for folder in ("/rb-none", "/rb none", str(tmp_path))]
    assert found == ["pass", "warn", "fail"]


@pytest.mark.parametrize(("gibibytes", "expected"), [(45, "pass"), (30, "warn"), (5, "fail")])
def test_disk(status, monkeypatch, gibibytes, expected):
    monkeypatch.setattr(machine, "free_disk", lambda path: gibibytes * GIB)
    assert status("disk") == expected
    assert status("disk", 'skip_checks = ["disk"]') == "not-run"


@pytest.mark.parametrize(("gibibytes", "expected"), [(8, "pass"), (7, "warn"), (2, "fail")])
def test_memory(status, monkeypatch, gibibytes, expected):
    monkeypatch.setattr(machine, "installed_memory", lambda: (gibibytes * GIB, 0))
    assert status("memory") == expected


def test_compiler_cache(status, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    recipes = [
        "",
        "compiler_cache = false",
        "compiler_cache = 'sccache'",
        *(f"[env]\nCMAKE_CXX_COMPILER_LAUNCHER = '{name}'" for name in (sys.executable, "no-such-cache")),
    ]
    assert [status("compiler-cache", recipe) for recipe in recipes] == [
        "warn",
        "not-run",
        "fail",
        "pass",
        "fail",
    ]


@pytest.mark.parametrize(
    ("present", "expected"),
    [(["gfx1150"], "pass"), ([], "warn"), (["gfx1100"], "warn"), (["gfx1036", "gfx1150"], "warn")],
)
def test_gpu(status, monkeypatch, present, expected):
    monkeypatch.setattr(gpus, "find_devices", lambda: [gpus.Device("Radeon", target) for target in present])
    assert status("gpu") == expected


@pytest.mark.parametrize(
    ("torch", "therock", "expected"),
    [("2.10", "therock-7.14", "pass"), ("2.10", "main", "warn"), ("2.14", "therock-7.14", "fail")],
)
def test_therock_revision(status, torch, therock, expected):
    assert status("therock-revision", torch=torch, therock_ref=therock) == expected


@linux_only
def test_compiler(status):
    assert (status("compiler"), status("compiler", '[env]\nCXX = "no-such-c++"')) == ("pass", "fail")


@linux_only
def test_programs_are_looked_for_as_the_build_will(status, tmp_path):
    (tmp_path / "c++").symlink_to(shutil.which("false"))
    assert status("compiler", f"[env]\nPATH = '{tmp_path}'") == "fail"
    assert status("compiler", "[env]\nCC = 'nowhere'") == "fail"
    assert status("compiler-cache", "[env]\nCMAKE_C_COMPILER_LAUNCHER = 'nowhere'") == "fail"


@linux_only
def test_kfd(status, monkeypatch, tmp_path):
    monkeypatch.setattr(machine_checks, "KFD", device := tmp_path / "kfd")
    assert status("kfd") == "warn"
    device.touch()
    assert status("kfd") == "pass"
    access = os.access  # root may open anything, so the refusal is played
    monkeypatch.setattr(os, "access", lambda path, mode: path != device and access(path, mode))
    assert status("kfd") == "warn"


def test_all_problems_come_at_once_without_the_users_name(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("USERNAME", "Ada Lovelace")
    options = [
        "--torch",
        "2.14",
        "--therock-ref",
        "therock-7.14",
        "--workspace",
        tmp_path / "Ada Lovelace" / "w",
    ]
    answer = cli("doctor", *options, "--report", "--json")
    assert answer.code == 3 and not answer.json["ok"]
    assert {"git", "therock-revision"} <= {c["id"] for c in answer.json["checks"] if c["status"] == "fail"}
    with zipfile.ZipFile("rocm-build-report.zip") as report:
        contents = "".join(report.read(name).decode() for name in report.namelist())
    assert "<user>" in contents and "Lovelace" not in contents + answer.out + answer.err


def test_a_user_name_goes_in_each_of_its_spellings(monkeypatch):
    monkeypatch.setenv("USERNAME", "张 三")
    text = "C:\\Users\\张 三\\x file:///D:/%E5%BC%A0%20%E4%B8%89/y C:\\USERS\\ZHANGS~1\\z /home/bob/a"
    assert (
        without_user_name(text)
        == "C:\\Users\\<user>\\x file:///D:/<user>/y C:\\USERS\\<user>\\z /home/<user>/a"
    )
