"""`python -m rocm_sdk`. As in the real SDK, the devel tree exists only once it is asked for."""

import os
import sys
import tarfile
from importlib.metadata import version
from pathlib import Path

from rocm_sdk import SITE


def unpack(packed: Path) -> None:
    """Has the real SDK's fault: where symlinks are refused, it ends at the first one without a word.

    tarfile then looks for the link's target, which reads the archive to its end.
    """
    with tarfile.open(packed) as archive:
        archive.extraction_filter = lambda member, _: member
        while member := archive.next():
            path = SITE / member.name
            if os.path.lexists(path) and not path.is_dir():
                path.unlink()
            if member.issym() and (path.parent / member.linkname).is_file():
                path.hardlink_to(path.parent / member.linkname)
            else:
                archive.extract(member, SITE)
    packed.unlink()


def devel_root() -> Path:
    if (family := os.environ.get("ROCM_SDK_TARGET_FAMILY")) and not family.startswith("gfx"):
        raise ValueError(f"ROCM_SDK_TARGET_FAMILY names {family}, which this release does not have")
    if (packed := SITE / "rocm_sdk_devel" / "_devel.tar").exists():
        unpack(packed)
    return SITE / "_rocm_sdk_devel"


if sys.argv[1] == "version":
    print(version("rocm"))
elif sys.argv[1] == "init":
    print(f"The stand-in devel tree is in {devel_root()}")
elif sys.argv[1] == "path":
    print(devel_root() / {"--root": "", "--bin": "bin", "--cmake": "lib/cmake"}[sys.argv[2]])
else:
    sys.exit(f"The stand-in has no command {sys.argv[1]}")
