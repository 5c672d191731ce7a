"""Forced alignments: Praat's TextGrid, long and short, and the Montreal Forced Aligner's JSON.

praatio writes TextGrids but does not read them here: it takes a file that was cut short for a shorter one, and
refuses times such as 1e-05 and 0,5.
"""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import Any, Iterator, NamedTuple, Sequence

from svc import limits
from svc.errors import UserError
from svc.text.timing import Interval
from svc.utils.extras import import_extra
from svc.utils.files import atomic
from svc.utils.text_files import line_at, read_json, read_text

SUFFIXES = (".textgrid", ".json")

# Both text forms are the same run of strings, numbers and <flags>. The long one adds labels, which mean nothing.
_TOKEN = re.compile(r'"([^"]*(?:""[^"]*)*)"|!.*|([^\s="]+)')
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")  # scripts in some countries write 0,5


class Alignment(NamedTuple):
    seconds: float
    phones: Sequence[Interval]
    words: Sequence[Interval]  # may be empty


def read_alignment(path: Path, language: str = "en") -> Alignment:
    """Read and check an alignment. `language` tells the code page of a file that is not Unicode."""
    is_json = path.suffix.lower() == ".json"
    seconds, tiers = _from_json(path) if is_json else _from_textgrid(read_text(path, language), path)

    def tier(kind: str) -> list[list[Interval]]:
        """Find the tiers of a kind. With several speakers, the aligner's names are like "anna - phones"."""
        return [found for name, found in tiers if name.lower().rpartition(" - ")[2].strip() in (kind, f"{kind}s")]

    phones = tier("phone") or tier("phoneme")
    words = tier("word")
    if len(phones) != 1:
        names = ", ".join(name for name, _ in tiers) or "none"
        raise UserError(f"{path} should have one tier named phones; its tiers are: {names}. Rename or remove some.")
    if sum(len(label) or 1 for _, _, label in phones[0]) > limits.PHONES:
        raise UserError(f"{path} has over {limits.PHONES} phones. Split its recording into sentences, and align those.")
    time = 0.0
    for start, end, label in phones[0]:
        if not (time - 1e-3 <= start <= end <= seconds + 1e-3 and math.isfinite(seconds)):
            raise UserError(f"{path}: the phone {label!r} from {start} to {end} s is out of order. Align it again.")
        time = end
    return Alignment(seconds, phones[0], words[0] if words else [])


def _from_json(path: Path) -> tuple[float, list[tuple[str, list[Interval]]]]:
    tree = read_json(path, if_wrong="Export it again.")
    try:
        tiers = [
            (name, [Interval(float(start), float(end), str(label)) for start, end, label in tier["entries"]])
            for name, tier in tree["tiers"].items()
            if tier.get("type", "interval").lower().startswith("interval")
        ]
        return float(tree.get("end") or max(entry.end for _, entries in tiers for entry in entries)), tiers
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
        raise UserError(
            f"{path} is not the Montreal Forced Aligner's JSON ({type(error).__name__}: {error}). Export it again."
        ) from None


def _values(text: str) -> Iterator[tuple[int, str | float]]:
    for match in _TOKEN.finditer(text):
        if match[1] is not None:
            yield match.start(), match[1].replace('""', '"')
        elif match[2] and _NUMBER.fullmatch(match[2]):
            yield match.start(), float(match[2].replace(",", "."))


def _from_textgrid(text: str, path: Path) -> tuple[float, list[tuple[str, list[Interval]]]]:
    if "TextGrid" not in text[:200] or "ooTextFile" not in text[:100]:
        raise UserError(f"{path} is not a TextGrid in text form. In Praat, use Save as text file.")
    values = _values(text)

    def read(kind: type) -> Any:
        place, value = next(values, (None, None))
        if place is None:
            raise UserError(f"{path} ends before its last interval. Export it again.")
        if not isinstance(value, kind) or value in (math.inf, -math.inf):
            line = line_at(text, place)
            wanted = "a number" if kind is float else "a quoted label"
            raise UserError(f"{path}, line {line}: expected {wanted}, not {str(value)[:30]!r}. Export it again.")
        return value

    _, _, _, seconds = read(str), read(str), read(float), read(float)
    tiers = []
    for _ in range(int(read(float))):
        kind, name, _, _, count = read(str), read(str), read(float), read(float), int(read(float))
        if kind == "IntervalTier":
            tiers.append((name, [Interval(read(float), read(float), read(str)) for _ in range(count)]))
        else:
            for _ in range(count):
                read(float), read(str)
    return seconds, tiers


def write_textgrid(path: Path, alignment: Alignment) -> None:
    """Write the long form, with an empty interval for each gap."""
    praat = import_extra("praatio.textgrid", "tts", "Writing TextGrids")
    seconds = round(alignment.seconds, 6)
    grid = praat.Textgrid()
    for name, intervals in (("words", alignment.words), ("phones", alignment.phones)):
        entries = [(round(start, 6), round(end, 6), label) for start, end, label in intervals if end - start > 1e-6]
        grid.addTier(praat.IntervalTier(name, entries, 0, seconds))
    with atomic(path) as partial:
        grid.save(str(partial), "long_textgrid", includeBlankSpaces=True)
