"""The originals' sizes: parameters with batch norm unfused, two FLOPs a multiply-add."""

import re
from functools import cache
from pathlib import Path

import pytest

from yolofw import Task
from yolofw.experiments.compose import compose
from yolofw.experiments.store import choices
from yolofw.model.builder import outline_detector
from yolofw.model.summary import summarise

# Image size, classes, parameters, GFLOPs, and each raw map's side and channels.
SIZES = {
    "yolov1": (448, 20, 271_703_550, 40.57, [7], 30),
    "yolov1_tiny": (448, 20, 27_095_374, 3.22, [7], 30),
    "yolov2": (416, 20, 50_655_389, 29.36, [13], 125),
    "yolov2_tiny": (416, 20, 15_861_773, 6.97, [13], 125),
    "yolov3": (416, 80, 61_949_149, 65.86, [52, 26, 13], 255),
    "yolov3_tiny": (416, 80, 8_852_366, 5.56, [26, 13], 255),
    "yolov3_spp": (608, 80, 62_998_749, 141.45, [76, 38, 19], 255),
    "yolov4": (608, 80, 64_363_101, 128.39, [76, 38, 19], 255),
    "yolov4_tiny": (416, 80, 6_056_606, 6.91, [26, 13], 255),
    "yolov5s_focus": (640, 80, 7_276_605, 16.96, [80, 40, 20], 255),
    "yolov5n": (640, 80, 1_872_157, 4.47, [80, 40, 20], 255),
    "yolov5s": (640, 80, 7_235_389, 16.43, [80, 40, 20], 255),
    "yolov5m": (640, 80, 21_190_557, 48.87, [80, 40, 20], 255),
    "yolov5l": (640, 80, 46_563_709, 108.99, [80, 40, 20], 255),
    "yolov5x": (640, 80, 86_749_405, 205.45, [80, 40, 20], 255),
    "yolox_tiny": (416, 80, 5_055_855, 6.41, [52, 26, 13], 85),
    "yolox_s": (640, 80, 8_968_255, 26.69, [80, 40, 20], 85),
    "yolov8n": (640, 80, 3_157_184, 8.74, [80, 40, 20], 144),
    "yolov8s": (640, 80, 11_166_544, 28.60, [80, 40, 20], 144),
}


@cache
def config_of(preset):
    return compose([f"model={preset}", "recipe=paper", "data=voc"])


def measure(preset, size, classes):
    outline = outline_detector(config_of(preset).architecture, Task.unnamed(classes, size))
    assert all(parameter.is_meta for parameter in outline.parameters())
    found = summarise(outline, size, size)
    shapes = [(level["rows"], level["columns"], level["channels"]) for level in found["levels"]]
    return found["parameters"], round(found["gflops"], 2), shapes


@pytest.mark.parametrize("preset", choices("model"))
def test_a_preset_has_its_originals_size_and_outputs(preset):
    size, classes, parameters, gflops, sides, channels = SIZES[preset]
    assert config_of(preset).image_size == size
    assert measure(preset, size, classes) == (parameters, gflops, [(s, s, channels) for s in sides])


def test_v3_on_voc():
    shapes = [(52, 52, 75), (26, 26, 75), (13, 13, 75)]
    assert measure("yolov3", 416, 20) == (61_626_049, 65.43, shapes)


def test_the_docs_give_these_sizes():
    page = (Path(__file__).parents[2] / "docs" / "versions.md").read_text("utf-8")
    rows = re.findall(r"(?m)^\| `(\w+)` \|.*\| (\d+) \| (\d+) \| ([\d,]+) \| ([\d.]+) \|$", page)
    listed = {name: tuple(float(n.replace(",", "")) for n in numbers) for name, *numbers in rows}
    assert listed == {preset: size[:4] for preset, size in SIZES.items()}
