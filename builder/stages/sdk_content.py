"""Tells SDKs apart by the content of their packages: two indexes can differ at the same version.

Release 0.1.0 knew an SDK by its version alone. The packages that it installed are "unidentified": they add
nothing to a fingerprint, so that what was built with them stays up to date.
"""

from collections.abc import Mapping
from typing import Any

from builder.engine.fingerprint import short_id
from builder.engine.state import State
from builder.therock.sdk import META
from builder.wheels.downloads import Downloads

Hashes = Mapping[str, str | None]
"""By package."""


def unidentified(state: State, downloads: Downloads) -> Hashes:
    """Call it before anything is downloaded. None stands for whatever `downloads` will get."""
    record = state.record("sdk")
    if record is None or "hashes" in record.values:
        carried: Hashes = state.values("sdk").get("unidentified", {})
        return carried
    folders = {(path := state.root / key).name: path.parent for key in record.outputs}
    found = {}
    for package, name in record.values.get("packages", {}).items():
        earlier = Downloads(folders.get(name, downloads.folder))
        # Once its downloads are cleaned away, only the same index and version count as the same content.
        found[package] = earlier.arrived_as(name) or (None if earlier == downloads else "unknown")
    return found


def values(hashes: Mapping[str, str], unidentified: Hashes) -> dict[str, Hashes]:
    """For the record of the sdk stage."""
    known = {package: content or hashes.get(package) for package, content in unidentified.items()}
    return {"hashes": hashes, "unidentified": known}


def _identity(hashes: Hashes, unidentified: Hashes) -> str | None:
    return None if not hashes or hashes == unidentified else short_id(hashes)


def bundled(recorded: Mapping[str, Any]) -> str | None:
    return _identity(recorded.get("hashes", {}), recorded.get("unidentified", {}))


def compiled_against(recorded: Mapping[str, Any]) -> str | None:
    """Without `rocm` and the device packages, which hold nothing that a compile reads."""
    hashes, earlier = (
        {
            package: content
            for package, content in recorded.get(key, {}).items()
            if package != META and not package.startswith("rocm-sdk-device-")
        }
        for key in ("hashes", "unidentified")
    )
    return _identity(hashes, earlier)
