"""Turns a part into sentences for a reader, and into lines of syllables with their notes."""

from __future__ import annotations

import re
from typing import NamedTuple

from svc.errors import UserError, option
from svc.scores.lines import lines_of, onsets
from svc.scores.parts import Lyric, Note, Part
from svc.scores.syllables import Pronouncer, Syllable, syllables_of

_NO_WORDS = Lyric("[[lˈɑ]]")
_WORDLESS_SECONDS = 1.0  # after so long a rest, a note with no lyric starts a passage without words
_REST_SECONDS = 0.25  # which ends a sentence
_SHORTEST, _LONGEST = 4, 14  # syllables in a sentence that ends at a mark, and in any


class Sentence(NamedTuple):
    symbols: list[str]
    syllables: list[Syllable]


class Sung(NamedTuple):
    syllable: int  # its number among those of all sentences
    notes: list[Note]


class Song(NamedTuple):
    sentences: list[Sentence]
    lines: list[list[Sung]]


class _Word(NamedTuple):
    texts: list[str]
    chords: list[list[int]]  # for each text, the numbers of the notes that sing it


def song_of(part: Part, pronounce: Pronouncer) -> Song:
    notes, sentences = part.notes, [Sentence([], [])]
    numbers: dict[int, int] = {}  # of each note's syllable
    count, end, mark = 0, 0.0, ""
    for word in _words(notes):
        text = _spelled(word.texts)
        symbols = pronounce(text)
        if not syllables_of(symbols):
            when = notes[word.chords[0][0]].start
            raise UserError(
                f'"{text[:40]}", at {when:.1f} s, cannot be pronounced. Check it, and {option("language")}.'
            )
        symbols = pronounce.stressed(symbols, syllables_of(symbols, len(word.texts)))
        syllables, so_far = syllables_of(symbols, len(word.texts)), len(sentences[-1].syllables)
        is_apart = notes[word.chords[0][0]].start - end > _REST_SECONDS or (mark in ",.;:!?" and so_far >= _SHORTEST)
        if so_far and (is_apart or so_far + len(syllables) > _LONGEST):
            sentences.append(Sentence([], []))
        own = sentences[-1]
        own.symbols.extend([" "] * bool(own.symbols))
        own.syllables.extend(each.moved(len(own.symbols)) for each in syllables)
        own.symbols.extend(symbols)
        for place, chord in enumerate(word.chords):  # further notes than syllables go on with the last
            numbers.update(dict.fromkeys(chord, count + min(place, len(syllables) - 1)))
        count, end, mark = count + len(syllables), max(notes[each].end for each in word.chords[-1]), text[-1]

    lines: list[list[Sung]] = []
    for line in lines_of(notes):
        lines.append([])
        for number, note in line.items():
            if not lines[-1] or lines[-1][-1].syllable != numbers[number]:
                lines[-1].append(Sung(numbers[number], []))
            lines[-1][-1].notes.append(note)
    return Song(sentences, lines)


def _spelled(texts: list[str]) -> str:
    """Join a word's syllables. A vowel that is written again for another note, as in lo-o-ove, counts once."""
    return re.sub(r"(?i)([aeiou])(?:\0\1(?=\0|\W*$))+(?:\0\1)?", r"\1", "\0".join(texts)).replace("\0", "")


def _words(notes: list[Note]) -> list[_Word]:
    words: list[_Word] = []
    last, end = None, 0.0
    has_lyrics = any(note.lyric for note in notes)
    for chord in onsets(notes):
        lyric, note = next(filter(None, (notes[each].lyric for each in chord)), None), notes[chord[0]]
        is_held = last is not None and note.start - end < _WORDLESS_SECONDS
        if lyric is None and not (is_held and (note.is_slurred or (has_lyrics and last is not _NO_WORDS))):
            lyric = _NO_WORDS
        if lyric is None:
            words[-1].chords[-1].extend(chord)
        else:
            if not (last and last.continues and lyric is not _NO_WORDS):
                lyric = lyric if lyric.text else _NO_WORDS
                words.append(_Word([], []))
            words[-1].texts.append(lyric.text)
            words[-1].chords.append(list(chord))
            last = lyric
        end = max(end, *(notes[each].end for each in chord))
    return words
