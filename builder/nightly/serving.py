"""Waits until a server offers what an index folder holds. Until then its old pages still need their files."""

import time
from pathlib import Path

from builder.errors import DamagedFileError, StageError, UsageError
from builder.host.secrets import without_credentials
from builder.publishing.catalogue import CATALOGUE, fetch_catalogue, read_catalogue

_PAUSE_SECONDS = 10.0


def wait_until_served(site: Path, url: str, seconds: float) -> None:
    if not (wanted := read_catalogue(site)).bundles:
        raise UsageError(
            f"{site} is not an index with a bundle in it.", "Give the folder that publish wrote."
        )
    deadline = time.monotonic() + seconds
    while True:
        try:
            if fetch_catalogue(url) == wanted:
                return
            state = f"does not serve the {CATALOGUE} in {site}"
        except (OSError, DamagedFileError) as error:
            state = f"cannot be read ({error})"
        if (left := deadline - time.monotonic()) <= 0:
            raise StageError(
                f"After {seconds:g} seconds, {without_credentials(url)} still {state}.",
                "Delete no files yet. Check the address, and the last deployment under Settings, Pages.",
            )
        time.sleep(min(left, _PAUSE_SECONDS))
