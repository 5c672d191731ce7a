"""Text to sentences of phonemes, or of plain characters."""

from __future__ import annotations

import re
import unicodedata
from typing import Iterator

from svc.config.schema import TextConfig
from svc.text import espeak_process
from svc.text.punctuation import ending_of
from svc.text.spelling import spell_out

_LONGEST = 400  # symbols; attention takes memory by the square, and no voice was trained on more
_RAW = re.compile(r"\[\[([^][]*)\]\]")
_END = "\n"
_PLAIN = str.maketrans(
    {
        "\u2019": "'",
        "\u2018": "'",
        "\u2026": ".",
        "\u2013": ",",
        "\u2014": ", ",
        "$": "\uff04",
        **dict.fromkeys('"“”„«»()[]_^*', " "),
    }
)


def read_sentences(text: str, settings: TextConfig) -> list[str]:
    """Each sentence as a string of NFD code points. What stands in [[double brackets]] is taken as it is."""
    convert = _phonemes if settings.symbols == "espeak" else _characters
    sentences = []
    for paragraph in re.split(r"\n\s*\n", unicodedata.normalize("NFC", text)):
        pieces = _RAW.split(" ".join(paragraph.split()))
        joined = "".join(
            piece.strip() if place % 2 else _between_raw(piece, convert(piece, settings.spoken), place > 0)
            for place, piece in enumerate(pieces)
        )
        sentences += [unicodedata.normalize("NFD", sentence).lstrip() for sentence in joined.split(_END)]
    return [sentence for sentence in sentences if any(character.isalnum() for character in sentence)]


def breaths(sentence: str) -> Iterator[str]:
    """An overlong sentence in parts, cut after a clause if possible, or else after a word."""
    while len(sentence) > _LONGEST:
        head = sentence[:_LONGEST]
        cut = max(head.rfind(f"{mark} ", _LONGEST // 4) for mark in ",;:") + 1 or head.rfind(" ") + 1 or _LONGEST
        yield sentence[:cut].strip()
        sentence = sentence[cut:].strip()
    yield sentence


def _between_raw(written: str, converted: str, after_raw: bool) -> str:
    """Keeps the spaces and the mark next to [[symbols]], which a piece read on its own would lose."""
    mark = written[0] if after_raw and written.startswith(tuple(".?!,:;")) else ""
    if mark and not converted.startswith(mark):
        converted = mark + (_END if mark in ".?!" else " ") + converted
    spaced = " " * written.startswith(" ") + converted
    return spaced + " " * (written.endswith(" ") and not spaced.endswith(" "))


def _phonemes(text: str, language: str) -> str:
    """Spaces and marks fall where Piper puts them, since its voices learned their pauses from that."""
    result, clauses = "", espeak_process.clauses(text.strip(), language) if text.strip() else []
    for clause in clauses:
        ending = ending_of(clause.text)
        if ending is None:
            result += clause.phonemes + " " * (clause is not clauses[-1])
        else:
            result += clause.phonemes + ending.symbol + (_END if ending.ends_sentence else " " * len(ending.symbol))
    return result


def _characters(text: str, language: str) -> str:
    plain = spell_out(text, language).translate(_PLAIN).lower()
    plain = re.sub(r" (?=[.?!,:;])", "", " ".join(plain.split()))
    plain = re.sub(r"([.?!])[.?!]+", r"\1", plain)
    return re.sub(r"([.?!؟]'?(?= )|[。\uff01\uff1f।])", rf"\1{_END}", plain)
