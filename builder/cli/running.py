"""Runs the pipeline under a view, for the commands that build."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from builder.config.options import Options
from builder.config.plan import Plan, resolve_plan
from builder.engine.activity import Activity
from builder.engine.events import Listener, Result
from builder.engine.signals import stop_on_signals
from builder.engine.workspace import check_usable, occupy
from builder.errors import CommandError, RocmBuildError
from builder.host import files
from builder.host.process import quote
from builder.host.python import Interpreter
from builder.host.secrets import Redactor
from builder.nightly.movement import is_unchanged, last_published
from builder.stages.pipeline import Pipeline, Summary
from builder.ui.junit import check_writable
from builder.ui.output import output
from builder.ui.plain import PlainView
from builder.ui.summary import describe_plan, show_dry_run, show_summary
from builder.ui.views import watching
from builder.wheels.bundle import Bundle


def _checked_pipeline(plan: Plan) -> Pipeline:
    if plan.junit:
        check_writable(plan.junit)
    return Pipeline(plan)


def run_build(options: Options, *, dry_run: bool, verbose: bool) -> None:
    plan = resolve_plan(options)
    check_usable(plan.workspace)
    # Bad input is refused before the workspace is made.
    pipeline = _checked_pipeline(plan)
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
    pipeline = _checked_pipeline(plan or resolve_plan(options))
    pipeline.check_folders()
    describe_plan(pipeline)
    published = last_published(pipeline.plan, output.say)
    may_skip = pipeline.plan.update and not (forced or pipeline.forced or pipeline.plan.install_into)
    if published and may_skip and is_unchanged(pipeline.build, published):
        skipped = [Result(stage.name, "skipped", "already published") for stage in pipeline.stages]
        summary = Summary(skipped, unchanged=True)
    else:
        with watching([stage.name for stage in pipeline.stages], verbose) as listeners:
            summary = pipeline.run(options, [*listeners, *extra_listeners], forced)
    if (python := pipeline.plan.install_into) and summary.bundle and summary.checks:
        from builder.wheels.deployment import is_deployed

        try:
            if not is_deployed(bundle := Bundle.open(summary.bundle), python):
                run_install(bundle, python, pipeline.plan.log_dir, devel=True, verbose=verbose)
        except RocmBuildError as error:
            summary = replace(summary, error=error)
    show_summary(pipeline, summary, published)
    if summary.error:
        raise summary.error


def run_install(bundle: Bundle, python: Interpreter, log_dir: Path, *, devel: bool, verbose: bool) -> None:
    from builder.diagnose.explain import explain_text
    from builder.ui.explanation import explanation_lines
    from builder.verify.after_install import settings_to_make
    from builder.wheels.deployment import deploy

    log = log_dir / "install.log"
    log_dir.mkdir(parents=True, exist_ok=True)
    if log.exists():
        files.replace(log, log.with_suffix(".previous.log"))
    output.say(f"Installing {bundle.folder.name} into {python.executable}; the log is {log}")
    with stop_on_signals() as stop, log.open("wb") as stream:
        try:
            deploy(
                bundle,
                python,
                Activity("install", stream, PlainView(verbose), stop, Redactor(os.environ)),
                devel=devel,
            )
        except CommandError as error:
            output.say("\n".join(explanation_lines(explain_text(error.output or error.message))))
            raise
    if bundle.manifest.stand_in:
        output.say("Installed. These stand-ins are not PyTorch, so they do not pass verify.")
    else:
        output.say(f"Installed. To test it: {quote(['rocm-build', 'verify', '--python', python.executable])}")
        for setting in settings_to_make(bundle):
            output.say(setting)
