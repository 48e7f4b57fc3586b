"""Against stand-ins for SLURM's commands: sbatch keeps the script, and squeue reads a file."""

import os
import pickle
from pathlib import Path

import pytest

from yolofw.experiments import slurm
from yolofw.experiments.sweeps import Sweep

COMMANDS = {
    "sbatch": 'cat "$1" >> scripts; echo Submitted batch job 7',
    "squeue": "cat queue",
    "srun": "exit 1",
}


@pytest.fixture(autouse=True)
def cluster(tmp_path, monkeypatch):
    (folder := tmp_path / "bin").mkdir()
    for name, body in COMMANDS.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(slurm, "_FIRST_POLL_SECONDS", 0)
    Path("queue").touch()
    return folder


def test_an_array_asks_for_what_its_jobs_need_and_lost_jobs_are_failures(cli, quick):
    settings = "launcher.partition=gpu", "launcher.jobs=1", "launcher.mem_gb=1.5"
    extra = "launcher.additional_parameters={mail-type:END}"
    sweep = *quick, "seed=0,1", "trainer.devices=2", "launcher=slurm", *settings, extra
    code, _, error = cli("train", "-m", *sweep)
    flags = {line.removeprefix("#SBATCH --") for line in Path("scripts").read_text().splitlines()}
    assert flags >= {"array=0-1%1", "partition=gpu", "mem=1536M", "mail-type=END", "requeue"}
    assert flags >= {"gpus-per-node=2", "cpus-per-task=8", "ntasks-per-node=1", "time=240"}
    assert code == 1
    assert "SLURM ended job 7_1" in error


def test_resume_follows_queued_jobs_and_submits_none_twice(cli, quick, monkeypatch):
    def leave(seconds):
        raise KeyboardInterrupt

    monkeypatch.setattr(slurm, "sleep", leave)
    code, _, error = cli("train", "-m", *quick, "seed=0,1", "launcher=slurm", "run_dir=s")
    assert code == 130
    assert "scancel 7" in error
    Path("queue").write_text("7_0 RUNNING\n7_1 PENDING\n")
    assert cli("resume", "s")[0] == 130
    assert Path("scripts").read_text().count("#!/bin/bash") == 1
    assert "scancel 7" in cli("resume", "s", "launcher=local")[2]


def test_what_is_requeued_finishes_the_run(quick):
    (run,) = Sweep.create([*quick, "launcher=slurm"]).runs
    pickle.loads(pickle.dumps(slurm.Task().checkpoint(run))).result()
    assert run.result.status == "finished"


def test_a_refusal_by_sbatch_is_passed_on(cli, quick, cluster):
    (cluster / "sbatch").write_text("#!/bin/sh\necho 'invalid partition' >&2; exit 1\n")
    code, _, error = cli("train", "-m", *quick, "launcher=slurm")
    assert code == 2
    assert "invalid partition" in error


def test_without_a_cluster_nothing_is_written(cli, quick, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "login node" in cli("train", "-m", *quick, "launcher=slurm")[2]
    assert not Path("runs").exists()
