"""The optional parts of a build. Each probe returns a status and a detail."""

import datetime
import importlib
import importlib.util
from typing import Any


def _judge(what: str, got: object, expected: object) -> tuple[str, str]:
    if got == expected:
        return "pass", f"{what} gives the known result"
    return "fail", f"{what} gave {got}, not {expected}"


def distributed(torch: Any) -> tuple[str, str]:
    dist = importlib.import_module("torch.distributed")
    if not dist.is_available():
        return "warn", "this torch was built without torch.distributed"
    if not dist.is_gloo_available():
        return "warn", "this torch was built without gloo"
    # init_process_group would listen on the address of the host's name, and wake the firewall.
    options = dist.ProcessGroupGloo._Options()
    try:
        options._devices = [dist.ProcessGroupGloo.create_device(hostname="127.0.0.1")]
    except RuntimeError as error:
        # Such a torch is as good as one built without gloo. PyPI's 2.10.0 for Windows is one.
        if "unsupported gloo device" not in str(error):
            raise
        return "warn", f"gloo has no transport in this torch, so no all-reduce ran: {error}"
    options._timeout = datetime.timedelta(seconds=60)
    # A relative name, because the store cannot open every Windows path. The folder is a temporary one.
    group = dist.ProcessGroupGloo(dist.FileStore("gloo-store", 1), 0, 1, options)
    values = [1.0, -2.0, 3.5]
    tensor = torch.tensor(values)
    group.allreduce([tensor]).wait()
    return _judge("a one-process gloo all-reduce", tensor.tolist(), values)


def torchvision(torch: Any, device: str) -> tuple[str, str]:
    if not importlib.util.find_spec("torchvision"):
        return "not-run", "torchvision is not installed"
    # The first two overlap by 81/119, so the weaker of them goes.
    boxes = torch.tensor([[0.0, 0, 10, 10], [1, 1, 11, 11], [20, 20, 30, 30]]).to(device)
    scores = torch.tensor([0.8, 0.9, 0.7]).to(device)
    return _judge("nms", importlib.import_module("torchvision.ops").nms(boxes, scores, 0.5).tolist(), [1, 2])


def torchaudio(torch: Any) -> tuple[str, str]:
    if not importlib.util.find_spec("torchaudio"):
        return "not-run", "torchaudio is not installed"
    # y[n] = x[n] + y[n-1] / 2 halves an impulse at each step. The loop is in the compiled extension.
    impulse, feedback, forward = map(torch.tensor, ([1.0, 0, 0, 0], [1, -0.5], [1.0, 0]))
    filtered = importlib.import_module("torchaudio.functional").lfilter(impulse, feedback, forward)
    return _judge("lfilter", filtered.tolist(), [1, 0.5, 0.25, 0.125])
