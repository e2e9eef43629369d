"""Runs the pipeline under a view, for the commands that build."""

from collections.abc import Collection, Sequence

from builder.config.options import Options
from builder.config.plan import Plan, resolve_plan
from builder.engine.events import Listener
from builder.engine.workspace import check_usable, occupy
from builder.stages.pipeline import Pipeline
from builder.ui.plain import PlainView
from builder.ui.summary import describe_plan, show_dry_run, show_summary


def run_build(options: Options, *, dry_run: bool, verbose: bool) -> None:
    plan = resolve_plan(options)
    check_usable(plan.workspace)
    # Bad input is refused before the workspace is made.
    pipeline = Pipeline(plan)
    if dry_run:
        describe_plan(pipeline)
        show_dry_run(pipeline)
        return
    with occupy(plan.workspace):
        run_occupied(options, verbose=verbose, plan=plan)


def run_occupied(
    options: Options,
    *,
    verbose: bool,
    plan: Plan | None = None,
    extra_listeners: Sequence[Listener] = (),
    forced: Collection[str] = (),
) -> None:
    pipeline = Pipeline(plan or resolve_plan(options))
    describe_plan(pipeline)
    summary = pipeline.run(options, [PlainView(verbose), *extra_listeners], forced)
    show_summary(pipeline, summary)
    if summary.error:
        raise summary.error
