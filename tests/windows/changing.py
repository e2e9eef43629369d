"""Changes to the Windows machine that last for one test."""

import contextlib
import shutil

from tests.windows.wine import CCACHE, DRIVE


@contextlib.contextmanager
def changed(path, content):
    """None removes the file for a while."""

    def put(data):
        path.unlink() if data is None else path.write_bytes(data)

    original = path.read_bytes() if path.exists() else None
    put(content)
    try:
        yield
    finally:
        put(original)


@contextlib.contextmanager
def renamed(path, name):
    moved = path.rename(path.with_name(name))
    try:
        yield
    finally:
        moved.rename(path)


def strawberry_prompt():
    """Strawberry Perl puts a ccache on PATH, beside the gcc that builds must not see."""
    folder = DRIVE / "rb-perl" / "Strawberry" / "c" / "bin"
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(CCACHE, folder)
    return {"WINEPATH": "C:\\rb-perl\\Strawberry\\c\\bin;C:\\git"}
