import json
from pathlib import Path

import setuptools

setuptools.setup(
    name="rocm",
    description="A rocm-build rehearsal stand-in. Not ROCm.",
    packages=["rocm_sdk"],
    **json.loads(Path("release.json").read_text(encoding="utf-8")),
)
