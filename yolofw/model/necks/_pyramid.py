"""What the pyramid necks ask of a backbone."""

from collections.abc import Sequence
from itertools import pairwise

from yolofw.model.contracts import require
from yolofw.structures import FeatureSpec


def require_pyramid(inputs: Sequence[FeatureSpec]) -> None:
    strides = [each.stride for each in inputs]
    require(
        len(strides) > 1 and all(coarse == 2 * fine for fine, coarse in pairwise(strides)),
        f"two or more maps, each at twice the stride of the last, but the strides are {strides}",
        "Set model/neck=identity or model/neck=spp",
    )
