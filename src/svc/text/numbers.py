"""Writes plain numbers as words, in any language that num2words has."""

from __future__ import annotations

import re
from typing import Any

from svc.utils.extras import import_extra

_POINT_LANGUAGES = ("en", "ja", "ko", "th", "he", "zh", "bn", "te", "kn")  # the others write 1.000,5
_HANGING_LANGUAGES = ("am",)  # num2words never returns from some of its numbers
_MOST_DIGITS = 15  # longer numbers are read digit by digit


def _library() -> Any:
    return import_extra("num2words", "tts", "Reading out numbers")


def number_in_words(value: float, language: str, form: str = "cardinal") -> str:
    """Returns an empty text for a number that cannot be said."""
    say = _library().num2words
    try:
        return say(value, lang=language, to=form).replace(",", "").replace("-", " ")
    except Exception:  # each language's converter has its own limits, and its own way to fail
        return ""


def spell_numbers(text: str, language: str) -> str:
    """What cannot be read in this language stays as it is, and so is reported as a symbol that the voice lacks."""
    if not re.search("[0-9]", text) or language not in _library().CONVERTER_CLASSES or language in _HANGING_LANGUAGES:
        return text
    group = "," if language in _POINT_LANGUAGES else ". "
    point = "." if language in _POINT_LANGUAGES else ".,"
    whole = rf"[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{3}})+(?![0-9])|[0-9]+"
    pattern = rf"(?P<minus>(?<!\S)-)?(?P<whole>{whole})(?:[{point}](?P<part>[0-9]+))?(?P<ordinal>(?:st|nd|rd|th)\b)?"
    spelled = re.sub(pattern, lambda match: f"\0{_number(match, language)}\0", text)
    # The points of 1.2.3 end no sentence, and a number stands apart from the letters in A4.
    return re.sub(r"\0\.\0|(?<=\w)\0-?(?=\w)|(?<=\w)-\0", " ", spelled).replace("\0", "")


def _number(match: re.Match[str], language: str) -> str:
    digits, part = re.sub("[., ]", "", match["whole"]), match["part"] or ""
    is_ordinal = language == "en" and match["ordinal"] and not part

    def one_by_one(figures: str) -> str:
        return " ".join(number_in_words(int(figure), language) or figure for figure in figures)

    words = ""
    if len(digits + part) <= _MOST_DIGITS and (digits == "0" or digits[0] != "0"):
        value = float(f"{digits}.{part}") if part and language != "en" else int(digits)
        words = number_in_words(value, language, "ordinal" if is_ordinal else "cardinal")
    if language == "en":
        words = (words or one_by_one(digits)) + (f" point {one_by_one(part)}" if part else "")
    words = words or one_by_one(digits + part)
    if match["minus"]:  # some languages' converters drop the sign, or fail on it
        one, minus_one = number_in_words(1, language), number_in_words(-1, language)
        words = (minus_one[: -len(one)] if minus_one.endswith(f" {one}") else "\u2212") + words
    return words + ("" if is_ordinal else match["ordinal"] or "")
