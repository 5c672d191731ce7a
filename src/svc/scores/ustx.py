"""Reads OpenUtau's projects."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import yaml

from svc import limits
from svc.scores.parts import USUAL_BPM, Clock, Curve, Note, Part, Vibrato, typed_lyrics
from svc.utils.text_files import decode_text

_USUAL_TICKS = 480  # in a beat
_RESTS = "R", "AP", "SP", "br"  # the singer breathes in a rest anyway
_CURVES = {"pitd": 0.01, "dyn": 0.1}  # to semitones, and to decibels
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # every value is a text, so the lyric `no` stays one


def read_ustx(path: Path, data: bytes, language: str) -> list[Part]:
    text = decode_text(data, path, language)
    _require_plain(text)
    project = yaml.load(text, _LOADER)
    tempos = project.get("tempos") or [{"position": 0, "bpm": project.get("bpm", USUAL_BPM)}]
    ticks = float(project.get("resolution", _USUAL_TICKS))
    clock = Clock((float(each["position"]) / ticks, float(each["bpm"])) for each in tempos)
    parts = []
    for number, track in enumerate(project["tracks"]):
        pieces = [each for each in project.get("voice_parts") or [] if int(each["track_no"]) == number]
        parts.append(
            _part(track.get("track_name") or (pieces[0].get("name", "") if pieces else ""), pieces, clock, ticks)
        )
    return parts


def _require_plain(text: str) -> None:
    """Refuse what OpenUtau never writes, and could take endless time or memory."""
    depth = 0
    for event in yaml.parse(text, _LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > limits.NESTING or isinstance(event, yaml.AliasEvent):
            raise ValueError("it has YAML aliases, or is nested too deeply")


def _part(name: str, pieces: list[Any], clock: Clock, beat_ticks: float) -> Part:
    def seconds(piece: Any, *ticks: str) -> float:
        return clock(sum(map(float, (piece["position"], *ticks))) / beat_ticks)

    written = [(piece, note) for piece in pieces for note in piece.get("notes") or [] if note["lyric"] not in _RESTS]
    written.sort(key=lambda pair: seconds(pair[0], pair[1]["position"]))
    # A hint in single brackets is in the voicebank's own alphabet.
    lyrics = typed_lyrics([re.sub(r"(?<!\[)\[[^][]*\](?!\])", "", note["lyric"]).strip() for _, note in written])
    notes, bends = [], []
    for (piece, note), lyric in zip(written, lyrics):
        start, end = seconds(piece, note["position"]), seconds(piece, note["position"], note["duration"])
        pitch = float(note["tone"]) + float(note.get("tuning", 0)) / 100
        notes.append(Note(start, end, pitch, lyric=lyric, vibrato=_vibrato(note.get("vibrato") or {})))
        bends += _bend(note.get("pitch") or {}, start, end)

    curves: dict[str, list[Curve]] = {kind: [] for kind in _CURVES}
    for piece in pieces:
        for curve in (each for each in piece.get("curves") or [] if each["abbr"] in curves and each.get("xs")):
            times = [seconds(piece, ticks) for ticks in curve["xs"]]
            values = [float(each) * _CURVES[curve["abbr"]] for each in curve["ys"][: len(times)]]
            curves[curve["abbr"]].append(Curve([times[0], *times[: len(values)], times[-1]], [0, *values, 0]))
    drawn = [Curve(*zip(*sorted(bends, key=lambda point: point[0])))] if bends else []
    return Part(name, notes, curves["pitd"] + drawn, curves["dyn"])


def _vibrato(settings: Any) -> Vibrato | None:
    if not float(settings.get("length", 0)):
        return None
    return Vibrato(float(settings["depth"]) / 100, 1000 / float(settings["period"]), float(settings["length"]) / 100)


def _bend(pitch: Any, start: float, end: float) -> list[tuple[float, float]]:
    """List a note's pitch points as seconds and semitones. One that snaps to the note before is the usual glide."""
    points = [(start + float(each["x"]) / 1000, float(each["y"]) / 10) for each in pitch.get("data") or []]
    if points and pitch.get("snap_first") == "true":
        points[0] = points[0][0], 0.0
    if not any(semitones for _, semitones in points):
        return []
    return [(points[0][0], 0.0), *points, (max(end, points[-1][0]), points[-1][1]), (max(end, points[-1][0]), 0.0)]
