"""Makes the real tier's Debian root, git origins and SDK packages, once.

Run it as `python -m tests.real.provision`, on Debian or Ubuntu and as root. It continues after a stop.
"""

import time

from tests.real import origins, root, sdk

STEPS = (
    root.bootstrap,
    root.install_packages,
    root.lay_out_rocm,
    origins.download_sources,
    origins.make_origins,
    sdk.make_packages,
)


def _stamp(step):
    return root.outside(root.TIER / "done" / step.__name__)


def is_provisioned():
    return all(_stamp(step).exists() for step in STEPS)


def provision():
    for step in STEPS:
        if not _stamp(step).exists():
            started = time.monotonic()
            step()
            _stamp(step).parent.mkdir(parents=True, exist_ok=True)
            _stamp(step).touch()
            print(f"{step.__name__}: {time.monotonic() - started:.0f} s", flush=True)
    root.install_compiler()


if __name__ == "__main__":
    provision()
