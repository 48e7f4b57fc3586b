"""A checkpoint or a run folder from anywhere is safe to open."""

import json
import os
import shutil
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from tests.training.runs_support import stopped
from yolofw.errors import UserError
from yolofw.runs import Run
from yolofw.training.checkpoints import read_checkpoint


@pytest.fixture(scope="module")
def original(quick, tmp_path_factory):
    return stopped(quick, tmp_path_factory.mktemp("original"))


@pytest.fixture
def run(original, tmp_path):
    return Run(shutil.copytree(original.path, tmp_path / "run"))


@pytest.fixture
def refusal(run, cli):
    def resume():
        code, _, error = cli("resume", run.path)
        assert code == 2
        return error

    return resume


def rewrite(run, change):
    tensors = {name: each.clone() for name, each in load_file(run.checkpoint).items()}
    with safe_open(run.checkpoint, "pt") as file:
        header = json.loads(file.metadata()["yolofw_checkpoint"])
    change(header, tensors)
    save_file(tensors, run.checkpoint, {"yolofw_checkpoint": json.dumps(header)})


def set_key(run, dotted, value):
    config = node = run.config
    *parents, leaf = dotted.split(".")
    for parent in parents:
        node = node[parent]
    node[leaf] = value
    run.write_config(config)


class _MakesFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_pickle_is_never_opened(run, refusal, tmp_path):
    torch.save({"format": 1, "state": _MakesFile(tmp_path / "ran")}, run.checkpoint)
    assert "is not a yolofw checkpoint" in refusal()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kept", [0, 5, 500, -1])
def test_a_cut_checkpoint_gets_a_plain_message(run, refusal, kept):
    run.checkpoint.write_bytes(run.checkpoint.read_bytes()[:kept])
    assert "last.ckpt is cut short" in refusal()


def test_weights_are_not_a_checkpoint(run, refusal):
    shutil.copy(run.weights, run.checkpoint)
    assert "holds tensors, but is not a checkpoint" in refusal()


def _shrink_adams_state(header, tensors):
    tensors[next(name for name in tensors if name.endswith("exp_avg"))] = torch.zeros(1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, _: header.update(format=2, novelty=1), "format version 2"),
        (lambda header, _: header.update(history=[]), "not a row for each epoch"),
        (lambda header, _: header["history"][0].update({"=cmd": 1}), "is damaged"),
        (lambda header, _: header["manifest"]["model"]["backbone"].update(width=4), "does not fit"),
        (lambda header, _: header["manifest"]["model"]["neck"].update(name="os.system"), "no neck"),
        (lambda header, _: header["manifest"]["preprocessing"].update(width=96), "image_size"),
        (_shrink_adams_state, "does not fit this run, first at 'optimiser/"),
    ],
)
def test_a_checkpoint_that_is_newer_or_lies_is_refused(run, refusal, change, message):
    rewrite(run, change)
    assert message in refusal()


@given(place=st.floats(0, 1, exclude_max=True), byte=st.sampled_from(b'09-"{}[],e\0'))
def test_a_damaged_header_opens_or_gets_a_plain_message(original, tmp_path_factory, place, byte):
    content = bytearray(original.checkpoint.read_bytes())
    content[int(place**3 * int.from_bytes(content[:8], "little"))] = byte
    (file := tmp_path_factory.mktemp("damaged") / "last.ckpt").write_bytes(content)
    try:
        outcome = read_checkpoint(file).path
    except UserError as error:
        outcome = error
    assert str(file) in str(outcome)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: !!python/object/apply:os.getcwd []", "is damaged"),
        ("a: &a [1, 1]\nb: [*a, *a]", "YAML alias"),
        ("[" * 2000, "is damaged"),
        ("seed: 2025-13-45", "is damaged"),
        ("seed: !!bool maybe", "is damaged"),
        ("2025-01-01: 1", "config"),
        ("seed: " + "9" * 5000, "is damaged"),
        ("seed: 1" + ":1" * 500_000, "is damaged"),
        ("just words", "not a yolofw config"),
        ("#" * 2**23, "at most"),
    ],
    ids=lambda value: value[:20],
)
def test_a_foreign_config_gets_a_plain_message(run, refusal, text, message):
    run.config_file.write_text(text)
    assert message in refusal()


def test_a_config_cannot_read_the_environment(run, refusal, monkeypatch):
    monkeypatch.setenv("PRIVATE", "the-private-value")
    set_key(run, "data.path", "${oc.env:PRIVATE}/$PRIVATE")
    error = refusal()
    assert "${oc.env:PRIVATE}/$PRIVATE" in error
    assert "the-private-value" not in error


@pytest.mark.parametrize(
    "changes",
    [
        {"batch_size": 65_536, "image_size": 4096},
        {"steps_per_epoch": 10**14},
        {"trainer.devices": 65_536, "batch_size": 65_536},
        {"trainer.threads": 10**6},
        {"model.backbone.width": 1e4},
    ],
    ids=str,
)
def test_a_config_cannot_ask_for_more_than_the_machine_has(run, refusal, changes):
    run.checkpoint.unlink()
    for key, value in changes.items():
        set_key(run, key, value)
    error = refusal()
    assert "this machine has" in error or "less than or equal" in error


@pytest.mark.parametrize("name", ["train.log", ".lock", "held_out", "splits/val.txt", "last.ckpt"])
def test_a_link_in_the_folder_is_not_followed(run, refusal, tmp_path, name):
    (victim := tmp_path / "victim").write_text("mine")
    (run.path / name).unlink(missing_ok=True)
    (run.path / name).symlink_to(victim)
    assert "is a link" in refusal()
    assert victim.read_text() == "mine"


def test_a_pipe_in_place_of_a_record_does_not_hang(run, refusal):
    run.result_file.unlink()
    os.mkfifo(run.result_file)
    assert "not a plain file" in refusal()


def test_a_newer_run_folder_is_refused(run, refusal):
    run.result_file.write_text('{"format": 2, "status": "paused"}')
    assert "format version 2" in refusal()


class _WouldConnectError(Exception):
    pass


@pytest.mark.parametrize(
    ("changes", "need"),
    [
        ({"logger.name": "wandb"}, "send its record to W&B"),
        ({"data.path": None, "data.name": "bccd"}, "download the dataset 'bccd'"),
        ({"model.backbone": {"name": "timm"}}, "fetch pretrained weights"),
    ],
)
def test_a_resume_uses_the_network_only_when_asked(run, refusal, cli, monkeypatch, changes, need):
    def stop(options):
        raise _WouldConnectError

    monkeypatch.setattr("yolofw.training.job.check_tracker", stop)  # the first step that might
    monkeypatch.delenv("WANDB_MODE", raising=False)
    run.checkpoint.unlink()
    for key, value in changes.items():
        set_key(run, key, value)
    assert f"would {need}. If you want that, resume with --allow-network" in refusal()
    with pytest.raises(_WouldConnectError):
        cli("resume", "--allow-network", run.path)
