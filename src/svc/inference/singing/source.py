"""Makes the features of a song from its reading."""

from __future__ import annotations

import math
from typing import Iterable, Iterator

import numpy as np

from svc.config import Config
from svc.dsp.level import WORKING_RMS, smooth_rms, stretches
from svc.features.preprocessors import interpolate_rows
from svc.inference.features import Features, Span
from svc.inference.singing.performance import decibels_of, pitch_of
from svc.inference.singing.reading import Reading
from svc.inference.singing.timing import timing_of
from svc.scores.parts import Part
from svc.scores.song import Song

_TAIL_SECONDS = 0.3  # for the last consonant
_SPAN_SECONDS, _CONTEXT_SECONDS = 10, 0.8
_EFFORT_DB = 10.0  # of loudness, for each unit of effort
_CLEAR = -1.0  # the breathiness of a sung vowel
_STRAY_SECONDS = 0.04
_LOWER_LINE_DB = -2.0


def sung_features(song: Song, part: Part, reading: Reading, config: Config, vibrato: float, seed: int) -> Features:
    """Perform a song. The result starts at the score's time zero, and has the working level."""
    frame_rate, lines = config.audio.frame_rate, []
    frames = math.ceil((max(note.end for note in part.notes) + _TAIL_SECONDS) * frame_rate)
    seconds = (np.arange(frames) + 0.5) / frame_rate
    for number, line in enumerate(song.lines):
        notes, random = [note for each in line for note in each.notes], np.random.default_rng([seed, number])
        places, level, is_vowel = timing_of(line, reading, frame_rate, frames)
        decibels = decibels_of(notes, part, seconds, random)
        rms = smooth_rms(WORKING_RMS * level * 10 ** ((decibels + _LOWER_LINE_DB * bool(number)) / 20), 1)
        voiced = (is_vowel | reading.features.voiced[places.round().astype(int)]) & (level > 0)
        for run in stretches(voiced):  # a tracker can find a moment of pitch inside a faint consonant
            voiced[run] = is_vowel[run].any() or run.stop - run.start > _STRAY_SECONDS * frame_rate
        presence = smooth_rms(voiced, round(0.2 * frame_rate))
        lines.append(
            Features(
                spans=_StretchedSpans(reading.features.spans, places, frame_rate),
                f0_hz=(440 * 2 ** ((pitch_of(notes, part, seconds, vibrato, random) - 69) / 12)).astype(np.float32),
                voiced=voiced,
                loudness=smooth_rms(rms, config.model.loudness_frames),
                rms=rms,
                expression=(np.stack([decibels.clip(-12, 12) / _EFFORT_DB, np.full(frames, _CLEAR)]) * presence).astype(
                    np.float32
                ),
            )
        )
    return lines[0]._replace(chord_lines=lines[1:])


class _StretchedSpans:
    """Reads each frame's content at its place in the reading, and holds no more of that than a span needs."""

    def __init__(self, spans: Iterable[Span], places: np.ndarray, frame_rate: float) -> None:
        self._spans, self._places = spans, places
        self._frames, self._context = round(_SPAN_SECONDS * frame_rate), round(_CONTEXT_SECONDS * frame_rate)

    def __iter__(self) -> Iterator[Span]:
        source = iter(self._spans)
        held: list[Span] = []
        for start in range(0, len(self._places), self._frames):
            first, stop = max(0, start - self._context), min(start + self._frames, len(self._places))
            places = self._places[first : stop + self._context]
            held = [each for each in held if each.stop > places[0]]
            while not held or held[-1].stop <= places[-1]:
                held.append(next(source))
                held = [
                    each
                    for each in held
                    if ((places >= each.start) & (places < each.stop)).any() or each.stop > places[-1]
                ]
            parts = [(each, places[(places >= each.start) & (places < each.stop)]) for each in held]
            content = np.concatenate(
                [interpolate_rows(each.content, own - each.first) for each, own in parts if len(own)]
            )
            yield Span(content, first, start, stop)
