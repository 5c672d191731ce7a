"""The finer controls of a conversion."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Sequence

import numpy as np

from svc.audio.takes import DOUBLE, harmony_name
from svc.dsp.level import smooth_rms
from svc.features.clusters import Clusters


@dataclass(frozen=True)
class Gate:
    """Mutes what is quieter than `decibels`, counted from the loudest part or, if `absolute`, from full scale."""

    decibels: float
    absolute: bool = False
    window_seconds: float = 0.5

    def apply(self, rms: np.ndarray, frame_rate: float) -> np.ndarray:
        level = smooth_rms(rms, round(self.window_seconds * frame_rate / 2))
        return rms * (level > (1 if self.absolute else level.max()) * 10 ** (self.decibels / 20))


@dataclass(frozen=True)
class Tuning:
    """Options of a conversion. None leaves a choice to the voice."""

    noise_scale: float | None = None
    tracker: str | None = None
    predict_pitch: bool = False
    clusters: Clusters | str | os.PathLike[str] | None = None  # or an index. A voice reads a path before it converts
    cluster_ratio: float | None = None  # None is 0.75 for an index, and 0 for clusters
    pad_seconds: float | None = None
    gate: Gate | None = None
    follow_level: bool = True
    contrast: float | None = None
    autotune: str | None = None  # the key of the result, such as "F#m", or "chromatic"
    autotune_strength: float = 1.0
    formant: float = 0.0  # in semitones
    harmony: Sequence[int] = ()  # a further line for each, so many steps of the scale away
    double: bool = False
    protect: float | None = None  # None is 0.33 for an index, and off for clusters

    @property
    def added_lines(self) -> list[str]:
        """Name them, as their stems are named."""
        return [*dict.fromkeys(map(harmony_name, self.harmony)), *[DOUBLE] * bool(self.double)]
