"""Stand-ins for AMD's `rocm` packages, which lead a build to Debian's compilers and libraries."""

import io
import json
import shutil
import tarfile

from builder.rehearsal.packages import serve_wheel
from tests.real.root import INSIDE, ROCM_VERSION, TIER, outside

PACKAGES = TIER / "packages"
TARGET = "gfx1150"
_LINKS = {
    "include": "/usr/include",
    "share": "/usr/share",
    "lib/llvm": "/usr/lib/llvm-21",
    "lib/llvm-21": "/usr/lib/llvm-21",
    "lib/libamdhip64.so": "/usr/lib/x86_64-linux-gnu/libamdhip64.so",
    "lib/cmake/hip": str(TIER / "findhip"),
    "bin/hipcc": "/usr/bin/hipcc",
    "bin/hipconfig": "/usr/bin/hipconfig",
}
_EXTRAS = ("libraries", f"device-{TARGET}", "devel")


def _write_sdist(path):
    release = {
        "version": ROCM_VERSION,
        "install_requires": [f"rocm-sdk-core=={ROCM_VERSION}"],
        "extras_require": {extra: [f"rocm-sdk-{extra}=={ROCM_VERSION}"] for extra in _EXTRAS},
    }
    source = INSIDE / "rocm"
    content = {file.relative_to(source): file.read_bytes() for file in sorted(source.rglob("*.py"))}
    with tarfile.open(path, "w:gz") as archive:
        for name, data in {**content, "release.json": json.dumps(release).encode()}.items():
            member = tarfile.TarInfo(f"rocm-{ROCM_VERSION}/{name}")
            member.size, member.mtime = len(data), 1767225600
            archive.addfile(member, io.BytesIO(data))


def make_packages():
    """One flat folder, as TheRock's packager leaves it."""
    folder = outside(PACKAGES)
    shutil.rmtree(folder, ignore_errors=True)
    index = folder / "index"
    for part in ("core", *_EXTRAS):
        content = {f"_rocm_sdk_{part.replace('-', '_')}/stand-in.txt": b"The files are Debian's.\n"}
        if part == "devel":
            content = {"rocm_sdk_devel/links.json": json.dumps(_LINKS).encode()}
        serve_wheel(index, f"rocm-sdk-{part}", ROCM_VERSION, content)
    for wheel in list(index.glob("*/*.whl")):
        wheel.rename(folder / wheel.name)
    shutil.rmtree(index)
    _write_sdist(folder / f"rocm-{ROCM_VERSION}.tar.gz")
