"""Splits a table into cells, as people type one and as spreadsheets save one."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

_SAMPLED_LINES = 200


class Table(NamedTuple):
    separator: str
    rows: dict[int, list[str]]  # by line number, without the empty ones


def split_table(text: str) -> Table:
    lines = [(number, line.strip(" ")) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if lines and (stated := re.fullmatch(r'"?sep=([|\t;,])"?', lines[0][1])):  # as Excel reads it
        separator, lines = stated[1], lines[1:]
    else:
        separator = _separator([line for _, line in lines[:_SAMPLED_LINES]])
    texts = [line for _, line in lines]
    rows = list(map(_piped, _without_padding(texts))) if separator == "|" else _split(texts, separator)
    return Table(separator, {number: cells for (number, _), cells in zip(lines, rows) if any(cells)})


def _without_padding(lines: list[str]) -> list[str]:
    """A spreadsheet splits a piped file at the commas in its texts, and saves each row as wide as the widest."""
    for mark in ",;":
        if len(lines) > 1 and len({line.count(mark) for line in lines}) == 1:
            lines = [line.rstrip(mark) for line in lines]
    return lines


def _split(lines: list[str], separator: str) -> list[list[str]]:
    """A mark before a space is prose, unless the rows are of one width only without that, or it follows a speaker."""
    plain = [_cells(line, separator) for line in lines]
    if separator not in ",;":
        return plain
    spaced = [line.partition(separator)[2].startswith(" ") for line in lines]
    tight = [cells if loose else _cells(line, separator, "(?! )") for line, cells, loose in zip(lines, plain, spaced)]
    recurs = 2 * len({tuple(cells[1:2]) for cells in plain}) <= len(plain)
    return plain if len(set(map(len, plain))) == 1 and (recurs or len(set(map(len, tight))) > 1) else tight


def _separator(lines: list[str]) -> str:
    """A text holds commas and semicolons, but the id before it seldom does."""
    for mark in "|\t":
        if 2 * sum(mark in line for line in lines) >= len(lines):
            return mark
    firsts = Counter(match[1] for line in lines if (match := re.match(r'(?:"[^"]*")?[^;,]*([;,])', line)))
    return max(firsts, key=firsts.__getitem__, default="|")


def _piped(line: str) -> list[str]:
    """Quotes are ordinary text, unless a program added them: it doubles those in a cell, or quotes the id too."""
    if not line.strip(",;"):
        return []
    if not line.startswith('"'):
        cells = [cell.strip() for cell in line.split("|")]
        return [_cells(cell, "|")[0] if '""' in cell else cell for cell in cells]
    cells = _cells(line.rstrip(",;"), "|")
    return [cell.strip() for cell in cells[0].split("|")] if len(cells) == 1 else cells  # a spreadsheet's one column


def _cells(line: str, separator: str, condition: str = "") -> list[str]:
    """Quotes count only around a whole cell, so an unpaired one cannot swallow the lines after it."""
    boundary = re.compile(re.escape(separator) + condition)
    quoted = re.compile(f' *"([^"]*(?:""[^"]*)*)" *(?:{boundary.pattern}|$)')
    cells, place = [], 0
    while place <= len(line):
        if match := quoted.match(line, place):
            cell, place = match[1].replace('""', '"'), match.end() + (not match[0].endswith(separator))
        else:
            end = boundary.search(line, place)
            cell, place = (line[place : end.start()], end.end()) if end else (line[place:], len(line) + 1)
        cells.append(cell.strip())
    return cells
