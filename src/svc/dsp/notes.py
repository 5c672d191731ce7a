"""The notes in a pitch curve: their names, whether there are any, and moving them onto a scale or along it."""

from __future__ import annotations

import re

import numpy as np

from svc.dsp.level import around, stretches

CHROMATIC = "chromatic"
NAMES = "C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B"

_MODES = {"major": (0, 2, 4, 5, 7, 9, 11), "minor": (0, 2, 3, 5, 7, 8, 10)}
_VIBRATO_SECONDS = 0.36  # a Hann window so long cancels 5.5 Hz, and all but a few percent of 4.5 Hz and over
_CHANGE_COST = 0.035  # of a new note, in squared semitones times seconds. More than a swing of vibrato could gain
_GLIDE_SECONDS = 0.04
_DRIFT_SEMITONES = 0.5
_SAME_NOTE_SEMITONES = 0.65
_SETTLED_SECONDS, _SETTLED_SEMITONES = 0.055, 0.2
_HELD_SECONDS, _HELD_SEMITONES = 0.12, 0.4
_PHRASE_SECONDS = 4.0  # voicing that lasts so long counts as much as holding a note
_SUNG_SHARE = 0.37


def semitones_of(f0_hz: np.ndarray) -> np.ndarray:
    """As MIDI numbers them: 69 is 440 Hz."""
    return 69 + 12 * np.log2(np.maximum(f0_hz, 1) / 440)


def note_name(hz: float) -> str:
    octave, step = divmod(round(float(semitones_of(np.array(hz)))), 12)
    return f"{NAMES[step]}{octave - 1}"


def scale_of(key: str) -> list[int] | None:
    """The pitch classes of a key such as C, F#m or "Bb minor", with 0 for C. None if it is not one."""
    if key.strip().lower() == CHROMATIC:
        return list(range(12))
    sharp, flat = "#|\N{MUSIC SHARP SIGN}|[ _-]?sharp", "b|\N{MUSIC FLAT SIGN}|[ _-]?flat"
    pattern = f"([a-g])(?:({sharp})|({flat}))?[ _:-]?(?:(min|minor|(?-i:m))|m|maj|major)?"
    if not (found := re.fullmatch(pattern, key.strip(), re.IGNORECASE)):
        return None
    tonic = NAMES.index(found[1].upper()) + bool(found[2]) - bool(found[3])
    return [(tonic + step) % 12 for step in _MODES["minor" if found[4] else "major"]]


def is_sung(f0_hz: np.ndarray, frame_rate: float) -> bool:
    """Tell singing from speech, by its held notes and its long unbroken voicing. `f0_hz` is 0 where unvoiced."""
    evidence = 0.0
    reach = round(_HELD_SECONDS * frame_rate / 2)
    for run in stretches(f0_hz > 0):
        centre = _smoothed(semitones_of(f0_hz[run]), 2 * _GLIDE_SECONDS * frame_rate)
        is_held = np.ptp(around(centre, reach), axis=1) < _HELD_SEMITONES
        evidence += is_held.sum() * (len(centre) > 2 * reach) + len(centre) ** 2 / frame_rate / _PHRASE_SECONDS
    return bool(evidence > _SUNG_SHARE * np.count_nonzero(f0_hz))


def autotuned(
    f0_hz: np.ndarray, voiced: np.ndarray, frame_rate: float, scale: list[int], strength: float, tuning: float = 0.0
) -> np.ndarray:
    """Move the centre of each note that share of the way onto the scale. Vibrato and glides ride on top.

    The scale is `tuning` semitones above that of A = 440 Hz.
    """
    sung = semitones_of(f0_hz) - tuning
    correction = np.zeros(len(sung))
    for run in stretches(voiced):
        meant, is_held = _without_vibrato(sung[run], frame_rate)
        error = (notes := _notes(meant, scale, frame_rate)) - sung[run]
        for note in np.split(np.arange(len(notes)), np.flatnonzero(np.diff(notes)) + 1):
            # The glides at a note's ends must not pull its centre.
            off = np.abs(error[note] - np.median(error[note]))
            weights = np.maximum(is_held[note], 1 / (1 + (off / max(0.3, 2 * np.median(off))) ** 6))
            error[note] = _smoothed(error[note], _VIBRATO_SECONDS * frame_rate, weights)
        correction[run] = _smoothed(error, _GLIDE_SECONDS * frame_rate)
    return _moved(f0_hz, voiced, strength * correction)


def harmonised(
    f0_hz: np.ndarray, voiced: np.ndarray, frame_rate: float, scale: list[int], tuning: float, steps: int
) -> np.ndarray:
    """Move each note as a whole by so many steps of the scale. A note outside it counts from the nearest step."""
    sung, intervals = semitones_of(f0_hz) - tuning, np.zeros(len(f0_hz))
    ladder = np.flatnonzero(np.isin(np.arange(240) % 12, scale)) - 48
    for run in stretches(voiced):
        for note, centre in _whole_notes(sung[run], frame_rate):
            step = np.abs(ladder - centre).argmin()
            origin = ladder[step] if abs(ladder[step] - centre) < _SAME_NOTE_SEMITONES else round(centre)
            intervals[run][note] = ladder[step + steps] - (origin if steps % len(scale) else ladder[step])
        intervals[run] = _smoothed(intervals[run], _GLIDE_SECONDS * frame_rate)
    return _moved(f0_hz, voiced, intervals)


def note_centres(f0_hz: np.ndarray, voiced: np.ndarray, frame_rate: float) -> np.ndarray:
    """Give the pitch, in semitones, of the note that each voiced frame belongs to."""
    notes = (each for run in stretches(voiced) for each in _whole_notes(semitones_of(f0_hz[run]), frame_rate))
    return np.array([centre for note, centre in notes for _ in note])


def _moved(f0_hz: np.ndarray, voiced: np.ndarray, semitones: np.ndarray) -> np.ndarray:
    if voiced.any():
        semitones = np.interp(np.arange(len(f0_hz)), np.flatnonzero(voiced), semitones[voiced])
    return (f0_hz * 2 ** (semitones / 12)).astype(np.float32)


def _without_vibrato(sung: np.ndarray, frame_rate: float) -> tuple[np.ndarray, np.ndarray]:
    """A wide vibrato crosses other notes, so where its centre holds still, that is what is sung. Also marks where."""
    centre = _smoothed(sung, _VIBRATO_SECONDS * frame_rate)
    is_held = np.ptp(around(centre, round(_VIBRATO_SECONDS * frame_rate / 4)), axis=1) < _DRIFT_SEMITONES
    return np.where(is_held, centre, sung), is_held


def _whole_notes(sung: np.ndarray, frame_rate: float) -> list[tuple[np.ndarray, float]]:
    """Give the frames and the centre of each note in a voiced run. One that drifts between semitones stays whole."""
    meant, _ = _without_vibrato(sung, frame_rate)
    found = _notes(meant, list(range(12)), frame_rate)
    notes: list[np.ndarray] = []
    for note in np.split(np.arange(len(sung)), np.flatnonzero(np.diff(found)) + 1):
        if notes and abs(np.median(meant[note]) - np.median(meant[notes[-1]])) < _SAME_NOTE_SEMITONES:
            note = np.r_[notes.pop(), note]
        notes.append(note)
    centres = [float(np.median(meant[note])) for note in notes]
    # A scoop or a glide passes through other pitches, and belongs to the nearer note beside it.
    while len(notes) > 1 and (passing := [n for n, note in enumerate(notes) if _is_passing(sung[note], frame_rate)]):
        brief = min(passing, key=lambda number: len(notes[number]))
        frames, centre = notes.pop(brief), centres.pop(brief)
        nearer = min({max(0, brief - 1), min(brief, len(notes) - 1)}, key=lambda each: abs(centres[each] - centre))
        notes[nearer] = np.union1d(notes[nearer], frames)
    return list(zip(notes, centres))


def _is_passing(sung: np.ndarray, frame_rate: float) -> bool:
    """Whether a note is brief and never settles, unlike one in a fast run."""
    settled = np.sum(np.abs(sung - np.median(sung)) < _SETTLED_SEMITONES)
    return len(sung) < _HELD_SECONDS * frame_rate and settled < _SETTLED_SECONDS * frame_rate


def _smoothed(values: np.ndarray, frames: float, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """A weighted mean under a Hann window of so many frames."""
    reach = round(frames / 2)
    window = np.hanning(2 * reach + 1)
    total, weight = (
        np.convolve(each * weights, window)[reach : reach + len(values)] for each in (values, np.ones(len(values)))
    )
    return total / weight


def _notes(sung: np.ndarray, scale: list[int], frame_rate: float) -> np.ndarray:
    """Find the steps on the scale that fit best with the fewest changes, by Viterbi search."""
    choices = np.arange(int(sung.min()) - 1, int(sung.max()) + 3)
    choices = choices[np.isin(choices % 12, scale)]
    costs = np.square(sung[:, None] - choices) / frame_rate
    for frame in range(1, len(costs)):
        costs[frame] += np.minimum(costs[frame - 1], costs[frame - 1].min() + _CHANGE_COST)
    path = [costs[-1].argmin()]
    for cost in costs[-2::-1]:
        path.append(path[-1] if cost[path[-1]] <= cost.min() + _CHANGE_COST else cost.argmin())
    return choices[path[::-1]].astype(float)
