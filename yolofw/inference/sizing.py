"""Running a model at another input size than it was trained at."""

from pydantic import ValidationError

from yolofw.errors import UserError, explain
from yolofw.manifest import Manifest, Preprocessing
from yolofw.model.detector import Detector


def resized(detector: Detector, manifest: Manifest, width: int, height: int) -> Manifest:
    """The manifest with this input size. A camera's own shape wastes no work on padding."""
    try:
        size = Preprocessing.model_validate(
            dict(manifest.preprocessing, width=width, height=height)
        )
    except ValidationError as error:
        raise UserError(explain(error)) from None
    if detector.spec.fixed_grid and size != manifest.preprocessing:
        raise UserError("This model's head has learnt one input size only. Leave out --size.")
    stride = max(32, *(level.stride for level in detector.spec.levels))
    if not detector.spec.fixed_grid and (width % stride or height % stride):
        nearest = "x".join(str(-(-side // stride) * stride) for side in (width, height))
        raise UserError(f"The input's sides must be multiples of {stride}. Try --size {nearest}.")
    return manifest.model_copy(update={"preprocessing": size})
