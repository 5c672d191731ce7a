"""Reads a text once, from left to right, and replaces each written form with its words.

A form sees only the text as it was written, and never what another has made of it.
"""

from __future__ import annotations

import re
from typing import Callable, Optional, Sequence

Say = Callable[["re.Match[str]"], Optional[str]]

LETTER = r"[^\W\d_¹²³⁰-₉¼-¾⅐-⅞]"
_TOKEN = re.compile(rf"[0-9]+|{LETTER}+|\S")
_EDGE = "\0"  # on either side of a form's words
_JOINT = "\1"  # in place of a form that has no words, such as a hyphen
_NEAR = 60

_SMALL = r"zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|[a-z]{3,5}teen|twenty|thirty|forty"
_SMALL += "|fifty|sixty|seventy|eighty|ninety"
_ORDINALS = "first|second|third|(?:four|fif|six|seven|eigh|nin)th"
_GAP = r"[ \x01\"'“”‘’()[\]{}]*"
# Two numbers in a row would be heard as one: "20 5" as 25, and "100 and 5" as 105.
_NEIGHBOURS = re.compile(
    rf"(?i)\b(?:{_SMALL}|(?:{_ORDINALS}|[a-z]+[en]th)(?=\0 \0[a-z]+(?: [a-z]+)+\0)|hundred|thousand|[mb]illion)(?:"
    rf"\0(?={_GAP}\0?(?:{_SMALL})\b)|\0?(?={_GAP}\0(?:{_SMALL}|{_ORDINALS})\b))"
    rf"|\b(?:hundred|thousand)\0(?= and \0(?:{_SMALL})(?: (?:{_SMALL}))?\0)"
)


class Form:
    """A pattern, and the words for it. A function may give None, to leave the match to later forms."""

    def __init__(self, pattern: str, say: Say | str) -> None:
        self.pattern = re.compile(rf"(?:{pattern})(?!(?<=[0-9])[0-9]|(?<={LETTER}){LETTER})")
        self.say: Say = (lambda _: say) if isinstance(say, str) else say


def rewritten(text: str, forms: Sequence[Form]) -> str:
    """At each number, word and sign, use the first form that fits. What none fits stays as it is."""
    pieces, place = [], 0
    for token in _TOKEN.finditer(text):
        if (start := token.start()) < place:
            continue
        for form in forms:
            if (match := form.pattern.match(text, start)) and (said := form.say(match)) is not None:
                pieces += [text[place:start], f"{_EDGE}{said}{_EDGE}" if said else _JOINT]
                place = match.end()
                break
    spoken = _NEIGHBOURS.sub(r"\g<0>,", "".join([*pieces, text[place:]])).replace(_JOINT, _EDGE)
    return re.sub(r"(?<=[^\s\0(\[\"“'‘’])\0+(?=\w)", " ", spoken).replace(_EDGE, "")


def before(match: re.Match[str]) -> str:
    return match.string[max(0, match.start() - _NEAR) : match.start()]


def after(match: re.Match[str]) -> str:
    return match.string[match.end() : match.end() + _NEAR]


def follows(match: re.Match[str], words: str) -> bool:
    """Tell whether one of the `words`, a pattern, stands just before the match, in any letter case."""
    return bool(re.search(rf"(?i)(?<!\w)(?:{words})[:,]? ?$", before(match)))


def precedes(match: re.Match[str], words: str) -> bool:
    return bool(re.match(rf"(?i)[ -](?:{words})(?!\w)", after(match)))
