"""Digits that are no amount: telephone and card numbers, postcodes and versions."""

from __future__ import annotations

import re

from svc.text.english.forms import Form, after, follows
from svc.text.english.words import YEAR, digits, number, year

_START, _END = r"(?<![\w$£€])(?<![0-9][-.,/])", r"(?![\w%]|[-.,/][0-9])"
_CALLS = r"(?:call|dial|phone|telephone|tel\.?|fax|hotline)(?: (?:me|us|number))?(?: (?:at|on|is))?"
_IDIOMS = {
    "24/7": "twenty four seven",
    "9/11": "nine eleven",
    "50/50": "fifty fifty",
    "50-50": "fifty fifty",
    "20/20": "twenty twenty",
    "401(k)": "four oh one K",
}


def _in_groups(match: re.Match[str]) -> str:
    return "plus " * match[0].startswith("+") + ", ".join(map(digits, re.findall("[0-9]+", match[0])))


def _local_number(match: re.Match[str]) -> str | None:
    """Read 555-1200, which is a telephone number or a range."""
    if follows(match, _CALLS) or match[2].startswith("0"):
        return _in_groups(match)
    counts = re.match(r"°| (?!(?:and|or|for|to|if|is|at|in|on|now|today)\b)[A-Za-z]", after(match))
    return None if counts or follows(match, "from|about|pages|pp.") else f"{number(match[1])} dash {number(match[2])}"


def _card(match: re.Match[str]) -> str | None:
    return None if all(re.fullmatch(YEAR, each) for each in match[0].split()) else _in_groups(match)


def _dotted(match: re.Match[str]) -> str:
    parts = match[0].split(".")
    return " point ".join(year(each) if re.fullmatch(YEAR, each) else number(each) for each in parts)


FORMS = [
    Form(rf"{_START}(?:{'|'.join(map(re.escape, _IDIOMS))}){_END}", lambda match: _IDIOMS[match[0]]),
    Form(
        rf"{_START}7([0-8])7(?=s\b)s", lambda match: f"seven {number(match[1] + '0') if int(match[1]) else 'oh'} sevens"
    ),
    Form(
        rf"{_START}(?:\+?1[ .-])?(?:\([0-9]{{3}}\) ?[0-9]{{3}}[ .-]|[0-9]{{3}}([ .-])[0-9]{{3}}\1)[0-9]{{4}}{_END}",
        _in_groups,
    ),
    Form(rf"{_START}\+[0-9]{{1,3}}(?:[ -]\(?[0-9]{{1,8}}\)?){{2,5}}{_END}", _in_groups),
    Form(rf"{_START}0[0-9]{{2,4}}(?: [0-9]{{2,8}}){{1,4}}{_END}", _in_groups),
    Form(rf"{_START}([0-9]{{3}})-([0-9]{{4}}){_END}", _local_number),
    Form(rf"{_START}[0-9]{{4}}([ -])[0-9]{{4}}(?:\1[0-9]{{4}}){{1,3}}{_END}", _card),
    Form(rf"(?<=, [A-Z]{{2}} )[0-9]{{5}}{_END}", _in_groups),
    Form(
        rf"(?:911|999|112){_END}(?! [a-z]+s\b| people)",
        lambda at: _in_groups(at) if follows(at, "call(?:ed)?|dial") else None,
    ),
    Form(r"[0-9]+(?:\.[0-9]+){2,}(?!,[0-9]{1,2}\b)", _dotted),
]
