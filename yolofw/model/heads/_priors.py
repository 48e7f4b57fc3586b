"""Output biases that start at "almost nothing is an object"."""

import math

from yolofw.model.options import Prior


def prior_logits(prior: Prior, stride: int, classes: int, objectness: bool) -> tuple[float, float]:
    """The starting logits of objectness and of each class, on one level."""
    if prior == "none":
        return 0.0, 0.0
    if prior == "constant":
        return -math.log(99), -math.log(99)
    cells = (640 / stride) ** 2
    if objectness:
        return math.log(8 / cells), math.log(0.6 / (classes - 0.99))
    return 0.0, math.log(5 / classes / cells)
