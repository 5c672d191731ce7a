"""Replaces the marks, in any language, that espeak-ng passes over without a pause, or reads out by name."""

from __future__ import annotations

import re

from svc.text.documents.blocks import LITERAL

TRAILING_OFF = "\ufdd0"  # a noncharacter, which stands after the mark that replaced an ellipsis

_WIDE_MARKS = str.maketrans({"，": ", ", "、": ", ", "；": "; ", "：": ": "})
_COMPARISONS = {"<=": "≤", ">=": "≥", "!=": "≠"}


def with_pauses(text: str) -> str:
    """Make each run of spaces one, and mark each ellipsis. A space that cannot break keeps a number together."""
    text = re.sub("(?<=[0-9])．(?=[0-9])", ".", text)
    text = re.sub("(?<=[0-9])[\xa0\u2009\u202f](?=[0-9]{3}(?![0-9]))", "\u202f", text.translate(_WIDE_MARKS))
    return re.sub(r" ?(?:\.(?: ?\.){2,}|…+)(?![/\\])", _ellipsis, re.sub("[^\\S\u202f]+", " ", text).strip())


def _ellipsis(match: re.Match[str]) -> str:
    before, after = match.string[max(0, match.start() - 2) : match.start()], match.string[match.end() :][:8]
    if not re.search(r"[\w%][\"'”’»)]?$", before) or after.startswith(tuple("?!,;:")):
        return " " * after[:1].isalnum()
    following = re.search(r"\w+", after)
    goes_on = following and (following[0] == "I" or not following[0][0].isupper())
    return ("," if goes_on else ".") + TRAILING_OFF + " " * after[:1].isalnum()


def for_espeak(text: str) -> str:
    """Prepare a language whose numbers and signs espeak-ng reads. It says a currency's sign where it stands."""
    text = re.sub(r"(?<=\w)\*\*(?=\d)", "^", text.replace(LITERAL, ""))
    text = re.sub(r"(?<=\d) ?\* ?(?=\d)", " × ", re.sub("[<>!]=", lambda sign: f" {_COMPARISONS[sign[0]]} ", text))
    text = re.sub(r"\*\*+|(?<=\S)\*(?!\S)|`+|(?<!\w)_+", "", text).replace("_", " ").replace("\u202f", "")
    text = re.sub(r"(?<=[^\W\d])(?:—|--+| --* )(?=[^\W\d])", " — ", text)
    return re.sub(
        r"(?<!\w)([$£€¥]) ?([0-9]+(?:[.,][0-9]+)*(?: (?i:mil[hjil]\w+|bil\w+|mio|mrd|mln)\b)?)", r"\2 \1", text
    )
