"""Reads SSML, the markup of pauses, pronunciation, prosody and speakers."""

from __future__ import annotations

import html
import math
import re
from typing import Any, Mapping

from svc import limits
from svc.config.schema import language_family
from svc.errors import UserError, option
from svc.text.documents.blocks import PARAGRAPH, Block, Document, Style
from svc.text.documents.xml import parse_xml
from svc.text.english.words import MONTHS
from svc.text.numbers import number_in_words

_ROOT = re.compile(
    r"(?s)\s*(?:<\?xml[^>]*>\s*|<!--(?:(?!-->).)*-->\s*|<!DOCTYPE speak[^>[]*(?:\[[^\]]*\]\s*)?>\s*)"
    r"{0,4}<speak\b"
)
_FRAGMENT = re.compile(r"<break\s*/>|<(?:break|prosody|say-as|phoneme|sub|voice)\s+[\w:-]+\s*=")
_UNSPOKEN = ("desc", "lexicon", "meta", "metadata")
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_NUMBER = r"([-+]?(?:[0-9]{1,6}(?:\.[0-9]*)?|\.[0-9]+))"

_STRENGTHS = {"none": 0.0, "x-weak": 0.1, "weak": 0.25, "medium": 0.5, "strong": 0.8, "x-strong": 1.3}
_RATES = {"x-slow": 0.6, "slow": 0.8, "medium": 1.0, "fast": 1.25, "x-fast": 1.6, "default": 1.0}
_PITCHES = {"x-low": -4.0, "low": -2.0, "medium": 0.0, "high": 2.0, "x-high": 4.0, "default": 0.0}
_VOLUMES = {"silent": -200.0, "x-soft": -12.0, "soft": -6.0, "medium": 0.0, "loud": 3.0, "x-loud": 6.0, "default": 0.0}
_PROSODIES = {
    "rate": "a word such as slow, or from 20% to 500% in all",
    "pitch": "a word such as high, or up to 12 semitones either way, as in +2st",
    "volume": "a word such as soft, or up to +20dB",
}
_AS_WRITTEN = ("address", "currency", "fraction", "net", "text", "time", "unit")
_COMMA_SECONDS = 0.15


def is_ssml(text: str, may_be_fragment: bool) -> bool:
    return bool(_ROOT.match(text) or (may_be_fragment and "`" not in text and _FRAGMENT.search(text)))


def read_ssml(text: str, name: object, language: str) -> Document:
    text = text.strip() if _ROOT.match(text) else f"<speak>{text}</speak>"
    text = re.sub(r"&(?!#)(?:\w{1,30};)?|<(?![A-Za-z/!?])", lambda match: html.escape(html.unescape(match[0])), text)
    text = re.sub(r"(</?[A-Za-z]\w*):", r"\1-", text)  # a vendor's prefix is seldom declared
    reader = _Reader(name, language_family(language))
    reader.read(parse_xml(text, name, "Close every tag, and put values in quotes."), Style(), 0)
    reader.end(is_last=True)
    skipped = ", ".join(list(reader.skipped)[: limits.LISTED])
    return Document.of(
        reader.blocks, [f"This SSML was skipped, and any words in it read plainly: {skipped}."] * bool(skipped)
    )


class _Reader:
    def __init__(self, name: object, language: str) -> None:
        self.blocks: list[Block] = []
        self.skipped: dict[str, None] = {}
        self._name, self._language = name, language
        self._next = Block("")  # the block that is being gathered
        self._words: list[str] = []

    def read(self, element: Any, style: Style, depth: int) -> None:
        if depth > limits.NESTING:
            raise UserError(f"{self._name} has tags nested over {limits.NESTING} deep. Simplify it.")
        tag, given = element.tag, element.attrib
        if language_family(wanted := given.get(_LANGUAGE, self._language)) != self._language:
            self._skip(f'xml:lang="{wanted}" (use {option("language")})')
        if tag in _UNSPOKEN:
            return self._skip(f"<{tag}>")
        if (words := self._replacement(tag, given, "".join(element.itertext()))) is not None:
            return self._add(words, style)
        if tag in ("p", "s"):
            self.end(PARAGRAPH * (tag == "p"))
        elif tag == "break":
            self._break(given)
        elif tag == "prosody":
            style = self._prosody(given, style)
        elif tag == "voice" and "name" in given:
            style = style._replace(speaker=given["name"])
        elif tag not in ("speak", "sub", "phoneme", "say-as", "lang"):
            self._skip(f"<{tag}>")
        self._add(element.text or "", style)
        for child in element:
            self.read(child, style, depth + 1)
            self._add(child.tail or "", style)
        if tag in ("p", "s"):
            self.end(PARAGRAPH * (tag == "p"))

    def end(self, pause: float = 0.0, is_last: bool = False) -> None:
        """Close the block, and ask for at least that pause after it."""
        words = " ".join("".join(self._words).split())
        if words or (is_last and self._next.silence):
            self.blocks.append(self._next._replace(text=words, pause=self._next.pause * bool(self.blocks)))
            self._next, self._words = Block("", style=self._next.style), []
        self._next = self._next._replace(pause=max(pause, self._next.pause))

    def _add(self, words: str, style: Style) -> None:
        if style != self._next.style and words.strip():
            marks = re.match(r"\s*(?:[.,;:?!…\"”’)](?![0-9]))*", words)[0] if self._words else ""  # type: ignore[index]
            self._words.append(marks)  # they close what came before
            if not (words := words[len(marks) :]).strip():
                return
            self._interrupt(None)
            self._next = self._next._replace(style=style)
        self._words.append(words)

    def _interrupt(self, seconds: float | None) -> None:
        """Close the block, perhaps within a sentence. With no `seconds`, the pause is that of its punctuation."""
        words = "".join(self._words).rstrip(' \t\n"”’)')
        if words and not re.search(r"[.?!…。]$", words):
            has_mark = words.endswith(tuple(",;:—"))
            self._words = [words, "" if has_mark else ","]  # so that the voice does not fall
            seconds = _COMMA_SECONDS * has_mark if seconds is None else seconds
        self.end()
        if seconds is not None:
            self._next = self._next._replace(silence=(self._next.silence or 0.0) + seconds)

    def _break(self, given: Mapping[str, str]) -> None:
        time = re.fullmatch(rf"{_NUMBER} *(m?s)", given.get("time", "").strip())
        if "time" in given:
            seconds = float(time[1]) / (1000 if time[2] == "ms" else 1) if time else math.nan
        else:
            seconds = _STRENGTHS.get(given.get("strength", "medium"), math.nan)
        if (
            not 0 <= seconds + (self._next.silence or 0) * (not "".join(self._words).strip()) <= limits.BREAK_SECONDS
            or seconds < 0
        ):
            value = given.get("time", given.get("strength"))
            raise self._wrong("break", value, f"a time such as 500ms or 2s, up to {limits.BREAK_SECONDS} s in a row")
        self._words.append(" ")
        if seconds or time:
            self._interrupt(seconds)

    def _prosody(self, given: Mapping[str, str], style: Style) -> Style:
        speed, decibels, semitones, speaker = style
        for key, value in given.items():
            amount, unit = (
                match.groups() if (match := re.fullmatch(rf"{_NUMBER} *(%|st|dB|Hz|)", value.strip())) else ("nan", "")
            )
            ratio = float(amount) / 100 + amount.startswith(("+", "-")) if unit == "%" else math.nan
            if key == "rate":
                speed *= _RATES.get(value, ratio if unit else float(amount))
            elif key == "pitch" and unit != "Hz":
                ratio = 1 + float(amount) / 100 if unit == "%" else math.nan  # always a change
                semitones += _PITCHES.get(value, float(amount) if unit == "st" else 12 * _log2(ratio))
            elif key == "volume":
                ratio = ratio if unit else float(amount) / 100 + amount.startswith(("+", "-"))
                decibels += _VOLUMES.get(value, float(amount) if unit == "dB" else 6.02 * _log2(max(ratio, 1e-10)))
            else:
                self._skip(f'<prosody {key}="{value[:20]}">')
            if not (0.2 <= speed <= 5 and abs(semitones) <= 12 and decibels <= 20):
                raise self._wrong(
                    key,
                    value,
                    _PROSODIES[key],
                )
        return Style(speed, decibels, semitones, speaker)

    def _replacement(self, tag: str, given: Mapping[str, str], words: str) -> str | None:
        """Give what is said in place of an element's words, if it has such a thing."""
        if tag == "sub" and "alias" in given:
            return given["alias"]
        if tag == "phoneme" and "ph" in given and given.get("alphabet", "ipa").lower() == "ipa":
            return f"[[{re.sub(r'[][./]', '', given['ph'])}]]"
        kind = given.get("interpret-as", "")
        said = _said_as(kind, given.get("format", ""), words.strip(), self._language) if tag == "say-as" else None
        if said is None and tag in ("sub", "phoneme", "say-as"):
            self._skip(f"<{' '.join(filter(None, [tag, kind or given.get('alphabet')]))}>")
        return said

    def _skip(self, what: str) -> None:
        self.skipped[what[:60]] = None

    def _wrong(self, key: str, value: str | None, wanted: str) -> UserError:
        return UserError(f"{self._name} has a {key} of {(value or '')[:20]!r}. Give {wanted}.")


def _log2(ratio: float) -> float:
    return math.log2(ratio) if ratio > 0 else math.nan


def _said_as(kind: str, form: str, words: str, language: str) -> str | None:
    kind, plain = (
        (form or kind) if kind == "number" else kind,
        re.sub(rf"[{',' if language == 'en' else '.'}](?=[0-9]{{3}}\b)", "", words),
    )
    if kind in ("characters", "spell-out", "letters", "verbatim", "digits", "number_digit"):
        signs = {".": "dot", "-": "dash"} if language == "en" else {}
        return ", ".join(signs.get(each, each) for each in words.upper() if each not in " \n\t") + ","
    if kind == "telephone":
        groups = re.findall(r"\+|\w+", words)
        return ", ".join(
            " ".join(number_in_words(int(x), language) or x if x.isdecimal() else x for x in each) for each in groups
        )
    if kind in ("cardinal", "number", "ordinal"):
        is_whole = re.fullmatch("[0-9]{1,15}", plain)
        said = number_in_words(int(plain), language, "ordinal" if kind == "ordinal" else "cardinal") if is_whole else ""
        return said or (None if kind == "ordinal" else words)
    if kind == "date" and form and language == "en":
        parts = dict(zip(dict.fromkeys(re.findall("[dmy]", form.lower())), numbers := re.findall("[0-9]+", words)))
        if len(parts) != len(numbers) or re.search("[A-Za-z]|[0-9]{5}", words) or not 1 <= int(parts.get("m", 1)) <= 12:
            return None
        month = MONTHS[int(parts["m"]) - 1] if "m" in parts else ""
        day = number_in_words(int(parts["d"]), "en", "ordinal") if "d" in parts else ""
        return ", ".join(filter(None, [f"{month} {day}".strip(), parts.get("y")]))
    if kind == "date" and not form:  # which is no fraction
        return words.replace("/", " / ") if words.count("/") == 1 else words
    return words if kind in _AS_WRITTEN else None
