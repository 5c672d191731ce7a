"""Decides what a voice sings: it transposes, autotunes and gates a source's features, and adds lines to them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from svc.audio.takes import DOUBLE, VOCAL, harmony_name
from svc.checkpoint.model_file import Speaker
from svc.dsp import keys
from svc.dsp.notes import autotuned, note_centres, scale_of
from svc.dsp.pitch import band_shift
from svc.inference.features import Features
from svc.inference.lines import double_of, harmony_of, own_lines
from svc.inference.shifts import Shift, Transpose, intervals, shifts_of
from svc.inference.tuning import Tuning

_NEAR, _FAR, _MIDDLE = 0.94, 0.34, 0.707  # a part has the same power in any place


class Arrangement(NamedTuple):
    parts: dict[str, list[Features]]  # by their stems' names. The first line of the first part is the lead
    semitones: float  # of the singer who is heard longest
    shifts: list[Shift]
    tuning: float  # of the scale, in semitones above that of A = 440 Hz
    key: str | None  # of the harmonies

    @property
    def lead(self) -> Features:
        return self.parts[VOCAL][0]

    def sides(self, part: str) -> tuple[float, ...]:
        """Give a part's gain in each channel. A double and its lead are spread left and right."""
        if DOUBLE not in self.parts:
            return (1.0,)
        return {VOCAL: (_NEAR, _FAR), DOUBLE: (_FAR, _NEAR)}.get(part, (_MIDDLE, _MIDDLE))


def arrange(
    features: Features, transpose: Transpose, tuning: Tuning, speaker: Speaker, frame_rate: float, seed: int
) -> Arrangement:
    moves = intervals(transpose, features, speaker)
    semitones = moves[:1] if features.singers is None else moves[features.singers]
    band = np.zeros(keys.BINS) if features.band is None else keys.transposed(features.band, band_shift(moves[0]))
    reference = keys.tuning_of(band) if band.any() else 0.0
    if tuning.gate:
        features = features._replace(rms=tuning.gate.apply(features.rms, frame_rate))

    def tuned(line: Features) -> Features:
        f0_hz = line.f0_hz * (2 ** (semitones / 12)).astype(np.float32)
        if tuning.autotune and (scale := scale_of(tuning.autotune)):
            f0_hz = autotuned(f0_hz, line.voiced, frame_rate, scale, tuning.autotune_strength, reference)
        return line._replace(f0_hz=f0_hz)

    parts = {VOCAL: list(map(tuned, own_lines(features)))}
    lead, key = parts[VOCAL][0], None
    if tuning.harmony:
        melody = keys.chroma_of_notes(note_centres(lead.f0_hz, lead.audible(), frame_rate))
        sung_tuning = reference if band.any() else keys.tuning_of(melody)
        key = tuning.autotune if keys.is_key(tuning.autotune) else keys.key_of([melody, band], sung_tuning)
        for steps in tuning.harmony:
            parts[harmony_name(steps)] = [harmony_of(lead, frame_rate, scale_of(key or "") or [], sung_tuning, steps)]
    if tuning.double:
        parts[DOUBLE] = [double_of(lead, frame_rate, seed)]
    return Arrangement(parts, float(moves[0]), shifts_of(semitones, frame_rate), reference, key)
