"""Checks what a program passes, as click checks what a user types."""

from __future__ import annotations

from numbers import Integral, Real
from typing import Any, Sequence

import numpy as np

from svc import limits
from svc.errors import UserError

_MOST_CHANNELS = 64


def within(**ranges: tuple[float | None, float, float]) -> None:
    """Each is a value, which may be None, and its lowest and highest."""
    for name, (value, lowest, highest) in ranges.items():
        if value is not None and not (isinstance(value, Real) and lowest <= float(value) <= highest):
            raise UserError(f"{name} is {value!r}. Give a number from {lowest:g} to {highest:g}.")


def one_of(name: str, value: str, choices: Sequence[str]) -> str:
    if value not in choices:
        raise UserError(f"{name} is {value!r}. Give one of: {', '.join(choices)}.")
    return value


def transpose(value: Any) -> Any:
    if isinstance(value, str):
        return one_of("transpose, if not a number,", value, ("auto", "octave"))
    within(transpose=(value, -limits.SEMITONES, limits.SEMITONES))
    return float(value or 0)


def seed(value: Any) -> int:
    if not isinstance(value, Integral) or int(value) < 0:
        raise UserError(f"seed is {value!r}. Give a whole number from 0.")
    return int(value)


def sample_rate(value: Any) -> int:
    within(sample_rate=(value or 0, limits.LOWEST_SAMPLE_RATE, limits.HIGHEST_SAMPLE_RATE))
    return round(value)


def channels(samples: Any) -> np.ndarray:
    """As `[samples, channels]` of float32. Signed integers are scaled to full scale."""
    array = np.asarray(samples)
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2 or not array.size or array.shape[1] > _MOST_CHANNELS:
        raise UserError(f"samples has the shape {np.shape(samples)}. Give [samples] or [samples, channels], not empty.")
    if array.dtype in (np.int16, np.int32):
        array = array / -float(np.iinfo(array.dtype).min)
    if array.dtype.kind != "f" or not np.isfinite(array).all():
        raise UserError(f"samples holds NaN, or is {array.dtype}. Give finite floats, int16 or int32.")
    return array.astype(np.float32, copy=False)
