import re
import shlex
from pathlib import Path

import pytest
import yaml
from optuna.trial import TrialState

from yolofw.experiments import processes
from yolofw.experiments.overrides import Override
from yolofw.experiments.search import Search
from yolofw.experiments.space import Space, Span
from yolofw.runs import Result, find_runs

RATES = "optim.lr=interval(0.001,0.01)"


@pytest.fixture
def simulated(monkeypatch):
    """In place of training, a score that rises with the epochs and is best at the highest rate."""
    state = {"stop_at": None}

    def run_jobs(runs, at_once, on_epoch, on_end):
        for run in runs:
            if run.path.name == state["stop_at"]:
                raise KeyboardInterrupt
            rate, epochs = run.config["optim"]["lr"], run.config["epochs"]
            rows = ({"epoch": n, "map": rate * n} for n in range(1, epochs + 1))
            for row in rows:
                run.write_history([row])
                if not on_epoch(run, row):
                    break
            else:
                run.write_result(Result(status="finished", metrics=row))
            on_end(run)

    monkeypatch.setattr(processes, "run_jobs", run_jobs)
    return state


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("optim.lr=interval(1,2)", Span(low=1.0, high=2.0)),
        ("optim.lr=tag(log,interval(1e-4,0.1))", Span(low=1e-4, high=0.1, log=True)),
        ("epochs=int(interval(1,9))", Span(low=1, high=9)),
        ("epochs=range(8,32,8)", Span(low=8, high=24, step=8)),
        ("model/neck=fpn,pan", ["fpn", "pan"]),
    ],
)
def test_ranges_are_in_hydras_syntax(override, expected):
    space = Space.parse([Override.parse(override)])
    (found,) = Space.model_validate_json(space.model_dump_json()).open.values()
    assert repr(found) == repr(expected)  # which tells 1 from 1.0


@pytest.mark.parametrize(
    ("overrides", "advice"),
    [
        ([], "nothing to search"),
        (["optim.lr=interval(0.1,0.01)"], "lower end first"),
        (["optim.l1=tag(log,interval(0,1))"], "above zero"),
        (["epochs=interval(1,9)"], "integer"),
        (["augment.flip=interval(0,2)"], "At augment.flip=2.0"),
        (["model/neck=fpn,pna"], "'pan'"),
        (["model/assigner=ratio", RATES], "does not fit"),
        ([RATES, "tune.trails=3"], "'tune.trials'"),
        ([RATES, "launcher=slurm"], "one machine"),
    ],
)
def test_a_mistake_is_found_before_anything_is_written(cli, quick, overrides, advice):
    code, _, error = cli("tune", *quick, *overrides)
    assert (code, list(Path().iterdir())) == (2, [])
    assert advice in error


def test_failed_trials_are_tolerated_and_the_last_line_trains_the_best(cli, troubled):
    space = RATES, "model.backbone.act=fine,die", "tune.trials=4", "launcher.jobs=2"
    code, out, _ = cli("tune", *troubled, *space, "run_dir=100% a?b")
    runs = find_runs(Path("100% a?b"))
    assert code == 0
    assert {run.result.status for run in runs} == {"finished", "failed"}
    assert Path("100% a?b/study.db").exists()
    best = max((run for run in runs if run.metrics), key=lambda run: run.metrics["map"])
    command = shlex.split(out.splitlines()[-1])
    assert command[:2] == ["yolofw", "train"]
    assert yaml.safe_load(cli(*command[1:], "--show")[1]) == best.config


def test_a_pruned_trial_stops_training(quick):
    search = Search.create([*quick, RATES, "epochs=6", "validate_every=1", "tune.trials=5"])
    for _ in range(4):
        unbeatable = search.study.ask()
        for epoch in range(1, 7):
            unbeatable.report(1.0, epoch)
        search.study.tell(unbeatable, 1.0)
    search.finish()
    last = search.study.trials[-1]
    assert (last.state, len(search.run_of(last).history)) == (TrialState.PRUNED, 2)


def test_a_resumed_search_equals_an_unbroken_one(cli, quick, simulated):
    search = *quick, RATES, "epochs=3", "tune.trials=7"
    cli("tune", *search, "run_dir=whole")
    simulated["stop_at"] = "trial-002"
    code, _, error = cli("tune", *search, "tune.trials=4", "run_dir=cut")
    assert code == 130
    assert "yolofw resume" in error
    simulated["stop_at"] = None
    assert cli("resume", "cut", "tune.trials=7")[0] == 0

    whole, cut = (Search.open(Path(name)).study.trials for name in ("whole", "cut"))
    assert [(t.params, t.state, t.value) for t in cut] == [
        (t.params, t.state, t.value) for t in whole
    ]
    assert len({trial.params["optim.lr"] for trial in cut}) == 7
    assert TrialState.PRUNED in {trial.state for trial in cut}
    assert "keeps its ranges" in cli("resume", "cut", "tune.metric=map50")[2]


def test_a_point_is_trained_once_and_an_impossible_one_never(cli, quick, simulated):
    space = "optim.lr=0.01", "model/assigner=best_anchor,ratio", "tune.trials=6"
    code, out, _ = cli("tune", *quick, *space)
    assert (code, len(find_runs(Path("runs")))) == (0, 1)
    assert len(re.findall(r"best_anchor +finished|ratio +failed", out)) == 6
