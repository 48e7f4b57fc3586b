"""The `data` section of a config."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from yolofw.schemas import Settings

SplitName = Literal["train", "val", "test"]
ClassName = str | int  # on a command line, a class named 1 arrives as a number


class DataOptions(Settings):
    """Which dataset to open, and how. With no path and no name, training generates pictures."""

    path: str | None = None
    """A dataset's folder, or the file that describes it. It wins over `name`."""
    name: str | None = None
    """A dataset that is downloaded once: voc, coco or bccd."""
    format: str | None = None
    """A converter's name. Needed only where a folder can be read in two ways."""
    images: str | None = None
    """The folder of images, for labels that were exported without them."""
    skip_problems: bool = False
    """Leave out rows and images that cannot be right, where otherwise they stop the run."""
    max_overshoot: float = Field(default=0.1, ge=0, le=10)
    """How far a box may pass the image's edge and be clipped, as a share of that side."""
    classes: list[ClassName] | dict[str, ClassName | list[ClassName]] | None = None
    """The classes to keep, in order; or each new class and the classes that merge into it."""
    splits: dict[SplitName, list[SplitName]] | None = None
    """Each split, and the dataset's own splits that make it up."""
    split_seed: int = Field(default=0, ge=0, lt=2**63)
    val_share: float = Field(default=0.2, gt=0, lt=1)
    """The share of the training images that is held out where there is no validation split."""
    test_share: float = Field(default=0.0, ge=0, lt=1)
    """The same, where there is no test split."""

    @field_validator("classes", mode="before")
    @classmethod
    def _one_class_is_a_list(cls, classes: object) -> object:
        return [classes] if isinstance(classes, str | int) else classes

    @model_validator(mode="after")
    def _leaves_images_to_train_on(self) -> Self:
        if self.val_share + self.test_share >= 1:
            raise ValueError("val_share and test_share must add up to less than 1")
        return self
