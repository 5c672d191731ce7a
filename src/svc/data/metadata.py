"""Reads a metadata.csv as LJSpeech, Piper and Coqui users write it. Quotes are ordinary text."""

from __future__ import annotations

from difflib import SequenceMatcher
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from svc.errors import UserError
from svc.files import read_text

NAMES = ("metadata.csv", "metadata.txt")

_NORMALISED = ("normalized_text", "normalized_transcription", "normalized")
_HEADINGS = {
    "clip": ("id", "audio_file", "audio", "file", "file_name", "filename", "path", "wav", "wav_filename"),
    "text": (*_NORMALISED, "text", "transcript", "transcription", "sentence"),
    "speaker": ("speaker", "speaker_name", "speaker_id", "spk", "client_id"),
}
_NAME_WORDS, _SAMPLED_ROWS, _ALIKE = 4, 100, 0.5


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
    width, columns = len(table[first]), _headed(table[first], path)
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


def _headed(cells: list[str], path: Path) -> _Columns | None:
    words = [cell.lower().replace(" ", "_").replace("normalised", "normalized") for cell in cells]
    clip, texts, speaker = ([words.index(name) for name in names if name in words] for names in _HEADINGS.values())
    if not clip or not texts:
        return None
    unknown = [cell for place, cell in enumerate(cells) if cell and place not in clip + texts + speaker]
    if unknown and not speaker:
        raise UserError(f"{path} has a column {unknown[0]}. If it is the speaker, call it speaker; if not, remove it.")
    return _Columns(clip[0], texts, speaker[0] if speaker else None)


def _guessed(rows: list[list[str]], path: Path) -> _Columns:
    """Of three columns, the last two are a text and its normalised form, or a text and a speaker in either order."""
    if len(rows[0]) == 2:
        return _Columns(0, [1])
    columns = {place: [row[place] for row in rows] for place in (1, 2)}
    pairs = [(a.lower()[:200], b.lower()[:200]) for _, a, b in rows if a and b][:_SAMPLED_ROWS]
    if not pairs or mean(SequenceMatcher(None, *pair, autojunk=False).ratio() for pair in pairs) >= _ALIKE:
        return _Columns(0, [2, 1])
    # Speakers recur and texts seldom do. Failing that, a name is short and ends in no sentence's mark.
    names = [place for place in columns if 2 * len(set(columns[place])) <= len(set(columns[3 - place]))]
    names = names or [place for place, cells in columns.items() if all(map(_is_name, cells))]
    if len(names) != 1:
        raise UserError(
            f"{path}: the second or the third column may be the speaker. "
            "Name them in a first line, as in id|speaker|text or id|text|normalised text."
        )
    return _Columns(0, [3 - names[0]], names[0])


def _is_name(cell: str) -> bool:
    return len(cell.split()) <= _NAME_WORDS and not cell.endswith(tuple(".?!,。"))
