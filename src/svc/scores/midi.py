"""Reads MIDI files, with lyrics as lyric events or as a karaoke file's text."""

from __future__ import annotations

import io
import itertools
import re
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from svc.scores.parts import Clock, Curve, Lyric, Note, Part, typed_lyrics
from svc.utils.extras import import_extra
from svc.utils.text_files import decode_text

_DRUMS = 9  # the channel
_DATA, _EXPRESSION, _PARAMETER = 6, 11, (101, 100)  # controllers. Parameter 0, 0 is the range of a bend
_USUAL_VELOCITY, _VELOCITY_DB = 90, 20.0  # for each factor of ten
_HEADING = re.compile(r"[@%]|\W*?(?<!\[)\[[^][]*\](?!\])\W*$")  # a karaoke file's title, a chord's name, or [Verse 1]
_FARTHEST_SECONDS = 2.0  # from any note. Such a text is a title or a credit
_EARLY_SECONDS, _NEAR_SECONDS = 0.3, 0.1  # karaoke shows a syllable a little before its note


class _Event(NamedTuple):
    seconds: float
    message: Any


def read_midi(path: Path, data: bytes, language: str) -> list[Part]:
    file = import_extra("mido", "score", "Reading a MIDI file").MidiFile(file=io.BytesIO(data), clip=True)
    if file.ticks_per_beat <= 0:
        raise ValueError("it is timed in film frames, not in beats")
    beats = [np.cumsum([each.time for each in track]) / file.ticks_per_beat for track in file.tracks]
    timed = [list(zip(*pair)) for pair in zip(beats, file.tracks)]
    clock = Clock((beat, 6e7 / each.tempo) for track in timed for beat, each in track if each.type == "set_tempo")
    tracks = [[_Event(clock(beat), each) for beat, each in track] for track in timed]
    is_karaoke = path.suffix.lower() == ".kar" or b"@KMIDI" in data

    parts, spare = [], []
    for track, events in zip(file.tracks, tracks):
        name = track.name.encode("latin-1").decode("utf-8", "replace").strip("\0 ")
        channels = sorted({each.channel for each in track if each.type == "note_on"} - {_DRUMS})
        own = [
            _part(f"{name} (channel {each + 1})".strip() if len(channels) > 1 else name, events, each)
            for each in channels
        ]
        own, words = [part for part in own if part.notes], _words(path, events, is_karaoke, language)
        spare += [words] * bool(words and not own)
        parts += _with_words(own, words) if words and own else own
    if spare and parts and not any(part.has_lyrics for part in parts):
        for words in sorted(spare, key=len, reverse=True):  # a duet may have a track of words for each singer
            if not _best(parts, words).has_lyrics:  # or they are another copy of its words
                parts = _with_words(parts, words)
    return parts


def _part(name: str, events: list[_Event], channel: int) -> Part:
    notes, bends, swells = [], [], []
    sounding: dict[int, list[Note]] = defaultdict(list)
    controllers, bend_range = {}, 2.0
    for seconds, message in (each for each in events if getattr(each.message, "channel", None) == channel):
        if message.type == "note_on" and message.velocity:
            sounding[message.note].append(
                Note(seconds, seconds, message.note, _decibels(message.velocity / _USUAL_VELOCITY))
            )
        elif message.type in ("note_on", "note_off") and sounding[message.note]:
            notes.append(sounding[message.note].pop(0)._replace(end=seconds))
        elif message.type == "pitchwheel":
            bends.append((seconds, bend_range * message.pitch / 8192))
        elif message.type == "control_change":
            controllers[message.control] = message.value
            if message.control == _DATA and [controllers.get(each) for each in _PARAMETER] == [0, 0]:
                bend_range = message.value
            swells += [(seconds, _decibels(message.value / 127))] * (message.control == _EXPRESSION)
    for note in itertools.chain(*sounding.values()):  # one that is never released lasts until the next begins
        notes.append(
            note._replace(end=min((x.start for x in notes if x.start > note.start), default=events[-1].seconds))
        )
    notes = sorted((note for note in notes if note.end > note.start), key=lambda note: (note.start, -note.pitch))
    return Part(name, notes, [Curve.of_steps(bends)], [Curve.of_steps(swells)])


def _decibels(ratio: float) -> float:
    return _VELOCITY_DB * float(np.log10(max(ratio, 0.01)))


def _words(path: Path, events: list[_Event], is_karaoke: bool, language: str) -> list[tuple[float, Lyric]]:
    """Read a track's lyrics with their times."""
    for kind in ("lyrics", "text")[: 1 + is_karaoke]:
        if own := [x for x in events if x.message.type == kind and not _HEADING.match(x.message.text)]:
            pieces = (
                x.message.text.encode("latin-1").replace(b"\0", b"").replace(b"\r", b" ").replace(b"\n", b" ")
                for x in own
            )
            texts = decode_text(b"\n".join(pieces) + b"\n", f"The lyrics of {path}", language).split("\n")[:-1]
            return [(event.seconds, lyric) for event, lyric in zip(own, typed_lyrics(texts)) if lyric]
    return []


def _best(parts: list[Part], words: list[tuple[float, Lyric]]) -> Part:
    """Find the part whose notes start most nearly with the words, and which has the fewest others."""
    times = np.array([seconds for seconds, _ in words])

    def fit(part: Part) -> float:
        starts = np.array([note.start for note in part.notes])
        return np.sum(np.abs(starts[_nearest(starts, times)] - times) < _NEAR_SECONDS) / (len(starts) + len(times))

    return max(parts, key=fit)


def _with_words(parts: list[Part], words: list[tuple[float, Lyric]]) -> list[Part]:
    best, times = _best(parts, words), np.array([seconds for seconds, _ in words])
    notes = list(best.notes)
    starts, firsts = np.unique([note.start for note in notes], return_index=True)
    last = -1
    for nearest, (seconds, lyric) in zip(_nearest(starts, times), words):
        if abs(starts[nearest] - seconds) > _FARTHEST_SECONDS and not any(x.start < seconds < x.end for x in notes):
            continue
        is_next_free = nearest <= last < len(starts) - 1 and starts[last + 1] - seconds < _EARLY_SECONDS
        last = last + 1 if is_next_free else max(last, nearest)
        note = notes[firsts[last]]
        if note.lyric:  # a syllable with no note of its own shares the one before
            lyric = lyric._replace(text=note.lyric.text + " " * (not note.lyric.continues) + lyric.text)
        notes[firsts[last]] = note._replace(lyric=lyric)
    return [part._replace(notes=notes) if part is best else part for part in parts]


def _nearest(starts: np.ndarray, times: np.ndarray) -> np.ndarray:
    return np.searchsorted((starts[1:] + starts[:-1]) / 2, times)
