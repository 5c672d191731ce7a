"""Gives a line its pitch and its dynamics, with the glides, the vibrato and the phrasing of a singer."""

from __future__ import annotations

import numpy as np

from svc.dsp.level import around, hann_weights
from svc.inference.singing.timing import LEGATO_SECONDS
from svc.scores.parts import Note, Part, Vibrato

_GLIDE_SECONDS, _EARLY_SECONDS = 0.09, 0.025  # a glide's length, and how long before the beat its middle is
_SWING_SECONDS, _OVERSHOOT, _MOST_OVERSHOOT = 0.2, 0.35, 0.25  # a voice goes a little too far, in semitones
_SCOOP_SEMITONES, _SCOOP_SECONDS = 0.7, 0.05
_VIBRATO_SEMITONES, _VIBRATO_HZ = 0.35, 5.5
_STRAIGHT_SECONDS, _GROWING_SECONDS, _LONG_SECONDS = 0.22, 0.3, 0.45
_DRIFT_SEMITONES, _DRIFT_SECONDS = 0.04, 0.12
_ARCH_DB, _SWELL_DB, _NOTE_DB = 3.0, 1.5, 0.7  # over a phrase, over a long note, and at random
_DB_PER_SEMITONE = 0.2
_RELEASE_DB, _RELEASE_SECONDS = 6.0, 0.2
_SMOOTH_SECONDS = 0.1


def pitch_of(
    notes: list[Note], part: Part, seconds: np.ndarray, vibrato: float, random: np.random.Generator
) -> np.ndarray:
    """Give the pitch, as MIDI numbers it, at each of the evenly spaced `seconds`."""
    step = seconds[1] - seconds[0]
    changes = [
        (one.end + other.start) / 2
        if _is_rest(one, other)
        else other.start - min(_EARLY_SECONDS, (one.end - one.start) / 4)
        for one, other in zip(notes, notes[1:])
    ]
    written = np.array([note.pitch for note in notes])[np.searchsorted(changes, seconds)]
    pitch = _smoothed(written, _GLIDE_SECONDS / step)
    swing = np.clip(_OVERSHOOT * (pitch - _smoothed(pitch, _SWING_SECONDS / step)), -_MOST_OVERSHOOT, _MOST_OVERSHOOT)
    for before, note in zip([None, *notes], notes):
        own = slice(*np.searchsorted(seconds, [note.start, note.end]))
        age, length = seconds[own] - note.start, note.end - note.start
        swing[own] *= length > 2 * _SWING_SECONDS
        if before is None or _is_rest(before, note):
            near = slice(max(0, own.start - round(LEGATO_SECONDS / step)), own.stop)
            fading = np.exp(-np.maximum(0, seconds[near] - note.start) / min(_SCOOP_SECONDS, length / 8))
            pitch[near] -= _SCOOP_SEMITONES * random.uniform(0.3, 1) * fading
        usual = Vibrato(
            _VIBRATO_SEMITONES * random.uniform(0.8, 1.2),
            _VIBRATO_HZ * random.uniform(0.94, 1.06),
            1 - _STRAIGHT_SECONDS / length,
        )
        if note.vibrato or length > _LONG_SECONDS:
            semitones, hz, share = note.vibrato or usual
            since = np.maximum(0, age - (1 - share) * length)
            depth = np.minimum(since / _GROWING_SECONDS, (length - age) / _GLIDE_SECONDS).clip(0, 1)
            pitch[own] += vibrato * semitones * depth * np.sin(2 * np.pi * hz * since)
    drift = _smoothed(random.standard_normal(len(seconds)), 2 * _DRIFT_SECONDS / step)
    bend = _smoothed(sum((curve.at(seconds) for curve in part.bends), np.zeros(len(seconds))), 3)
    return pitch + swing + bend + _DRIFT_SEMITONES * drift / (drift.std() + 1e-9)


def decibels_of(notes: list[Note], part: Part, seconds: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Give the loudness at each of the evenly spaced `seconds`, from a medium one."""
    usual = np.median([note.pitch for note in notes])
    phrases = np.split(
        np.arange(len(notes)), [n + 1 for n, pair in enumerate(zip(notes, notes[1:])) if _is_rest(*pair)]
    )
    points = []
    for phrase in phrases:
        start, end = notes[phrase[0]].start, notes[phrase[-1]].end
        for note in map(notes.__getitem__, phrase):
            length = note.end - note.start
            level = note.decibels + np.clip(_DB_PER_SEMITONE * (note.pitch - usual), -2, 2) + random.normal(0, _NOTE_DB)
            fall = min(_RELEASE_SECONDS, length / 3)
            shape = [
                (0, 0),
                (length / 2, _SWELL_DB * min(1, length)),
                (length - fall, 0),
                (length, -_RELEASE_DB * (note.end == end)),
            ]
            for age, change in shape:
                arch = np.sin(np.pi * (note.start + age - start) / (end - start)) - 2 / np.pi
                points.append((note.start + age, level + change + _ARCH_DB * min(1, (end - start) / 3) * arch))
        points += [(end + LEGATO_SECONDS / 2, points[-1][1])]
    written = np.interp(seconds, *np.array(points).T) + sum(curve.at(seconds) for curve in part.swells)
    return _smoothed(written, _SMOOTH_SECONDS / (seconds[1] - seconds[0])).clip(-60, 12)


def _is_rest(one: Note, other: Note) -> bool:
    return other.start - one.end > LEGATO_SECONDS


def _smoothed(curve: np.ndarray, frames: float) -> np.ndarray:
    reach = round(frames / 2)
    return around(curve, reach) @ hann_weights(reach)
