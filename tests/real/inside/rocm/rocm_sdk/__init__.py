"""A stand-in for AMD's `rocm_sdk`. Debian's libraries are on the loader's path, so none is preloaded."""

from importlib.metadata import version


def initialize_process(*, preload_shortnames, check_version):
    if (installed := version("rocm-sdk-core")) != check_version:
        raise RuntimeError(f"This torch was built for ROCm {check_version}, and {installed} is installed.")
