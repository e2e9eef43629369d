"""How a build, or a look at one, ends: in words and as JSON."""

from collections.abc import Sequence

from builder.diagnose.explain import explain_file
from builder.engine.activity import describe_changes
from builder.engine.events import Result
from builder.engine.stage import with_requirements
from builder.errors import CommandError, NotReadyError, RocmBuildError, SmokeError
from builder.host.process import quote
from builder.stages.pipeline import Pipeline, Summary
from builder.ui.explanation import explanation_document, explanation_lines
from builder.ui.output import duration, error_document, output
from builder.ui.plain import result_line

STAND_IN_WARNING = "These wheels are stand-ins made from miniature sources. They are not PyTorch."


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
        f"ROCm {plan.rocm_version.removeprefix('==')} and TheRock {plan.therock.ref}, in {plan.workspace}"
    )
    for note in plan.notes:
        output.say(note)


def _diagnose(failed: Result) -> dict[str, object] | None:
    try:
        explanation = explain_file(failed.log) if failed.log else None
    except (RocmBuildError, OSError):  # on a full disk there may be no log
        return None
    # Where no child failed, the tool's own message has said it all.
    if explanation and (
        isinstance(failed.error, CommandError)
        or (isinstance(failed.error, SmokeError) and explanation.findings)
    ):
        output.say("\n".join(["", *explanation_lines(explanation)]))
    output.say(f"\nThe log of {failed.stage} is {failed.log}")
    return explanation_document(explanation) if explanation else None


def show_summary(pipeline: Pipeline, summary: Summary) -> None:
    diagnoses = {result.stage: _diagnose(result) for result in summary.results if result.status == "failed"}
    longest = sorted(
        (result for result in summary.results if result.seconds >= 1), key=lambda result: -result.seconds
    )
    if longest:
        output.say(
            "\nMost time went to "
            + ", ".join(f"{r.stage} ({duration(r.seconds)})" for r in longest[:3])
            + "."
        )
    tally = pipeline.build.cache_tally
    if tally and tally.hits + tally.misses:
        output.say(
            f"{tally.tool} served {tally.hits} of {tally.hits + tally.misses} compiles ({tally.hit_rate:.0%})."
        )
    if summary.bundle:
        output.say(
            "\n".join([f"\nWheels in {summary.bundle}", *(f"  {wheel.name}" for wheel in summary.wheels)])
        )
    if summary.checks:
        output.say("Built, and tested on a GPU." if summary.tested_on_gpu else "Built, not tested on a GPU.")
    if summary.checks and not (pipeline.plan.recipe.stand_in or pipeline.plan.install_into):
        output.say(
            f"Next: {quote(['rocm-build', 'install', str(summary.bundle), '--python'])} PATH-TO-YOUR-PYTHON"
        )
    if pipeline.plan.recipe.stand_in:
        output.say(STAND_IN_WARNING)
    output.answer(
        {
            "ok": summary.error is None,
            "wheels": list(summary.wheels),
            "stages": stage_documents(summary.results),
            "bundle": summary.bundle,
            "checks": [vars(check) for check in summary.checks],
            "tested_on_gpu": summary.tested_on_gpu,
            "diagnoses": diagnoses,
            "compiler_cache": {**vars(tally), "hit_rate": tally.hit_rate} if tally else None,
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
