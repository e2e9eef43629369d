"""Git origins for torch, vision and audio, from Debian's source packages. docs/real-build.md lists the changes."""

import re
import shutil
import subprocess

from tests.real.root import TIER, call, command, outside

SOURCES = TIER / "sources"
ORIGINS = TIER / "origins"
BRANCH = "release/2.6"
_TORCH = "pytorch-2.6.0+dfsg"
_ARCHIVES = {"vision": "pytorch-vision_0.21.0.orig.tar.gz", "audio": "pytorch-audio_2.6.0.orig.tar.gz"}

# Each row is a file, a pattern that must occur in it, and what takes its place.
_DEBIAN_HABITS_UNDONE = [
    ("version.txt", r"\A.*", "2.6.0"),
    ("CMakeLists.txt", r"^set\(CMAKE_VERBOSE_MAKEFILE ON\)\n", ""),
    ("CMakeLists.txt", r"(option\(HAVE_SOVERSION.*)ON\)", r"\1OFF)"),
    ("cmake/Dependencies.cmake", r'(set\(CMAKE_INSTALL_RPATH )""', r'\1"${_rpath_portable_origin}"'),
    ("tools/setup_helpers/cmake.py", r", '-v'\]", "]"),
]
_FITTED_TO_THIS_TOOLCHAIN = [
    ("requirements.txt", r"^lintrunner.*\n", ""),
    # Debian strips Composable Kernel.
    (
        "aten/src/ATen/cuda/CUDABlas.cpp",
        r"at::native::b?gemm_internal_ck<.*;",
        'TORCH_CHECK(false, "no CK");',
    ),
    # Each instruction set would compile every CPU kernel once more.
    ("cmake/Codegen.cmake", r"^  (end)?if\(CXX_AVX(2|512)_FOUND\)", r"  \1if(FALSE)"),
    # clang refuses the -std=c++17 that torch passes to its C files.
    (
        "torch/CMakeLists.txt",
        r"^target_compile_options\(torch_python PRIVATE \$\{TORCH_PYTHON_COMPILE_OPTIONS\}\)\n",
        r"\g<0>file(GLOB dynamo_c csrc/dynamo/*.c)\n"
        r"set_source_files_properties(${dynamo_c} PROPERTIES COMPILE_OPTIONS -std=gnu11)\n",
    ),
    (
        "functorch/CMakeLists.txt",
        r"\Z",
        r"set_source_files_properties(csrc/dim/dim_opcode.c PROPERTIES COMPILE_OPTIONS -std=gnu11)\n",
    ),
    # HIP and C++ files must mangle names alike, or the import fails.
    ("cmake/Dependencies.cmake", r"^.*HIP_HIPCC_FLAGS -fclang-abi-compat=17.*\n", ""),
    # With BLAS=Generic, complex dot products are otherwise zero.
    ("aten/src/ATen/native/BlasKernel.cpp", r"^#if AT_BLAS_USE_CBLAS_DOT\(\)", "#if 1"),
]
# Both would be downloaded while audio configures, and TheRock overrides the variable.
_AUDIO_OFFLINE = [("tools/setup_helpers/extension.py", r"^(_USE_FFMPEG|_BUILD_SOX) = .*", r"\1 = False")]
# Debian's source package has no .gitignore.
_IGNORED = """__pycache__/ *.pyc /build/ /dist/ *.egg-info/ *.so *.a *.pyi /compile_commands.json /torch/bin/
    /torch/include/ /torch/share/ /torch/test/ /torch/version.py /torch/csrc/autograd/generated/
    /torch/csrc/lazy/generated/ /torch/csrc/inductor/aoti_torch/generated/*.cpp /torchgen/packaged/
    /aten/src/ATen/Config.h /aten/src/ATen/hip/ /aten/src/ATen/native/hip/ /aten/src/ATen/native/*/hip/ /c10/hip/"""


def git(folder, *arguments):
    """Fixed names and dates give the same commit on every machine."""
    identity = {"NAME": "rocm-build", "EMAIL": "rocm-build@localhost", "DATE": "2026-01-01T00:00:00Z"}
    variables = {f"GIT_{role}_{k}": v for role in ("AUTHOR", "COMMITTER") for k, v in identity.items()}
    return call("git", *arguments, cwd=folder, **variables)


def _edit(folder, edits):
    for name, pattern, replacement in edits:
        path = outside(folder / name)
        text, count = re.subn(pattern, replacement, path.read_text("utf-8"), flags=re.MULTILINE)
        if not count:
            raise SystemExit(f"Debian's {name} no longer holds {pattern}. Update tests/real/origins.py.")
        path.write_text(text, "utf-8")


def _commit(folder):
    git(folder, "init", "--quiet", "--initial-branch", BRANCH)
    git(folder, "add", "--all", "--force")
    git(folder, "commit", "--quiet", "--message", f"Import {folder.name} from Debian")
    return git(folder, "rev-parse", "HEAD")


def download_sources():
    shutil.rmtree(outside(SOURCES), ignore_errors=True)
    outside(SOURCES).mkdir(parents=True)
    call("apt-get", "source", "-qq", "pytorch", cwd=SOURCES)
    # Only upstream's archives are used, so a mirror that lacks Debian's own part will do.
    subprocess.run(
        command("apt-get", "source", "-qq", "--tar-only", "pytorch-vision", "pytorch-audio", cwd=SOURCES)
    )
    if missing := [name for name in _ARCHIVES.values() if not outside(SOURCES / name).exists()]:
        raise SystemExit(f"Debian did not serve {missing[0]}.")


def _make_companion(name):
    folder = ORIGINS / name
    outside(folder).mkdir(parents=True)
    call(
        "tar",
        "--extract",
        "--no-same-owner",
        "--strip-components=1",
        "-f",
        SOURCES / _ARCHIVES[name],
        cwd=folder,
    )
    if name == "audio":
        outside(folder / ".gitmodules").unlink(missing_ok=True)
        _edit(folder, _AUDIO_OFFLINE)
    return _commit(folder)


def _make_torch(companions):
    folder = ORIGINS / "torch"
    tree = outside(folder)
    shutil.copytree(outside(SOURCES / _TORCH), tree, symlinks=True, ignore=shutil.ignore_patterns(".pc"))
    call("patch", "-sRp1", "--no-backup-if-mismatch", "-i", "debian/patches/2000-version.patch", cwd=folder)
    _edit(folder, [*_DEBIAN_HABITS_UNDONE, *_FITTED_TO_THIS_TOOLCHAIN])
    schema = folder / "torch/csrc/jit/serialization/mobile_bytecode.fbs"
    call("flatc", "--cpp", "--gen-mutable", "--scoped-enums", schema.name, cwd=schema.parent)
    for kernel in tree.glob("aten/src/ATen/native/hip/ck_*.hip"):
        kernel.unlink()
    shutil.rmtree(tree / "aten/src/ATen/native/hip/bgemm_kernels")
    (tree / "related_commits").write_text(
        "".join(
            f"{system}|pytorch|torch{name}|{BRANCH}|{commit}|{ORIGINS / name}\n"
            for name, commit in companions.items()
            for system in ("ubuntu", "centos")
        )
    )
    (tree / ".gitignore").write_text("\n".join(_IGNORED.split()) + "\n")
    _commit(folder)


def make_origins():
    shutil.rmtree(outside(ORIGINS), ignore_errors=True)
    _make_torch({name: _make_companion(name) for name in _ARCHIVES})
