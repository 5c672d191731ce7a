"""What a dash means: "to", "minus", a pause, or nothing. Between numbers, one that is in doubt is said as "dash"."""

from __future__ import annotations

import re
import unicodedata

from svc.text.english.forms import Form, after, before
from svc.text.english.words import LABELS, MONTHS, TIME_ZONES, YEAR

_PAUSE = " — "
_DIGITS = r"[0-9]+ [0-9]/[0-9]+|[0-9](?:[0-9,.:/]*[0-9])?[¼-¾⅐-⅞]?|\.[0-9]+|[¼-¾⅐-⅞]"
_SUFFIX = (
    rf"(?:%|°[CF]?|[\"”]|[a-zA-Z]{{1,4}}| ?[apAP]\.[mM]\.| (?:[apAP][mM]|[kmc]?[gm]|ml|oz|lbs?|°[CF]|{TIME_ZONES}))?"
)
_LEFT = re.compile(rf"(?P<money>[$£€¥₹])?(?P<number>{_DIGITS})(?P<suffix>{_SUFFIX})(?P<gap> ?)$")
_RIGHT = re.compile(rf"(?P<gap> ?)(?P<money>[$£€¥₹])?(?P<number>{_DIGITS})(?P<suffix>{_SUFFIX})(?![A-Za-z])")
_RANGE_CUES = re.compile(
    r"(?i)\b(?:for|from|about|around|approx\w*\.?|aged?|ages|pages|pp\.|serves|another|every|range:?) $"
)
_SCORE_CUES = re.compile(
    r"(?i)\b(?:w[io]n|wins|winners?|los[et]|loss|beat|beaten|victory|defeat|defeated|lead|led|trail\w*|vot\w+|"
    r"dr[ae]w|tied?|scor\w+|odds|majority|margin|ruling)\b"
)
_LABELLED = re.compile(rf"(?i)(?:\b(?:{LABELS}|on|iso|isbn)|#) ?$")
_MONTH = rf"\b(?:{'|'.join(name[:3] for name in MONTHS)})[a-z]*\.?"
_TERM = r"(?<![\w'’])(?:[b-z]|[0-9.]+[a-z]?)[²³)]?"


def _dash(match: re.Match[str]) -> str | None:
    earlier, later, is_hyphen = before(match), after(match), match[0] in ("-", "‐", "‑")
    left, right = _LEFT.search(earlier), _RIGHT.match(later)
    if right and not right["gap"] and match[0] in ("-", "–") and re.search("[0-9][eE]$", earlier):
        return "minus"  # of an exponent
    if left and right and match[0] == "--" and re.search(r"(?<!\w)-$", earlier[: left.start()]):
        return "to minus"
    if left and right and (said := _between_numbers(match[0], left, right)) is not None:
        return said
    starts = re.search(r"(?:^|[\s(\[{=<>:;,/*^×~])$", earlier)
    if right and not right["gap"] and starts and (is_hyphen or match[0] == "–"):
        return "minus"
    if is_hyphen and (_is_algebra(earlier, later) or later.startswith("=")):
        return "minus"
    if (
        (re.search(r"[\s\[(=]$|\s['‘]$", earlier) or (not earlier and match[0] == "--"))
        and re.match("[a-z]|[A-Z](?:[A-Z]|\\b(?<!I))", later)
        and set(match[0]) == {"-"}
    ):
        return " ".join(["dash"] * len(match[0]))  # an option of a command
    if is_hyphen and re.search("= ?$", earlier):
        return "dash"
    if is_hyphen and re.search(r"\b[A-D]$", earlier) and re.match(r"[.,)]|$", later):
        return "minus"  # a grade
    if len(match[0]) == 1 and re.search(rf"{_MONTH} [0-9]+ ?$", earlier) and re.match(rf" ?{_MONTH} [0-9]", later):
        return "to"
    if is_hyphen and re.search(r"\S$", earlier) and re.match(r"\S", later):
        # espeak-ng runs hyphenated words together, so a number would sound different for how it was typed.
        return (
            ""
            if left or right or re.search(r"(?i)(?:(?:twen|thir|for|fif|six|seven|eigh|nine)ty|watt|\boh)$", earlier)
            else None
        )
    if not (re.search(r"[\w%)\"”’] ?$", earlier) and re.match(r" ?[\w$£€(\"“‘]", later)):
        return None
    if match[0] == "–" and earlier[-1] != " " and later[0] != " " and not (left or right):
        return None  # a long hyphen
    return None if is_hyphen and earlier[-1] != " " else "," if left or right else _PAUSE


def _is_algebra(earlier: str, later: str) -> bool:
    """Tell "n-1" and "x - y" from words with a hyphen."""
    if re.search(r"(?<![\w'’./-])[ijntxyz]$", earlier) and later[:1].isdigit():
        return True
    is_between_terms = re.search(rf"{_TERM} ?$", earlier) and re.match(rf" ?\(?{_TERM}(?![\w-])", later)
    is_spaced = earlier.endswith(" ") and later.startswith(" ")
    return bool(is_between_terms and (is_spaced or (not earlier.endswith(" ") and "=" in earlier[-12:] + later[:12])))


def _between_numbers(dash: str, left: re.Match[str], right: re.Match[str]) -> str | None:
    earlier, later = left.string[: left.start()], right.string[right.end() :]
    is_tight, low, high = not left["gap"] and not right["gap"], _value(left["number"]), _value(right["number"])
    is_sum = re.search(r"[0-9)] ?[+*×÷^] ?\(?$", earlier) or re.match(r"\)? ?[+*×÷] ?[0-9(]", later)
    result = re.match(r"(?: ?- ?[0-9.]+)* ?= ?(-?)(?:[0-9?]|$)", later)
    if len(dash) == 1 and dash != "—" and (is_sum or (result and (low >= high or result[1]))):
        return "minus"
    if left["gap"] and not right["gap"] and low >= high:
        return None  # as in a column of numbers, the sign is the second one's
    if not is_tight and right["money"] and not left["money"]:
        return ","
    is_model = re.search(r"(?:\b[Tt]he|\w [A-Z]\w+) $", earlier) and re.fullmatch(
        "[0-9]{3}", left["number"]
    )  # the 737-800
    is_chain = (
        is_model
        or re.fullmatch("7[0-8]7", left["number"])
        or re.search(r"[0-9]-$|[A-Za-z]$|= ?$", earlier)
        or re.match("-[0-9A-Z]", later)
    )
    if is_chain or (_LABELLED.search(earlier) and not _SCORE_CUES.search(earlier[-12:])):
        return "to" if dash == "–" and is_tight else "dash" if is_tight else ","
    are_years = re.fullmatch(YEAR, left["number"]) and re.fullmatch(rf"{YEAR}|[0-9]{{2}}", right["number"])
    are_times = ":" in left["number"] + right["number"] or re.search(rf"(?i:[ap]\.?m)|{TIME_ZONES}", right["suffix"])
    rises = low < high and not re.match("0[0-9]|[0-9]{4,}[1-9][0-9]?$", right["number"])  # which no range ends on
    if are_times or (are_years and (rises or low % 100 < high < 100)):
        return "to"
    if is_tight and (dash == "–" or (left["suffix"] and right["suffix"]) or (left["money"] and right["money"])):
        return "to"
    are_alike = left["money"] or (left["suffix"] and left["suffix"] == right["suffix"])
    if rises and ((is_tight and dash != "—") or are_alike or _RANGE_CUES.search(earlier)):
        return "to"
    if is_tight and _SCORE_CUES.search(f"{earlier} {later[:25]}"):
        return "to"
    return "dash" if len(dash) == 1 and dash != "—" else ","


def _value(written: str) -> float:
    """Estimate a number, only to compare it with another."""
    total = 0.0
    for top, bottom, sign in re.findall(r"([0-9]*\.?[0-9]+)(?:/([1-9][0-9]*))?|([¼-¾⅐-⅞])", written.replace(",", "")):
        total += unicodedata.numeric(sign) if sign else float(top) / float(bottom or 1)
    return total


FORMS = [Form("−", "minus"), Form("(?<=[0-9])–-(?=[0-9])", "to minus"), Form("(?:-+(?![->])|[‐‑‒–—―]+)", _dash)]
