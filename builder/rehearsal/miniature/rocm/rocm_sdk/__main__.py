"""`python -m rocm_sdk`. As in the real SDK, the devel tree exists only once it is asked for."""

import os
import sys
import sysconfig
import zipfile
from importlib.metadata import version
from pathlib import Path


def devel_root() -> Path:
    if (family := os.environ.get("ROCM_SDK_TARGET_FAMILY")) and not family.startswith("gfx"):
        raise ValueError(f"ROCM_SDK_TARGET_FAMILY names {family}, which this release does not have")
    site = Path(sysconfig.get_path("purelib"))
    root = site / "_rocm_sdk_devel"
    if not (root / "expanded").exists():
        with zipfile.ZipFile(site / "rocm_sdk_devel" / "devel.zip") as archive:
            for member in archive.infolist():
                Path(archive.extract(member, root)).chmod(0o755)
        (root / "expanded").touch()
    return root


if sys.argv[1] == "version":
    print(version("rocm"))
elif sys.argv[1] == "init":
    print(f"The stand-in devel tree is in {devel_root()}")
elif sys.argv[1] == "path":
    print(devel_root() / {"--root": "", "--bin": "bin", "--cmake": "lib/cmake"}[sys.argv[2]])
else:
    sys.exit(f"The stand-in has no command {sys.argv[1]}")
