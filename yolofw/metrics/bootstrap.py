"""How AP would change with another draw of test images."""

import numpy as np

from yolofw.metrics.matching import Outcomes
from yolofw.metrics.precision import Curves, mean_of_defined
from yolofw.metrics.scene import Scene

RESAMPLES = 200
"""Enough for a variance, which is all that is taken from them."""
MAX_BLOCKS = 256
"""More images than this are drawn in random blocks: as valid, and the cost stays bounded."""


def draw_images(images: int) -> tuple[np.ndarray, np.ndarray]:
    """Each image's block, and how often each block is drawn [1 + resamples, blocks].

    Row 0 is the split itself. The draws are always the same, so that the differences between
    models are paired.
    """
    random = np.random.default_rng(0)
    count = min(images, MAX_BLOCKS)
    blocks = random.permutation(images) % count
    draws = random.multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return blocks, np.vstack([np.ones(count), draws])


def resampled_ap(scene: Scene, matches: Outcomes, recalls: np.ndarray) -> np.ndarray:
    """[rules, 1 + resamples] the mean AP over classes for each row of `draw_images`.

    Matching happens within an image, so a draw needs no new one: it only weights the outcomes.
    """
    image_blocks, draws = draw_images(len(scene.split))
    blocks, object_blocks = image_blocks[scene.images], image_blocks[scene.split.owners]
    ap = np.empty((scene.num_classes, len(matches.hit), len(draws)))
    for label, ranking in enumerate(scene.rankings):
        of_class = scene.objects.labels == label
        for rule, wanted in enumerate(matches.wanted):
            rows = ranking[matches.counted[rule, ranking]]
            objects = draws @ np.bincount(object_blocks[wanted & of_class], None, draws.shape[1])
            curves = _weighted_curves(matches.hit[rule, rows], blocks[rows], draws, objects)
            ap[label, rule] = curves.sampled_area(recalls)
    return mean_of_defined(ap, axis=0)


def _weighted_curves(
    hit: np.ndarray, blocks: np.ndarray, draws: np.ndarray, objects: np.ndarray
) -> Curves:
    num_hits, num_blocks = int(hit.sum()), draws.shape[1]
    next_hit = hit.cumsum() - hit
    # For each hit, how many detections each block has had by then.
    counts = np.bincount(next_hit * num_blocks + blocks, minlength=(num_hits + 1) * num_blocks)
    so_far = counts.reshape(-1, num_blocks)[:num_hits].cumsum(axis=0, dtype=np.float64)
    return Curves(draws.take(blocks[hit], axis=1).cumsum(axis=1), draws @ so_far.T, objects)
