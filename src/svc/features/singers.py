"""Tells apart the people who sing or speak in turn in a recording, where they differ in pitch."""

from __future__ import annotations

from typing import Callable, Iterable

import numpy as np

from svc.dsp.chunks import excerpts
from svc.dsp.notes import semitones_of
from svc.features.tags import tag
from svc.models.tagger import SAMPLE_RATE

_REST_SECONDS = 0.25
_LEAP_SEMITONES, _LEAP_SECONDS = 7, 0.6  # between so much on either side. Across such a leap, any gap is a rest
_TELLING_SECONDS = 0.6  # of pitch. A shorter phrase goes with a neighbour
_SINGER_SECONDS = 1.5
_APART_SEMITONES = 5.0  # people who are closer can share a transposition
_SAME_PERSON = 0.35  # the cosine between embeddings


def find_singers(
    audio: Callable[[], Iterable[np.ndarray]], f0_hz: np.ndarray, rms: np.ndarray, frame_rate: float
) -> np.ndarray:
    """Number each frame's singer, from the one who is heard longest. The number changes only in a rest.

    `f0_hz` is 0 where unvoiced. `audio` gives blocks at the tagger's rate, and is called only if pitches differ.
    """
    singers, notes = np.zeros(len(f0_hz), int), semitones_of(f0_hz)
    phrases = _phrases(f0_hz, frame_rate)
    seconds = np.array([len(each) for each in phrases]) / frame_rate
    medians = np.array([np.median(notes[each]) for each in phrases])
    told = np.flatnonzero(seconds >= _TELLING_SECONDS)
    if len(told) < 2 or np.ptp(medians[told]) < _APART_SEMITONES:
        return singers
    spans = [tuple(round(frame * SAMPLE_RATE / frame_rate) for frame in phrases[each][[0, -1]]) for each in told]
    embeddings = np.array([tag(blocks).speaker for blocks in excerpts(audio(), [(a, b) for a, b in spans])])
    people = [told[group] for group in _people(embeddings, medians[told], seconds[told])]

    numbers = np.zeros(len(phrases), int)
    for number, own in enumerate(people):
        numbers[own] = number
    centres = [np.average(medians[own], weights=seconds[own]) for own in people]
    known = np.sort(np.concatenate(people))
    for phrase in np.setdiff1d(np.arange(len(phrases)), known):
        beside = numbers[known.take(np.searchsorted(known, phrase) - [1, 0], mode="clip")]
        numbers[phrase] = min(beside, key=lambda number: abs(centres[number] - medians[phrase]))
    cuts = [one[-1] + 1 + rms[one[-1] + 1 : other[0]].argmin() for one, other in zip(phrases, phrases[1:])]
    return numbers.repeat(np.diff([0, *cuts, len(f0_hz)]))


def _phrases(f0_hz: np.ndarray, frame_rate: float) -> list[np.ndarray]:
    """List the voiced frames of each phrase."""
    voiced, reach = np.flatnonzero(f0_hz > 0), round(_LEAP_SECONDS * frame_rate)
    notes, cuts = semitones_of(f0_hz[voiced]), []
    for place in np.flatnonzero(np.diff(voiced) > 1) + 1:
        leap = np.median(notes[place:][:reach]) - np.median(notes[:place][-reach:])
        is_leap = abs(leap) > _LEAP_SEMITONES and (notes[place] - notes[place - 1]) / leap > 0.5
        if is_leap or voiced[place] - voiced[place - 1] > _REST_SECONDS * frame_rate:
            cuts.append(place)
    return np.split(voiced, cuts) if len(voiced) else []


def _people(embeddings: np.ndarray, medians: np.ndarray, seconds: np.ndarray) -> list[np.ndarray]:
    """Split the phrases into high and low ones, and those again, for as long as the two sound like different people."""
    embeddings = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    waiting, people = [np.argsort(medians)], []
    while waiting:
        own = waiting.pop()
        columns = np.c_[np.ones(len(own)), medians[own], embeddings[own]] * seconds[own, None]
        low = columns.cumsum(0)[:-1]
        high = columns.sum(0) - low
        apart = high[:, 1] / high[:, 0] - low[:, 1] / low[:, 0]
        norms = np.linalg.norm(low[:, 2:], axis=1) * np.linalg.norm(high[:, 2:], axis=1)
        likeness = (low[:, 2:] * high[:, 2:]).sum(1) / norms
        is_possible = (apart > _APART_SEMITONES) & (np.minimum(low[:, 0], high[:, 0]) > _SINGER_SECONDS)
        best = np.argmax(np.r_[0, is_possible * apart**2 * low[:, 0] * high[:, 0]])
        if best and likeness[best - 1] < _SAME_PERSON:
            waiting += [own[:best], own[best:]]
        else:
            people.append(own)
    return sorted(people, key=lambda own: -seconds[own].sum())
