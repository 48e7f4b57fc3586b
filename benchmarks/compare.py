"""The time of `yolofw compare` on BCCD-sized runs, and how often its verdicts are right."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from simulated import simulate_detector, simulate_run, simulate_split

from yolofw.metrics.bootstrap import resampled_ap
from yolofw.metrics.matching import match_coco
from yolofw.metrics.precision import COCO_RECALLS
from yolofw.metrics.scene import Scene
from yolofw.metrics.scores import score
from yolofw.reports.statistics import estimate

BLUR, SEED_SPREAD = 0.07, 0.004


def time_command(runs: int, folder: Path) -> None:
    split = simulate_split(np.random.default_rng(0), 87, 13, 3, folder / "images")
    for index in range(runs):
        group, seed = divmod(index, 4)
        config = {"epochs": 10 + group // 5, "optim": {"lr": (1 + group % 5) / 1000}, "seed": seed}
        blur = 0.05 + group / 500
        simulate_run(folder / "runs" / str(index), config, {"val": split}, "abc", blur)
    command = [sys.executable, "-m", "yolofw", "compare", "runs", "--html", "page.html"]
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    wall, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"compare --html on {runs} runs of 87 images x 300 detections: {wall:.1f} s, "
        f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1024:.0f} MB"
    )


def share_called_different(trials: int, images: int, gap: float, quirk: float) -> float:
    """Whole studies, from boxes to verdict: new images each time, and three seeds a side.

    `gap` is in the seeds' standard deviations. `quirk` makes each model better on some images and
    worse on others, whatever the seed.
    """
    random = np.random.default_rng(0)
    called = 0
    for _ in range(trials):
        split = simulate_split(random, images, 6, 2)
        groups = []
        for centre in (BLUR, BLUR + gap * SEED_SPREAD):
            quirks = np.exp(random.normal(0, quirk, images))
            runs = []
            for blur in random.normal(centre, SEED_SPREAD, 3):
                scene = Scene(split, simulate_detector(random, split, 2, 20, blur * quirks), 2)
                runs.append(resampled_ap(scene, match_coco(scene), COCO_RECALLS).mean(axis=0))
            groups.append(np.array(runs))
        called += estimate(groups[:1], groups[1:]).verdict != "not distinguishable"
    return called / trials


def gap_in_observed_deviations(images: int) -> float:
    """The gap of `share_called_different` that is one standard deviation of the runs' own AP."""
    random = np.random.default_rng(1)
    split = simulate_split(random, images, 6, 2)
    seeds = random.normal(0, 1, 200)
    detectors = (simulate_detector(random, split, 2, 20, BLUR + z * SEED_SPREAD) for z in seeds)
    ap = [score(split, detections, "ab")["map"] for detections in detectors]
    return 1 / abs(np.corrcoef(seeds, ap)[0, 1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--calibrate", type=int, metavar="TRIALS", help="simulate verdicts instead")
    arguments = parser.parse_args()
    if not arguments.calibrate:
        with tempfile.TemporaryDirectory() as folder:
            time_command(arguments.runs, Path(folder))
        return
    for story, images, gap, quirk in (
        ("no difference, 72 images", 72, 0.0, 0.0),
        ("no difference, 72 images, each model with its own hard images", 72, 0.0, 0.4),
        (
            "a gap of four seed deviations, 500 images",
            500,
            4 * gap_in_observed_deviations(500),
            0.0,
        ),
    ):
        trials = arguments.calibrate if gap == 0 else arguments.calibrate // 4
        share = share_called_different(trials, images, gap, quirk)
        print(f"{story}: {share:.1%} of {trials} called different")


if __name__ == "__main__":
    main()
