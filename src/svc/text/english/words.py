"""What the forms share: numbers as words, and whether a point ends its sentence."""

from __future__ import annotations

import re

from svc.text.english.forms import after
from svc.text.numbers import number_in_words

_MOST_DIGITS = 15
_CODE_DIGITS = 7  # with no separators, a number this long is seldom an amount

# Grouped as in England, India and Germany, and then by spaces where those cannot be between two numbers.
_GROUPED = r"[1-9][0-9]{0,2}(?:,[0-9]{3}){1,4}|[1-9][0-9]?(?:,[0-9]{2}){1,3},[0-9]{3}"
_CONTINENTAL = r"[1-9][0-9]{0,2}(?:\.[0-9]{3}){1,4},[0-9]{1,2}"
_SPACED = r"[1-9][0-9]{0,2}(?:(?:\u202f[0-9]{3}){1,4}|(?=(?: [0-9]{3}){0,3} 0[0-9]{2}(?![0-9]))(?: [0-9]{3}){1,4})"
NUMBER = (
    rf"(?:(?<![0-9],)(?:(?:{_GROUPED}|{_SPACED})(?:\.[0-9]+)?|{_CONTINENTAL})(?!,?[0-9])"
    r"|[0-9]+(?:\.[0-9]+)?(?![0-9])|(?<![\w.)\]\"'”’%])\.[0-9]+(?![0-9]))"
)
YEAR = r"(?:1[0-9]|20)[0-9]{2}"
TIME_ZONES = "GMT|UTC|BST|CES?T|[ECMP][SD]T"
MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
# Words that a number names something after, as in "seat 12L" and "Figure 3-1".
LABELS = (
    r"apartment|apt\.?|article|block|bus|chapter|class|clause|combo|day|episode|example|exercise|exhibit|exit|fig\.?|"
    r"figure|flat|flight|floor|form|gate|grade|highway|item|level|line|listing|model|no\.|number|option|page|"
    r"paragraph|part|phase|platform|question|room|route|row|rule|schedule|seat|section|size|slide|stage|step|suite|"
    r"table|track|type|unit|version|volume|week"
)

# Words that begin sentences, and that no name goes on with.
_OPENERS = """
A After All Also An And As At Before But By Do Does Dr Each Every For From He Her Here His How However I If In Is It
Its Later Let Mr Mrs Ms My No Not Now On Once One Our Please She Since So Some Such That The Their Then There These They
This Those To Today Tomorrow We What When Where Which While Who Why With Yes Yet You Your
"""
_OPENER = re.compile(rf"(?:{'|'.join(_OPENERS.split())})\b(?!(?<=\b[AI])\.)")


def cardinal(number: int | str) -> str:
    return number_in_words(int(number), "en")


def ordinal(number: int | str) -> str:
    return number_in_words(int(number), "en", "ordinal")


def year(number: int | str) -> str:
    return number_in_words(int(number), "en", "year")


def two_digits(number: int | str) -> str:
    """As in a time or a year: 05 is "oh five"."""
    return f"{'oh ' * (int(number) < 10)}{cardinal(number)}"


def digits(written: str) -> str:
    return " ".join(map(cardinal, written))


def number_parts(written: str) -> tuple[str, str]:
    """Split a `NUMBER` into the digits before its decimal mark, and those after it."""
    whole, _, part = written.partition("," if re.search(",[0-9]{1,2}$", written) else ".")
    return re.sub("[^0-9]", "", whole), part


def number(written: str) -> str:
    """Say a `NUMBER`."""
    whole, part = number_parts(written)
    is_code = written.isdigit() and len(whole) >= _CODE_DIGITS and not whole.endswith("000")
    is_code = is_code or len(whole) > _MOST_DIGITS or (len(whole) > 1 and whole[0] == "0")
    said = digits(whole) if is_code or not whole else cardinal(whole)
    return f"{said} point {digits(part)}".lstrip() if part else said


def spelled(letters: str) -> str:
    """Write letters so that espeak-ng names them. It would take a lone A for the article."""
    return "Eigh" if letters in ("A", "a") else ".".join(letters.upper())


def is_name(text: str) -> bool:
    return text[:1].isupper() and not _OPENER.match(text)


def name_follows(match: re.Match[str]) -> bool:
    return is_name(after(match).lstrip())


def full_stop(match: re.Match[str], may_precede_name: bool = False) -> str:
    """Keep the point that closes `match` if it also ends the sentence."""
    rest = after(match).lstrip(" \"'“”‘’()")
    ends = not rest or (rest[0].isupper() and not (may_precede_name and not _OPENER.match(rest)))
    return "." * (ends and match[0].endswith("."))
