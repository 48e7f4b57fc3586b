import json
import shlex
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import yolofw
from tests.experiments.support import of_kind, wandb_records
from yolofw.experiments.processes import gpus_for, run_jobs
from yolofw.experiments.sweeps import Sweep
from yolofw.runs import Run, find_runs

OFFLINE = "logger=wandb", "logger.offline=true"


def wait_for(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("it never happened")


def losses(run):
    return [row["loss"] for row in run.history]


def test_twelve_jobs_with_one_failing_are_killed_midway_and_resumed(cli, troubled):
    """Also the fault of a sweep that lands in one W&B run, and of a script with no main guard."""
    acts = [f"fine{n}" for n in range(12)]
    acts[5], acts[8] = "hang", "raise"
    sweep = [*troubled, f"model.backbone.act={','.join(acts)}", *OFFLINE, "run_dir=study"]
    Path("script.py").write_text(f"from yolofw.cli import main\nmain({['train', '-m', *sweep]})")
    with subprocess.Popen([sys.executable, "script.py"]) as process:
        try:
            wait_for(lambda: Path("gate").exists() or process.poll() is not None)
        finally:
            process.kill()
    runs = find_runs(Path("study"))
    wait_for(lambda: runs[5].result.status == "interrupted")  # it does not outlive its sweep
    assert [run.result.status for run in runs] == ["finished"] * 5 + ["interrupted"] * 7
    written = [run.result_file.stat().st_mtime_ns for run in runs[:5]]

    code, out, error = cli("resume", Path("study").rename("moved"))
    runs = find_runs(Path("moved"))
    assert code == 1
    assert (out.count("finished"), out.count("failed")) == (11, 1)
    assert "008-raise: ValueError: trouble on request" in error
    assert [run.result_file.stat().st_mtime_ns for run in runs[:5]] == written

    ids = set()
    for act, run in zip(acts, runs, strict=True):
        assert run.result.status == ("failed" if act == "raise" else "finished")
        assert run.log_file.read_text().count("epoch 1/2") == 1
        assert losses(run) == losses(runs[0])[: 1 if act == "raise" else 2]
        files = wandb_records(run.path)
        exits = [each.exit_code for records in files for each in of_kind(records, "exit")]
        assert exits == {"raise": [1], "hang": [1, 0]}.get(act, [0])
        (identity,) = {(r.run_id, r.run_group) for each in files for r in of_kind(each, "run")}
        ids.add(identity)
    assert len(ids) == 12
    assert {group for _, group in ids} == {"study"}


def test_a_killed_job_is_recorded_and_no_state_survives_between_jobs(cli, troubled):
    acts = "model.backbone.act=die,exit,fine,good"
    code, out, error = cli("train", "-m", *troubled, acts, *OFFLINE, "run_dir=a b")
    died, _, *others = runs = find_runs(Path("a b"))
    assert code == 1
    assert [run.result.status for run in runs] == ["failed", "interrupted", "finished", "finished"]
    assert "out of memory" in died.result.error
    assert of_kind(wandb_records(died.path)[-1], "exit")[0].exit_code == 1
    assert losses(others[0]) == losses(others[1])
    assert shlex.split(error.splitlines()[-1])[-3:] == ["yolofw", "resume", str(Path.cwd() / "a b")]
    assert cli(*shlex.split(out.splitlines()[-1])[1:])[0] == 0  # printed commands run as shown


def test_parallel_jobs_give_the_numbers_of_a_run_alone(cli, quick):
    sweep = "seed=0,1", "model/assigner=best_anchor,ratio", "launcher.jobs=2", "workers=1"
    code, out, error = cli("train", "-m", *quick, *sweep, "trainer.threads=1")
    assert code == 0
    assert error.index("001-seed1-best_anchor started") < error.index("[1/2]")
    assert out.count("skipped") == 2
    assert "Skipping seed=0 model/assigner=ratio: The assigner 'ratio' does not fit" in error
    first, second = find_runs(Path("runs"))
    alone = yolofw.train(*quick, "seed=1", "trainer.threads=1")
    assert losses(first) != losses(second) == losses(alone)
    assert second.metrics == alone.metrics


def test_ranks_do_not_replay_the_sweep_nor_make_folders_of_their_own(cli, quick):
    ranks = "trainer.devices=2", "trainer=cpu", "epochs=1"
    assert cli("train", "-m", *quick, *ranks, "seed=0,1")[0] == 0
    (folder,) = Path("runs").iterdir()
    runs = find_runs(folder)
    assert [(run.config["seed"], run.weights.exists()) for run in runs] == [(0, True), (1, True)]


def test_a_signal_that_also_reaches_the_warm_process_fails_no_job(quick):
    def signal_warm_process(run, row):
        (warm,) = (p for p in psutil.Process().children() if "forkserver" in " ".join(p.cmdline()))
        warm.terminate()
        return True

    (run,) = Sweep.create(quick).runs
    run_jobs([run], on_epoch=signal_warm_process)
    assert run.result.status == "finished"


def test_two_sweeps_in_one_second_get_a_folder_each(quick):
    assert Sweep.create(quick).path != Sweep.create(quick).path


@pytest.mark.parametrize(
    ("override", "advice"),
    [
        ("epochs=2,0", "epochs"),
        ("data.path=nowhere", "nowhere"),
        ("init=nothing.safetensors", "does not exist"),
        ("launcher.job=2", "'launcher.jobs'"),
        ("launcher.jobs=0", "launcher.jobs"),
        ("launcher.jobs=1,2", "one value"),
        ("launcher.partition=gpu", "launcher=slurm"),
        ("launcher=ray", "'local' or 'slurm'"),
    ],
)
def test_a_mistake_in_any_job_is_found_before_anything_is_written(cli, quick, override, advice):
    code, _, error = cli("train", "-m", *quick, override)
    assert (code, list(Path().iterdir())) == (2, [])
    assert advice in error


class TestAnEarlierSweep:
    @pytest.fixture
    def sweep(self, quick):
        return Sweep.create([*quick, "run_dir=s"])

    @pytest.mark.parametrize("mode", [[], ["-m"]])
    def test_is_not_overwritten(self, cli, quick, sweep, mode):
        assert "already holds a sweep" in cli("train", *mode, *quick, "run_dir=s")[2]

    def test_has_one_owner_at_a_time(self, cli, sweep):
        with Run(sweep.path).locked():
            assert "Another process" in cli("resume", "s")[2]

    @pytest.mark.parametrize(
        ("change", "advice"),
        [({"format": 2}, "Upgrade"), ({"jobs": [{"folder": "../x", "overrides": []}]}, "damaged")],
    )
    def test_is_checked_as_it_is_read(self, cli, sweep, change, advice):
        file = sweep.path / "sweep.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | change))
        assert advice in cli("resume", "s")[2]

    def test_keeps_its_configs(self, cli, sweep):
        assert "only launcher settings" in cli("resume", "s", "epochs=9")[2]
        assert "--like" in cli("resume", sweep.runs[0].path, "epochs=9")[2]
        assert "not the folder of a run" in cli("resume", ".")[2]

    def test_goes_online_only_with_leave(self, cli, sweep, monkeypatch):
        monkeypatch.delenv("WANDB_MODE", raising=False)
        monkeypatch.setattr("yolofw.experiments.jobs.check_tracker", pytest.fail)
        (run,) = sweep.runs
        run.write_config(run.config | {"logger": {"name": "wandb"}})
        assert "--allow-network" in cli("resume", "s")[2]
        assert "--allow-network" in sweep.resume_command()

    def test_lets_one_job_be_resumed_by_itself(self, cli, sweep):
        assert cli("resume", sweep.runs[0].path)[0] == 0
        code, out, error = cli("resume", "s")
        assert (code, error, out.count("finished")) == (0, "", 1)


@pytest.mark.parametrize(
    ("devices", "expected"),
    [(1, ["4", "5", "6", "7", "4"]), (2, ["45", "67", "45", "67", "45"]), (8, ["4567"] * 5)],
)
def test_each_job_has_its_own_gpus_while_there_are_enough(devices, expected):
    assert ["".join(gpus_for(slot, devices, list("4567"))) for slot in range(5)] == expected
