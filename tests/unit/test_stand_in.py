import json
import subprocess
import sys

import pytest

from builder.rehearsal.templates import read_template
from builder.therock.revisions import find_revision, known_revisions


@pytest.mark.parametrize(
    ("ref", "flag", "accepted"),
    [
        ("therock-7.14", "--enable-pytorch-flash-attention-windows", True),
        ("therock-7.14", "--release-type=ci", False),
        ("89553ce3746e", "--release-type=ci", True),
        ("89553ce3746e", "--enable-pytorch-flash-attention-windows", False),
        ("therock-7.12", "--rocm-extras=device-gfx1150", False),
    ],
)
def test_the_stand_in_refuses_what_the_revision_refuses(tmp_path, ref, flag, accepted):
    (tmp_path / "stand_in.py").write_bytes(read_template("therock")["stand_in.py"])
    (tmp_path / "flags.json").write_text(json.dumps(find_revision(ref).flags))
    argv = [sys.executable, "-c", "import stand_in; stand_in.parse('build_prod_wheels.py')", "build", flag]
    assert (subprocess.run(argv, cwd=tmp_path, capture_output=True).returncode == 0) == accepted


@pytest.mark.parametrize("revision", known_revisions(), ids=lambda revision: revision.name)
def test_the_recorded_flags_are_the_real_ones(real_therock, tmp_path, revision):
    from builder.therock.scripts import Scripts

    subprocess.run(["git", "clone", "--quiet", "--shared", "--no-checkout", real_therock, "t"], check=True)
    subprocess.run(
        ["git", "checkout", "--quiet", revision.commit, "--", "external-builds"], cwd="t", check=True
    )
    assert set(Scripts(tmp_path / "t").read_build_flags({})) - {"--help"} == set(
        revision.flags["build_prod_wheels.py build"].split()
    )
