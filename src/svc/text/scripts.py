"""Which letters a language can read. espeak-ng would spell out the others, or say "Chinese letter" for each."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections import Counter
from functools import lru_cache
from typing import Iterable

from svc.config.schema import language_family
from svc.errors import UserError
from svc.text.documents.blocks import LITERAL

# A script, as the first word of its letters' Unicode names, and the languages that espeak-ng reads it in.
_READ_IN = """
CYRILLIC ru uk ba be bg bs cv hbs hr kk ky lfn mk nog sr tt uz, GREEK el grc, ARABIC ar fa sd ug ur, HEBREW he,
DEVANAGARI hi mr ne, BENGALI bn as bpy, GUJARATI gu, GURMUKHI pa, ORIYA or, TAMIL ta, TELUGU te, KANNADA kn,
MALAYALAM ml, SINHALA si, MYANMAR my shn, THAI th, GEORGIAN ka, ARMENIAN hy hyw, ETHIOPIC am ti, HANGUL ko, KANA ja,
CJK cmn yue zh
"""
_LANGUAGES = {script: languages for script, *languages in map(str.split, _READ_IN.split(","))}
_ALSO_LATIN = ("bs", "hbs", "hr", "lfn", "sr", "uz")
_SAME = {
    **dict.fromkeys(("MICRO", "MODIFIER", "FEMININE", "MASCULINE", "SUPERSCRIPT"), "LATIN"),
    **dict.fromkeys(("HIRAGANA", "KATAKANA"), "KANA"),
    "IDEOGRAPHIC": "CJK",
}
_NAMES = {"CJK": "Chinese characters", "KANA": "Japanese kana"}
_UNSPACED = ("CJK", "KANA", "THAI")
_SPOKEN_SYMBOLS = "°©®™№℃℉♯♭♮→←✓✔☑✗✘☒⌘⌥⇧"
_EMOJI = re.compile("[\U0001f3fb-\U0001f3ff↔↕⤴⤵◻-◾〰〽]")  # those that Unicode does not class as pictures
_INVISIBLE = re.compile(
    "[\0-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u0332-\u0337\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\u20e3"
    "\ufe00-\ufe0f\ufeff\U000e0000-\U000e01ef]|(?<![\u0600-\u0dff])[\u200c\u200d]"
)
_STYLED = re.compile(r"(?:LATIN LETTER SMALL CAPITAL|(?:NEGATIVE )?(?:CIRCLED|SQUARED) LATIN CAPITAL LETTER) ([A-Z])")
_LEAST_FOREIGN_LETTERS = 15  # in Latin script, which every language reads as English: a name or two are no error


class Unreadable(UserError):
    """A text is in a script that its language does not have."""


def plain_letters(text: str) -> str:
    """Make bold, wide, circled and other styled letters ordinary ones, and drop the characters that show nothing."""
    text = _INVISIBLE.sub("", text)
    return text if text.isascii() else unicodedata.normalize("NFC", "".join(map(_plain, text)))


@lru_cache(maxsize=4096)
def _plain(character: str) -> str:
    if styled := _STYLED.fullmatch(unicodedata.name(character, "")):
        return styled[1].lower() if "SMALL" in styled[0] else styled[1]
    style, usual = unicodedata.decomposition(character).partition(" ")[0], unicodedata.normalize("NFKC", character)
    category = unicodedata.category(character)
    if style in ("<circle>", "<square>") or category == "Nl":
        return f" {usual} " if len(usual) > 1 or usual.isdigit() or category == "Nl" else usual
    is_styled = style in ("<font>", "<wide>", "<narrow>", "<small>") and (category != "Po" or usual in "#%&*/@\\")
    is_ligature = "\ufb00" <= character <= "\ufefc" and category[0] == "L"
    return usual if is_styled or is_ligature or character in "‼⁉⁇⁈" else character


@lru_cache(maxsize=4096)
def script_of(character: str) -> str:
    """Name a letter's script. Anything else has none."""
    if not character.isalpha():
        return ""
    first = re.split("[ -]", unicodedata.name(character, "UNKNOWN"))[0]
    return _SAME.get(first, first)


@lru_cache(maxsize=None)
def _scripts_of(language: str) -> set[str]:
    family = language_family(language)
    own = {script for script, languages in _LANGUAGES.items() if family in languages}
    return own | {"LATIN"} if not own or family in _ALSO_LATIN or "latn" in language.lower() else own


def require_readable(texts: Iterable[str], language: str, name: object, choice: str) -> None:
    """Refuse a text that is mostly in a script that the language does not have. `choice` is what sets the language."""
    counts, own = Counter(script_of(each) for text in texts for each in text), _scripts_of(language)
    del counts[""]
    if language_family(language) == "ja" and counts["CJK"]:
        raise Unreadable(f"{name} has kanji, which espeak-ng cannot read. Write them in kana.")
    read = sum(counts[script] for script in own)
    foreign = Counter({script: count for script, count in counts.items() if script not in own})
    latin = foreign.pop("LATIN", 0)
    if sum(foreign.values()) > max(read + latin, foreign["GREEK"] == 1):
        script = "KANA" if foreign["KANA"] else foreign.most_common(1)[0][0]
    elif latin > max(9 * read, _LEAST_FOREIGN_LETTERS):
        script = "LATIN"
    else:
        return
    example = "en" if script == "LATIN" else _LANGUAGES.get(script, [""])[0]
    advice = f"Give its language with {choice}, such as {example}." if example else "No language of espeak-ng has them."
    letters = _NAMES.get(script, f"{script.title()} letters")
    raise Unreadable(f"{name} is mostly in {letters}, which the language {language} cannot read. {advice}")


def without_foreign_words(text: str, language: str) -> tuple[str, list[str]]:
    """Take out each word that the language cannot read. A lone Greek letter is a symbol, and has a name."""
    if text.isascii():
        return text, []
    readable, kept, dropped = {"", "LATIN", *_scripts_of(language)}, [], []

    def kind(character: str) -> int:
        return 2 if script_of(character) in _UNSPACED else int(unicodedata.category(character)[0] in "LM")

    for _, group in itertools.groupby(text, kind):
        word = "".join(group)
        foreign = [script for script in map(script_of, word) if script not in readable]
        is_foreign = bool(foreign) and not (foreign == ["GREEK"] and len(word) <= 3)
        kept.append(" " if is_foreign else word)
        dropped += [word] * is_foreign
    return "".join(kept), dropped


def without_pictures(text: str, language: str) -> tuple[str, list[str]]:
    """Take out emoji, ornaments and characters that Unicode does not know."""
    if text.isascii():
        return text, []

    def is_picture(character: str) -> bool:
        is_own = character in _SPOKEN_SYMBOLS + LITERAL or unicodedata.name(character, "").partition(" ")[
            0
        ] in _scripts_of(language) - {"LATIN"}
        return (unicodedata.category(character) in ("So", "Co", "Cn", "Cs") and not is_own) or bool(
            _EMOJI.match(character)
        )

    pictures = [each for each in dict.fromkeys(text) if is_picture(each)]
    return text.translate(dict.fromkeys(map(ord, pictures), " ")), pictures
