"""Chooses how far to transpose each singer's passages."""

from __future__ import annotations

from typing import Literal, NamedTuple, Union

import numpy as np

from svc.checkpoint.model_file import Speaker
from svc.errors import UserError, option
from svc.inference.features import Features

Transpose = Union[float, Literal["auto", "octave"]]


class Shift(NamedTuple):
    """A transposition, which lasts until the next."""

    seconds: float
    semitones: float


def interval(transpose: Transpose, sung_hz: np.ndarray, speaker: Speaker) -> float:
    """Find the semitones that `transpose` stands for, when these pitches are given to that speaker."""
    if not isinstance(transpose, str):
        return transpose
    if not speaker.median_hz:
        raise UserError(
            f"{option('transpose', transpose)} needs the pitch range of the speaker {speaker.name}, which imported "
            "models do not record. Give semitones, or for speech with a so-vits-svc model use "
            f"{option('predict_pitch', True)}."
        )
    octaves = float(np.log2(speaker.median_hz / np.median(sung_hz))) if len(sung_hz) else 0.0
    return 12.0 * (round(octaves) if transpose == "octave" else octaves)


def no_range_advice() -> str:
    examples = f"{option('transpose', 12)} or {option('transpose', -12)}"
    return f"The voice records no pitch range, so if that is too low or too high for it, give {examples}."


def intervals(transpose: Transpose, features: Features, speaker: Speaker) -> np.ndarray:
    """Find the semitones for each of `features.singers`. Over a band, all stay in the key of the first."""
    if features.singers is None:
        return np.array([interval(transpose, features.audible_hz(), speaker)])
    own_hz = (features.f0_hz[features.audible() & (features.singers == each)] for each in np.unique(features.singers))
    found = np.array([interval(transpose, hz, speaker) for hz in own_hz])
    return found if features.band is None else found[0] + 12 * np.round((found - found[0]) / 12)


def shifts_of(semitones: np.ndarray, frame_rate: float) -> list[Shift]:
    """List the changes in each frame's `semitones`."""
    starts = np.flatnonzero(np.diff(semitones, prepend=np.inf))
    return [Shift(float(start / frame_rate), float(semitones[start])) for start in starts]
