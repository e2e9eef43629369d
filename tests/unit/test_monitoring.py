"""The lines here have the form that torch 2.6 and TheRock's build script print."""

import pytest

from builder.errors import StageError
from builder.monitoring.configure import ConfigureWatcher
from builder.monitoring.variables import VariableWatcher

FINISHED = "-- Build files have been written to: /w/2.10/torch/build\n"


def summary(targets="gfx1150", rocm="ON", flash="ON", distributed="ON"):
    return (
        f"Building PyTorch for GPU arch: {targets}\n"
        f"--   USE_ROCM              : {rocm}\n"
        f"--     USE_FLASH_ATTENTION : {flash}\n"
        f"--   USE_DISTRIBUTED       : {distributed}\n"
        "--   USE_ROCM_KERNEL_ASSERT : OFF\n"
    )


class Configure:
    def __init__(self, targets=("gfx1150",), wanted=("USE_DISTRIBUTED", "USE_FLASH_ATTENTION"), demanded=()):
        self.notices, self.verdicts = [], []
        self.watcher = ConfigureWatcher(targets, wanted, demanded, self.notices.append, self.verdicts.append)

    def prints(self, text):
        for line in text.encode().splitlines(keepends=True):
            self.watcher(line)
        return self


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_good_configure_is_accepted_in_silence(line_end):
    text = summary(targets="gfx1151;gfx1150") + FINISHED
    configure = Configure(targets=("gfx1150", "gfx1151")).prints(text.replace("\n", line_end))
    assert configure.verdicts == [True]
    assert configure.notices == []


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("decided", "named"),
    [({"rocm": "OFF"}, "CPU only"), ({"targets": "gfx900;gfx1150"}, "gfx900"), ({"flash": "0"}, "flash")],
)
def test_a_configure_that_lost_something_essential_ends_the_build(decided, named, line_end):
    configure = Configure(demanded=["USE_FLASH_ATTENTION"])
    with pytest.raises(StageError, match=named):
        configure.prints((summary(**decided) + FINISHED).replace("\n", line_end))
    assert configure.verdicts == [False]


def test_a_lost_default_is_reported_once_and_the_build_goes_on():
    configure = Configure().prints(summary(distributed="OFF") + FINISHED + FINISHED)
    assert len(configure.notices) == 1
    assert "torch.distributed" in configure.notices[0]


def test_what_was_not_wanted_is_not_missed():
    assert Configure(wanted=()).prints(summary(flash="OFF", distributed="0") + FINISHED).notices == []


def test_a_configure_that_fails_is_not_accepted():
    assert Configure().prints(summary() + "-- Configuring incomplete, errors occurred!\n").verdicts == []


@pytest.mark.parametrize(
    "line",
    [
        "ninja: error: build.ninja:35: loading 'CMakeFiles/rules.ninja': No such file or directory\n",
        "ninja: error: rebuilding 'build.ninja': subcommand failed\n",
    ],
)
def test_build_files_that_ninja_refuses_are_not_used_again(line):
    assert Configure().prints(line).verdicts == [False]


@pytest.mark.parametrize(
    ("name", "wanted", "used", "is_reported"),
    [
        ("USE_FFMPEG", "0", "1", True),
        ("USE_FFMPEG", "ON", "1", False),
        ("CXXFLAGS", "-march=native", " -Wno-error", True),
        ("CXXFLAGS", "-march=native", "-march=native -Wno-error", False),
        ("CXX", "g++", "clang++", True),
        ("API_TOKEN", "hunter2hunter2", "other", False),
    ],
)
def test_a_variable_that_the_script_replaces_is_reported_once(name, wanted, used, is_reported):
    notices = []
    watcher = VariableWatcher({name: wanted}, notices.append)
    for line in 2 * [":: Env:", "  USE_ROCM=1", f"  {name}={used}", "running bdist_wheel", f"  {name}=x"]:
        watcher(f"{line}\r\n".encode())
    assert len(notices) == is_reported
    assert all(f"{name}={used}" in notice for notice in notices)
