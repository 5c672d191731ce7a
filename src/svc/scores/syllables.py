"""Pronounces a word as a whole, and cuts its phonemes into syllables."""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple

from svc.config.schema import TextConfig
from svc.errors import UserError, option
from svc.text.lexicon import Lexicon
from svc.text.sentences import Phonemiser
from svc.text.symbols import Symbols, is_boundary, is_sound, is_stress

_VOWELS = "aeiouyæɐɑɒɔəɘɚɛɜɝɞɤɨɪɯɵɶʉʊʌʏøœᵻᵿεäаеёиоуыэюяіїє"
_WEAK = "əɚɐᵻɨ"
_GLIDES = "ɪʊʏ"
_HIGH = "iuyø"
_HUMMED = "mnŋlɹrzvʒ"
_SYLLABIC, _NOT_SYLLABIC = "\u0329", "\u032f"
_STRESS = "ˌ"


class Syllable(NamedTuple):
    """Places among some symbols. It runs from `first` to `stop`, and the vowel that is held from `vowel` to `coda`."""

    first: int
    vowel: int
    coda: int
    stop: int
    turns: bool  # whether that is a diphthong

    def moved(self, by: int) -> Syllable:
        return Syllable(self.first + by, self.vowel + by, self.coda + by, self.stop + by, self.turns)


class Pronouncer:
    def __init__(self, settings: TextConfig, symbols: Symbols, lexicon: Lexicon | None = None) -> None:
        self._settings, self._symbols, self._lexicon = settings, symbols, lexicon
        self._known: dict[str, list[str]] = {}
        self.lacking: set[str] = set()

    def __call__(self, word: str) -> list[str]:
        """Give a word's symbols. Said alone, a word has its full vowels, as it has when it is sung."""
        word = word.strip(' "“”„«»(),.;:!?¡¿…')
        word = self._lexicon.applied(word) if self._lexicon else word
        if word not in self._known:
            if re.fullmatch(r"(?i)h?m{2,}|['’]n['’]?", word):  # which would be spelled out
                said = "m" if "m" in word.lower() else "ən"
            elif len(word) == 1 and word.isalpha():  # alone, it would be the letter's name
                said = self._read(f"{word.lower()} mama").partition(" ")[0]
            else:
                said = self._read(word.lower() if word.isupper() and "[[" not in word else word)
            if self._settings.family == "en":  # the last vowel of "only" is sung as in "see"
                said = re.sub(r"(?<![aeɔ])ɪ(?=\W*$)", "i", said)
            symbols, lacking = self._symbols.speakable(self._symbols.split(said.strip()))
            self._known[word] = [each for each in symbols if each == " " or not is_boundary(each)]
            self.lacking.update(lacking)
        return self._known[word]

    def _read(self, words: str) -> str:
        phonemiser = Phonemiser(self._settings)
        said = " ".join(each.symbols for each in phonemiser.sentences(words))
        if phonemiser.foreign:
            raise UserError(
                f'"{next(iter(phonemiser.foreign))[:40]}" cannot be read in {self._settings.spoken}. '
                f"Name its language with {option('language')}, or respell it."
            )
        return said

    def stressed(self, symbols: list[str], syllables: list[Syllable]) -> list[str]:
        """Give every syllable a stress, so that the reader does not swallow it."""
        weak = {
            x.vowel
            for x in syllables
            if not (x.vowel and is_stress(symbols[x.vowel - 1])) and symbols[x.vowel][0] in _VOWELS
        }
        marks = [_STRESS] * (_STRESS in self._symbols.ids)
        return [each for place, symbol in enumerate(symbols) for each in (*marks * (place in weak), symbol)]


def syllables_of(symbols: list[str], wanted: int | None = None) -> list[Syllable]:
    """Cut a word into its natural syllables, or into as many as are `wanted` if it has the vowels for them."""
    vowels = _vowels(symbols)
    while len(vowels) > (wanted or 1):
        bonds = [_bond(symbols, *pair) for pair in zip(vowels, vowels[1:])]
        place = max(range(len(bonds)), key=bonds.__getitem__)
        if bonds[place] >= (1 if wanted else 3):
            vowels[place : place + 2] = [range(vowels[place].start, vowels[place + 1].stop)]
        elif wanted:  # the weakest vowel passes as quickly as a consonant
            vowels.remove(min(reversed(vowels), key=lambda vowel: _strength(symbols, vowel)))
        else:
            break
    cuts = [0, *(_cut(symbols, one.stop, other.start) for one, other in zip(vowels, vowels[1:])), len(symbols)]
    return [
        Syllable(first, vowel.start, vowel.stop, stop, sum(symbols[each][0] in _VOWELS for each in vowel) > 1)
        for vowel, first, stop in zip(vowels, cuts, cuts[1:])
    ]


def count_syllables(word: str, symbols: list[str]) -> int:
    """Count a word's usual syllables. The weak vowel of "here", "fire" or "million" makes none of its own."""
    count, said = len(syllables_of(symbols)), "".join(symbols)
    ends_in_r = re.search(r"(?i)([aeiouy]re[sd]?|(ea|ee|ou|oo|oi)r(s|ed|ly)?)\W*$", word)
    spelled = len(re.findall(r"(?i)[aeiouy]+", re.sub(r"(?i)re[sd]?\W*$", "r", word)))
    has_tail = ends_in_r and count > spelled and re.search("[iɪʊ][əɚ]", said)
    return count - bool(has_tail or re.search("[ln]iən", said))


def has_vowel(symbols: list[str]) -> bool:
    return any(each[0] in _VOWELS + _SYLLABIC for each in symbols)


def _vowels(symbols: list[str]) -> list[range]:
    """Find each vowel with its marks. A word that has none, such as "hmm", holds another sound."""
    sounds = []
    for place, symbol in enumerate(symbols):
        if is_sound(symbol):
            sounds.append(range(place, place + 1))
        elif (
            sounds
            and sounds[-1].stop == place
            and not is_stress(symbol)
            and unicodedata.category(symbol[0]) in ("Mn", "Lm")
        ):
            sounds[-1] = range(sounds[-1].start, place + 1)
    vowels = [
        each for each in sounds if symbols[each.start][0] in _VOWELS or _SYLLABIC in symbols[each.start : each.stop]
    ]
    return vowels or [each for each in sounds if symbols[each.start] in _HUMMED][-1:] or sounds[:1]


def _bond(symbols: list[str], one: range, other: range) -> int:
    """Rank how surely two vowels are one syllable: from 3 they usually are, and at 0 they cannot be."""
    if one.stop != other.start:
        return 0
    first, second = symbols[one.start][0], symbols[other.start][0]
    if _NOT_SYLLABIC in symbols[other.start : other.stop] or (
        len(one) == 1 and second in _GLIDES and first not in _HIGH
    ):
        return 4
    if len(one) == 1 and ((second == "ə" and first in _GLIDES + "eɛ") or (second in _HIGH and first in "aeoɔɛœɑ")):
        return 3
    return 2 if second in _WEAK else 1


def _strength(symbols: list[str], vowel: range) -> tuple[bool, bool]:
    return bool(vowel.start) and is_stress(symbols[vowel.start - 1]), symbols[vowel.start][0] not in _WEAK


def _cut(symbols: list[str], start: int, stop: int) -> int:
    """Find where the next syllable begins between two vowels: at a space, or else at the last consonant."""
    places = [each for each in range(start, stop) if symbols[each] == " "]
    return (places or [each for each in range(start, stop) if is_sound(symbols[each])] or [start])[-1]
