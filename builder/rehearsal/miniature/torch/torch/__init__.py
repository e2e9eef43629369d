"""A miniature with torch's name and shape. It is not PyTorch, and has no tensors."""

import ctypes
import sys
from pathlib import Path

from torch import _rocm_init, cuda
from torch.version import __version__

__all__ = ["__version__", "cuda", "load_library", "native", "native_text"]


def load_library(folder: Path, name: str) -> ctypes.CDLL:
    return ctypes.CDLL(str(folder / (f"{name}.dll" if sys.platform == "win32" else f"lib{name}.so")))


def native_text(function: str) -> str:
    call = getattr(native, function)
    call.restype = ctypes.c_char_p
    return call().decode()


_rocm_init.initialize()
native = load_library(Path(__file__).parent / "lib", "torch_mini")
