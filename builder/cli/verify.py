"""verify."""

from typing import Annotated

import typer

from builder.cli.options import Json


def verify(
    python: Annotated[
        str | None,
        typer.Option("--python", metavar="PATH|3.N", help="The Python that has torch. Default: this one."),
    ] = None,
    require_gpu: Annotated[
        bool, typer.Option("--require-gpu", help="Fail unless a check ran on a GPU.")
    ] = False,
    timeout: Annotated[
        int | None,
        typer.Option("--timeout", metavar="SECONDS", min=1, max=86400, help="For each check. Default: 300."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Test an installed ROCm torch, on the GPU if there is one."""
    from builder.diagnose.check import failures
    from builder.errors import SmokeError
    from builder.host.environment import base_changes
    from builder.host.python import find_interpreter
    from builder.ui.checks import show_checks
    from builder.ui.output import output
    from builder.verify import runner

    executable = find_interpreter(python).executable
    output.say(f"Testing the torch of {executable}. Each check starts it afresh, so this takes a while.")
    request = runner.Request(executable, base_changes(), require_gpu=require_gpu)
    result = runner.verify(request, timeout=timeout or runner.DEFAULT_TIMEOUT)
    show_checks(result.checks, tested_on_gpu=result.tested_on_gpu, present_targets=result.present_targets)
    if not result.tested_on_gpu:
        output.say("\nNot tested on a GPU.")
    if failed := failures(result.checks):
        raise SmokeError(f"This torch failed: {', '.join(c.id for c in failed)}.", "Each has its fix above.")
