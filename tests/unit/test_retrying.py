import io
import sys

import pytest

from builder.engine.activity import Activity, Stop
from builder.engine.events import Notice
from builder.errors import CommandError
from builder.host.process import Command
from builder.host.secrets import Redactor
from builder.stages.retrying import with_retries

CRASH = "clang-cl: error: clang frontend command failed due to signal (use -v to see invocation)"
LOCKED = "lld-link: error: failed to write output 'bin/torch_hip.dll': permission denied"


@pytest.mark.parametrize(
    ("message", "failures", "jobs_tried", "passes"),
    [
        ("LLVM ERROR: out of memory", 2, [8, 4, 2], True),
        ("LLVM ERROR: out of memory", 9, [8, 4, 2, 1], False),
        (CRASH, 1, [8, 8], True),
        (CRASH, 9, [8, 8], False),
        (LOCKED, 1, [8, 8], True),
        ("a.cpp:1:1: error: expected expression", 1, [8], False),
    ],
)
def test_only_what_a_retry_can_cure_is_retried(message, failures, jobs_tried, passes):
    events, tried = [], []
    activity = Activity("build", io.BytesIO(), events.append, Stop(), Redactor({}), jobs=8)

    def attempt():
        tried.append(activity.jobs)
        if len(tried) <= failures:
            activity.execute(Command([sys.executable, "-c", "import sys; sys.exit(sys.argv[1])", message]))

    if passes:
        with_retries(activity, attempt)
    else:
        with pytest.raises(CommandError):
            with_retries(activity, attempt)
    assert tried == jobs_tried
    assert sum(isinstance(event, Notice) for event in events) == len(tried) - 1
