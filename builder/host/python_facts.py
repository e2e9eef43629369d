"""Describes the Python that runs it. Other interpreters, old ones too, run it as a script."""

import json
import struct
import sys
import sysconfig
from pathlib import Path


def facts() -> "list[object]":
    is_base = sys.prefix == sys.base_prefix
    return [
        sys.executable,
        sys.version_info[:3],
        sys.base_prefix,
        struct.calcsize("P") * 8,
        sysconfig.get_platform(),
        sysconfig.get_path("purelib"),
        bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
        is_base and Path(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED").exists(),
    ]


if __name__ == "__main__":
    print(json.dumps(facts()))
