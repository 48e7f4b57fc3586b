"""Time and memory of scoring alone: at BCCD's size, and at that of COCO's validation split."""

import argparse
import resource
import time

import numpy as np
from simulated import simulate_detector, simulate_split

from yolofw.metrics.breakdown import break_down
from yolofw.metrics.scores import score


def measure(images: int, objects: int, classes: int, detections: int, repeats: int) -> None:
    random = np.random.default_rng(0)
    split = simulate_split(random, images, objects, classes)
    found = simulate_detector(random, split, classes, detections, blur=0.06)
    names = [str(label) for label in range(classes)]
    print(f"{images} images x {detections} detections, {objects} objects each, {classes} classes")
    for function in (score, break_down):
        times = []
        for _ in range(repeats):
            wall, cpu = time.perf_counter(), time.process_time()
            function(split, found, names)
            times.append((time.perf_counter() - wall, time.process_time() - cpu))
        wall, cpu = np.median(times, axis=0)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"  {function.__name__:11}{wall:7.3f} s, {cpu:.3f} s of CPU, peak so far {peak:.0f} MB"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=5000)
    parser.add_argument("--detections", type=int, default=300)
    parser.add_argument("--classes", type=int, default=80)
    arguments = parser.parse_args()
    measure(87, 13, 3, arguments.detections, repeats=9)
    measure(arguments.images, 7, arguments.classes, arguments.detections, repeats=1)


if __name__ == "__main__":
    main()
