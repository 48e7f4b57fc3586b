import json
import subprocess
import sys
from pathlib import Path

import pytest
import wandb
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import yolofw
from tests.experiments.support import as_dict, of_kind, wandb_records
from yolofw.training.wandb_tracker import WandbTracker

OFFLINE = "logger=wandb", "logger.offline=true"


@pytest.fixture(autouse=True)
def _without_an_account(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("WANDB_API_KEY", "WANDB_IDENTITY_TOKEN_FILE", "WANDB_MODE", "WANDB_PROJECT"):
        monkeypatch.delenv(variable, raising=False)
    for variable in ("NETRC", "WANDB_DATA_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / "home" / variable))
    wandb.teardown()
    yield
    wandb.teardown()


def test_wandb_gets_config_curves_classes_boxes_and_weights(quick, shapes, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setattr("yolofw.training.wandb_tracker.DRAWN_SCORE", 0.0)
    run = yolofw.train(*quick, "logger=wandb", "logger.tags=[a]")
    (records,) = wandb_records(run.path)

    opened = of_kind(records, "run")[0]
    assert (opened.project, opened.display_name, opened.tags) == ("yolofw", run.path.name, ["a"])
    assert as_dict(opened.config.update)["batch_size"] == 4
    rows = [as_dict(each.item) for each in of_kind(records, "history")]
    assert [(row["epoch"], row["loss"]) for row in rows[:2]] == [
        (row["epoch"], row["loss"]) for row in run.history
    ]
    summary = as_dict(item for each in of_kind(records, "summary") for item in each.update)
    assert summary["test/map50"] == run.result.test_metrics["map50"]
    assert summary["val_ap/circle"] == run.metrics["per_class"]["circle"]["map"]
    (artifact,) = (each for each in of_kind(records, "artifact") if each.type == "model")
    assert [(entry.path, entry.size) for entry in artifact.manifest.contents] == [
        ("best.safetensors", run.weights.stat().st_size)
    ]
    assert [each.exit_code for each in of_kind(records, "exit")] == [0]

    layers = [json.loads(file.read_text()) for file in run.path.glob("wandb/off*/**/*.boxes2D.*")]
    boxes = [box for layer in layers for box in layer["box_data"]]
    assert any("scores" in box for box in boxes)
    label, x, _, width, _ = map(float, (shapes / "labels/val/val_0000.txt").read_text().split()[:5])
    assert (label, pytest.approx(x - width / 2, abs=1e-4)) in [
        (box["class_id"], box["position"]["minX"]) for box in boxes if "scores" not in box
    ]


def test_the_users_own_open_run_is_left_alone(quick):
    with wandb.init(mode="offline") as own:
        run = yolofw.train(*quick, *OFFLINE, "epochs=1")
        assert wandb.run is own
        assert of_kind(wandb_records(run.path)[0], "run")[0].run_id != own.id


@pytest.mark.parametrize("mode", [[], ["-m"]])
def test_online_without_a_key_stops_before_anything_is_written(cli, quick, mode, monkeypatch):
    monkeypatch.setattr(wandb, "init", pytest.fail)
    code, _, error = cli("train", *mode, *quick, "logger=wandb")
    assert code == 2
    assert "wandb login" in error
    assert "logger.offline=true" in error
    assert not Path("runs").exists()


@pytest.mark.parametrize("broken", [["__init__"], ["log_epoch", "log_outcome", "close"]])
def test_a_trackers_failure_never_costs_a_run(cli, quick, broken, monkeypatch):
    for method in broken:
        monkeypatch.setattr(WandbTracker, method, lambda *_: 1 / 0)
    code, _, error = cli("train", *quick, *OFFLINE, "epochs=1")
    assert (code, error.count("The tracker failed")) == (0, len(broken))


def test_tensorboard_gets_curves_scores_and_a_picture(quick):
    run = yolofw.train(*quick, "logger=tensorboard")
    events = EventAccumulator(str(run.path / "tensorboard")).Reload()
    assert [(each.step, each.value) for each in events.Scalars("loss")] == [
        (row["epoch"], pytest.approx(row["loss"])) for row in run.history
    ]
    assert events.Scalars("val/map")[0].value == pytest.approx(run.metrics["map"])
    assert len(events.Images("predictions")) == 1


def test_with_no_tracker_none_is_even_imported():
    script = (
        "import sys, types; from yolofw.training import tracking\n"
        "config = types.SimpleNamespace(logger=tracking.LoggerOptions())\n"
        "tracking.check_tracker(config.logger)\n"
        "with tracking.tracked(config, None) as listen: listen({'epoch': 1})\n"
        "assert not {'wandb', 'tensorboard', 'torch'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
