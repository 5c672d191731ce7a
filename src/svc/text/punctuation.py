"""What a clause's closing punctuation, in any script, means to a voice."""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple

_BY_NAME = {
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


class ClauseEnd(NamedTuple):
    symbol: str  # one of . ? ! , : ; or nothing
    ends_sentence: bool


def ending_of(clause: str) -> ClauseEnd | None:
    """From the first mark after the clause's last word; None if there is none."""
    tail = re.search(r"\W*$", clause[-80:])
    assert tail is not None
    for character in tail[0].replace("...", "…"):
        name = unicodedata.name(character, "")
        symbol = next((symbol for words, symbol in _BY_NAME.items() if words in name), "")
        ends_sentence = symbol in (".", "?", "!") and "INVERTED" not in name
        if name.endswith(_UNSPOKEN_ENDS):
            return ClauseEnd("", True)
        if any(words in name for words in _UNSPOKEN) and unicodedata.category(character) == "Po":
            return ClauseEnd("", ends_sentence)
        if symbol and "QUOTATION" not in name:
            return ClauseEnd(symbol, ends_sentence)
    return None
