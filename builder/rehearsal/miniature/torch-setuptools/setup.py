"""The shape of torch up to 2.13: setup.py drives CMake, and configures only once."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import setuptools


class NativeDistribution(setuptools.Distribution):
    def has_ext_modules(self) -> bool:
        return True


if "bdist_wheel" in sys.argv:
    if not (Path("build/CMakeCache.txt").exists() and Path("build/build.ninja").exists()):
        settings = ["-DCMAKE_BUILD_TYPE=Release", f"-DCMAKE_INSTALL_PREFIX={Path.cwd().as_posix()}"]
        subprocess.run(["cmake", "-S", ".", "-B", "build", "-G", "Ninja", *settings], check=True)
    jobs = os.environ.get("MAX_JOBS", "2")
    subprocess.run(["cmake", "--build", "build", "--target", "install", "-j", jobs], check=True)
    if Path("third_party/build_bundled.py").exists():
        licences = runpy.run_path("third_party/build_bundled.py")["bundle"]()
        Path("torch/LICENSES.txt").write_text(licences, encoding="utf-8")

setuptools.setup(
    name="torch",
    version=os.environ["PYTORCH_BUILD_VERSION"],
    description="A rocm-build rehearsal stand-in. Not PyTorch.",
    packages=["torch"],
    package_data={"torch": ["lib/*.so", "lib/*.dll", "include/*.h", "LICENSES.txt"]},
    install_requires=["typing-extensions", *os.environ["PYTORCH_EXTRA_INSTALL_REQUIREMENTS"].split("|")],
    distclass=NativeDistribution,
)
