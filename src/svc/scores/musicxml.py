"""Reads MusicXML, and plays it through: with its repeats, its verses, its tempos and its dynamics."""

from __future__ import annotations

import io
import itertools
import re
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import Any, Iterator, NamedTuple

import numpy as np

from svc import limits
from svc.scores.parts import Clock, Curve, Lyric, Note, Part
from svc.scores.repeats import play_order, section_verses
from svc.utils.extras import import_extra, quietly
from svc.utils.text_files import read_stream

_DYNAMICS_DB = {"ppp": -12, "pp": -9, "p": -6, "mp": -3, "mf": 0, "f": 3, "ff": 5, "fff": 7}
_METRONOME = (
    "<direction><direction-type><metronome><beat-unit>quarter</beat-unit><per-minute>{}</per-minute></metronome>"
    "</direction-type></direction>"
)
_HAIRPIN_DB = 4.0  # where no mark follows one


class _Bar(NamedTuple):
    """One playing of a measure."""

    number: int  # among the part's measures
    beat: float
    time: int = 0  # this and the next are as in `Playing`
    is_ending: bool = False


def read_musicxml(path: Path, data: bytes, language: str) -> list[Part]:
    music21 = import_extra("music21", "score", "Reading MusicXML")
    root = _parsed(_unpacked(path, data) if data.startswith(b"PK") else data)
    if root.tag != "score-partwise":
        raise ValueError(f"it holds <{root.tag[:40]}>, where a score has <score-partwise>")
    _tidy(root)
    with quietly():
        importer = music21.musicxml.xmlToM21.MusicXMLImporter()
        importer.xmlRootToScore(root, score := importer.stream)  # which is where it puts a part of several staves
        staves = [each.toSoundingPitch() if each.atSoundingPitch is False else each for each in score.parts]
        measures = [list(staff.getElementsByClass("Measure")) for staff in staves]
        bars = _bars(root, measures) if staves else []
        clock = Clock(_tempos(bars, measures))
        return [part for staff, own in zip(staves, measures) for part in _parts(staff, own, bars, clock)]


def _parsed(data: bytes) -> Any:
    """Parse XML that declares no entities."""
    return import_extra("defusedxml.ElementTree", "score", "Reading MusicXML").fromstring(data)


def _unpacked(path: Path, data: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:

        def entry(name: str) -> bytes:
            with archive.open(name) as file:
                return read_stream(file, f"The score inside {path}", limits.SCORE_BYTES)  # type: ignore[arg-type]

        listed = (each for each in _parsed(entry("META-INF/container.xml")).iter() if each.tag.endswith("rootfile"))
        return entry(next(listed).get("full-path"))


def _tidy(root: Any) -> None:
    """Rewrite what music21 would misread: a tempo that is printed as "c. 60", cue notes, and verses with names."""
    for measure in root.iter("measure"):
        for place, each in reversed(list(enumerate(measure))):
            if (sound := next(each.iter("sound"), None)) is not None and (bpm := float(sound.get("tempo", 0))):
                measure.insert(place + 1, _parsed(_METRONOME.format(bpm).encode()))
    for note in root.iterfind(".//note/cue/.."):
        for each in note.findall("pitch"):
            each.clear()
            each.tag = "rest"
    for part in root.iter("part"):
        # Unless some note has two syllables, a second line of lyrics is only there for lack of room in the first.
        has_verses = any(
            sum(bool(each.findtext("text")) for each in note.iter("lyric")) > 1 for note in part.iter("note")
        )
        for note in part.iter("note"):
            for place, lyric in enumerate(note.iter("lyric"), 1):
                numbers = re.findall(r"\d+", lyric.get("number") or "") or [str(place)]
                lyric.set("number", numbers[-1] if has_verses else "1")


def _bars(root: Any, measures: list[list[Any]]) -> list[_Bar]:
    """List the measures as they are played."""
    staves = [section_verses(voice) for own in measures for voice in _verses(own)]
    verses = [max(each, key=len) for each in itertools.zip_longest(*staves, fillvalue=[])]
    bars, beat = [], 0.0
    for number, time, is_ending in play_order([part.findall("measure") for part in root.iterfind("part")], verses):
        bars.append(_Bar(number, beat, time, is_ending))
        beat += max(float(own[number].duration.quarterLength) for own in measures if own[number:])
    return bars


def _verses(measures: list[Any]) -> list[list[list[int]]]:
    """List the verses that have a syllable in each measure, for each voice. Two voices may use a line each."""
    voices = [list(measure.voices) or [measure] for measure in measures]
    return [
        [
            sorted({x.number for voice in own[number:][:1] for note in voice.notes for x in note.lyrics if x.text})
            for own in voices
        ]
        for number in range(max(map(len, voices), default=0))
    ]


def _played(bars: list[_Bar], measures: list[Any], kind: str) -> Iterator[tuple[_Bar, float, Any]]:
    """Yield each playing of each element of a kind, with its beat."""
    for bar in bars:
        if bar.number < len(measures):
            for element in measures[bar.number].recurse().getElementsByClass(kind):
                yield bar, bar.beat + float(element.getOffsetInHierarchy(measures[bar.number])), element


def _tempos(bars: list[_Bar], measures: list[list[Any]]) -> Iterator[tuple[float, float]]:
    """A jump goes on at the tempo that is in force where it lands."""
    marks: dict[int, dict[float, float]] = defaultdict(dict)
    for own in measures:
        for bar, offset, mark in _played([_Bar(number, 0) for number in range(len(own))], own, "MetronomeMark"):
            if bpm := mark.getQuarterBPM():
                marks[bar.number][offset] = bpm
    in_force = [0.0]
    for number in range(len(measures[0]) if measures else 0):
        in_force.append(marks[number][max(marks[number])] if marks[number] else in_force[-1])
    for bar in bars:
        starting = {0.0: in_force[bar.number]} if in_force[bar.number] else {}
        yield from ((bar.beat + offset, bpm) for offset, bpm in {**starting, **marks[bar.number]}.items())


def _parts(staff: Any, measures: list[Any], bars: list[_Bar], clock: Clock) -> list[Part]:
    """Read a staff. Each voice on it that has lyrics of its own is a part, and the others go with the first."""
    voices: dict[int, list[Note]] = defaultdict(list)
    slurred = {id(x) for slur in staff.recurse().getElementsByClass("Slur") for x in _under(slur)}
    verses = _verses(measures)
    sections = list(map(section_verses, verses))
    for bar, beat, chord in _played(bars, measures, "NotRest"):
        if not chord.pitches or not chord.quarterLength or "Harmony" in chord.classes:
            continue
        voice = next((n for n, each in enumerate(measures[bar.number].voices) if each is chord.activeSite), 0)
        notes, every, own = voices[voice], sections[voice][bar.number] or [0], verses[voice][bar.number]
        verse = every[bar.time % len(every)]
        verse = own[0] if bar.is_ending and own and verse not in own else verse
        start, end = clock(beat), clock(beat + float(chord.quarterLength))
        for each in getattr(chord, "notes", [chord]):
            lyric = _lyric(chord, verse)
            tied = (
                n
                for n in range(len(notes))[:-20:-1]
                if notes[n].pitch == each.pitch.ps and abs(notes[n].end - start) < 1e-3
            )
            if (
                each.tie
                and each.tie.type in ("stop", "continue")
                and not lyric
                and (place := next(tied, None)) is not None
            ):
                notes[place] = notes[place]._replace(end=end)
            else:
                notes.append(Note(start, end, each.pitch.ps, lyric=lyric, is_slurred=id(chord) in slurred))
    name, swells = " ".join((staff.partName or "").split()), [_dynamics(staff, measures, bars, clock)]
    words = {number: sum(bool(note.lyric) for note in notes) for number, notes in voices.items()}
    apart = [number for number in sorted(voices)[1:] if words[number] > max(words.values()) / 2]
    first = [note for number, notes in voices.items() if number not in apart for note in notes]
    others = [Part(f"{name} (voice {number + 1})", voices[number], (), swells) for number in apart]
    return [Part(name, first, (), swells), *others]


def _under(slur: Any) -> list[Any]:
    """List the notes of a slur but the first. A file names only its two ends."""
    notes: list[Any] = []
    note, last = slur.getFirst(), slur.getLast()
    while note is not last and len(notes) < 64 and (note := note.next("NotRest")) is not None:
        notes.append(note)
    return notes if note is last else []


def _lyric(note: Any, verse: int) -> Lyric | None:
    for lyric in note.lyrics:
        if lyric.number == verse and any(map(str.isalnum, text := lyric.text or "")):
            text = text.replace("\N{UNDERTIE}", " ").strip().lstrip("0123456789.)\xa0 " if _is_numbered(text) else "")
            kind = lyric.components[-1].syllabic if lyric.isComposite else lyric.syllabic
            return Lyric(text.strip("-_ "), kind in ("begin", "middle") or text.endswith("-")) if text else None
    return None


def _is_numbered(text: str) -> bool:
    """Whether a lyric starts with its verse's number, as in "1. The"."""
    return text[:1].isdigit() and text[1:2] in (".", ")")


def _dynamics(staff: Any, measures: list[Any], bars: list[_Bar], clock: Clock) -> Curve:
    changes = [
        (beat, 0.0, mark.value) for _, beat, mark in _played(bars, measures, "Dynamic") if mark.value in _DYNAMICS_DB
    ]
    hairpins = {id(each.getFirst()): each for each in staff.recurse().getElementsByClass("DynamicWedge") if len(each)}
    for _, beat, note in _played(bars, measures, "GeneralNote") if hairpins else ():
        if hairpin := hairpins.get(id(note)):
            last = hairpin.getLast()
            length = last.getOffsetInHierarchy(staff) + last.quarterLength - note.getOffsetInHierarchy(staff)
            changes.append((beat, float(length), hairpin.type))
    changes.sort()
    seconds, values = [0.0], [0.0]
    for (beat, length, kind), (next_beat, _, next_kind) in zip(changes, [*changes[1:], (np.inf, 0, "")]):
        value = _DYNAMICS_DB.get(kind, values[-1] + (_HAIRPIN_DB if kind == "crescendo" else -_HAIRPIN_DB))
        if length and next_beat <= beat + length + 1:
            value = _DYNAMICS_DB.get(next_kind, value)
        seconds += [clock(beat), clock(min(beat + length, next_beat))]
        values += [values[-1], float(np.clip(value, -12, 7))]
    return Curve(seconds, values)
