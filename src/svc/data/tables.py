"""Splits a table into cells, as people type one and as spreadsheets save one."""

from __future__ import annotations

import re
from collections import Counter

_SAMPLED_LINES = 200


def split_table(text: str) -> tuple[str, dict[int, list[str]]]:
    """Return the separator, and the cells of each row that is not empty, by line number."""
    lines = [line.strip(" ") for line in text.split("\n") if line.strip()][:_SAMPLED_LINES]
    if lines and (stated := re.fullmatch(r'"?sep=([|\t;,])"?', lines[0])):  # as Excel reads it
        separator = stated[1]
        text = text.replace(stated[0], "", 1)
    else:
        separator = _separator(lines)
    records = _records(text, separator)
    texts = list(records.values())
    rows = list(map(_piped, _without_padding(texts))) if separator == "|" else _split(texts, separator)
    rows = [[" ".join(cell.split()) if "\n" in cell else cell for cell in cells] for cells in rows]
    return separator, {number: cells for number, cells in zip(records, rows) if any(cells)}


def _records(text: str, separator: str) -> dict[int, str]:
    """Cut the text into rows, by the number of their first line.

    A quoted cell goes on over later lines only while they hold no separator. The csv module has no such rule, and
    would join all the rows between two unpaired quotes.
    """
    mark = re.escape(separator)
    prose = f"|{mark}(?=[ \n])" if separator in ",;" else ""
    quoted = f'(?<![^\n{mark}])"(?:[^"\n]|"")*(?:\n(?:[^"{mark}]|""{prose})*)?"(?= *(?:{mark}|$))'
    records = {}
    number = 1
    for record in re.findall(f"((?:{quoted}|.)*)\n", text + "\n", re.MULTILINE):
        if record.strip():
            records[number] = record.strip(" ")
        number += record.count("\n") + 1
    return records


def _without_padding(lines: list[str]) -> list[str]:
    """Strip the commas that a spreadsheet adds when it splits a piped file's texts and pads the rows to one width."""
    for mark in ",;":
        if len(lines) > 1 and len({line.count(mark) for line in lines}) == 1:
            lines = [line.rstrip(mark) for line in lines]
    return lines


def _split(lines: list[str], separator: str) -> list[list[str]]:
    """Split rows into cells.

    A comma or semicolon before a space is text, unless it follows a speaker or that would make the rows unequal.
    """
    plain = [_cells(line, separator) for line in lines]
    if separator not in ",;":
        return plain
    spaced = [line.partition(separator)[2].startswith(" ") for line in lines]
    tight = [cells if loose else _cells(line, separator, "(?! )") for line, cells, loose in zip(lines, plain, spaced)]
    recurs = 2 * len({tuple(cells[1:2]) for cells in plain}) <= len(plain)
    return plain if len(set(map(len, plain))) == 1 and (recurs or len(set(map(len, tight))) > 1) else tight


def _separator(lines: list[str]) -> str:
    """Guess the separator. A text holds commas and semicolons, but the id before it seldom does."""
    for mark in "|\t":
        rows = _records("\n".join(lines), mark).values()
        if 2 * sum(mark in row for row in rows) >= len(rows):
            return mark
    firsts = Counter(match[1] for line in lines if (match := re.match(r'(?:"[^"]*")?[^;,]*([;,])', line)))
    return max(firsts, key=firsts.__getitem__, default="|")


def _piped(line: str) -> list[str]:
    """Split at pipes. Quotes are text, unless they enclose doubled quotes or a line break, or the id has them too."""
    if not line.strip(",;"):
        return []
    if not line.startswith('"'):
        cells = [cell.strip() for cell in line.split("|")]
        return [_cells(cell, "|")[0] if '""' in cell or "\n" in cell else cell for cell in cells]
    cells = _cells(line.rstrip(",;"), "|")
    return [cell.strip() for cell in cells[0].split("|")] if len(cells) == 1 else cells  # a spreadsheet's one column


def _cells(line: str, separator: str, condition: str = "") -> list[str]:
    """Split a row. Quotes count only around a whole cell."""
    cell = f'(?: *"([^"]*(?:""[^"]*)*)" *|(.*?)){re.escape(separator)}{condition}'
    found = re.findall(cell, line + separator, re.DOTALL)
    return [(quoted.replace('""', '"') or bare).strip() for quoted, bare in found]
