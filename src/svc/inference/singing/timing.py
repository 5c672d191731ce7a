"""Times a line as a singer does: each vowel starts on its beat and is held, and its consonants come before."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from svc.inference.singing.reading import Reading, Said
from svc.scores.song import Sung

LEGATO_SECONDS = 0.09  # a shorter gap between notes is sung through

_CONSONANT_SHARE = 0.55  # of a note, at most
_LONGEST_ONSET, _LONGEST_CODA = 0.22, 0.25  # seconds
_FIRST_ONSET_SECONDS = 0.06  # for a note at time zero, whose vowel has to be late
_HELD, _HELD_OF_DIPHTHONG = (0.35, 0.55), (0.25, 0.4)  # the part of a spoken vowel that is stretched
_BREATH_SECONDS, _BREATH_REST_SECONDS, _BEFORE_ONSET_SECONDS = 0.3, 0.25, 0.04
_MOST_LEVEL = 1.2  # of a consonant, against its vowel


class Timing(NamedTuple):
    """Each has a value for every frame of the song."""

    places: np.ndarray  # in the reading. They never go back
    level: np.ndarray  # against a held vowel's; 0 in a rest
    is_vowel: np.ndarray


def timing_of(line: list[Sung], reading: Reading, frame_rate: float, frames: int) -> Timing:
    timing = Timing(np.zeros(frames), np.zeros(frames, np.float32), np.zeros(frames, bool))
    said, rms = [reading.syllables[each.syllable] for each in line], reading.features.rms
    starts = [each.notes[0].start * frame_rate for each in line]
    ends = [each.notes[-1].end * frame_rate for each in line]
    onsets = [min(each.vowel - each.first, _LONGEST_ONSET * frame_rate) for each in said]
    codas = [min(each.stop - each.coda, _LONGEST_CODA * frame_rate) for each in said]
    starts[0] = max(starts[0], min(onsets[0], _FIRST_ONSET_SECONDS * frame_rate, _CONSONANT_SHARE * ends[0]))
    onsets[0] = min(onsets[0], starts[0])

    def put(times: list[float], places: list[float], usual: float) -> slice:
        own = slice(*(min(frames, max(0, round(times[end]))) for end in (0, -1)))
        timing.places[own] = at = np.interp(np.arange(own.start, own.stop) + 0.5, times, places) - 0.5
        timing.level[own] = np.minimum(rms[at.round().astype(int)] / usual, _MOST_LEVEL)
        return own

    stop = 0.0
    for number, (sung, own) in enumerate(zip(line, said)):
        start, first = starts[number], starts[number] - onsets[number]
        held = own.vowel + (own.coda - own.vowel) * np.array(_HELD_OF_DIPHTHONG if own.turns else _HELD)
        usual = rms[int(held[0]) : int(held[1]) + 1].mean() + 1e-9
        if own.breath and first - stop > _BREATH_REST_SECONDS * frame_rate:
            end = first - _BEFORE_ONSET_SECONDS * frame_rate
            put([max(end - _BREATH_SECONDS * frame_rate, stop + 0.2 * (first - stop)), end], list(own.breath), usual)

        # The consonants between two vowels take the rest between their notes, and then some of the first note.
        is_last = number == len(line) - 1
        rest, onset = (np.inf, 0.0) if is_last else (starts[number + 1] - ends[number], onsets[number + 1])
        is_legato = rest < max(LEGATO_SECONDS * frame_rate, onset)
        room = _CONSONANT_SHARE * (ends[number] - max(start, sung.notes[-1].start * frame_rate))
        squeeze = min(
            1.0, (room + rest) / (codas[number] + onset + 1e-9) if is_legato else room / (codas[number] / 2 + 1e-9)
        )
        if is_legato:
            onsets[number + 1] *= squeeze
            stop = starts[number + 1] - onsets[number + 1]
        else:
            stop = ends[number] + min(squeeze * codas[number] / 2, rest - onset)
        coda = max(start + 1e-3, stop - squeeze * codas[number])

        put([first, start], [own.first, own.vowel], usual)
        put([coda, stop], [own.coda, own.stop], usual)
        vowel = put(_vowel_times(own, held, start, coda), [own.vowel, *held, own.coda], usual)
        timing.level[vowel] = (
            np.where(timing.places[vowel] + 0.5 < held[1], np.maximum(timing.level[vowel], 0.5), timing.level[vowel])
            ** 0.4
        )
        timing.is_vowel[vowel] = True
        for one, other in zip(sung.notes, sung.notes[1:]):
            if other.start - one.end > LEGATO_SECONDS:  # a rest within a syllable
                timing.level[round(one.end * frame_rate) : round(other.start * frame_rate)] = 0
    return timing._replace(places=np.maximum.accumulate(timing.places))


def _vowel_times(said: Said, held: np.ndarray, start: float, stop: float) -> list[float]:
    """A vowel begins and ends at its spoken pace, so a diphthong turns at the end of its note."""
    pace = min(1.0, (stop - start) / (said.coda - said.vowel + 1e-9))
    tail = pace * (said.coda - held[1])
    return [start, start + pace * (held[0] - said.vowel), stop - tail, stop]
