"""Several ranks on the CPU, over loopback alone."""

import json
import os
import signal
import socket
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from unittest.mock import patch

import psutil
import pytest
from safetensors.numpy import load_file

from tests.training.runs_support import (
    essence,
    exit_code,
    forked,
    stopped,
    train,
    wait_until,
)
from yolofw.data.generated import write_shapes
from yolofw.errors import RunFailedError
from yolofw.model.detector import Criterion
from yolofw.runs import Run
from yolofw.training import job
from yolofw.training.world import World, launched_world


@pytest.fixture(scope="module")
def plain(quick, tmp_path_factory):
    """Eleven validation images are two batches of unequal size. Five leave a rank without any."""
    data = write_shapes(tmp_path_factory.mktemp("odd") / "data", (64, 48), train=8, val=11, test=5)
    return [*quick, f"data.path={data}", "trainer=cpu", "trainer.precision=32", "epochs=3"]


@pytest.fixture(scope="module")
def alone(plain, tmp_path_factory):
    return train(plain, tmp_path_factory.mktemp("alone"))


@pytest.fixture(scope="module")
def paired(plain, tmp_path_factory):
    """Two ranks that the job started itself, and what its listener heard."""
    rows, overrides = [], [*plain, "trainer.devices=2"]
    return train(overrides, tmp_path_factory.mktemp("paired"), [rows.append]), rows


def torchrun_node(rank, size):
    return {"RANK": rank, "WORLD_SIZE": size, "LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": 1}


def srun_node(rank, size):
    step = {"NUM_TASKS": size, "NODELIST": "127.0.0.1", "TASKS_PER_NODE": f"1(x{size})"}
    task = {"PROCID": rank, "LOCALID": 0, "JOB_ID": 7, "NTASKS": size}
    return {f"SLURM_STEP_{key}": step[key] for key in step} | {f"SLURM_{k}": task[k] for k in task}


@contextmanager
def nodes(arguments, folder, variables=torchrun_node, size=2):
    """One command on several machines, as a launcher starts it. `{rank}` is filled in.

    They meet in a file: torch's TCP store listens on all interfaces, and asks DNS about its peers.
    """
    place = {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        file = f"file://{scratch}/meeting"
        stack.enter_context(
            patch.object(
                job, "launched_world", lambda: replace(launched_world(), meeting_place=file)
            )
        )
        yield [
            stack.enter_context(
                forked(
                    *(str(each).format(rank=rank) for each in arguments),
                    output=folder / f"output{rank}",
                    environment=place | {k: str(v) for k, v in variables(rank, size).items()},
                )
            )
            for rank in range(size)
        ]


def exit_codes(*arguments, **options):
    with nodes(*arguments, **options) as processes:
        return [exit_code(process) for process in processes]


def ranks_of(process):
    return [child for child in psutil.Process(process).children() if is_rank(child)]


def is_rank(process):
    try:
        return "yolofw.training.rank" in process.cmdline()
    except psutil.NoSuchProcess:
        return False


def test_two_ranks_run_the_experiment_that_one_does(alone, paired):
    run, rows = paired
    assert [row["loss"] for row in rows] == [row["loss"] for row in run.history]
    assert [row["loss"] for row in rows] == pytest.approx([r["loss"] for r in alone.history], 1e-3)
    ours, theirs = load_file(run.checkpoint), load_file(alone.checkpoint)
    for name in (name for name in ours if "running_" in name):
        assert ours[name] == pytest.approx(theirs[name], rel=0.01, abs=0.01)
    assert run.result.hardware["devices"] == 2
    assert run.log_file.read_text().count("epoch 3/3") == 1
    assert not ranks_of(os.getpid())


def test_each_image_counts_once_and_a_rank_without_images_does_not_hang(paired, cli):
    run, _ = paired
    for split, scores in (("val", run.metrics), ("test", run.result.test_metrics)):
        _, printed, _ = cli(
            "eval", run.path, run.config["data"]["path"], "--split", split, "--json"
        )
        assert scores["map50"] > 0
        assert {key: json.loads(printed)[key] for key in scores} == scores


@pytest.mark.parametrize("variables", [torchrun_node, srun_node])
def test_two_nodes_agree_on_one_folder(plain, paired, tmp_path, monkeypatch, variables):
    monkeypatch.chdir(tmp_path)
    assert exit_codes(["train", *plain], tmp_path, variables) == [0, 0]
    (folder,) = (tmp_path / "runs").iterdir()
    assert essence(Run(folder)) == essence(paired[0])
    assert "Finished" in (tmp_path / "output0").read_text()
    assert (tmp_path / "output1").read_text() == ""


@pytest.mark.parametrize(
    ("size", "more"),
    [(2, []), (3, ["batch_size=6", "micro_batch_size=1", "trainer.sync_batch_norm=false"])],
)
def test_nodes_resume_bit_for_bit_after_one_dies(plain, tmp_path, monkeypatch, size, more):
    command, run = ["train", *plain, *more, "workers=1"], Run(tmp_path / "run")
    assert exit_codes([*command, f"run_dir={tmp_path}/whole"], tmp_path, size=size) == [0] * size

    def dying(*arguments, real=Criterion.__call__):
        if os.environ["RANK"] == "1" and run.checkpoint.exists():
            os.killpg(0, signal.SIGKILL)
        return real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Criterion, "__call__", dying)
        codes = exit_codes([*command, f"run_dir={run.path}"], tmp_path, size=size)
    assert codes[:2] == [1, -signal.SIGKILL]
    assert (run.result.status, "another rank has gone" in run.result.error) == ("failed", True)
    assert exit_codes(["resume", run.path], tmp_path, size=size) == [0] * size
    assert essence(run) == essence(Run(tmp_path / "whole"))


def test_a_rank_with_only_background_images_does_not_hang(plain, tmp_path):
    data = write_shapes(tmp_path / "data", (64, 48), train=4, val=1)
    for labels in sorted(data.glob("labels/train/*"))[1:]:
        labels.write_text("")
    overrides = [*plain, f"data.path={data}", "augment.mosaic=0", f"run_dir={tmp_path}/run"]
    assert exit_codes(["train", *overrides], tmp_path) == [0, 0]
    assert all(row["loss_object"] > 0 for row in Run(tmp_path / "run").history)


def test_the_rank_whose_loss_broke_first_is_the_one_named(plain, tmp_path, monkeypatch):
    def poisoned(*arguments, real=Criterion.__call__):
        terms, matches = real(*arguments)
        return terms | ({"class": terms["class"] / 0} if os.environ["RANK"] == "1" else {}), matches

    monkeypatch.setattr(Criterion, "__call__", poisoned)
    assert exit_codes(["train", *plain, f"run_dir={tmp_path}/run"], tmp_path) == [1, 1]
    assert "stopped: loss_class became" in Run(tmp_path / "run").result.error


@pytest.mark.parametrize(
    ("mistake", "message"), [("seed={rank}", "configs differ"), ("batch_size=3", "cannot share")]
)
def test_a_refusal_reaches_every_node(plain, tmp_path, mistake, message):
    assert exit_codes(["train", *plain, mistake, f"run_dir={tmp_path}/run"], tmp_path) == [2, 2]
    assert all(message in (tmp_path / f"output{rank}").read_text() for rank in range(2))
    assert not (tmp_path / "run").exists()


def test_a_run_goes_on_with_another_number_of_devices(plain, alone, tmp_path):
    run = stopped(plain, tmp_path / "run")
    assert exit_codes(["resume", run.path], tmp_path) == [0, 0]
    assert run.history[-1]["loss"] == pytest.approx(alone.history[-1]["loss"], 1e-3)
    assert "devices 1 to 2" in run.log_file.read_text()


def test_a_dead_rank_ends_the_job_and_all_its_processes(plain, tmp_path):
    family = []

    def kill_a_rank(row):
        ranks = ranks_of(os.getpid())
        family.extend(each for rank in ranks for each in (rank, *rank.children()))
        ranks[1].kill()

    with pytest.raises(RunFailedError, match=r"rank \d got SIGKILL"):
        train([*plain, "trainer.devices=2", "workers=1"], tmp_path, [kill_a_rank])
    assert (Run(tmp_path).result.status, len(family)) == ("failed", 4)
    wait_until(lambda: not any(map(is_rank, family)))


@pytest.mark.parametrize(("number", "code"), [(signal.SIGKILL, -9), (signal.SIGTERM, 143)])
def test_ranks_end_with_the_process_that_started_them(plain, tmp_path, number, code):
    command = "train", *plain, "epochs=9999", "trainer.devices=2", f"run_dir={tmp_path}/run"
    with forked(*command, output=tmp_path / "output") as process:
        wait_until(lambda: len(ranks_of(process.pid)) == 2)
        ranks = ranks_of(process.pid)
        os.kill(process.pid, number)
        assert exit_code(process) == code
        wait_until(lambda: not any(map(is_rank, ranks)))


@pytest.mark.parametrize(
    "variables",
    [
        srun_node(0, 1),
        {"SLURM_NTASKS": 4, "SLURM_PROCID": 0, "SLURM_JOB_ID": 7},
        srun_node(0, 4) | {"SLURM_PTY_PORT": 1},
        torchrun_node(0, 1),
    ],
    ids=["one task", "batch script", "interactive shell", "torchrun with one process"],
)
def test_a_stray_environment_leaves_a_run_on_its_own(
    plain, alone, tmp_path, monkeypatch, variables
):
    for key, value in variables.items():
        monkeypatch.setenv(key, str(value))
    assert launched_world() == World()
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hpc_ckpt_1.ckpt").write_text("Lightning would resume from this")
    (run := Run(tmp_path / "run")).path.mkdir()
    run.write_config(alone.config)
    assert essence(job.resume(run)) == essence(alone)


def test_srun_tasks_meet_on_their_first_node(monkeypatch):
    step = {"SLURM_STEP_NODELIST": "gpu[07-09]", "SLURM_STEP_TASKS_PER_NODE": "4(x2),3"}
    for key, value in (srun_node(5, 11) | step | {"SLURM_LOCALID": 1}).items():
        monkeypatch.setenv(key, str(value))
    assert launched_world() == World(5, 11, 1, 4, "tcp://gpu07:15007")


def test_a_sweep_refuses_to_be_run_by_every_node(plain, tmp_path, monkeypatch, cli):
    for key, value in torchrun_node(0, 2).items():
        monkeypatch.setenv(key, str(value))
    code, _, error = cli("train", "-m", *plain, "seed=0,1", f"run_dir={tmp_path}")
    assert (code, "Start it once" in error, list(tmp_path.iterdir())) == (2, True, [])
