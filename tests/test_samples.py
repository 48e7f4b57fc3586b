"""What earlier releases stored still opens, and still means the same."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import yolofw
from tests.write_samples import CURRENT, IMAGE, SAMPLES
from yolofw.runs import Run


@pytest.fixture(params=sorted(SAMPLES.glob("*/")), ids=lambda folder: folder.name)
def sample(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "sample"))


def test_todays_formats_have_a_sample():
    assert CURRENT.is_dir(), "run: python -m tests.write_samples"


def test_stored_weights_find_what_they_found(sample):
    found = yolofw.load("finished/best.safetensors")(IMAGE, score=0.001)[:5]
    columns = np.column_stack([found.boxes, found.scores, found.labels])
    assert columns == pytest.approx(np.loadtxt("found.txt"), abs=0.01)


def test_a_stored_checkpoint_resumes_to_where_its_twin_ended(sample, cli):
    assert cli("resume", "interrupted")[0] == 0
    resumed, twin = (Run(Path(name)).history for name in ("interrupted", "finished"))
    assert len(resumed) == len(twin)
    assert resumed[-1]["loss"] == pytest.approx(twin[-1]["loss"], rel=0.1)


def test_a_stored_run_can_be_compared(sample, cli):
    code, output, _ = cli("compare", "finished", "--json")
    (group,) = json.loads(output)["groups"]
    stored = json.loads(Path("finished/result.json").read_bytes())["metrics"]["map"]
    assert (code, group["map"]["mean"]) == (0, pytest.approx(stored))
