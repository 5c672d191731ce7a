"""What the steps share: numbers as words, and whether a point ends its sentence."""

from __future__ import annotations

import re

from svc.text.numbers import number_in_words

# Words that begin sentences, and that no name goes on with.
_OPENERS = """
A After All Also An And As At Before But By Do Does Dr Each Every For From He Her Here His How However I If In Is It
Its Later Let Mr Mrs Ms My No Not Now On Once One Our Please She Since So Some That The Their Then There These They
This Those To Today Tomorrow We What When Where Which While Who Why With Yes Yet You Your
"""
_OPENER = re.compile(rf"(?:{'|'.join(_OPENERS.split())})\b(?!(?<=\b[AI])\.)")
_NEAR = 60


def cardinal(number: int | str) -> str:
    return number_in_words(int(number), "en")


def ordinal(number: int | str) -> str:
    return number_in_words(int(number), "en", "ordinal")


def year(number: int | str) -> str:
    return number_in_words(int(number), "en", "year")


def two_digits(number: int | str) -> str:
    """As in a time or a year: 05 is "oh five"."""
    return f"{'oh ' * (int(number) < 10)}{cardinal(number)}"


def before(match: re.Match[str]) -> str:
    return match.string[max(0, match.start() - _NEAR) : match.start()]


def after(match: re.Match[str]) -> str:
    return match.string[match.end() : match.end() + _NEAR]


def name_follows(match: re.Match[str]) -> bool:
    rest = after(match).lstrip()
    return rest[:1].isupper() and not _OPENER.match(rest)


def full_stop(match: re.Match[str], may_precede_name: bool = False) -> str:
    """Keep the point that closes `match` if it also ends the sentence."""
    rest = after(match).lstrip(" \"'\u201c\u201d\u2018\u2019()")
    ends = not rest or (rest[0].isupper() and not (may_precede_name and not _OPENER.match(rest)))
    return "." * (ends and match[0].endswith("."))
