"""A stage's handle, for calling one step without a pipeline."""

import io

from builder.engine.activity import Activity, Stop
from builder.host.secrets import Redactor


def quiet_activity(log=None):
    return Activity("test", log or io.BytesIO(), lambda event: None, Stop(), Redactor({}))
