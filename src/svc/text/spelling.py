"""Writes out numbers and abbreviations, for voices that read characters. espeak-ng does this by itself."""

from __future__ import annotations

import re
from functools import partial
from typing import Callable

from svc.utils.extras import import_extra

Say = Callable[..., str]

_ENGLISH = {
    "mr": "mister",
    "mrs": "missus",
    "ms": "miz",
    "dr": "doctor",
    "prof": "professor",
    "st": "saint",
    "mt": "mount",
    "jr": "junior",
    "sr": "senior",
    "capt": "captain",
    "gen": "general",
    "lt": "lieutenant",
    "sgt": "sergeant",
    "vs": "versus",
    "etc": "et cetera",
    "e.g": "for example",
    "i.e": "that is",
}
_ENGLISH_SIGNS = {"%": "percent", "&": "and", "+": "plus", "=": "equals", "@": "at"}
_CURRENCIES = {"$": ("dollar", "cents"), "£": ("pound", "pence"), "€": ("euro", "cents")}
_ABBREVIATION = re.compile(rf"\b({'|'.join(map(re.escape, _ENGLISH))})\.", re.IGNORECASE)
_MONEY = re.compile(r"([$£€])([0-9]+(?:,[0-9]{3})*)(\.[0-9]+)?( (?:thousand|[mb]illion|trillion)\b)?")
_POINT_LANGUAGES = ("en", "ja", "ko", "th", "he", "zh", "bn", "te", "kn")  # the others write 1.000,5
_HANGING_LANGUAGES = ("am",)  # num2words never returns from some of its numbers
_MOST_DIGITS = 15  # longer numbers are read digit by digit


def spell_out(text: str, language: str) -> str:
    """Write numbers, signs and abbreviations as words.

    What cannot be read in this language stays as it is, and so is reported as a symbol that the voice lacks.
    """
    language = re.split("[-_]", language.lower())[0]
    if language == "en":
        text = _MONEY.sub(_money, _ABBREVIATION.sub(_abbreviation, text))
        text = re.sub(
            r"\b(?:[A-Za-z]\.){2,}", lambda initials: initials[0].replace(".", " ") + _full_stop(initials), text
        )
        signs = {**_ENGLISH_SIGNS, **{sign: f"{unit}s" for sign, (unit, _) in _CURRENCIES.items()}}
        text = "".join(f" {signs[character]} " if character in signs else character for character in text)
    if not re.search("[0-9]", text):
        return text
    library = import_extra("num2words", "tts", "Reading out numbers")
    if language not in library.CONVERTER_CLASSES or language in _HANGING_LANGUAGES:
        return text
    say = partial(library.num2words, lang=language)
    group = "," if language in _POINT_LANGUAGES else ". "
    point = "." if language in _POINT_LANGUAGES else ".,"
    whole = rf"[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{3}})+(?![0-9])|[0-9]+"
    pattern = rf"(?P<minus>(?<!\S)-)?(?P<whole>{whole})(?:[{point}](?P<part>[0-9]+))?(?P<ordinal>(?:st|nd|rd|th)\b)?"
    spelled = re.sub(pattern, lambda match: f"\0{_number(say, match, language == 'en')}\0", text)
    return re.sub("\0\\.\0|\0", " ", spelled)  # the points of 1.2.3 end no sentence


def _full_stop(match: re.Match[str]) -> str:
    """Keep an abbreviation's point if it also ends the sentence: if a capital or nothing follows."""
    return "." if re.match(r"\s*$|\s+[A-Z]", match.string[match.end() : match.end() + 80]) else ""


def _abbreviation(match: re.Match[str]) -> str:
    word = match[1].lower()
    if word == "st" and re.search(r"\S+ [A-Z]\w* $", match.string[max(0, match.start() - 80) : match.start()]):
        return "street" + _full_stop(match)
    return _ENGLISH[word] + (_full_stop(match) if word == "etc" else "")


def _money(match: re.Match[str]) -> str:
    sign, whole, part, scale = match.groups("")
    unit, small = _CURRENCIES[sign]
    if len(part) == 3 and not scale:
        return f"{whole} {unit}{'s' * (whole != '1')}" + (f" {int(part[1:])} {small}" if int(part[1:]) else "")
    return f"{whole}{part}{scale} {unit}{'s' * (whole + part + scale != '1')}"


def _number(say: Say, match: re.Match[str], english: bool) -> str:
    digits = re.sub("[., ]", "", match["whole"])
    part = match["part"]
    form = "cardinal"
    if english and match["ordinal"] and not part:
        form = "ordinal"
    elif english and re.fullmatch("(1[1-9]|20)[0-9]{2}", match[0]):
        form = "year"
    words = ""
    if len(digits + (part or "")) <= _MOST_DIGITS and (digits == "0" or digits[0] != "0"):
        words = _attempt(say, float(f"{digits}.{part}") if part else int(digits), form)
    words = words or " ".join(_attempt(say, int(digit)) or digit for digit in digits + (part or ""))
    if match["minus"]:  # some languages' converters drop the sign, or fail on it
        one, minus_one = _attempt(say, 1), _attempt(say, -1)
        sign = minus_one[: -len(one)] if minus_one.endswith(f" {one}") else "\u2212"
        words = sign + words
    return words.replace(",", "").replace("-", " ") + ("" if english else match["ordinal"] or "")


def _attempt(say: Say, value: float, form: str = "cardinal") -> str:
    try:
        return say(value, to=form)
    except Exception:  # each language's converter has its own limits, and its own way to fail
        return ""
