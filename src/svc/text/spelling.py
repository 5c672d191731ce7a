"""Writes out numbers and abbreviations, for voices that read characters. espeak-ng does this by itself."""

from __future__ import annotations

import re
from typing import Any

from svc.extras import import_extra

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
_CURRENCIES = {"$": "USD", "£": "GBP", "€": "EUR"}
_ABBREVIATION = re.compile(rf"\b({'|'.join(map(re.escape, _ENGLISH))})\.", re.IGNORECASE)
_POINT_LANGUAGES = ("en", "ja", "ko", "th", "he", "zh", "bn", "te", "kn")  # the others write 1.000,5
_MOST_DIGITS = 15  # longer numbers are read digit by digit


def spell_out(text: str, language: str) -> str:
    """Numbers in a language that num2words lacks stay as they are, and so are reported as unknown symbols."""
    language = language.lower().partition("-")[0]
    if language == "en":
        text = _ABBREVIATION.sub(_abbreviation, text)
        text = re.sub("[%&+=@]", lambda sign: f" {_ENGLISH_SIGNS[sign[0]]} ", text)
    if not re.search("[0-9]", text):
        return text
    library = import_extra("num2words", "tts", "Reading out numbers")
    if language not in library.CONVERTER_CLASSES:
        return text
    group, point = (",", ".") if language in _POINT_LANGUAGES else (".", ",")
    number = rf"(?P<whole>[0-9]{{1,3}}(?:[{group}][0-9]{{3}})+(?![0-9])|[0-9]+)(?:[{point}](?P<part>[0-9]+))?"
    pattern = rf"(?P<minus>(?<!\S)-)?(?P<sign>[$£€])?{number}(?P<ordinal>(?:st|nd|rd|th)\b)?"
    return re.sub(pattern, lambda match: f" {_number(library.num2words, match, language)} ", text)


def _abbreviation(match: re.Match[str]) -> str:
    """The point of a closing "etc." also ends the sentence."""
    closes = match[1].lower() == "etc" and re.match(r"\s*$|\s+[A-Z]", match.string[match.end() :][:80])
    return _ENGLISH[match[1].lower()] + ("." if closes else "")


def _number(say: Any, match: re.Match[str], language: str) -> str:
    digits, part = re.sub("[.,]", "", match["whole"]), match["part"]
    if len(digits + (part or "")) > _MOST_DIGITS or (digits[0] == "0" and len(digits) > 1):
        return " ".join(say(int(digit), lang=language) for digit in digits + (part or ""))
    value = (float(f"{digits}.{part}") if part else int(digits)) * (-1 if match["minus"] else 1)
    options = {}
    if language == "en" and match["sign"]:
        options = {"to": "currency", "currency": _CURRENCIES[match["sign"]], "separator": ""}
        value = float(value)  # an int would be cents
    elif language == "en" and match["ordinal"] and not part and value >= 0:
        options = {"to": "ordinal"}
    elif language == "en" and re.fullmatch("(1[1-9]|20)[0-9]{2}", match[0]):
        options = {"to": "year"}
    words = re.sub(r" zero (cents|pence)$", "", say(value, lang=language, **options))
    return words.replace(",", "").replace("-", " ") + ("" if options else match["sign"] or "")
