"""Chooses the target from the machine's GPUs."""

from collections.abc import Sequence

from builder.config.targets import Target, known_targets
from builder.errors import UsageError
from builder.host.gpus import Device


def target_of(device: Device) -> Target | None:
    if device.target:
        return known_targets().get(device.target)
    return next(
        (target for target in known_targets().values() if device.pci_id in target.pci_ids.split()), None
    )


def describe(device: Device) -> str:
    target = target_of(device)
    return f"{device.name} ({target.name if target else f'unknown: {device.target or device.pci_id}'})"


def choose_targets(devices: Sequence[Device]) -> tuple[tuple[Target, ...], str]:
    """The targets, and a sentence that says why. A card wins over the processor's own graphics."""
    hint = "Pass the target, such as --target gfx1150, or the GPU's name."
    if not devices:
        raise UsageError("No target was given, and no AMD GPU was found.", hint)
    found = ", ".join(map(describe, devices))
    known = {target for device in devices if (target := target_of(device))}
    cards = {target for target in known if not target.integrated}
    # The unknown device may be the card that matters.
    if not cards and not all(map(target_of, devices)):
        raise UsageError(f"No target was given, and a GPU is not known to rocm-build: {found}.", hint)
    chosen = tuple(sorted(cards or known, key=lambda target: target.name))
    names = ",".join(target.name for target in chosen)
    reason = f"Found {found}; building for {names}."
    if left_out := sorted(target.name for target in known - set(chosen)):
        reason += f" For the integrated GPU too, pass --target {names},{','.join(left_out)}."
    return chosen, reason
