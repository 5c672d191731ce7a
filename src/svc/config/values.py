"""The kinds of value that settings take."""

from typing import Any, List, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator
from typing_extensions import Annotated

from svc import limits

Count = Annotated[int, Field(ge=1, lt=2**63)]
Width = Annotated[int, Field(ge=1, le=limits.WIDTH)]
Depth = Annotated[int, Field(ge=1, le=limits.DEPTH)]
Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
BelowOne = Annotated[float, Field(ge=0, lt=1)]
Counts = Annotated[List[Width], Field(min_length=1, max_length=limits.DEPTH)]
FftSize = Annotated[int, Field(ge=16, le=8192, multiple_of=2)]
Tracker = Literal["builtin", "crepe", "crepe-tiny", "parselmouth", "dio", "harvest"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _whole_numbers(cls, given: Any) -> Any:
        """Turn whole floats into integers, since YAML reads 1e5 as a float. A float setting turns them back."""
        if not isinstance(given, dict):
            return given
        return {
            key: int(x) if isinstance(x, float) and x.is_integer() and abs(x) < 2**53 else x for key, x in given.items()
        }
