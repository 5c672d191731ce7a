"""The kinds of value that settings take."""

from typing import Any, List, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from typing_extensions import Annotated

from svc import limits


def _whole(value: Any) -> Any:
    """YAML reads 1e5 as a float."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


Count = Annotated[int, Field(ge=1, lt=2**63), BeforeValidator(_whole)]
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
