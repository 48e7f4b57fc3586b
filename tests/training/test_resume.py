"""A run that was stopped, however and whenever, ends bit for bit where an undisturbed one ends."""

import itertools
import os
import random
import shlex
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.training.runs_support import essence, exit_code, forked, stopped, train, wait_until
from yolofw.errors import UserError
from yolofw.runs import Run
from yolofw.training import job

KILLS = int(os.environ.get("YOLOFW_TEST_KILLS", 3))
"""For each number of workers."""


@pytest.fixture(scope="module")
def eventful(quick):
    """With fitted anchors, averaging, changing sizes, and mosaic that ends after epoch 2."""
    return [*quick, "epochs=4", "augment.calm=0.5", "augment.multi_scale=[1,1.6]"]


@pytest.fixture(scope="module")
def undisturbed(eventful, tmp_path_factory):
    return train(eventful, tmp_path_factory.mktemp("undisturbed"))


@pytest.mark.parametrize("after", [2, 3, 4])
def test_average_anchors_and_the_end_of_mosaic_survive_a_resume(
    eventful, undisturbed, tmp_path, after
):
    run, epochs = stopped(eventful, tmp_path, after), []
    assert (run.result.status, len(run.history)) == ("failed", after)
    job.resume(run, [lambda row: epochs.append(row["epoch"])])
    assert epochs == list(range(after + 1, 5))
    assert essence(run) == essence(undisturbed)


@pytest.mark.parametrize(
    "overrides",
    [
        "optim.name=sgd optim.lr=1e-4 micro_batch_size=2 trainer.precision=32",
        "optim.name=adamw freeze_backbone=true validate_every=2 trainer.precision=bf16-mixed",
        "model/head=grid model/neck=one_conv model/assigner=cell model/loss=yolov1 "
        "model.head.hidden=8",
    ],
    ids=["sgd with accumulation", "adamw with a frozen backbone", "dropout"],
)
def test_other_kinds_of_state_survive_a_resume(quick, tmp_path, overrides):
    overrides = [*quick, *overrides.split()]
    resumed = job.resume(stopped(overrides, tmp_path / "stopped"))
    assert essence(resumed) == essence(train(overrides, tmp_path / "whole"))


@pytest.mark.parametrize("workers", [0, 2])
def test_kills_at_random_moments_change_nothing(eventful, undisturbed, tmp_path, workers):
    chance, output = random.Random(workers), tmp_path / "output"
    numbers = itertools.cycle([signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
    span, landed = undisturbed.result.seconds, 0
    for attempt in range(KILLS * 10):
        run, number = Run(tmp_path / str(attempt)), next(numbers)
        command = "train", *eventful, f"workers={workers}", f"run_dir={run.path}"
        with forked(*command, output=output) as process:
            wait_until(run.exists)
            time.sleep(chance.uniform(0, span))
            # A terminal and SLURM signal the workers too. Without that, they outlive a SIGKILL.
            with suppress(ProcessLookupError):
                (os.kill if number == signal.SIGKILL else os.killpg)(process.pid, number)
            code = exit_code(process)
            if run.result.status == "finished":
                span *= 0.8
                continue
            assert code == (-number if number == signal.SIGKILL else 128 + number)
            assert "Traceback" not in output.read_text()
            print(f"{number.name} after {len(run.history)} epochs")
            assert job.resume(run) == run
        assert essence(run) == essence(undisturbed)
        if (landed := landed + 1) == KILLS:
            return
    pytest.fail("the runs kept finishing before their signals")


@pytest.mark.parametrize("file", ["last.ckpt", "best.safetensors", "metrics.csv"])
def test_a_crash_between_the_files_of_an_epoch_changes_nothing(quick, tmp_path, monkeypatch, file):
    overrides, replace = [*quick, "epochs=1"], Path.replace

    def crash(partial, target):
        if target.name == file:
            raise KeyboardInterrupt
        return replace(partial, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", crash)
        with pytest.raises(KeyboardInterrupt):
            train(overrides, tmp_path / "crashed")
    resumed = job.resume(Run(tmp_path / "crashed"))
    assert essence(resumed) == essence(train(overrides, tmp_path / "whole"))


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_gives_its_exit_code_and_a_command_that_runs_as_shown(
    quick, tmp_path, cli, number, code
):
    run, output = Run(tmp_path / "my run (a=1) 数据"), tmp_path / "output"
    with forked("train", *quick, "epochs=999", f"run_dir={run.path}", output=output) as process:
        wait_until(run.history_file.exists)
        os.kill(process.pid, number)
        assert exit_code(process) == code
    assert run.result.status == "interrupted"
    run.write_config(run.config | {"epochs": len(run.history) + 2})
    program, *arguments = shlex.split(output.read_text().rpartition("To go on: ")[2])
    assert (program, cli(*arguments)[0], run.result.status) == ("yolofw", 0, "finished")


def test_workers_change_nothing_and_another_seed_does(eventful, undisturbed, tmp_path):
    assert essence(train([*eventful, "workers=2"], tmp_path / "a")) == essence(undisturbed)
    # From the same weights, so that only the order and the augmentation can differ.
    same_start = [*eventful, "epochs=1", "workers=2", f"init={undisturbed.path}"]
    losses = [
        train([*same_start, f"seed={seed}"], tmp_path / name).history[0]["loss"]
        for name, seed in zip("bcd", (0, 0, 1), strict=True)
    ]
    assert losses[0] == losses[1] != losses[2]


def test_a_moved_folder_resumes_from_any_directory(
    eventful, undisturbed, shapes, tmp_path, monkeypatch
):
    monkeypatch.chdir(shapes.parent)
    stopped([*eventful, f"data.path={shapes.name}"], tmp_path / "here", 2)
    monkeypatch.chdir(tmp_path)
    moved = Run(Path("here").rename("there"))
    assert essence(job.resume(moved)) == essence(undisturbed)
    assert [path.name for path in tmp_path.iterdir()] == ["there"]


def test_a_folder_with_only_a_config_trains_and_a_finished_one_is_left_alone(undisturbed, tmp_path):
    run = Run(tmp_path)
    run.write_config(undisturbed.config)
    assert essence(job.resume(run)) == essence(undisturbed)
    written = run.result_file.stat().st_mtime_ns
    assert job.resume(run).result_file.stat().st_mtime_ns == written


def test_changed_data_is_refused_with_the_reason(quick, shapes, tmp_path):
    data = shutil.copytree(shapes, tmp_path / "data")
    run = stopped([*quick, f"data.path={data}"], tmp_path / "run")
    before = run.result_file.read_bytes(), run.checkpoint.read_bytes()
    (data / "images/train/train_0003.jpg").unlink()
    (data / "labels/train/train_0003.txt").unlink()
    (data / "labels/val/val_0000.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    with pytest.raises(UserError, match="data has changed") as refusal:
        job.resume(run)
    assert "train: 1 gone, such as 'images/train/train_0003.jpg'" in str(refusal.value)
    assert "val: the same image files, but other pixels, labels" in str(refusal.value)
    assert "test:" not in str(refusal.value)
    assert (run.result_file.read_bytes(), run.checkpoint.read_bytes()) == before


def test_resuming_with_other_threads_warns_that_numbers_may_move(quick, tmp_path):
    run = stopped([*quick, "trainer.threads=1"], tmp_path)
    run.write_config(run.config | {"trainer": {"threads": 2}})
    assert "threads 1 to 2" in job.resume(run).log_file.read_text()
