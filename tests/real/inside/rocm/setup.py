import json
from pathlib import Path

import setuptools

setuptools.setup(
    name="rocm",
    description="Leads to Debian's ROCm. Not AMD's package.",
    packages=["rocm_sdk"],
    **json.loads(Path("release.json").read_text(encoding="utf-8")),
)
