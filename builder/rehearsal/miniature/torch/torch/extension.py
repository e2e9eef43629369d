"""Builds a companion package's native library with Ninja, against the installed torch's headers."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import setuptools

import torch


class _NativeDistribution(setuptools.Distribution):
    def has_ext_modules(self) -> bool:
        return True


def _compile(name: str, package: Path) -> None:
    build, include = Path("build"), str(Path(torch.__file__).parent / "include")
    define = f"-DTORCH_SUM={torch.native.mini_add(20, 22)}"
    if sys.platform == "win32":
        compiler = subprocess.list2cmdline([os.environ.get("CXX", "cl"), "/nologo", "/MD", "/O2"])
        flags = subprocess.list2cmdline([f"/I{include}", define])
        library, compile_step, link_step = f"{name}.dll", "/c $in /Fo$out", "/LD $in /Fe$out"
    else:
        compiler, flags = os.environ.get("CXX", "c++"), shlex.join(["-O2", "-fPIC", f"-I{include}", define])
        library, compile_step, link_step = f"lib{name}.so", "-c $in -o $out", "-shared $in -o $out"
    header = Path(include, "mini.h").as_posix().replace("$", "$$").replace(" ", "$ ").replace(":", "$:")
    objects = {f"{source.stem}.obj": source.name for source in sorted(Path("csrc").glob("*.cpp"))}
    lines = [
        f"rule compile\n  command = {compiler} {flags.replace('$', '$$')} {compile_step}",
        f"rule link\n  command = {compiler} {link_step}",
        *(f"build {target}: compile ../csrc/{source} | {header}" for target, source in objects.items()),
        f"build {library}: link {' '.join(objects)}",
    ]
    build.mkdir(exist_ok=True)
    (build / "build.ninja").write_text("\n".join(lines) + "\n", encoding="utf-8")
    jobs = ["-j", os.environ["MAX_JOBS"]] if "MAX_JOBS" in os.environ else []
    subprocess.run(["ninja", "-C", str(build), *jobs], check=True)
    (package / library).write_bytes((build / library).read_bytes())


def setup(name: str) -> None:
    version = os.environ["BUILD_VERSION"]
    _compile(f"{name}_mini", Path(name))
    Path(name, "version.py").write_text(f"__version__ = {version!r}\n", encoding="utf-8")
    setuptools.setup(
        name=name,
        version=version,
        description="A rocm-build rehearsal stand-in. Not PyTorch.",
        packages=[name],
        package_data={name: ["*.so", "*.dll"]},
        install_requires=[f"torch=={torch.__version__}"],
        distclass=_NativeDistribution,
    )
