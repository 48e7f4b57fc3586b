"""Simulated run folders."""

import numpy as np

from benchmarks.simulated import simulate_run, simulate_split

CLASSES = ("red cell", "</td><script>alert(1)</script>", "血小板 $x^{$")


def labelled_split(folder, seed=0, images=24):
    return simulate_split(np.random.default_rng(seed), images, 5, len(CLASSES), folder)


def write_group(folder, splits, preset, blur, seeds=(0, 1, 2), **config):
    return [
        simulate_run(
            folder / str(seed),
            {"model": {"preset": preset}, "seed": seed, **config},
            splits,
            CLASSES,
            blur,
            count=20,
        )
        for seed in seeds
    ]
