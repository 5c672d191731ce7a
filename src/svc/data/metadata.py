"""Reads a metadata.csv as LJSpeech, Piper and Coqui users write it. Quotes are ordinary text."""

from __future__ import annotations

from pathlib import Path
from statistics import mean
from typing import NamedTuple

from svc.errors import UserError
from svc.files import read_text

NAMES = ("metadata.csv", "metadata.txt")

_HEADINGS = {
    "clip": ("id", "audio_file", "audio", "file", "file_name", "filename", "path", "wav", "wav_filename"),
    "text": ("normalized_text", "normalized_transcription", "text", "transcript", "transcription", "sentence"),
    "speaker": ("speaker", "speaker_name", "speaker_id"),
}
_NAME_WORDS, _NAME_LENGTH = 3, 40


class Row(NamedTuple):
    line: int
    clip: str  # a name or a path, with or without its extension
    text: str
    speaker: str | None


class _Columns(NamedTuple):
    clip: int
    texts: list[int]  # the first that is filled in counts
    speaker: int | None = None


def read_metadata(path: Path) -> list[Row]:
    lines = [(number, line) for number, line in enumerate(read_text(path).split("\n"), 1) if line.strip()]
    if not lines:
        return []
    separator = "\t" if "\t" in lines[0][1] and "|" not in lines[0][1] else "|"
    table = {number: [cell.strip() for cell in line.split(separator)] for number, line in lines}
    first = lines[0][0]
    width, columns = len(table[first]), _headed(table[first])
    for number, cells in table.items():
        if len(cells) < 2 or (len(cells) > 3 and columns is None) or len(cells) > max(width, 3):
            raise UserError(
                f"{path}, line {number}: there are {len(cells)} columns. Write id|text, id|speaker|text or "
                "id|text|normalised text, with no | in the text."
            )
        if len(cells) != width:
            raise UserError(
                f"{path}, line {number}: there are {len(cells)} columns, but line {first} has {width}. Make them alike."
            )
    if columns is None:
        columns = _guessed(list(table.values()), path)
    else:
        del table[first]
    rows = []
    for number, cells in table.items():
        speaker = None if columns.speaker is None else cells[columns.speaker]
        if speaker == "":
            raise UserError(f"{path}, line {number}: the speaker is missing. Fill it in.")
        rows.append(
            Row(number, cells[columns.clip], next((cells[at] for at in columns.texts if cells[at]), ""), speaker)
        )
    return rows


def _headed(cells: list[str]) -> _Columns | None:
    words = [cell.lower().replace(" ", "_") for cell in cells]
    clip, texts, speaker = ([words.index(name) for name in names if name in words] for names in _HEADINGS.values())
    return _Columns(clip[0], texts, speaker[0] if speaker else None) if clip and texts else None


def _guessed(rows: list[list[str]], path: Path) -> _Columns:
    """Of three columns, the last two are a text and its normalised form, or a text and a speaker in either order."""
    if len(rows[0]) == 2:
        return _Columns(0, [1])
    _, second, third = zip(*rows)
    if not any(second) or not any(third) or 2 * sum(a.lower() == b.lower() for a, b in zip(second, third)) >= len(rows):
        return _Columns(0, [2, 1])

    def holds_names(cells: tuple[str, ...]) -> bool:
        short = all(len(cell.split()) <= _NAME_WORDS and len(cell) <= _NAME_LENGTH for cell in cells)
        return short and not any(cell.endswith(tuple("?!,。")) for cell in cells)

    names = [column for column, cells in ((1, second), (2, third)) if holds_names(cells)]
    if len(names) == 2:  # speakers recur, and texts seldom do
        counts = {1: len(set(second)), 2: len(set(third))}
        names = [column for column in names if 2 * counts[column] <= counts[3 - column]]
        if not names:
            raise UserError(
                f"{path}: the second or the third column may be the speaker. "
                "Name them in a first line, as in id|speaker|text."
            )
    elif names and mean(map(len, (second, third)[names[0] - 1])) > mean(map(len, (third, second)[names[0] - 1])):
        names = []
    return _Columns(0, [3 - names[0]], names[0]) if names else _Columns(0, [2, 1])
