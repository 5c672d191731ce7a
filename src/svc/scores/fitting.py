"""Fits a text to a melody, a syllable to a note."""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

from svc.errors import UserError
from svc.scores.lines import onsets
from svc.scores.parts import Lyric, Note, Part, is_word
from svc.scores.syllables import Pronouncer, count_syllables, has_vowel

_REST_SECONDS = 0.2
_WORD = re.compile(r"(?:\[\[[^][]*\]\]|\S)+")


class _Slot(NamedTuple):
    """What the text puts on one note."""

    lyric: Lyric | None
    word: str
    line: int


def with_text(part: Part, text: str, pronounce: Pronouncer) -> Part:
    """Replace a part's lyrics. Its slurs, or the melismas of its own lyrics, are kept if the text then fits."""
    slots, every = list(_slots(text, pronounce)), onsets(part.notes)
    if not any(slot.lyric for slot in slots):
        raise UserError("The text holds no words. Give some, or leave it out.")
    notes = [note._replace(lyric=None) for note in part.notes]
    choices = [
        [each for each in every if any(part.notes[number].lyric for number in each)],
        [each for each in every if not part.notes[each[0]].is_slurred],
        every,
    ]
    chords = min(filter(None, choices), key=lambda chords: abs(len(chords) - len(slots)))
    if len(chords) != len(slots):
        raise UserError(_misfit(slots, [notes[each[0]] for each in chords], [notes[each[0] - 1] for each in chords]))
    for chord, slot in zip(chords, slots):
        notes[chord[0]] = notes[chord[0]]._replace(lyric=slot.lyric, is_slurred=slot.lyric is None)
    return part._replace(notes=notes)


def _slots(text: str, pronounce: Pronouncer) -> Iterator[_Slot]:
    for number, line in enumerate(text.splitlines(), 1):
        waiting = ""
        for word in _words(line, pronounce):
            pieces = _pieces(word)
            spelled = [each for each in pieces if each != "_"]
            if len(spelled) == 1:
                symbols = pronounce(spelled[0])
                if len(spelled[0]) == 1 and not has_vowel(symbols):  # as some Slavic prepositions
                    waiting += f"{spelled[0]} "
                    continue
                place = pieces.index(spelled[0]) + 1
                pieces[place:place] = [""] * (count_syllables(spelled[0], symbols) - 1)
            last = max((place for place, each in enumerate(pieces) if each != "_"), default=0)
            for place, piece in enumerate(pieces):
                yield _Slot(None if piece == "_" else Lyric(waiting + piece, place < last), word, number)
                waiting *= piece == "_"


def _words(line: str, pronounce: Pronouncer) -> Iterator[str]:
    """Split a line into words. Hyphens with more syllables between them than one each join separate words."""
    line = re.sub(r"^\s*\d+[.)]\s", "", line)  # a verse's number
    for word in _WORD.findall(re.sub(r"(?<=\w) ?- (?=\w)", "-", re.sub(r"_(?=[^\W_])", "_ ", line.replace("--", " ")))):
        spelled = [each for each in _pieces(word) if each != "_"]
        whole = "".join(spelled)
        is_several = len(spelled) > 1 and count_syllables(whole, pronounce(whole)) > len(spelled)
        yield from word.split("-") if is_several else [word]


def _pieces(word: str) -> list[str]:
    return [each for each in re.findall(r"(?:\[\[[^][]*\]\]|[^-_])+|_", word) if each == "_" or is_word(each)]


def _misfit(slots: list[_Slot], notes: list[Note], before: list[Note]) -> str:
    """Say where a text stops fitting: at its end, and at the first line that does not start after a rest."""
    counts = f"The text has {len(slots)} syllables, and the melody has {len(notes)} notes for them."
    if len(slots) > len(notes):
        end = f'The notes run out at "{slots[len(notes)].word}" in line {slots[len(notes)].line}.'
        advice = "Leave out syllables, or add notes."
    else:
        end = f'The words run out after "{slots[-1].word}", at {notes[len(slots)].start:.1f} s.'
        advice = "Add _ after a syllable to hold it for another note, or split a word with hyphens, as in fi-re."
    phrases = [n for n, (note, last) in enumerate(zip(notes, before)) if n and note.start - last.end > _REST_SECONDS]
    lines = [n for n in range(1, len(slots)) if slots[n].line != slots[n - 1].line]
    for place in phrases if lines else ():
        if place < len(slots) and place not in lines:
            slot = slots[place]
            inside = f'The rest at {before[place].end:.1f} s falls inside line {slot.line}, at "{slot.word}".'
            return f"{counts} {inside} {end} {advice}"
    return f"{counts} {end} {advice}"
