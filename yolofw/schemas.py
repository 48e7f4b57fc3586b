"""What checked settings and stored records are built on."""

from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from yolofw.errors import UserError, explain

Record = TypeVar("Record", bound=BaseModel)
Share = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """Checked, immutable settings: no unknown keys, no NaN, no silent conversions."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True
    )


class _Versioned(BaseModel):
    format: int


def parse_record(kind: type[Record], text: str | bytes, source: object, advice: str = "") -> Record:
    """Stored JSON as `kind`, whose `format` field has the newest version as its default."""
    newest = kind.model_fields["format"].default
    try:
        # The version first, before a later release's unknown keys confuse the message.
        if (found := _Versioned.model_validate_json(text).format) > newest:
            raise UserError(
                f"{source} has format version {found}, and this yolofw reads up to {newest}. "
                "Upgrade yolofw."
            )
        return kind.model_validate_json(text)
    except ValidationError as error:
        verdict = f"{source} is damaged. {advice}".rstrip()
        raise UserError(f"{verdict}\n{explain(error):.600}") from None
