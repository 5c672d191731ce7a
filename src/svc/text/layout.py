"""Turns a text's layout and marks, in any language, into paragraphs with the punctuation that makes their pauses."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any, Iterator, Sequence

from svc.utils.extras import import_extra

_BULLET = re.compile(r"(?m)^([ \t]*)[•◦▪▫‣●○■∙·][ \t]*")
# As in an address, a signature or a letter's head: it ends with a name or a number, and a capital follows.
_SHORT_LINE = re.compile(r"(?m)^(?:[^\n.?!]{0,24} )?[A-Z0-9]\w{1,15}(?=\n[A-Z0-9])")
_CLOSING = "\"'\u201d\u2019»)]"
_WIDE_MARKS = str.maketrans({"\uff0c": ", ", "\u3001": ", ", "\uff1b": "; ", "\uff1a": ": "})


@lru_cache(maxsize=None)
def _markdown() -> Any:
    parser = import_extra("markdown_it", "tts", "Reading a text").MarkdownIt("js-default")
    return parser.disable(["code", "reference"])  # or an indented paragraph would be code, and `[Ann]: Hi` would vanish


def paragraphs(text: str) -> Iterator[str]:
    """Read text as Markdown, which plain prose also is. A heading, an item and a table's row are each a paragraph."""
    tokens = _markdown().parse(_BULLET.sub(r"\1- ", re.sub("~{3,}", "\n\n", text)))  # tildes part a story's scenes
    depth, number = 0, ""
    row: list[str] = []
    for place, token in enumerate(tokens):
        if token.type.startswith("list_item"):
            if number:  # a number that stands alone is read as an empty item
                yield number.rstrip(",. ") + "."
            depth += token.nesting
            number = f"{token.info}{'. ' if _is_only_item(tokens, place) else ', '}" if token.info else ""
        elif token.type == "tr_close":
            yield _closed(", ".join(filter(None, row)))
            row = []
        elif token.type == "fence":
            yield from map(_closed, token.content.splitlines())
        elif token.type == "inline":
            words, holder = number + _words(token), tokens[place - 1].type
            number = ""
            if holder in ("th_open", "td_open"):
                row.append(words)
            elif depth or holder == "heading_open":  # people go on after a list without leaving a line
                yield from map(_closed, re.split(r"\n(?=[A-Z])", words))
            else:
                yield _SHORT_LINE.sub(r"\g<0>,", words)


def _is_only_item(tokens: Sequence[Any], place: int) -> bool:
    """Tell a paragraph that begins as "3. Oktober" or "1984. What a year" does from a list."""
    after = (tokens[at] for at in range(place + 1, len(tokens)))
    opens = tokens[place - 1].type == "ordered_list_open"
    following = (each for each in after if each.level <= tokens[place].level and each.type != "list_item_close")
    return opens and next(following).type != "list_item_open"


def _words(token: Any) -> str:
    if token.type.endswith("break"):
        return "\n"
    return token.content if token.children is None else "".join(map(_words, token.children))


def _closed(line: str) -> str:
    """End with a full stop what ends with no mark, so that the voice falls and pauses."""
    line = re.sub(r"^\[[ xX]\] ", "", line.strip())
    return line + "." * bool(re.search(r"[\w%]$", line.rstrip(_CLOSING)))


def with_pauses(text: str) -> str:
    """Replace the marks that espeak-ng passes over without a pause, or reads out by name."""
    text = re.sub(r"(?<=\d) ?\* ?(?=\d)", " \u00d7 ", text.translate(_WIDE_MARKS))
    text = re.sub(r"[*`]+|(?<!\w)_+|#+(?!\d)(?<!\w#)", "", text).replace("_", " ")
    text = re.sub(r" ?(?:\.(?: ?\.){2,}|…+)", _ellipsis, text)
    return re.sub(r"(?<=[^\W\d])(?:\u2014|--+| --* )(?=[^\W\d])", " \u2014 ", text)


def _ellipsis(match: re.Match[str]) -> str:
    before, after = match.string[max(0, match.start() - 2) : match.start()], match.string[match.end() :][:8]
    if not re.search(r"[\w%][\"'\u201d\u2019»)]?$", before) or after.startswith(tuple("?!,;:")):
        return " " * after[:1].isalnum()
    following = re.search(r"\w+", after)
    goes_on = following and (following[0] == "I" or not following[0][0].isupper())
    return ("," if goes_on else ".") + " " * after[:1].isalnum()
