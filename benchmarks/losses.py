"""CPU time of a preset's assigner, loss and their backward pass, without its network."""

import argparse
import time

import torch

from yolofw.experiments.compose import compose
from yolofw.model.builder import build_criterion, build_detector
from yolofw.model.contracts import Progress, Targets
from yolofw.ops.iou import corners
from yolofw.structures import Task

PRESETS = ["yolov2_tiny", "yolov3_tiny", "yolov3", "yolov4", "yolov5n", "yolox_tiny", "yolov8n"]
BATCH, WIDTH, HEIGHT = 8, 320, 256


def milliseconds(preset: str, objects: int, classes: int, repeats: int) -> float:
    """The quickest of some steps on an untrained network's outputs."""
    torch.manual_seed(0)
    architecture = compose([f"model={preset}"]).architecture
    detector = build_detector(architecture, Task.unnamed(classes, WIDTH))
    criterion = build_criterion(architecture, detector.spec)
    images = torch.rand(BATCH, 3, HEIGHT, WIDTH).contiguous(memory_format=torch.channels_last)
    with torch.no_grad():
        maps = [each.requires_grad_() for each in detector.maps(images)]
    centres = torch.rand(BATCH, objects, 2) * torch.tensor([WIDTH, HEIGHT])
    boxes = corners(centres, 10 + 50 * torch.rand(BATCH, objects, 2))
    labels = torch.randint(classes, (BATCH, objects))
    targets = Targets(boxes, labels, torch.ones_like(labels, dtype=torch.bool))

    times = []
    for _ in range(repeats):
        start = time.process_time()
        terms, _ = criterion(detector.spec.read(maps, WIDTH, HEIGHT), targets, Progress.at(0, 0.0))
        torch.autograd.grad(list(terms.values()), maps)
        times.append(time.process_time() - start)
    return 1000 * min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="*", default=PRESETS)
    parser.add_argument("--objects", type=int, default=60, help="in each image")
    parser.add_argument("--classes", type=int, default=3)
    parser.add_argument("--repeats", type=int, default=15)
    options = parser.parse_args()
    torch.set_num_threads(1)
    print(f"{BATCH} images of {WIDTH}×{HEIGHT}, {options.objects} objects each, one thread")
    for preset in options.presets:
        cost = milliseconds(preset, options.objects, options.classes, options.repeats)
        print(f"{preset:12} {cost:6.1f} ms")


if __name__ == "__main__":
    main()
