"""The JSON at the head of a model file, checked before anything is built from it."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Dict, List, Optional

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    ValidationError,
    model_validator,
)
from typing_extensions import Self

from svc.errors import UserError


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class _Speaker(_Strict):
    name: str
    low_hz: Optional[NonNegativeFloat]
    median_hz: Optional[NonNegativeFloat]
    high_hz: Optional[NonNegativeFloat]


class _Progress(_Strict):
    step: NonNegativeInt = 0
    seconds: NonNegativeFloat = 0
    max_seconds: Optional[NonNegativeFloat] = None
    optimizer_since: NonNegativeInt = 0
    adversarial_since: Optional[NonNegativeInt] = None
    best_error: Optional[float] = None
    fine_tuning: bool = False


class _Training(BaseModel):
    progress: _Progress
    scaler: Dict[str, float]
    data: str
    source: Optional[Dict[str, Any]] = None
    recordings: List[str] = []
    first_epoch: NonNegativeInt = 0


class _Header(BaseModel):
    model_config = ConfigDict(strict=True)

    config: Dict[str, Any]
    speakers: List[_Speaker]
    content_width: int = Field(ge=1, le=1 << 20)
    encoder_fingerprint: str
    symbols: Dict[str, List[NonNegativeInt]] = {}
    run_id: str = ""
    checksums: Dict[str, int] = {}
    training: Optional[_Training] = None

    @model_validator(mode="after")
    def _symbols_fit(self) -> Self:
        if any(not ids or max(ids) >= self.content_width for ids in self.symbols.values()):
            raise ValueError("a symbol has no row")
        return self


def parse_header(text: str, path: Path, newest: int) -> dict[str, Any]:
    """Raises ValueError, with a few words, if it is damaged."""
    try:
        header = json.loads(text)
    except (ValueError, RecursionError):
        raise ValueError("its header is not JSON") from None
    version = header.get("version") if isinstance(header, dict) else None
    if not isinstance(version, int) or version < 1:
        raise ValueError("its header has no version")
    if version > newest:
        raise UserError(f"{path} has format version {version}, but this svc reads {newest}. Upgrade svc.")
    try:
        _Header.model_validate(header)
    except ValidationError as error:
        raise ValueError(f"at {'.'.join(map(str, error.errors()[0]['loc'])) or 'symbols'} in its header") from None
    return {"symbols": {}, "run_id": "", "checksums": {}, "training": None, **header}
