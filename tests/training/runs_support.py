"""Running jobs in processes that can be killed, and telling whether two runs are the same."""

import json
import multiprocessing
import os
import signal
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import xxhash
from safetensors.numpy import load_file

from yolofw.cli import main
from yolofw.experiments.compose import compose
from yolofw.runs import Run
from yolofw.training import job

PATIENCE = 240
"""Seconds after which a test takes a process for hung."""


class StopError(Exception):
    pass


def train(overrides, folder, listeners=()):
    return job.start(compose([*overrides, f"run_dir={folder}"]), listeners)


def stopped(overrides, folder, after=1):
    """A run that a listener has ended after some epochs."""

    def stop(row):
        if row["epoch"] == after:
            raise StopError

    with pytest.raises(StopError):
        train(overrides, folder, [stop])
    return Run(Path(folder))


def essence(run):
    """All of a finished run that is not a time."""
    result = run.result
    assert result.status == "finished"
    return {
        "checkpoint": digests(run.checkpoint),
        "best": digests(run.weights),
        "history": [line.rpartition(",")[0] for line in run.history_file.read_text().splitlines()],
        "scores": (result.best_epoch, result.metrics, result.test_metrics),
        "predictions": json.loads((run.path / "held_out/val/predictions.json").read_bytes()),
        "files": sorted(str(file.relative_to(run.path)) for file in run.path.rglob("*")),
    }


def digests(file):
    return {
        name: xxhash.xxh3_64_hexdigest(each.tobytes()) for name, each in load_file(file).items()
    }


@contextmanager
def forked(*arguments, output, environment=None):
    """`yolofw ARGUMENTS...` with a process group of its own, and without importing torch again."""

    def run():
        os.setpgrp()
        os.environ.update(environment or {})
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.stdout = sys.stderr = output.open("w", buffering=1)
        sys.exit(main([str(argument) for argument in arguments]))

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.join()


def exit_code(process):
    # Not `join`, which would also wait for the loader workers that a killed process leaves.
    wait_until(lambda: process.exitcode is not None)
    return process.exitcode


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it hangs"
        time.sleep(0.005)
