"""A miniature of @NAME@. It is not the real package."""

from pathlib import Path

import torch

from .version import __version__

__all__ = ["__version__", "native"]

native = torch.load_library(Path(__file__).parent, "@NAME@_mini")
