"""All that a stored model says about itself. It is plain data, read without torch."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from yolofw.errors import UserError
from yolofw.schemas import Settings, parse_record
from yolofw.structures import Task

WEIGHTS_FORMAT = 1
MAX_CLASSES = 50_000
MIN_SIDE, MAX_SIDE = 32, 4096
MAX_MANIFEST_CHARACTERS = 2**23

ImageSide = Annotated[int, Field(ge=MIN_SIDE, le=MAX_SIDE)]
Fit = Literal["letterbox", "stretch"]


class PartChoice(BaseModel):
    """A part's registered name, and beside it that part's options."""

    model_config = ConfigDict(extra="allow", frozen=True)

    name: str

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Architecture(Settings):
    """The five parts that make a YOLO."""

    backbone: PartChoice
    neck: PartChoice
    head: PartChoice
    assigner: PartChoice
    loss: PartChoice

    def with_options(self, kind: str, **options: Any) -> Self:
        choice = PartChoice(**getattr(self, kind).model_dump() | options)
        return self.model_copy(update={kind: choice})


class Preprocessing(Settings):
    """How an image becomes the network's input, which is RGB in 0..1."""

    width: ImageSide
    height: ImageSide
    fit: Fit = "letterbox"
    fill: int = Field(default=114, ge=0, le=255)


class Manifest(Settings):
    """What rebuilds a model and its preprocessing. Weights files and exports carry one."""

    format: int = Field(default=WEIGHTS_FORMAT, ge=1)
    class_names: tuple[str, ...] = Field(min_length=1, max_length=MAX_CLASSES)
    category_ids: tuple[Annotated[int, Field(ge=-(2**63), lt=2**63)], ...] | None = None
    """The dataset's own id of each class, for COCO results."""
    preprocessing: Preprocessing
    model: Architecture

    @model_validator(mode="after")
    def _one_id_for_each_class(self) -> Self:
        if self.category_ids is not None and len(self.category_ids) != len(self.class_names):
            raise ValueError("category_ids must have one id for each class")
        return self

    @property
    def task(self) -> Task:
        return Task(self.class_names, max(self.preprocessing.width, self.preprocessing.height))

    @classmethod
    def parse(cls, text: str, source: object) -> Self:
        if len(text) > MAX_MANIFEST_CHARACTERS:
            raise UserError(
                f"The manifest in {source} is over {MAX_MANIFEST_CHARACTERS:,} characters, "
                "which is the limit."
            )
        return parse_record(cls, text, f"The manifest in {source}")
