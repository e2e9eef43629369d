"""Which of a tree's files its hipify script can be concerned with."""

import re
from pathlib import Path

from builder.engine.fingerprint import digest
from builder.sources import provenance, saving

_SCRIPT = "tools/amd_build/build_amd.py"
_OWN_FOLDERS = ("tools/amd_build/", "torch/utils/hipify/")
_LEFT_ALONE = (".py", ".pyi", ".md", ".rst")
"""Unless the script names the file, as torch's does three of Inductor's."""


class HipifyScript:
    def __init__(self, root: Path) -> None:
        found = (path for folder in _OWN_FOLDERS for path in saving.files_below(root, folder))
        self.files = [path for path in found if path.endswith(".py") and (root / path).is_file()]
        """The script and its modules, as the tree has them now: with fixups and hand edits."""
        self.identity = digest({path: digest((root / path).read_bytes()) for path in self.files})
        self._text = (root / _SCRIPT).read_text("utf-8", "replace") if _SCRIPT in self.files else ""
        self._endings = tuple(f"/{name}" for name in re.findall(r"""["']([\w./-]+\.\w+)["']""", self._text))

    def names(self, path: str) -> bool:
        """The script may fail where such a file is missing."""
        return f"/{path}".endswith(self._endings) and path not in self.files

    def enters(self, submodule: Path) -> bool:
        """Hipify passes over third_party, but for the projects that the script mentions."""
        return bool(re.search(rf"\b{re.escape(submodule.name)}\b", self._text))

    def may_read(self, path: str) -> bool:
        return self.names(path) or not (path.endswith(_LEFT_ALONE) or provenance.in_hip_folder(path))
