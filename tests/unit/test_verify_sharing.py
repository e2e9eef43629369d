"""Checks share a process, and a fault in one still fails that one alone."""

import sys
from pathlib import Path

import pytest

from builder.verify.runner import Request, verify

# Its three optional parts run BODY, then answer rightly.
TORCH = """
import os, sys, time, types
with open(os.environ["STARTS"], "a") as starts:
    starts.write(".")
seen = []

def part(name, answer):
    def call(*arguments):
        seen.append(name)
        BODY
        return answer
    return call

def module(name, **members):
    sys.modules[name] = types.SimpleNamespace(__spec__=name, **members)

def tensor(values):
    return types.SimpleNamespace(to=lambda device: None, tolist=lambda: values)

module("torch.distributed", is_available=part("distributed", False))
module("torchvision"), module("torchaudio")
module("torchvision.ops", nms=part("torchvision", tensor([1, 2])))
module("torchaudio.functional", lfilter=part("torchaudio", tensor([1, 0.5, 0.25, 0.125])))
"""
IDS = ["imports", "distributed", "torchvision", "torchaudio"]


def run(folder, body, timeout=120):
    (folder / "torch.py").write_text(TORCH.replace("BODY", body))
    changes = {"PYTHONPATH": str(folder), "STARTS": str(folder / "starts")}
    checks = verify(Request(Path(sys.executable), changes, IDS), timeout=timeout).checks
    return {check.id: check.detail for check in checks if check.status == "fail"}


def test_a_healthy_torch_is_imported_once(tmp_path):
    assert run(tmp_path, "print('noise' * 100_000, end='', file=sys.stderr)") == {}
    assert (tmp_path / "starts").read_text() == "."


@pytest.mark.parametrize(
    ("fault", "detail"),
    [
        ("print('last words', flush=True); os._exit(3)", "exited 3 without an answer: last words"),
        ("raise RuntimeError('HIP error')", "RuntimeError: HIP error"),
        ("return tensor([0])", "nms gave [0], not [1, 2]"),
        ("input()", "EOFError: EOF when reading a line"),
    ],
)
def test_a_fault_fails_its_own_check_alone(tmp_path, fault, detail):
    assert run(tmp_path, f"if 'torchvision' in seen: {fault}") == {"torchvision": detail}


def test_a_hang_fails_its_own_check_alone(tmp_path):
    failed = run(tmp_path, "if 'torchvision' in seen: time.sleep(600)", timeout=8)
    assert failed == {"torchvision": "hung: no answer within 8 seconds"}


def test_a_crash_that_needs_an_earlier_check_is_reported_as_such(tmp_path):
    failed = run(tmp_path, "if seen == ['distributed', 'torchvision']: os._exit(3)")
    assert failed == {
        "torchvision": "works alone, but not after the checks before it: exited 3 without an answer"
    }
