"""ultralytics' side of the training benchmarks. It runs in the peer's own environment.

usage: training.py train|predict|loader JSON; the last line printed is a JSON value.
"""

import json
import os
import sys
import time
from typing import Any

import cv2
import numpy as np
import torch
import ultralytics
from ultralytics import YOLO


def train(**options: Any) -> dict[str, Any]:
    """Train YOLOv8n from scratch; give the seconds of each epoch, without validation."""
    model, moments = YOLO("yolov8n.yaml"), []
    # Left alone, it leaves one core idle.
    cores = len(os.sched_getaffinity(0))
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(cores))
    for event in ("on_train_epoch_start", "on_train_epoch_end"):
        model.add_callback(event, lambda _: moments.append(time.perf_counter()))
    model.train(cache="ram", pretrained=False, exist_ok=True, **options)
    return {"epoch_seconds": np.diff(moments)[::2].tolist()}


def predict(weights: str, files: list[str], size: int) -> list[list[list[float]]]:
    """Each file's rows of box, score and label, at the thresholds of its own validation."""
    model = YOLO(weights)
    options = {"imgsz": size, "conf": 0.001, "iou": 0.7, "verbose": False}
    return [model.predict(file, **options)[0].boxes.data.tolist() for file in files]


def loader(data: str, size: int, cache: bool, samples: int) -> float:
    """Samples a second on one core, under its default mosaic and colour changes."""
    from ultralytics.cfg import get_cfg
    from ultralytics.data import build_yolo_dataset
    from ultralytics.data.utils import check_det_dataset

    cv2.setNumThreads(0)
    torch.set_num_threads(1)
    described = check_det_dataset(data)
    options = get_cfg(overrides={"imgsz": size, "cache": "ram" if cache else False})
    dataset = build_yolo_dataset(options, described["train"], 16, described)
    order = np.resize(np.random.default_rng(0).permutation(len(dataset)), (samples // 16, 16))
    began = time.process_time()
    for batch in order:
        dataset.collate_fn([dataset[index] for index in batch])
    return order.size / (time.process_time() - began)


if __name__ == "__main__":
    ultralytics.settings.update(sync=False)
    task: Any = {"train": train, "predict": predict, "loader": loader}[sys.argv[1]]
    print("\n" + json.dumps(task(**json.loads(sys.argv[2]))))
