"""Opens a score of any format, and chooses the part to sing."""

from __future__ import annotations

import math
import re
from pathlib import Path

from svc import limits
from svc.errors import UserError, option
from svc.scores.midi import read_midi
from svc.scores.musicxml import read_musicxml
from svc.scores.parts import Part
from svc.scores.ustx import read_ustx
from svc.utils.text_files import read_bytes

_READERS = {
    **dict.fromkeys((".mid", ".midi", ".kar"), read_midi),
    **dict.fromkeys((".musicxml", ".xml", ".mxl"), read_musicxml),
    ".ustx": read_ustx,
}
_MOST_LISTED = 30


def is_score(path: Path) -> bool:
    return path.suffix.lower() in _READERS and not path.is_dir()


def read_part(path: Path, track: str | int | None = None, language: str = "en") -> Part:
    """Read the part with that number or name; or else the only one, or the only one with lyrics."""
    if not is_score(path):
        raise UserError(f"{path} is not a score. Give a file that ends in one of {', '.join(_READERS)}.")
    if path.exists() and not path.is_file():
        raise UserError(f"{path} is a pipe or a device. Save the score as a file first.")
    data = read_bytes(path, limits.SCORE_BYTES)
    if re.match(rb"(?s).{0,400}<speak\b", data):
        raise UserError(f"{path} is SSML, not a score. To have it spoken, give it to {option('text_file')}.")
    try:
        parts = [part for part in _READERS[path.suffix.lower()](path, data, language) if part.notes]
    except (UserError, MemoryError):
        raise
    except Exception as error:  # the libraries check little, so their errors are of any kind
        cause = (
            " ".join(str(error).split())[:200].rstrip(".")
            if isinstance(error, (ValueError, SyntaxError, OSError))
            else ""
        )
        raise UserError(f"{path} cannot be read as a score ({cause or 'it is damaged'}). Export it again.") from None
    if not parts:
        raise UserError(f"{path} has no notes to sing. Export it with its melody.")
    return _checked(path, _chosen(path, parts, track))


def _chosen(path: Path, parts: list[Part], track: str | int | None) -> Part:
    if track is None:
        found = [part for part in parts if part.has_lyrics] or parts
    else:
        name = str(track).strip().casefold()
        found = [part for number, part in enumerate(parts, 1) if name == str(number)]
        found = found or [part for part in parts if part.name.casefold() == name]
    if len(found) == 1:
        return found[0]
    problem = "has several parts" if found else f"has no part {track}"
    rows = [
        f"{number}: {part.name[:60] or 'no name'}, {len(part.notes)} notes{', with lyrics' * part.has_lyrics}"
        for number, part in enumerate(parts[:_MOST_LISTED], 1)
    ]
    raise UserError("\n  ".join([f"{path} {problem}. Give {option('track')} the number or the name of one:", *rows]))


def _checked(path: Path, part: Part) -> Part:
    numbers = [each for note in part.notes for each in (*note[:4], *(note.vibrato or ()))]
    numbers += [each for curve in (*part.bends, *part.swells) for points in curve for each in points]
    if not all(map(math.isfinite, numbers)) or not all(0 <= x.start < x.end and 0 <= x.pitch < 128 for x in part.notes):
        raise UserError(f"{path} has a note with an impossible time or pitch. Export it again.")
    if max(note.end for note in part.notes) > 60 * limits.SCORE_MINUTES:
        raise UserError(f"{path} lasts over {limits.SCORE_MINUTES} minutes. Check its tempo, or sing it in parts.")
    return part._replace(notes=sorted(part.notes, key=lambda note: (note.start, -note.pitch)))
