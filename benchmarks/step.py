"""A whole training step, with its data, against the network's bare forward and backward pass."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import torch

from yolofw.experiments.compose import compose
from yolofw.model.detector import as_input
from yolofw.model.weights import load_weights
from yolofw.runs import Row, Run
from yolofw.training.devices import choose_precision
from yolofw.training.job import start

STEPS = 25


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", help="such as data.path=DATA")
    fixed = f"model=yolov3_tiny optim.name=adamw image_size=320 trainer=cpu steps_per_epoch={STEPS}"
    fixed += " epochs=6 validate_every=99 augment.rectangular=false augment.start_scale=1"
    with tempfile.TemporaryDirectory() as folder:
        config = compose([*fixed.split(), f"run_dir={folder}", *parser.parse_args().overrides])
        precision = choose_precision(config.trainer, torch.device("cpu"))
        shape = config.batch_size, config.image_size, config.image_size, 3
        images, ratios = as_input(torch.randint(256, shape, dtype=torch.uint8)), []

        def time_bare_passes(row: Row) -> None:
            """Straight after each epoch, so that the machine's mood is the same for both."""
            detector = load_weights(Run(Path(folder)).weights)[0].train()
            detector.to(memory_format=torch.channels_last)
            for step in range(-2, STEPS):
                if step == 0:
                    began = time.perf_counter()
                detector.zero_grad()
                with torch.autocast("cpu", enabled=precision == "bf16-mixed"):
                    maps = detector.maps(images)
                torch.autograd.backward(maps, [each.detach() for each in maps])
            bare, whole = time.perf_counter() - began, row["seconds"] or 0
            if 1 != row["epoch"] != config.epochs:  # the first warms up, and the last validates
                ratios.append(whole / bare)
                print(f"step {whole / STEPS * 1000:.0f} ms, bare {bare / STEPS * 1000:.0f} ms")

        start(config, [time_bare_passes])
    print(f"{precision}: a step costs {statistics.median(ratios):.2f}x the bare passes")


if __name__ == "__main__":
    main()
