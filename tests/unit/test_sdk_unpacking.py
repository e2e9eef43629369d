"""The SDK's devel tree comes out whole where symlinks are refused, as on Windows without Developer Mode."""

import io
import os
import subprocess
import sys
import tarfile

import pytest

from builder.errors import StageError
from builder.therock.devel import complete
from tests.activities import quiet_activity
from tests.synthetic_wheels import write_wheel

TOP = "_rocm_sdk_devel"
# Text is the target of a link. In AMD's order: a folder's files, then its folders.
ENTRIES = {
    "__init__.py": b"",
    "bin/hipcc.exe": "../../_rocm_sdk_core/hipcc.exe",
    "lib/cmake/hip/hip-config.cmake": b"config",
    "llvm": "lib/llvm",
    "lib/llvm/bin/clang.exe": b"clang",
    "lib/llvm/bin/clang-cl.exe": "clang.exe",
    "include/hip.h": b"header",
    "include/again.h": "../llvm/bin/clang-cl.exe",
}
WHOLE = {
    "bin/hipcc.exe": b"hipcc",
    "include/hip.h": b"header",
    "include/again.h": b"clang",
    "llvm/bin/clang-cl.exe": b"clang",
    "lib/llvm/bin/clang-cl.exe": b"clang",
}


def refuse(*_, **__):
    raise OSError("A required privilege is not held by the client")


def archive_of(entries):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:xz") as archive:
        for name, content in entries.items():
            member = tarfile.TarInfo(f"{TOP}/{name}")
            if isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
            else:
                member.size = len(content)
            archive.addfile(member, io.BytesIO(content) if member.isfile() else None)
    return buffer.getvalue()


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "symlink", refuse)
    (tmp_path / "site" / "_rocm_sdk_core").mkdir(parents=True)
    (tmp_path / "site" / "_rocm_sdk_core" / "hipcc.exe").write_bytes(b"hipcc")
    return tmp_path / "site"


def completed(site, archive):
    """The log."""
    members = {"rocm_sdk_devel/_devel.tar.xz": archive}
    wheel = write_wheel(site.parent, "rocm_sdk_devel-7.14.0-py3-none-any", members)
    complete(wheel, site, quiet_activity(log := io.BytesIO()))
    return log.getvalue().decode()


def content(site):
    return {name: (site / TOP / name).read_bytes() for name in WHOLE if (site / TOP / name).is_file()}


@pytest.mark.parametrize("has_hard_links", [True, False])
def test_every_entry_of_the_archive_is_there_afterwards(site, monkeypatch, has_hard_links):
    if not has_hard_links:
        monkeypatch.setattr(os, "link", refuse)
    assert "checked against the 8 entries" in completed(site, archive_of(ENTRIES))
    assert content(site) == WHOLE


def test_a_whole_sdk_is_left_alone_with_its_edits(site):
    completed(site, archive_of(ENTRIES))
    (site / TOP / "include" / "hip.h").write_bytes(b"mended header")
    assert "had left out" not in completed(site, archive_of(ENTRIES))
    assert content(site)["include/hip.h"] == b"mended header"


@pytest.mark.parametrize("target", ["../../_rocm_profiler/tool", "odd", "..", "../../../outside"])
def test_a_link_with_nothing_to_copy_is_named_and_left_out(site, target):
    (site.parent / "outside").touch()
    assert "Left out" in completed(site, archive_of({**ENTRIES, "bin/odd": target}))
    assert not (site / TOP / "bin" / "odd").exists()
    assert content(site) == WHOLE


@pytest.mark.parametrize(
    "archive", [archive_of(ENTRIES)[:150], archive_of({"../../out": b""})], ids=["cut", "outside"]
)
def test_a_damaged_archive_is_an_error(site, archive):
    with pytest.raises(StageError, match="is damaged"):
        completed(site, archive)
    assert not (site.parent / "out").exists()


REAL_INIT = """
import os, sys
from pathlib import Path
from rocm_sdk._devel import _lock_and_expand
def refuse(*_, **__):
    raise OSError("A required privilege is not held by the client")
os.symlink = refuse
site = Path(sys.argv[1])
_lock_and_expand(site, site / "_devel.tar.xz", "r:xz", site / "RECORD", set())
"""


def test_what_amds_own_unpacking_leaves_out_is_added(real_therock, site, tmp_path):
    package = "therock-7.14:build_tools/packaging/python/templates/rocm/src"
    source = subprocess.check_output(["git", "archive", package], cwd=real_therock)
    with tarfile.open(fileobj=io.BytesIO(source)) as files:
        files.extractall(tmp_path, filter="data")
    archive = archive_of(ENTRIES)
    (site / "_devel.tar.xz").write_bytes(archive)
    subprocess.run([sys.executable, "-c", REAL_INIT, site], check=True)
    assert content(site) != WHOLE
    completed(site, archive)
    assert content(site) == WHOLE
