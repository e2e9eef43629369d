"""`python -m rocm_sdk`, with a devel tree made of links to Debian's ROCm."""

import json
import sys
import sysconfig
from importlib.metadata import version
from pathlib import Path


def devel_root():
    site = Path(sysconfig.get_path("purelib"))
    root = site / "_rocm_sdk_devel"
    (root / "lib" / "rocm_sysdeps").mkdir(parents=True, exist_ok=True)
    for name, target in json.loads((site / "rocm_sdk_devel" / "links.json").read_bytes()).items():
        if not (root / name).is_symlink():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).symlink_to(target)
    return root


match sys.argv[1:]:
    case ["version"]:
        print(version("rocm"))
    case ["init"]:
        print(f"Debian's ROCm is linked into {devel_root()}")
    case ["path", kind]:
        print(devel_root() / {"--root": "", "--bin": "bin", "--cmake": "lib/cmake"}[kind])
    case unknown:
        sys.exit(f"The stand-in has no command {unknown}")
