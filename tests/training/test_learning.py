"""Whole trainings, from overrides to scores."""

import json
import shutil

import pytest

import yolofw
from yolofw.data.generated import write_shapes

PLUGIN = """
import yolofw
from torch import nn

@yolofw.backbones.register("outsider")
class Outsider(nn.Module):
    def __init__(self, task: yolofw.Task, *, channels: int = 8) -> None:
        super().__init__()
        self.fine = nn.Conv2d(3, channels, 16, 16)
        self.coarse = nn.Conv2d(channels, channels, 2, 2)

    def forward(self, images):
        fine = self.fine(images).relu()
        return [fine, self.coarse(fine)]
"""


@pytest.fixture(scope="module")
def eight_images(tmp_path_factory):
    folder = write_shapes(tmp_path_factory.mktemp("eight") / "data", (96, 96), train=8)
    for kind in ("images", "labels"):
        shutil.copytree(folder / kind / "train", folder / kind / "val")
    with (folder / "data.yaml").open("a") as file:
        file.write("val: images/val\n")
    return folder


@pytest.mark.parametrize(
    "model",
    [
        "yolov1_tiny",
        "yolov2_tiny",
        "yolov3_tiny",
        "yolov4_tiny",
        "yolov5n",
        "yolox_tiny",
        "yolov8n",
    ],
)
def test_each_loss_overfits_eight_images(model, eight_images, tmp_path):
    run = yolofw.train(
        f"model={model}",
        "model.backbone.width=0.125",
        f"data.path={eight_images}",
        "image_size=96",
        "augment=none",
        "epochs=1",
        "steps_per_epoch=150",
        f"run_dir={tmp_path}",
    )
    assert run.metrics["map50"] >= 0.9


def test_eval_repeats_a_runs_score(quick, shapes, tmp_path, cli):
    run = yolofw.train(*quick, "steps_per_epoch=40", f"run_dir={tmp_path}")
    code, output, _ = cli("eval", run.weights, shapes, "--json")
    assert code == 0
    assert json.loads(output)["map"] == pytest.approx(run.metrics["map"], abs=1e-6)
    assert run.metrics["map"] == max(row.get("map", 0) for row in run.history) > 0


@pytest.mark.parametrize(
    "overrides",
    [
        "model=yolov3 model/backbone=googlenet_v1 model.backbone.width=0.03",
        "model=yolov1 model/backbone=darknet53 model.backbone.width=0.03 model.head.hidden=32",
        "model=yolov1_tiny model/backbone=outsider",
        "model=yolov3_tiny model/backbone=outsider",
        "model=yolov2_tiny model.backbone.width=0.03 recipe=paper",
        "model=yolox_tiny model.backbone.width=0.03 recipe=paper optim.l1=0.0001",
        "model=yolov8n model.backbone.width=0.03 augment=strong optim.name=adamw",
    ],
)
def test_parts_and_recipes_combine_by_overrides_alone(overrides, shapes, tmp_path, monkeypatch):
    plugin = shapes.parent / "outsider.py"
    plugin.write_text(PLUGIN)
    monkeypatch.setenv("YOLOFW_PLUGINS", str(plugin))
    brief = [f"data.path={shapes}", "image_size=64", "epochs=2", "batch_size=5"]
    first, second = yolofw.train(*overrides.split(), *brief, f"run_dir={tmp_path}").history
    assert 0 < second["loss"] != first["loss"]
