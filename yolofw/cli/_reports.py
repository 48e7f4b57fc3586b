"""What `train`, `tune` and `resume` print at their ends."""

import shlex
from typing import TYPE_CHECKING

from yolofw.errors import RunFailedError

if TYPE_CHECKING:
    from yolofw.experiments.search import Search
    from yolofw.experiments.sweeps import Sweep
    from yolofw.runs import Run


def report_run(run: "Run") -> None:
    from yolofw.data.generated import demo_folder
    from yolofw.reports.scores import print_scores

    result, data = run.result, run.config["data"]
    print(f"\nFinished in {result.seconds:.0f} s. Validation scores of epoch {result.best_epoch}:")
    print_scores(result.metrics or {})
    folder = shlex.quote(str(run.path))
    print(f"Weights, curves and pictures are in {folder}\n\nNext:")
    if data["name"] is None or data["path"]:
        print(f"  yolofw eval {folder} {shlex.quote(data['path'] or str(demo_folder()))}")
    print(f"  yolofw predict {folder} IMAGE --out predictions")
    print(f"  yolofw export {folder} --format onnx --out model.onnx")


def report_sweep(sweep: "Sweep") -> None:
    """Ends in an error unless every job is finished."""
    from yolofw.terminal import print_table

    rows, unfinished = [], []
    for number, (job, run) in enumerate(zip(sweep.plan.jobs, sweep.runs, strict=True)):
        result = run.result
        scores = [(result.metrics or {}).get(key) for key in ("map", "map50")]
        rows.append(
            [number, shlex.join(job.overrides), result.status, *scores, round(result.seconds)]
        )
        if result.status != "finished":
            cause = (result.error or "interrupted").splitlines()[0]
            unfinished.append(f"  {job.folder}: {cause}")
    rows += [[None, varied, "skipped", None, None, None] for varied in sweep.plan.skipped]
    print_table(["job", "overrides", "status", "val AP", "val AP50", "seconds"], rows)
    if len(unfinished) < len(sweep.runs):
        print(f"Next:\n  yolofw compare {shlex.quote(str(sweep.path))}")
    if unfinished:
        count = f"{len(unfinished)} of {len(sweep.runs)} jobs did not finish."
        again = f"To try them again: {sweep.resume_command()}"
        raise RunFailedError("\n".join([count, *unfinished, again]))


def report_search(search: "Search") -> None:
    """The last line is the command that trains the best trial again."""
    from yolofw.experiments.space import spelt
    from yolofw.terminal import print_table

    trials, metric = search.study.trials, search.plan.tune.metric
    states = {"COMPLETE": "finished", "FAIL": "failed", "PRUNED": "pruned"}
    rows = [
        [trial.number, shlex.join(spelt(trial.params)), states[trial.state.name], trial.value]
        for trial in trials
    ]
    print_table(["trial", "overrides", "status", f"val {metric}"], rows)
    if not any(trial.state.name == "COMPLETE" for trial in trials):
        raise RunFailedError(f"No trial finished. The last: {trials[-1].user_attrs.get('note')}")
    best = search.study.best_trial
    print(
        f"The best is {search.run_of(best).path}, with {metric} {best.value:.3f}.\n"
        "The best of many is partly luck: confirm it with -m and other seeds. To train it again:\n"
        f"{search.plan.command(best.params)}"
    )
