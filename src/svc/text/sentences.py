"""Text to sentences of phonemes, or of plain characters."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from typing import Iterable, Iterator, NamedTuple

from svc.config.schema import TextConfig, language_family
from svc.errors import setting
from svc.text import espeak_process, scripts
from svc.text.documents.blocks import LITERAL
from svc.text.documents.opening import read_plain
from svc.text.english import spell_english
from svc.text.lexicon import Lexicon
from svc.text.marks import TRAILING_OFF, for_espeak, with_pauses
from svc.text.numbers import spell_numbers
from svc.text.symbols import PHONEMES

_LONGEST = 400  # symbols; attention takes memory by the square, and no voice was trained on more
_PLACE = "\ua66e"  # a letter that no living language has, to stand for [[symbols]] meanwhile
_ENDING = "'s"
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


class Sentence(NamedTuple):
    symbols: str  # in NFD
    trails_off: bool  # whether it ends with an ellipsis


class Phonemiser:
    """Turns plain words into a voice's symbols. What stands in [[double brackets]] is kept as it is.

    Unless the text is `raw`, it is first written out as it is said.
    """

    def __init__(self, settings: TextConfig, lexicon: Lexicon | None = None, raw: bool = False) -> None:
        self.settings, self._lexicon, self._raw = settings, lexicon, raw
        self.foreign: dict[str, None] = {}  # the words that were left out, in order
        self.unsaid: dict[str, None] = {}  # and the emoji and signs

    def require_readable(self, texts: Iterable[str], name: object, choice: str) -> None:
        if self.settings.symbols == "espeak":
            words = (PHONEMES.sub(" ", self.with_lexicon(text)) for text in texts)
            scripts.require_readable(words, self.settings.spoken, name, choice)

    def sentences(self, text: str) -> Iterator[Sentence]:
        """Read a paragraph."""
        *trailing, last = self.as_said(text).split(TRAILING_OFF)
        for part, trails_off in [*((each, True) for each in trailing), (last, False)]:
            found = [each for each in self._symbols(part).split(_END) if any(map(str.isalnum, each))]
            for place, each in enumerate(found, 1):
                yield Sentence(unicodedata.normalize("NFD", each).lstrip(), trails_off and place == len(found))

    def as_said(self, text: str) -> str:
        """Write a paragraph in plain words and punctuation."""
        language, pieces = self.settings.spoken, PHONEMES.split(self.with_lexicon(text))
        for place in range(0, len(pieces), 2):
            pieces[place], pictures = scripts.without_pictures(pieces[place].replace(_PLACE, ""), language)
            self.unsaid.update(dict.fromkeys(pictures))
            if self.settings.symbols == "espeak":
                pieces[place], words = scripts.without_foreign_words(pieces[place], language)
                self.foreign.update(dict.fromkeys(words))
        text, kept = _PLACE.join(pieces[::2]), iter(pieces[1::2])
        if not self._raw:
            text = with_pauses(text)
            text = spell_english(text, self.settings.day_first) if self.settings.family == "en" else self._other(text)
            text = re.sub(r" (?=[.,](?:[ \ufdd0]|$))", "", " ".join(text.split()))
        return re.sub(_PLACE, lambda _: f"[[{next(kept, '')}]]", " ".join(text.replace(LITERAL, "").split()))

    def with_lexicon(self, text: str) -> str:
        pieces = enumerate(PHONEMES.split(text))  # IPA has small capitals of its own
        text = "".join(f"[[{piece}]]" if place % 2 else scripts.plain_letters(piece) for place, piece in pieces)
        return self._lexicon.applied(text) if self._lexicon else text

    def _other(self, text: str) -> str:
        """Prepare a language other than English, and note the signs that espeak-ng has no word for in it."""
        text = for_espeak(text)
        if self.settings.symbols == "espeak":
            signs = (x for x in dict.fromkeys(text) if unicodedata.category(x) in ("Sm", "Sc", "So") or x in "#*^")
            self.unsaid.update({sign: None for sign in signs if _is_silent(sign, self.settings.spoken)})
        return text

    def _symbols(self, text: str) -> str:
        is_espeak = self.settings.symbols == "espeak"
        convert, has_endings = _phonemes if is_espeak else _characters, is_espeak and self.settings.family == "en"
        if has_endings and not self._raw:  # espeak-ng drops the s of "GPU's", and names that of "[[...]]'s"
            text = re.sub(r"(?:(?<=[A-Z]{2})|(?<=\]\])|(?<=PhD))['’]s\b", f"[[{_ENDING}]]", text)
            text = re.sub(r"\]\]['’](d|ll)\b", lambda match: f"{match[1][0]}]]", text)
        joined = ""
        for place, piece in enumerate(re.split(r"\[\[([^][]*)\]\]", text)):
            if place % 2 == 0:
                joined += _between_raw(piece, convert(piece, self.settings.spoken), place > 0)
            elif piece == _ENDING:
                joined += "ᵻz" if joined.endswith(tuple("szʃʒ")) else "s" if joined.endswith(tuple("ptkfθ")) else "z"
            else:  # IPA has a g of its own, which no keyboard does
                joined += piece.strip().replace("g", "ɡ") if is_espeak and not self._raw else piece.strip()
        return joined


@lru_cache(maxsize=None)
def _is_silent(sign: str, language: str) -> bool:
    return _phonemes(f"a {sign} a", language).count(" ") <= _phonemes("a a", language).count(" ")


def read_sentences(text: str, settings: TextConfig, raw: bool = False) -> list[str]:
    """Turn a transcript into the symbols of each sentence. Every word must be readable, since a recording has it."""
    phonemiser = Phonemiser(settings, raw=raw)
    texts = [block.text for block in read_plain(text, raw).blocks]
    phonemiser.require_readable(texts, "It", setting("text.language", "CODE"))
    sentences = [each.symbols for text in texts for each in phonemiser.sentences(text)]
    if phonemiser.foreign:
        raise scripts.Unreadable(
            f"The language {settings.spoken} cannot read {next(iter(phonemiser.foreign))[:40]}. Respell it."
        )
    return sentences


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
