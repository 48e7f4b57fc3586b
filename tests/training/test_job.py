"""Nothing is half-written or overwritten, and training that goes wrong says so."""

import errno
import gc
import json
import logging
import multiprocessing
import os
import resource
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

import yolofw
from tests.training.runs_support import essence, forked, stopped, train, wait_until
from yolofw.data.generated import write_shapes
from yolofw.errors import RunFailedError, UserError
from yolofw.model.detector import Criterion
from yolofw.runs import Run
from yolofw.training import job
from yolofw.training.checkpoints import read_checkpoint
from yolofw.training.module import DetectionModule


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_folder_that_holds_a_run_or_its_weights_is_refused(quick, tmp_path, cli):
    run = stopped(quick, tmp_path)
    for _ in range(2):
        before = contents(tmp_path)
        code, _, error = cli("train", *quick, f"run_dir={tmp_path}")
        assert (code, "already holds a run" in error, contents(tmp_path)) == (2, True, before)
        run.config_file.unlink(missing_ok=True)


def test_two_processes_cannot_work_in_one_folder(quick, tmp_path):
    run = Run(tmp_path / "run")
    with forked("train", *quick, "epochs=9999", f"run_dir={run.path}", output=tmp_path / "out"):
        wait_until(run.checkpoint.exists)
        with pytest.raises(UserError, match="Another process is working"):
            job.resume(run)
        assert run.result.status == "running"


def test_two_launches_in_one_second_get_a_folder_each(quick, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("time.strftime", lambda *_: "20250101-120000")
    first, second = (yolofw.train(*quick, "epochs=1") for _ in range(2))
    assert sorted(Path("runs").absolute().iterdir()) == [first.path, second.path]
    assert essence(first) == essence(second)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("data.path=nowhere", "nowhere"),
        ("init=nothing.safetensors", "nothing.safetensors"),
        ("trainer.devices=3", "Set batch_size=6"),
        ("trainer.devices=100000", "this machine has"),
    ],
)
def test_a_refused_run_leaves_no_folder(quick, tmp_path, monkeypatch, cli, mistake, message):
    monkeypatch.chdir(tmp_path)
    code, _, error = cli("train", *quick, "trainer=cpu", mistake)
    assert (code, message in error, list(tmp_path.glob("runs/*"))) == (2, True, [])


def test_a_full_disk_keeps_the_last_good_checkpoint(quick, tmp_path):
    """A limit on the size of files makes the system's own write fail halfway."""
    run = stopped(quick, tmp_path / "run")
    good, limits = run.checkpoint.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(good) // 2, limits[1]))
    try:
        with pytest.raises(RunFailedError, match=r"last\.ckpt: File too large.*yolofw resume"):
            job.resume(run)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (run.result.status, run.checkpoint.read_bytes()) == ("failed", good)
    assert essence(job.resume(run)) == essence(train(quick, tmp_path / "whole"))


def test_a_disk_with_no_room_even_for_the_status_names_the_first_file(quick, tmp_path, monkeypatch):
    def refuse(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(RunFailedError, match=r"last\.ckpt: No space left"):
        train(quick, tmp_path, [lambda row: monkeypatch.setattr(os, "fsync", refuse)])
    assert len(read_checkpoint(Run(tmp_path).checkpoint).header.history) == 1


def test_a_read_only_folder_gives_a_plain_error(quick, tmp_path, monkeypatch, cli):
    run, real_open = stopped(quick, tmp_path), os.open
    before = contents(tmp_path)

    def read_only(path, *arguments, **options):  # the superuser ignores a folder's mode
        if Path(path).parent == tmp_path:
            raise OSError(errno.EROFS, "Read-only file system", str(path))
        return real_open(path, *arguments, **options)

    monkeypatch.setattr(os, "open", read_only)
    code, _, error = cli("resume", run.path)
    assert (code, contents(tmp_path)) == (2, before)
    assert f"Cannot write in {tmp_path}: Read-only file system" in error


def test_a_non_finite_loss_names_its_term_and_images(quick, shapes, tmp_path, monkeypatch, cli):
    batches, real_step, real_criterion = [], DetectionModule.training_step, Criterion.__call__

    def watched(module, batch):
        batches.append(batch.indices)
        return real_step(module, batch)

    def poisoned(*arguments):
        terms, matches = real_criterion(*arguments)
        return terms | ({"box": terms["box"] / 0} if len(batches) == 4 else {}), matches

    monkeypatch.setattr(DetectionModule, "training_step", watched)
    monkeypatch.setattr(Criterion, "__call__", poisoned)
    code, _, error = cli("train", *quick, f"run_dir={tmp_path}")
    assert (code, "stopped: loss_box became infinite or NaN" in error) == (1, True)
    named = [file for file in sorted(shapes.glob("images/train/*")) if file.name in error]
    assert [int(file.stem[-4:]) for file in named] == sorted(batches[3])
    kept = read_checkpoint(Run(tmp_path).checkpoint)
    assert (len(kept.header.history), Run(tmp_path).result.status) == (1, "failed")
    assert all(tensor.isfinite().all() for tensor in kept.tensors.values())


@pytest.mark.parametrize("model", ["yolov3_tiny", "yolov8n"])
def test_a_run_that_diverges_says_so(quick, tmp_path, model):
    wild = [*quick, f"model={model}", "optim.name=sgd", "optim.lr=1e30", "optim.clip=null"]
    with pytest.raises(RunFailedError, match=r"NaN\. Lower optim\.lr"):
        train(wild, tmp_path)


@pytest.mark.parametrize("allocate", [torch.empty, np.empty])
def test_out_of_memory_suggests_what_to_lower(quick, tmp_path, monkeypatch, allocate):
    monkeypatch.setattr(Criterion, "__call__", lambda *_: allocate(2**58))
    with pytest.raises(RunFailedError, match=r"out of memory\. Lower micro_batch_size"):
        train(quick, tmp_path)


def _mostly_background(data):
    for labels in sorted(data.glob("labels/train/*"))[1:]:
        labels.write_text("")


def _one_class(data):
    (data / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [thing]\n")
    for labels in data.glob("labels/*/*"):
        labels.write_text("0 0.5 0.5 0.3 0.3\n")


def _one_image(data):
    shutil.rmtree(data)
    write_shapes(data, (64, 48), train=1)


def _last_batch_of_one(data):
    assert len(list(data.glob("images/train/*"))) % 4 == 1


def _thousand_objects(data):
    centres = np.random.default_rng(0).uniform(0.1, 0.9, (1000, 2))
    for labels in (data / "labels/train/train_0000.txt", data / "labels/val/val_0000.txt"):
        labels.write_text("".join(f"0 {x} {y} 0.1 0.1\n" for x, y in centres))


@pytest.mark.parametrize(
    "change", [_mostly_background, _one_class, _one_image, _last_batch_of_one, _thousand_objects]
)
@pytest.mark.parametrize("model", ["yolov3_tiny", "yolov8n"])
def test_odd_datasets_train(quick, tmp_path, change, model):
    change(data := write_shapes(tmp_path / "data", (64, 48), train=5, val=2))
    overrides = [*quick, f"model={model}", f"data.path={data}", "epochs=1", "augment.mosaic=0"]
    run = train(overrides, tmp_path / "run")
    assert run.history[0]["loss"] > 0
    assert 0 <= run.metrics["map"] <= 1


def test_one_image_of_one_cell_is_explained(quick, tmp_path):
    with pytest.raises(RunFailedError, match="Raise batch_size"):
        train([*quick, "batch_size=1", "image_size=32"], tmp_path)


def test_a_generated_split_is_on_record(quick, tmp_path):
    data = write_shapes(tmp_path / "data", (64, 48), train=10)
    run = train([*quick, "epochs=1", f"data.path={data}"], tmp_path / "run")
    learnt, held_out = (run.split_list(name).read_text().split() for name in ("train", "val"))
    scored = json.loads((run.path / "held_out/val/labels.json").read_bytes())["images"]
    assert [Path(file).name for file in held_out] == [image["file_name"] for image in scored]
    assert sorted(learnt + held_out) == [f"images/train/train_{i:04}.jpg" for i in range(10)]


def test_from_python_there_is_progress_and_a_log(quick, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(logging.root, "handlers", [])
    run = yolofw.train(*quick, f"run_dir={tmp_path}")
    for text in (capsys.readouterr().err, run.log_file.read_text()):
        assert text.count("train: 10 images") == text.count("epoch 2/2") == 1


@pytest.mark.parametrize("ending", [None, ValueError, KeyboardInterrupt, SystemExit])
def test_a_job_leaves_the_process_as_it_found_it(quick, tmp_path, ending):
    def state():
        loggers = map(logging.getLogger, ("yolofw", "pytorch_lightning"))
        return (
            [signal.getsignal(number) for number in signal.valid_signals()],
            [(logger.level, list(logger.handlers)) for logger in loggers],
            (torch.get_num_threads(), torch.backends.cudnn.benchmark),
            torch.get_rng_state().tolist(),
            dict(os.environ),
        )

    def listener(row):
        if ending:
            raise ending

    before, threads = state(), set(threading.enumerate())
    children = set(multiprocessing.active_children())
    overrides = [*quick, "epochs=1", "workers=1", "trainer.threads=2"]
    if ending:
        with pytest.raises(ending):
            train(overrides, tmp_path, [listener])
    else:
        train(overrides, tmp_path)
    statuses = {None: "finished", ValueError: "failed"}
    assert Run(tmp_path).result.status == statuses.get(ending, "interrupted")
    assert state() == before
    assert set(multiprocessing.active_children()) <= children
    wait_until(lambda: set(threading.enumerate()) <= threads)


def test_a_job_runs_outside_the_main_thread(quick, tmp_path):
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(train, quick, tmp_path).result().result.status == "finished"


def test_an_ignored_signal_stays_ignored(quick, tmp_path):
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        run = train(quick, tmp_path, [lambda row: signal.raise_signal(signal.SIGINT)])
    finally:
        signal.signal(signal.SIGINT, before)
    assert run.result.status == "finished"


def test_a_signal_that_lands_where_errors_are_dropped_still_stops_the_run(quick, tmp_path):
    def swallow(row):
        with pytest.raises(SystemExit):
            signal.raise_signal(signal.SIGTERM)

    with pytest.raises(SystemExit, match="143"):
        train(quick, tmp_path, [swallow])
    assert (Run(tmp_path).result.status, len(Run(tmp_path).history)) == ("interrupted", 1)


def test_memory_is_flat_over_fifty_epochs(quick, tmp_path):
    sizes = []

    def measure(row):
        if row["epoch"] in (10, 50):
            gc.collect()
            tensors = sum(type(each) is torch.Tensor for each in gc.get_objects())
            sizes.append((tensors, psutil.Process().memory_info().rss / 2**20))

    train([*quick, "epochs=50", "validate_every=1"], tmp_path, [measure])
    print(sizes)
    (early_tensors, early_mb), (late_tensors, late_mb) = sizes
    assert late_tensors <= early_tensors
    assert late_mb - early_mb < 8
