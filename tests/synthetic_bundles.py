"""Writes a bundle around given wheels."""

import hashlib

from builder.config.lock import Pin
from builder.wheels.bundle import BundleFile, Manifest, write_bundle


def write_test_bundle(folder, paths, commit="0" * 40, rocm="7.14.0", **fields):
    """`paths` holds one wheel for each role."""
    pins = {"torch": ("release/2.10", commit), "rocm": (rocm, rocm)}
    usual = {"id": "0" * 10, "created": "2026-01-01", "stand_in": False, "python": "3.12"}
    manifest = Manifest(
        **{**usual, "platform": "win-amd64", **fields},
        tool_version="1",
        toolchain="MSVC",
        pins={n: Pin(origin="o", ref=ref, resolved=to, stamp="0" * 14) for n, (ref, to) in pins.items()},
        files=[
            BundleFile(name=p.name, role=role, sha256=hashlib.sha256(p.read_bytes()).hexdigest(), size=1)
            for role, p in paths.items()
        ],
    )
    return write_bundle(folder, manifest, {p.name: p for p in paths.values()}, "test").folder
