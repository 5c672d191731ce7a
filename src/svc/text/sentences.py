"""Text to sentences of phonemes, or of plain characters."""

from __future__ import annotations

import re
import unicodedata
from typing import Iterator

from svc.config.schema import TextConfig, language_family
from svc.text import espeak_process
from svc.text.english import spell_english
from svc.text.layout import paragraphs, with_pauses
from svc.text.numbers import spell_numbers

_LONGEST = 400  # symbols; attention takes memory by the square, and no voice was trained on more
_RAW = re.compile(r"\[\[([^][]*)\]\]")
_PLACE = "\ua66e"  # a letter that no living language has, to stand for [[symbols]] meanwhile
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
# The symbol for a clause's closing punctuation in any script, by words in its Unicode name.
_MARKS_BY_NAME = {
    "SEMICOLON": ";",
    "COLON": ":",
    "COMMA": ",",
    "FULL STOP": ".",
    "QUESTION MARK": "?",
    "EXCLAMATION MARK": "!",
    "EM DASH": ";",
    "EN DASH": ";",
    "ANO TELEIA": ";",
}
# Piper's voices were trained with no symbol for these, though some of them end a sentence.
_UNSPOKEN = ("ELLIPSIS", "INVERTED", "FULLWIDTH", "IDEOGRAPHIC", "ARMENIAN FULL STOP")
_UNSPOKEN_ENDS = ("DANDA", "SHAD", "PARAGRAPH", "KUNDDALIYA")


def read_sentences(text: str, settings: TextConfig, raw: bool = False) -> list[str]:
    """Turn text into a string of NFD symbols for each sentence. What stands in [[double brackets]] is kept as it is.

    Unless it is `raw`, it is first written out as it is said.
    """
    convert = _phonemes if settings.symbols == "espeak" else _characters
    text = unicodedata.normalize("NFC", text)
    sentences = []
    for paragraph in re.split(r"\n\s*\n", text) if raw else as_said(text, settings):
        pieces = _RAW.split(" ".join(paragraph.split()))
        joined = "".join(
            piece.strip() if place % 2 else _between_raw(piece, convert(piece, settings.spoken), place > 0)
            for place, piece in enumerate(pieces)
        )
        sentences += [unicodedata.normalize("NFD", sentence).lstrip() for sentence in joined.split(_END)]
    return [sentence for sentence in sentences if any(character.isalnum() for character in sentence)]


def as_said(text: str, settings: TextConfig) -> Iterator[str]:
    """Yield each paragraph in plain words and punctuation."""
    kept = iter(_RAW.findall(text))
    for paragraph in paragraphs(_RAW.sub(_PLACE, text.replace(_PLACE, ""))):
        paragraph = with_pauses(" ".join(paragraph.split()))
        if settings.family == "en":
            paragraph = spell_english(paragraph, settings.puts_day_first)
        else:  # espeak-ng reads a currency's sign where it stands
            paragraph = re.sub(r"(?<!\w)([$£€¥]) ?([0-9]+(?:[.,][0-9]+)*)", r"\2 \1", paragraph)
        paragraph = re.sub(r" (?=[.,](?: |$))", "", " ".join(paragraph.split()))
        yield re.sub(_PLACE, lambda _: f"[[{next(kept, '')}]]", paragraph)


def split_long_sentence(sentence: str) -> Iterator[str]:
    """Split an overlong sentence after a clause if possible, or else after a word."""
    while len(sentence) > _LONGEST:
        head = sentence[:_LONGEST]
        cut = max(head.rfind(f"{mark} ", _LONGEST // 4) for mark in ",;:") + 1 or head.rfind(" ") + 1 or _LONGEST
        yield sentence[:cut].strip()
        sentence = sentence[cut:].strip()
    yield sentence


def _between_raw(written: str, converted: str, after_raw: bool) -> str:
    """Restore the spaces and the mark next to [[symbols]], which a piece that is converted alone loses."""
    mark = written[0] if after_raw and written.startswith(tuple(".?!,:;")) else ""
    if mark and not converted.startswith(mark):
        converted = mark + (_END if mark in ".?!" else " ") + converted
    spaced = " " * written.startswith(" ") + converted
    return spaced + " " * (written.endswith(" ") and not spaced.endswith(" "))


def _phonemes(text: str, language: str) -> str:
    """Phonemise text. Spaces and marks fall where Piper puts them, since its voices learned their pauses from that."""
    clauses = espeak_process.clauses(text.strip(), language) if text.strip() else []
    result = ""
    for clause in clauses:
        ending = _clause_ending(clause.text)
        result += clause.phonemes + (" " * (clause is not clauses[-1]) if ending is None else ending)
    return result


def _clause_ending(clause: str) -> str | None:
    """Translate the first mark after a clause's last word, with the space or `_END` after it. None if it has none."""
    for character in re.findall(r"\W*$", clause[-80:])[0].replace("...", "…"):
        name = unicodedata.name(character, "")
        symbol = next((symbol for words, symbol in _MARKS_BY_NAME.items() if words in name), "")
        ends_sentence = symbol in (".", "?", "!") and "INVERTED" not in name
        if name.endswith(_UNSPOKEN_ENDS):
            return _END
        if any(words in name for words in _UNSPOKEN) and unicodedata.category(character) == "Po":
            return _END if ends_sentence else ""
        if symbol and "QUOTATION" not in name:
            return symbol + (_END if ends_sentence else " ")
    return None


def _characters(text: str, language: str) -> str:
    text = re.sub(r"(?<=\b[A-Z])\.(?=[A-Z]\b)", " ", text)  # U.S
    plain = spell_numbers(text, language_family(language)).translate(_PLAIN).lower()
    plain = re.sub(r" (?=[.?!,:;])", "", " ".join(plain.split()))
    plain = re.sub(r"([.?!])[.?!]+", r"\1", plain)
    return re.sub(r"([.?!؟]'?(?= )|[。\uff01\uff1f।])", rf"\1{_END}", plain)
