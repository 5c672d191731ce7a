"""What every format is read as."""

from __future__ import annotations

from typing import NamedTuple, Sequence

# The seconds that each kind of break adds to the pause between two sentences.
ITEM, PARAGRAPH, HEADING, SCENE = 0.1, 0.45, 0.9, 1.6
LITERAL = "\ufdd5"  # a noncharacter. The mark after it is part of some code, and is no punctuation


class Cue(NamedTuple):
    """When a subtitle is shown, in seconds."""

    start: float
    end: float


class Style(NamedTuple):
    speed: float = 1.0
    decibels: float = 0.0
    semitones: float = 0.0
    speaker: str | None = None  # in place of the one that was chosen for the whole text


class Block(NamedTuple):
    """A paragraph, a heading, a row, a subtitle, or a part of one that has a style of its own."""

    text: str  # with no markup but [[phonemes]] and `LITERAL`
    pause: float = 0.0  # before it
    silence: float | None = None  # the exact seconds before it, in place of any pause
    cue: Cue | None = None
    style: Style = Style()


class Chapter(NamedTuple):
    title: str
    blocks: list[Block]


class Document(NamedTuple):
    chapters: list[Chapter]
    notes: Sequence[str] = ()  # on what was not followed or not read
    is_book: bool = False  # whether each chapter goes to a file of its own

    @classmethod
    def of(cls, blocks: list[Block], notes: Sequence[str] = ()) -> Document:
        return cls([Chapter("", blocks)], notes)

    @property
    def blocks(self) -> list[Block]:
        return [block for chapter in self.chapters for block in chapter.blocks]
