"""Turns a part into sentences for a reader, and into lines of syllables with their notes."""

from __future__ import annotations

from typing import Iterator, NamedTuple

from svc.errors import UserError, option
from svc.scores.lines import lines_of, onsets
from svc.scores.parts import Lyric, Note, Part
from svc.scores.syllables import Pronouncer, Syllable, count_syllables, syllables_of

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
    chords: list[list[list[int]]]  # for each text, the numbers of the notes in each chord that sings it


def song_of(part: Part, pronounce: Pronouncer) -> Song:
    notes, sentences = part.notes, [Sentence([], [])]
    numbers: dict[int, int] = {}  # of each note's syllable
    count, end, mark = 0, 0.0, ""
    for word in _words(notes):
        text = "".join(word.texts)
        symbols = pronounce(text)
        chords = _spread(word, count_syllables(text, symbols))
        if not syllables_of(symbols):
            when = notes[chords[0][0]].start
            raise UserError(
                f'"{text[:40]}", at {when:.1f} s, cannot be pronounced. Check it, and {option("language")}.'
            )
        symbols = pronounce.stressed(symbols, syllables_of(symbols, len(chords)))
        syllables, so_far = syllables_of(symbols, len(chords)), len(sentences[-1].syllables)
        is_apart = notes[chords[0][0]].start - end > _REST_SECONDS or (mark in ",.;:!?" and so_far >= _SHORTEST)
        if so_far and (is_apart or so_far + len(syllables) > _LONGEST):
            sentences.append(Sentence([], []))
        own = sentences[-1]
        own.symbols.extend([" "] * bool(own.symbols))
        own.syllables.extend(each.moved(len(own.symbols)) for each in syllables)
        own.symbols.extend(symbols)
        for place, chord in enumerate(chords):  # further notes than syllables go on with the last
            numbers.update(dict.fromkeys(chord, count + min(place, len(syllables) - 1)))
        count, end, mark = count + len(syllables), max(notes[each].end for each in chords[-1]), text[-1]

    lines: list[list[Sung]] = []
    for line in lines_of(notes):
        lines.append([])
        for number, note in line.items():
            if not lines[-1] or lines[-1][-1].syllable != numbers[number]:
                lines[-1].append(Sung(numbers[number], []))
            lines[-1][-1].notes.append(note)
    return Song(sentences, lines)


def _words(notes: list[Note]) -> Iterator[_Word]:
    word, last, end = _Word([], []), None, 0.0
    has_lyrics = any(note.lyric for note in notes)
    for chord in onsets(notes):
        lyric, note = next(filter(None, (notes[each].lyric for each in chord)), None), notes[chord[0]]
        is_near = has_lyrics and last is not _NO_WORDS and note.start - end < _WORDLESS_SECONDS
        if lyric is None and not (last and (note.is_slurred or last.continues or is_near)):
            lyric = _NO_WORDS
        if lyric is None:
            word.chords[-1].append(chord)
        elif last and last.continues and _draws_out(word, lyric.text):
            word.texts[-1] += lyric.text[1:]
            word.chords[-1].append(chord)
        else:
            if not (last and last.continues):
                yield from _apart(word)
                word, lyric = _Word([], []), lyric if lyric.text else _NO_WORDS
            word.texts.append(lyric.text)
            word.chords.append([chord])
        last, end = lyric or last, max(end, *(notes[each].end for each in chord))
    yield from _apart(word)


def _draws_out(word: _Word, text: str) -> bool:
    """Whether a syllable only writes the last vowel again for another note, as in lo-o-ove."""
    is_same = bool(text) and text[0].lower() in "aeiou" and word.texts[-1].lower().endswith(text[0].lower())
    return is_same and (not text[1:].strip(",.;:!?") or len(word.chords[-1]) > 1)


def _apart(word: _Word) -> list[_Word]:
    """Take la-la-la, or the letters of B-I-N-G-O, as a word each."""
    bare = [text.strip(",.;:!?") for text in word.texts]
    if len({text.lower() for text in bare}) < 2 or all(len(text) == 1 and text.isupper() for text in bare):
        return [_Word([text], [chords]) for text, chords in zip(*word)]
    return [word]


def _spread(word: _Word, syllables: int) -> list[list[int]]:
    """List each syllable's notes. A whole word that stands on one note takes the free notes after it."""
    held = word.chords
    if len(held) == 1 and (count := min(syllables, len(held[0]))) > 1:
        held = [*([chord] for chord in held[0][: count - 1]), held[0][count - 1 :]]
    return [[number for chord in chords for number in chord] for chords in held]
