"""The SDK on Windows without Developer Mode."""

from builder.rehearsal.packages import serve_rocm
from tests.windows.wine import DRIVE

# Wine's own symlink call makes nothing and reports success, where Windows raises an OSError.
NO_PRIVILEGE = b"import os; os.symlink = lambda *_, **__: os.stat('')\n"


def test_the_sdk_comes_out_whole_where_symlinks_are_refused(windows, tmp_path):
    serve_rocm(tmp_path, "7.14.0", {}, core={"no_privilege.pth": NO_PRIVILEGE})
    run = windows.tool("rehearse", "--workspace", DRIVE / "rb-sdk", "--index-url", tmp_path, "--until", "sdk")
    root = DRIVE / "rb-sdk/2.10/venv/Lib/site-packages/_rocm_sdk_devel"
    assert "rocm-sdk init had left out 2 file(s)" in run.said
    assert (root / "lib/cmake/alias/stand-in.txt").is_file()
    assert (root / "lib/rocm_sysdeps/stand-in.txt").is_file()
