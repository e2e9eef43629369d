"""How a build, or a look at one, ends: in words and as JSON."""

from collections.abc import Sequence

from builder.engine.activity import describe_changes
from builder.engine.events import Result
from builder.engine.stage import with_requirements
from builder.errors import CommandError, NotReadyError
from builder.stages.pipeline import Pipeline, Summary
from builder.ui.output import error_document, output
from builder.ui.plain import result_line

STAND_IN_WARNING = "These wheels are stand-ins made from miniature sources. They are not PyTorch."
_TAIL_LINES = 15


def stage_documents(results: Sequence[Result]) -> list[dict[str, object]]:
    return [
        {
            "name": r.stage,
            "status": r.status,
            "reason": r.reason,
            "seconds": round(r.seconds, 3),
            "log": r.log,
        }
        for r in results
    ]


def describe_plan(pipeline: Pipeline) -> None:
    plan = pipeline.plan
    output.say(
        f"torch {plan.torch.ref} for {', '.join(plan.target_names)}, with Python {plan.python.series}, "
        f"ROCm {plan.rocm_version} and TheRock {plan.therock.ref}, in {plan.workspace}"
    )


def show_summary(pipeline: Pipeline, summary: Summary) -> None:
    if isinstance(summary.error, CommandError) and summary.error.output:
        output.say(
            "\n".join(["", *(f"  | {line}" for line in summary.error.output.splitlines()[-_TAIL_LINES:])])
        )
    for result in summary.results:
        if result.status == "failed":
            output.say(f"\nThe log of {result.stage} is {result.log}")
    if summary.bundle:
        output.say(
            "\n".join([f"\nWheels in {summary.bundle}", *(f"  {wheel.name}" for wheel in summary.wheels)])
        )
    if summary.checks and not any(c.id.startswith("therock-") and c.status == "pass" for c in summary.checks):
        output.say("Built, not tested on a GPU.")
    if pipeline.plan.recipe.stand_in:
        output.say(STAND_IN_WARNING)
    output.answer(
        {
            "ok": summary.error is None,
            "wheels": list(summary.wheels),
            "stages": stage_documents(summary.results),
            "bundle": summary.bundle,
            "checks": [vars(check) for check in summary.checks],
            "stand_in": pipeline.plan.recipe.stand_in,
            "error": error_document(summary.error) if summary.error else None,
        }
    )


def show_dry_run(pipeline: Pipeline) -> None:
    redact = pipeline.build.redactor.text
    results = pipeline.preview()
    documents = stage_documents(results)
    wanted = with_requirements(pipeline.stages, pipeline.until or pipeline.stages[-1].name)
    shown: set[str] = set()
    output.say("Dry run: nothing is fetched or written. Values in <angle brackets> are found during the run.")
    for stage, result, document in zip(pipeline.stages, results, documents, strict=True):
        document["commands"] = listed = []
        if stage.name not in wanted:
            continue
        output.say("\n" + result_line(result))
        try:
            commands = stage.commands() if result.status in ("pending", "failed") else ()
        except NotReadyError as error:
            output.say(f"  {error.message} {error.hint}")
            continue
        for command in commands:
            changes = [redact(line) for line in describe_changes(command.changes)]
            output.say(
                "\n".join(
                    [*(f"  {line}" for line in changes if line not in shown), f"  $ {redact(str(command))}"]
                )
            )
            shown = set(changes)
            listed.append(
                {
                    "argv": [redact(str(word)) for word in command.argv],
                    "cwd": command.cwd,
                    "environment": changes,
                }
            )
    output.answer({"ok": True, "wheels": [], "stages": documents, "dry_run": True})
