"""Carries an aligner's timing over to a voice's own symbols.

Aligners have their own phone sets and dictionaries, and none of those is at hand when new text is spoken. So a
voice always reads its own symbols, and takes only their durations from the aligner, by the cheapest edit between
the two sequences.
"""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple, Sequence

import numpy as np

from svc.text.symbols import is_boundary, is_sound

PAUSES = ("", "sil", "sp", "<eps>", "<sil>", "pau")

_ARPABET = dict(
    pair.split("=")
    for pair in (
        *("AA=\u0251", "AE=æ", "AH=ʌ", "AO=ɔ", "AW=aʊ", "AX=ə", "AY=a\u026a", "CH=tʃ", "DH=ð", "EH=ɛ", "ER=ɜ"),
        *("EY=e\u026a", "G=\u0261", "HH=h", "IH=\u026a", "IY=i", "JH=dʒ", "NG=ŋ", "OW=oʊ", "OY=ɔ\u026a", "R=ɹ"),
        *("SH=ʃ", "TH=θ", "UH=ʊ", "UW=u", "Y=j", "ZH=ʒ"),
    )
)
_VOWELS = frozenset("aeiouyæøœɐ\u0251ɒɔɘəɚɛɜɝɞɤɨ\u026a\u026fɵɶʉʊʌ\u028fᵻ" + "аеиоуыэюяєіαεηιουω")
_GLIDES = frozenset("jwɹrlh")  # which one transcription takes for part of a vowel, and another does not
_GAP = " "

# The costs of replacing a letter, and of leaving one out.
_ALIKE, _UNLIKE, _NEVER = 0.6, 1.3, 1e6
_SKIP, _SKIP_GAP = 0.8, 0.4


class Interval(NamedTuple):
    start: float  # in seconds
    end: float
    label: str


class TokenTimes(NamedTuple):
    ends: np.ndarray  # of each token, in seconds; those that take no time end where the one before did
    agreement: float  # from 0 to 1


def time_tokens(tokens: Sequence[str], phones: Sequence[Interval], words: Sequence[Interval]) -> TokenTimes:
    """Find when each token from `START` to `END` ends. The last one ends where the aligner's last phone does."""
    places = [
        place
        for place, token in enumerate(tokens)
        if is_sound(token) or (is_boundary(token) and not (place and is_boundary(tokens[place - 1])))
    ]
    ours = [_letters(tokens[place])[0] if is_sound(tokens[place]) else _GAP for place in places]
    theirs = _units(phones, words)
    pairs, cost = _cheapest_edit(ours, [unit.label for unit in theirs])
    ends = np.zeros(len(tokens))
    for (own, _), (_, following) in zip(pairs, [*pairs[1:], (0, len(theirs))]):
        ends[places[own]] = theirs[following - 1].end  # with the units after it that matched nothing
    return TokenTimes(np.maximum.accumulate(ends), max(0.0, 1 - cost / (_SKIP * max(len(ours), len(theirs)))))


def frame_durations(ends: np.ndarray, frames: int, frame_rate: float) -> list[int]:
    """Turn end times in seconds into durations that add up to `frames`. The last takes what is left.

    The ends are rounded, not the durations, so that no error accumulates.
    """
    edges = np.floor(ends * frame_rate + 1e-3).clip(0, frames)
    return np.diff(np.r_[0, edges[:-1], frames]).astype(int).tolist()


def _letters(label: str) -> list[str]:
    if match := re.fullmatch(r"([A-Z]{1,2})([012]?)", label):
        label = "ə" if label == "AH0" else _ARPABET.get(match[1], match[1])
    return [letter for letter in unicodedata.normalize("NFD", label.lower()) if is_sound(letter)] or ["?"]


def _units(phones: Sequence[Interval], words: Sequence[Interval]) -> list[Interval]:
    """Split phones into an interval for each letter, with a gap, which may take no time, around each word."""
    word_starts = {round(word.start, 3) for word in words}
    units: list[Interval] = []
    time = 0.0
    for start, end, label in phones:
        if label.strip().lower() in PAUSES:
            continue
        if not units or start > time + 1e-4 or round(start, 3) in word_starts:
            units.append(Interval(time, start, _GAP))
        letters = _letters(label.strip())
        edges = np.linspace(start, end, len(letters) + 1)
        units += map(Interval, edges, edges[1:], letters)
        time = end
    return [*units, Interval(time, time, _GAP)]


def _cheapest_edit(ours: list[str], theirs: list[str]) -> tuple[list[tuple[int, int]], float]:
    """Align two sequences by weighted edit distance. Returns the pairs of indices, in order, and the cost."""

    def traits(letters: list[str]) -> list[np.ndarray]:
        tests = (ord, _GAP.__eq__, _VOWELS.__contains__, _GLIDES.__contains__)
        return [np.array([test(letter) for letter in letters]) for test in tests]

    code, gap, vowel, glide = traits(ours)
    their_code, their_gap, their_vowel, their_glide = traits(theirs)
    alike = (vowel[:, None] == their_vowel) | (vowel[:, None] & their_glide) | (glide[:, None] & their_vowel)
    same_script = bool(set(ours) & set(theirs) - {_GAP})  # if not, the pattern of vowels is all there is to go by
    change = np.where(code[:, None] == their_code, 0, np.where(alike, _ALIKE * same_script, _UNLIKE))
    change[gap[:, None] != their_gap] = _NEVER
    skip = np.where(gap, _SKIP_GAP, _SKIP)
    skipped = np.r_[0, np.cumsum(np.where(their_gap, _SKIP_GAP, _SKIP))]

    total = np.empty((len(ours) + 1, len(theirs) + 1))
    total[0] = skipped
    for row in range(len(ours)):
        best = total[row] + skip[row]
        best[1:] = np.minimum(best[1:], total[row, :-1] + change[row])
        total[row + 1] = np.minimum.accumulate(best - skipped) + skipped  # any run of skips along the row
    pairs = []
    row, column = len(ours), len(theirs)
    while row and column:
        if abs(total[row, column] - total[row - 1, column - 1] - change[row - 1, column - 1]) < 1e-6:
            row, column = row - 1, column - 1
            pairs.append((row, column))
        elif abs(total[row, column] - total[row - 1, column] - skip[row - 1]) < 1e-6:
            row -= 1
        else:
            column -= 1
    return pairs[::-1], float(total[-1, -1])
