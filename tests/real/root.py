"""A Debian root that holds ROCm's compilers and libraries, and the way to run a command in it."""

import os
import shutil
import ssl
import subprocess
from pathlib import Path, PurePosixPath

ROOT = Path(os.environ.get("ROCM_BUILD_TEST_REAL") or Path.home() / ".cache" / "rocm-build-real").absolute()
TIER = PurePosixPath("/tier")
"""All that is not Debian's, as a command in the root sees it."""
INSIDE = Path(__file__).with_name("inside")
ROCM_VERSION = "6.4.3"

_CERTIFICATES = "/etc/ssl/certs/host.crt"
_FORWARDED = ("PIP_INDEX_URL", "PIP_DEFAULT_TIMEOUT", "http_proxy", "https_proxy", "no_proxy", "TERM")
_FROM_STABLE = """g++ git make patch xz-utils dpkg-dev pkgconf python3-dev python3-venv flatbuffers-compiler
    protobuf-compiler nlohmann-json3-dev pybind11-dev"""
_TORCH_LIBRARIES = """blas lapack cpuinfo cpp-httplib eigen3 fmt fp16 flatbuffers fxdiv gloo onnx protobuf psimd
    pthreadpool sleef tensorpipe numa zstd uv1"""
_ROCM_LIBRARIES = """amdhip64 miopen hipblaslt rocblas hipblas rocprim rocthrust hipcub hipsolver hipfft
    hipsparse hiprand rocrand roctx"""


def outside(path):
    """Where a path of the root lies on this machine."""
    return ROOT / PurePosixPath(path).relative_to("/")


def command(*argv, cwd="/", **variables):
    """The process that this starts becomes `argv` itself, so a signal reaches it directly."""
    settings = {
        "PATH": "/usr/sbin:/usr/bin",
        "HOME": "/root",
        "LC_ALL": "C.UTF-8",
        "DEBIAN_FRONTEND": "noninteractive",
        **dict.fromkeys(["PIP_CERT", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"], _CERTIFICATES),
        **{name: os.environ[name] for name in _FORWARDED if name in os.environ},
        **variables,
    }
    enter = ["unshare", "--mount-proc", f"--root={ROOT}", f"--wd={cwd}", "/usr/bin/env", "-i"]
    return [*enter, *(f"{name}={value}" for name, value in settings.items()), *map(str, argv)]


def call(*argv, cwd="/", **variables):
    done = subprocess.run(command(*argv, cwd=cwd, **variables), check=True, stdout=subprocess.PIPE, text=True)
    return done.stdout.strip()


def _install(*arguments):
    call("eatmydata", "apt-get", "install", "--yes", "--quiet", *arguments)


def _development_packages(libraries):
    return [f"lib{name}-dev" for name in libraries.split()]


def _share_network_settings():
    for name in ("/etc/hosts", "/etc/resolv.conf"):
        shutil.copyfile(name, outside(name))
    shutil.copyfile(ssl.get_default_verify_paths().cafile, outside(_CERTIFICATES))
    host_settings = subprocess.check_output(["apt-config", "dump", "--no-empty", "Acquire"], text=True)
    wanted = [line for line in host_settings.splitlines() if "Proxy" in line or "::Check-" in line]
    wanted += [
        f'Acquire::https::CaInfo "{_CERTIFICATES}";',
        'APT::Install-Recommends "0";',
        'APT::Default-Release "trixie";',
    ]
    outside("/etc/apt/apt.conf.d/99real").write_text("\n".join(wanted) + "\n")


def bootstrap():
    subprocess.run(["apt-get", "update", "-qq"], check=True)
    subprocess.run(["apt-get", "install", "-qqy", "debootstrap", "debian-archive-keyring"], check=True)
    shutil.rmtree(ROOT, ignore_errors=True)
    ROOT.mkdir(parents=True)
    options = ["--variant=minbase", "--include=ca-certificates,eatmydata"]
    subprocess.run(["debootstrap", *options, "trixie", ROOT], check=True, stdout=subprocess.DEVNULL)
    _share_network_settings()
    sources = outside("/etc/apt/sources.list")
    mirror = sources.read_text().split()[1]
    sources.write_text(f"deb {mirror} trixie main\ndeb-src {mirror} trixie main\ndeb {mirror} sid main\n")


def install_packages():
    call("dpkg", "--configure", "--pending")
    call("apt-get", "update", "--quiet")
    # These come first, so that they stay trixie's, which torch 2.6 was packaged against.
    _install(*_FROM_STABLE.split(), *_development_packages(_TORCH_LIBRARIES))
    _install("--target-release", "sid", "hipcc", "lld-21", *_development_packages(_ROCM_LIBRARIES))
    call("apt-get", "clean")


def _link(path, target):
    outside(path).parent.mkdir(parents=True, exist_ok=True)
    outside(path).unlink(missing_ok=True)
    outside(path).symlink_to(target)


def _write_if_changed(path, text):
    """Ninja would take a new time for a new header."""
    if not outside(path).exists() or outside(path).read_text() != text:
        outside(path).parent.mkdir(parents=True, exist_ok=True)
        outside(path).write_text(text)


def lay_out_rocm():
    """Puts Debian's ROCm where torch looks for AMD's."""
    # clang takes the newest libstdc++ that it finds, and sid's is too new for these sources.
    for pattern in ("usr/include/c++/*", "usr/lib/gcc/*/*"):
        for folder in ROOT.glob(pattern):
            if folder.name != "14":
                shutil.rmtree(folder)
    find_hip = outside("/usr/lib/x86_64-linux-gnu/cmake/hip")
    shutil.copytree(
        find_hip, outside(TIER / "findhip"), ignore=shutil.ignore_patterns("hip-*"), dirs_exist_ok=True
    )
    _link("/usr/lib/llvm-21/amdgcn", "lib/clang/21/amdgcn")
    _link("/usr/bin/ld.lld", "ld.lld-21")
    numbers = zip(("MAJOR", "MINOR", "PATCH"), ROCM_VERSION.split("."), strict=True)
    _write_if_changed(
        "/usr/include/rocm-core/rocm_version.h",
        "".join(f"#define ROCM_VERSION_{part} {number}\n" for part, number in numbers)
        + f'#define ROCM_BUILD_INFO "{ROCM_VERSION}"\n',
    )
    if not outside("/usr/bin/hipcc.real").exists():
        outside("/usr/bin/hipconfig").unlink()
        shutil.copy(outside("/usr/bin/hipcc"), outside("/usr/bin/hipconfig"))
        outside("/usr/bin/hipcc").rename(outside("/usr/bin/hipcc.real"))
    _link("/usr/bin/hipcc", TIER / "compiler.py")
    _link(TIER / "bin" / "clang++", TIER / "compiler.py")


def install_compiler():
    staged = outside(TIER / "compiler.new")
    shutil.copyfile(INSIDE / "compiler.py", staged)
    staged.chmod(0o755)
    staged.replace(outside(TIER / "compiler.py"))
