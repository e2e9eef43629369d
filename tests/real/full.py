"""The full form: `python -m pytest -n0 -s tests/real/full.py`. The same command continues after any stop."""

import shutil
from collections import Counter

import pytest

from tests.real.root import outside
from tests.real.tier import RealBuild

KILL_AFTER_OBJECTS = (150, 600, 1250)


@pytest.fixture(scope="module")
def build(product):
    return RealBuild("full")


@pytest.fixture(scope="module")
def finished(build):
    for count in KILL_AFTER_OBJECTS:
        if len(build.compiled()) < count:
            killed = build.build(kill_when=lambda count=count: len(build.compiled()) >= count)
            assert killed.code < 0, killed.said
            with outside(build.notes / "kills.txt").open("a") as kills:
                print(len(build.compiled()), file=kills)
    run = build.build()
    assert run.code == 0, run.said
    # The benchmark edits this tree later, and its compiles are no repeats.
    if not outside(build.notes / "first-build.tsv").exists():
        shutil.copyfile(outside(build.notes / "compiled.tsv"), outside(build.notes / "first-build.tsv"))
    return run


def test_three_kills_repeat_no_object(build, finished):
    times_compiled = Counter(entry.output for entry in build.compiled("first-build.tsv"))
    assert len(outside(build.notes / "kills.txt").read_text().split()) >= 3
    assert len(times_compiled) > 1500
    assert [output for output, count in times_compiled.items() if count > 1] == []
