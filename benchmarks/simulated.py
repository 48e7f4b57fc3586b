"""Made-up labels, detectors and run folders, to measure scoring and comparing without training."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from PIL import Image

from yolofw.metrics.scores import score
from yolofw.ops.boxes import from_centred, sizes
from yolofw.reports.held_out import write_held_out
from yolofw.runs import Result, Run
from yolofw.structures import Detections, Objects, Split

WIDTH, HEIGHT = 640, 480


def random_boxes(random: np.random.Generator, count: int) -> np.ndarray:
    centres = random.uniform(70, (WIDTH - 70, HEIGHT - 70), (count, 2))
    return from_centred(np.hstack([centres, random.uniform(20, 140, (count, 2))]))


def simulate_split(
    random: np.random.Generator, images: int, objects: int, classes: int, folder: Path | None = None
) -> Split:
    """About `objects` an image, most of the first classes. Given a folder, images are written."""
    frequency = 1 / np.arange(1, classes + 1)
    labelled = [
        Objects.of(
            random_boxes(random, n), random.choice(classes, n, p=frequency / frequency.sum())
        )
        for n in random.poisson(objects, images)
    ]
    files = [(folder or Path()) / f"{image:05}.jpg" for image in range(images)]
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
        for file in files:
            Image.new("RGB", (WIDTH, HEIGHT), "grey").save(file)
    return Split.of(files, [[WIDTH, HEIGHT]] * images, labelled)


def simulate_detector(
    random: np.random.Generator, split: Split, classes: int, count: int, blur: float | np.ndarray
) -> list[Detections]:
    """`count` detections an image: one near each object, copies further off, and stray boxes.

    `blur`, for all images or for each, is how far a box is off, as a share of its size.
    """
    detections = []
    for image, own_blur in enumerate(np.broadcast_to(blur, len(split))):
        objects = split.objects_of(image)
        boxes, labels = random_boxes(random, count), random.integers(0, classes, count)
        scores = random.beta(1, 30, count)
        near = np.tile(np.arange(len(objects)), 8)[: count // 2]
        is_copy = np.arange(len(near)) >= len(objects)
        spread = np.tile(sizes(objects.boxes[near]), 2) * (own_blur + 0.1 * is_copy[:, None])
        boxes[: len(near)] = objects.boxes[near] + random.normal(0, spread)
        boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2] + 1)
        right = np.flatnonzero(random.random(len(near)) < 0.9)
        labels[right] = objects.labels[near[right]]
        scores[: len(near)] = random.beta(np.where(is_copy, 1, 4), np.where(is_copy, 12, 2))
        found = Detections(boxes.astype(np.float32), scores.astype(np.float32), labels)
        detections.append(found[np.argsort(-scores)])
    return detections


def simulate_run(
    folder: Path,
    config: dict[str, Any],
    splits: dict[str, Split],
    class_names: Sequence[str],
    blur: float,
    count: int = 300,
) -> Run:
    """A finished run whose detector is `simulate_detector`, seeded by its config."""
    random = np.random.default_rng(xxhash.xxh64_intdigest(repr(config).encode()))
    run = Run(folder)
    folder.mkdir(parents=True)
    run.write_config(config)
    scores = {}
    for name, split in splits.items():
        detections = simulate_detector(random, split, len(class_names), count, blur)
        scores[name] = score(split, detections, class_names)
        write_held_out(run, name, split, detections, class_names, None)
    final, progress = scores["val"]["map"] or 0, np.arange(1, 21)
    ap = final * (1 - np.exp(-progress / random.uniform(4, 6)))
    run.write_history(
        [
            {"epoch": e + 1, "loss": 2 - 2 * ap[e], "map": ap[e] if e % 2 else None}
            for e in range(20)
        ]
    )
    result = Result(
        status="finished",
        seconds=10 / blur,
        metrics=scores["val"],
        test_metrics=scores.get("test"),
        parameters=round(3e5 / blur),
        gflops=0.2 / blur,
        latency_ms=1 / blur,
        data_fingerprint={
            k: xxhash.xxh64_hexdigest(s.objects.boxes.tobytes()) for k, s in splits.items()
        },
    )
    run.write_result(result)
    return run
