"""A voice's symbols, and the ids that its networks know them by."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Iterable, Mapping, Sequence

BLANK, START, END = "_", "^", "$"
PHONEMES = re.compile(
    r"\[\[([^][]*)\]\](?!\(\S)"
)  # symbols that are written out in a text, but not a link's [[1]](...)

_STRESS_MARKS = "ˈˌ"
# What may stand in for a mark that a voice never met, best first. Any pause is closer than none.
_OTHER_PAUSES = {".": ",", "?": ".,", "!": ".,", ":": ",.", ";": ",.", ",": ". ", "-": " "}


@dataclass(frozen=True)
class Symbols:
    """A symbol table. `ids` is Piper's `phoneme_id_map`; `rows` is the embedding's size, which may be larger."""

    ids: Mapping[str, Sequence[int]] = field(default_factory=lambda: {BLANK: [0], START: [1], END: [2], " ": [3]})
    rows: int = 4

    def split(self, sentence: str) -> list[str]:
        """Split into code points, or longer symbols of the table. A bar keeps two from being read as one."""
        longer = sorted((symbol for symbol in self.ids if len(symbol) > 1), key=len, reverse=True)
        symbols = []
        place = 0
        while place < len(sentence):
            symbols.append(next((each for each in longer if sentence.startswith(each, place)), sentence[place]))
            place += len(symbols[-1])
        return [symbol for symbol in symbols if symbol != "|"] if longer else symbols

    def including(self, symbols: Iterable[str]) -> Symbols:
        """Return a table with a row added for each new symbol. No id changes."""
        new = sorted(set(symbols) - set(self.ids))
        return Symbols({**self.ids, **{each: [row] for row, each in enumerate(new, self.rows)}}, self.rows + len(new))

    def speakable(self, symbols: Iterable[str]) -> tuple[list[str], list[str]]:
        """Return the symbols that the table has, with stand-ins for pauses, and those that it lacks."""
        kept, lacking = [], []
        for symbol in symbols:
            options = [each for each in (symbol, *_OTHER_PAUSES.get(symbol, "")) if each in self.ids]
            kept += options[:1]
            lacking += [] if options else [symbol]
        return kept, lacking

    def encode(self, symbols: Sequence[str], blanks: bool) -> list[int]:
        """Return a sentence's ids, from `START` to `END`."""
        return [number for symbol in tokens(symbols, blanks) for number in self.ids[symbol]]


def tokens(symbols: Sequence[str], blanks: bool) -> list[str]:
    """Put a sentence between `START` and `END`. Blanks give alignment search somewhere to put each transition."""
    spaced = [each for symbol in (START, *symbols) for each in ((symbol, BLANK) if blanks else (symbol,))]
    return [*spaced, END]


def is_sound(symbol: str) -> bool:
    """Tell whether a symbol takes time of its own, unlike a stress mark or a space."""
    return any(unicodedata.category(character) in ("Ll", "Lu", "Lo", "Mc") for character in symbol)


def is_boundary(symbol: str) -> bool:
    """Tell whether a symbol lies between words, where there may be a pause."""
    return symbol in (START, END) or (symbol not in "'-_" and unicodedata.category(symbol[0])[0] in "PZ")


def is_stress(symbol: str) -> bool:
    """Tell whether a mark is a stress, which belongs to the sound after it. Other marks belong to the one before."""
    return symbol in _STRESS_MARKS


def named(symbols: Iterable[str]) -> str:
    """List symbols for a message, with their code points, since a combining mark alone is hard to see."""
    return ", ".join(f"{each!r} (U+{ord(each[0]):04X})" for each in sorted(set(symbols)))
