"""Checks what a program passes, as click checks what a user types."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from functools import reduce
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Sequence, Union, get_args

import numpy as np

from svc import limits
from svc.audio.writing import ENCODINGS
from svc.config.values import Tracker
from svc.dsp.notes import CHROMATIC, scale_of
from svc.errors import UserError, option
from svc.inference.speaking.passage import SpeechOptions
from svc.inference.tuning import Tuning

PathLike = Union[str, "os.PathLike[str]"]

_MOST_CHANNELS = 64


def within(**ranges: tuple[float | None, float, float]) -> None:
    """Check numbers. Each is given as its value, which may be None, and the lowest and highest allowed."""
    for name, (value, lowest, highest) in ranges.items():
        if value is not None and not (isinstance(value, Real) and lowest <= float(value) <= highest):
            raise UserError(f"{name} is {value!r}. Give a number from {lowest:g} to {highest:g}.")


def one_of(name: str, value: str, choices: Sequence[str]) -> str:
    if value not in choices:
        raise UserError(f"{name} is {value!r}. Give one of: {', '.join(choices)}.")
    return value


def as_path(place: Any, name: str) -> Path | None:
    paths(**{name: place})
    return Path(place) if place else None


def paths(**places: Any) -> None:
    """Check that each is a path, or None."""
    for name, place in places.items():
        if place is not None and not isinstance(place, (str, os.PathLike)):
            raise UserError(f"{name} is a {type(place).__name__}. Give a path; a loaded voice has its own as `.path`.")


def tuning(value: Any) -> None:
    if value is None:
        return
    if not isinstance(value, Tuning):
        raise UserError(f"tuning is a {type(value).__name__}. Give an svc.Tuning.")
    within(noise_scale=(value.noise_scale, 0, 10), cluster_ratio=(value.cluster_ratio, 0, 1))
    within(pad_seconds=(value.pad_seconds, 0, 60), protect=(value.protect, 0, 0.5))
    within(contrast=(value.contrast, limits.LOWEST_CONTRAST, limits.HIGHEST_CONTRAST))
    within(autotune_strength=(value.autotune_strength, 0, 1))
    within(formant=(value.formant, -limits.FORMANT_SEMITONES, limits.FORMANT_SEMITONES))
    if value.autotune is not None and not (isinstance(value.autotune, str) and scale_of(value.autotune)):
        raise UserError(f"{option('autotune', value.autotune)} is not a key. Give one such as C, F#m or {CHROMATIC}.")
    most = limits.HARMONY_STEPS
    if not isinstance(value.harmony, (list, tuple)):
        raise UserError(f"harmony is {value.harmony!r}. Give a list of steps, such as [2, -3].")
    for steps in value.harmony:
        if not (isinstance(steps, Integral) and 0 < abs(int(steps)) <= most):
            raise UserError(
                f"{option('harmony', steps)} is no harmony. Give whole steps of the scale, up to {most} either way: "
                "2 is a third above, and -2 a third below."
            )
    one_of("tracker", value.tracker or "builtin", get_args(Tracker))


def speech_options(given: dict[str, Any]) -> SpeechOptions:
    options = SpeechOptions(**given)
    within(speed=(options.speed, 0.1, 10), noise_scale=(options.noise_scale, 0, 10))
    within(duration_noise=(options.duration_noise, 0, 2), sentence_pause=(options.sentence_pause, 0, 60))
    return replace(
        options,
        seed=seed(options.seed),
        lexicon=as_path(options.lexicon, "lexicon"),
        clusters=as_path(options.clusters, "clusters"),
    )


def transpose(value: Any) -> Any:
    if isinstance(value, str):
        return one_of("transpose, if not a number,", value, ("auto", "octave"))
    within(transpose=(value, -limits.SEMITONES, limits.SEMITONES))
    return float(value or 0)


def seconds(value: Any, name: str) -> float | None:
    """Read a time: a number of seconds, or a text such as 83.5, 1:23.5 or 0:01:23,5."""
    if not isinstance(value, str):
        within(**{name: (value, 0, float("inf"))})
        return None if value is None else float(value)
    if not re.fullmatch(r"\d{1,9}(:[0-5]?\d){0,2}([.,]\d*)?|[.,]\d+", value.strip(), re.ASCII):
        raise UserError(f"{option(name, value)} is not a time. Give seconds, or minutes and seconds as in 1:23.5.")
    return reduce(lambda total, part: 60 * total + float(part), value.replace(",", ".").split(":"), 0.0)


def bits(value: Any) -> int | None:
    return None if value is None else int(one_of("bits", str(value), list(map(str, ENCODINGS))))


def seed(value: Any) -> int:
    if not isinstance(value, Integral) or int(value) < 0:
        raise UserError(f"seed is {value!r}. Give a whole number from 0.")
    return int(value)


def sample_rate(value: Any, name: str = "sample_rate") -> int:
    within(**{name: (value or 0, limits.LOWEST_SAMPLE_RATE, limits.HIGHEST_SAMPLE_RATE)})
    return round(value)


def channels(samples: Any) -> np.ndarray:
    """Return `[samples, channels]` of float32. Signed integers are scaled to full scale."""
    if isinstance(samples, (str, os.PathLike)):
        raise UserError(f"samples is the name {samples}. Give its sound, as soundfile.read returns it.")
    array = np.asarray(samples)
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2 or not array.size or array.shape[1] > _MOST_CHANNELS:
        raise UserError(f"samples has the shape {np.shape(samples)}. Give [samples] or [samples, channels], not empty.")
    if array.dtype in (np.int16, np.int32):
        array = array / -float(np.iinfo(array.dtype).min)
    if array.dtype.kind != "f":
        raise UserError(f"samples is {array.dtype}. Give floats, int16 or int32.")
    if not np.isfinite(array).all():
        raise UserError("samples holds NaN or infinity. Give finite numbers.")
    return array.astype(np.float32, copy=False)
