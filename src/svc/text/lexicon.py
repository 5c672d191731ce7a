"""A user's list of words, and how each is said."""

from __future__ import annotations

import re
from pathlib import Path

from svc import limits
from svc.errors import UserError
from svc.text.scripts import plain_letters
from svc.text.symbols import PHONEMES
from svc.utils.text_files import read_text

# What may stand between a word and its reading. The first of these that a line has is taken.
_SEPARATORS = r"\t+", "=>?", r"\|", r"\s-+>?\s", r"^([^[/]+?)[,;:\s]+(?=\[\[|/)", r":\s", "[,;]"
_IPA = re.compile("[\u0250-\u02af\u02c8\u02cc\u02d0]")
_UNSPACED = "\u0e00-\u0e7f\u3040-\u9fff"
_PIECE = re.compile(rf"[^\W{_UNSPACED}]+|\S")


class Lexicon:
    """A word in lower case is replaced however it is written, and one with a capital as it stands or in capitals."""

    def __init__(self, entries: dict[str, str]) -> None:
        self._entries = {_key(word): said for word, said in entries.items()}
        self._shouted = {word.upper(): said for word, said in self._entries.items()}
        self._lengths: dict[str, set[int]] = {}  # in pieces, of the entries that begin with each piece
        for word in self._entries:
            pieces = _PIECE.findall(word)
            self._lengths.setdefault(pieces[0].lower(), set()).add(len(pieces))

    def applied(self, text: str) -> str:
        """Replace each word, the longest entry first. What is in [[double brackets]] stays."""
        pieces = PHONEMES.split(text)
        return "".join(f"[[{each}]]" if place % 2 else self._replaced(each) for place, each in enumerate(pieces))

    def _replaced(self, text: str) -> str:
        pieces, result, done = list(_PIECE.finditer(text)), [], 0
        for place, piece in enumerate(pieces):
            lengths = self._lengths.get(piece[0].lower(), ()) if piece.start() >= done else ()
            for length in sorted(lengths, reverse=True):
                stop = pieces[min(place + length, len(pieces)) - 1].end()
                word = _key(text[piece.start() : stop])
                said = self._entries.get(word) or self._entries.get(word.lower()) or self._shouted.get(word)
                if said and not re.match(r"['’]t\b", text[stop : stop + 3]):  # "Don" is not in "Don't"
                    result += [text[done : piece.start()], said]
                    done = stop
                    break
        return "".join([*result, text[done:]])


def _key(word: str) -> str:
    return " ".join(plain_letters(word).replace("’", "'").split())


def _columns(line: str) -> tuple[str, str]:
    """Split a line. Further columns and a comment are the user's own notes."""
    line = re.sub(r"\s#\s.*", "", line)
    for separator in _SEPARATORS:
        if len(cells := [cell for each in re.split(separator, line) if (cell := each.strip(' "'))]) > 1:
            return cells[0], cells[1]
    word, *rest = line.split()
    is_doubtful = len(rest) > 1 and rest[0][0].isupper() and not rest[0].isupper()  # as in "New York noo york"
    return word, " ".join(rest) * (not is_doubtful)


def read_lexicon(path: Path, language: str) -> Lexicon:
    entries: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, read_text(path, language).split("\n")), 1):
        if not line.strip(",;") or line.startswith("#"):
            continue
        word, said = _columns(line) if len(line) <= limits.LEXICON_LINE else ("", "")
        if not _key(word) or not re.search(r"\w", said) or said.count("[[") != len(PHONEMES.findall(said)):
            raise UserError(
                f"{path}, line {number}: this is not a word and how to say it. "
                "Write it as `Siobhan = shivawn`, or as `Siobhan = [[ʃɪvˈɔːn]]`."
            )
        if "[[" not in said and (re.fullmatch("/.+/", said) or _IPA.search(said)):
            said = f"[[{re.sub(r'[][/.]', '', said)}]]"
        if entries.setdefault(_key(word), said) != said:
            raise UserError(f"{path}, line {number}: {word} is listed already, with another reading. Keep one.")
    return Lexicon(entries)
