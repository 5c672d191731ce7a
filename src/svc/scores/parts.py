"""What every format of score is read as: parts, whose notes are timed in seconds."""

from __future__ import annotations

import re
from typing import Iterable, NamedTuple, Sequence

import numpy as np

USUAL_BPM = 120.0


class Lyric(NamedTuple):
    text: str
    continues: bool = False  # whether its word goes on in the next lyric


class Vibrato(NamedTuple):
    semitones: float  # each way
    hz: float
    share: float  # of the note, counted from its end


class Note(NamedTuple):
    start: float
    end: float
    pitch: float  # as MIDI numbers it
    decibels: float = 0.0  # from a medium loudness
    lyric: Lyric | None = None  # None goes on with the syllable before
    is_slurred: bool = False  # to the note before
    vibrato: Vibrato | None = None  # None leaves it to the singer


class Curve(NamedTuple):
    """Points that are joined by straight lines."""

    seconds: Sequence[float] = (0.0,)
    values: Sequence[float] = (0.0,)

    @staticmethod
    def of_steps(changes: Iterable[tuple[float, float]]) -> Curve:
        """Start at 0, and hold each value until the next change."""
        seconds, values = [0.0], [0.0]
        for time, value in changes:
            seconds += [time, time]
            values += [values[-1], value]
        return Curve(seconds, values)

    def at(self, seconds: np.ndarray) -> np.ndarray:
        return np.interp(seconds, self.seconds, self.values)


class Part(NamedTuple):
    name: str
    notes: list[Note]
    bends: Sequence[Curve] = ()  # in semitones. They add up, as do the next
    swells: Sequence[Curve] = ()  # in decibels

    @property
    def has_lyrics(self) -> bool:
        return any(note.lyric for note in self.notes)


class Clock:
    """Turns beats into seconds."""

    def __init__(self, tempos: Iterable[tuple[float, float]]) -> None:
        """Each of `tempos` is a beat, and the beats per minute from there on."""
        self._beats, bpms = np.array(sorted({0.0: USUAL_BPM, **dict(tempos)}.items())).T
        if not (bpms > 0).all():
            raise ValueError("a tempo is not above 0")
        self._lengths = 60 / bpms
        self._seconds = np.r_[0, np.cumsum(np.diff(self._beats) * self._lengths[:-1])]

    def __call__(self, beat: float) -> float:
        last = max(0, int(np.searchsorted(self._beats, beat, "right")) - 1)
        return float(self._seconds[last] + (beat - self._beats[last]) * self._lengths[last])


def is_word(text: str) -> bool:
    return "&" in text or any(map(str.isalnum, text))


def typed_lyrics(texts: Sequence[str]) -> list[Lyric | None]:
    """Read what was typed on each note of a MIDI file or a project.

    A hyphen joins syllables, and so does a lack of spaces where words have them, as in karaoke files.
    A lone `-` or `_` holds a syllable, and `+` takes the next one of its word.
    """
    texts = [re.sub(r"^[/\\]|[\r\n]", " ", text) for text in texts]
    spaced, hyphens = (sum(bool(re.search(rf"^{mark}\S|\w\W*{mark}$", text)) for text in texts) for mark in (" ", "-"))
    has_spaces = spaced > len(texts) / (3 if hyphens else 6)
    lyrics: list[Lyric | None] = []
    last = None
    for number, text in enumerate(texts):
        bare = text.strip()
        if bare != "+" and not is_word(bare):
            lyrics.append(None)
            continue
        if last is not None and (before := lyrics[last]):
            is_unbroken = has_spaces and not re.search(
                r"\s", "".join([texts[last][-1], *texts[last + 1 : number], text[0]])
            )
            lyrics[last] = before._replace(continues=before.continues or is_unbroken or bare[0] in "+-")
        lyrics.append(Lyric(bare.strip("+-_ "), bare.rstrip("_ ").endswith("-")))
        last = number
    return lyrics
