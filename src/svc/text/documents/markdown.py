"""Reads Markdown, which plain prose also is. What only looks like markup, as the stars of 2*3*4 do, stays text."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from svc.text.documents.blocks import Document
from svc.text.documents.html import TAGS, HtmlReader
from svc.text.symbols import PHONEMES
from svc.utils.extras import import_extra

_FRONT_MATTER = re.compile(r"\A\s*(---|\+\+\+) *\n(?:#.*\n)*[\w-]+ *[:=].*\n(?:.*\n){0,200}?(?:\1|\.\.\.) *(?:\n|\Z)")
_BULLET = re.compile(r"(?m)^[•◦▪▫‣●○■∙·][ \t]*(?=\w)")
_NESTING = re.compile(r"(?m)^((?:> ?|[-*+] +|[0-9]+[.)] +){2})(?:> ?|[-*+] +)*(?=[^-*+\s])([0-9]+(?=[.)] ))?")
_TAG = r"""</?(?P<name>[A-Za-z]\w*)(?:\s+[\w:-]+(?:=(?:"[^"<]*"|'[^'<]*'|[^\s<>"']+))?)*\s*/?>"""
_ANGLE = re.compile(rf"{_TAG}|<!--|<https?://[^\s<>]+>|<")
_UNPAIRED = ("br", "hr", "img", "path", "source", "track", "wbr")
_TABLE_RULE = re.compile(r"(?m)^\|? *:?-+:? *(?:\| *:?-+:? *)+\|?$|^\| *:?-+:? *\|$")
_ADDRESS = re.compile(r"^$|^[#/]|^\.\.?/|^\w+:|\w\.[A-Za-z]{2,5}\b|/$|/\w+/")

# Unicode's noncharacters stand in for what the parser must not see.
_HIDDEN = {"<": "\ufdd0", ">": "\ufdd1", "*": "\ufdd2", "\\": "\ufdd3", "#": "\ufdd4"}
_KEPT = "\ua66e"  # and a letter that no living language has, for [[phonemes]]
_SHOWN = str.maketrans({stand_in: sign for sign, stand_in in _HIDDEN.items()})
_SIGNS = re.compile(
    r"(?m)(?<=[0-9)])\*\*(?=[0-9(])|(?<=[A-Za-z0-9)])\*(?=[A-Za-z0-9(])|^#(?= of )|"
    r"^>(?=[=$£€]|[0-9])|(?<=\b[A-Z]:)\\|\\(?=\\\w)|(?<=\\)\\(?=\w)"
)


@lru_cache(maxsize=None)
def _parser() -> Any:
    parser = import_extra("markdown_it", "tts", "Reading a text").MarkdownIt(
        "js-default", {"html": True, "breaks": True}
    )
    parser.validateLink = _ADDRESS.search  # or `[Ann]: Hi` and the end of `list[0](x)` would vanish as addresses
    return parser.disable(["code", "table"])  # its tables drop the cells that the first row has no room for


def read_markdown(text: str) -> Document:
    text, has_front_matter = _FRONT_MATTER.subn("", re.sub(f"[\ufdd0-\ufdd4{_KEPT}]", "", text))
    phonemes = iter([match[0] for match in PHONEMES.finditer(text)])
    parser, references = _parser(), {}  # type: ignore[var-annotated]
    tokens = parser.parse(_prepared(PHONEMES.sub(_KEPT, text)), references)
    for token in tokens:
        if token.type == "list_item_open" and token.info:
            token.attrs["value"] = token.info
        elif token.type == "fence" and not (
            token.content and re.fullmatch(r"[a-z][\w+#-]*(?: +\w*[={].*)?|\{.*", token.info.strip())
        ):
            token.content, token.info = f"{token.info}\n{token.content}", ""  # its first line names no language
        elif token.type == "inline" and _TABLE_RULE.search(token.content):
            token.type, token.content = "html_block", _table(token.content, references)
    reader = HtmlReader()
    reader.read(parser.renderer.render(tokens, parser.options, references))
    texts = (re.sub(_KEPT, lambda _: next(phonemes, ""), each.text).translate(_SHOWN) for each in reader.blocks)
    blocks = [block._replace(text=each) for block, each in zip(reader.blocks, texts)]
    return Document.of(blocks, ["The front matter was left out."] * has_front_matter + reader.notes)


def _prepared(text: str) -> str:
    """Flatten the text, since the parser drops what is nested deeply, and hide the signs that are not markup."""
    text = re.sub(r"(?m)^[ \t]+", "", text)
    text = _BULLET.sub("- ", _NESTING.sub(_flat, re.sub(r"(?m)^~{3,}\w*$|~{3,}", "\n\n***\n\n", text)))
    notes = set(re.findall(r"(?m)^\[\^([^\]\s]+)\]:", text))
    text = re.sub(r"(?m)^\[\^[^\]\s]+\]:", "\n", text)  # a footnote is read where it stands
    text = re.sub(r"\[\^([^\]\s]+)\]", lambda mark: "" if mark[1] in notes or mark[1].isdigit() else mark[0], text)
    closed = {name.lower() for name in re.findall(r"</(\w+)\s*>", text)}
    last_comment = text.rfind("-->")

    def angle(match: re.Match[str]) -> str:
        name = (match["name"] or "").lower()
        is_markup = name in TAGS and (name in closed or name in _UNPAIRED)
        is_markup = is_markup and not re.fullmatch(r"<\w [\w ]+>", match[0])  # as in "a<b and c>d"
        is_markup = (
            is_markup
            or (match[0].startswith("<http") and not name)
            or (match[0] == "<!--" and match.end() <= last_comment)
        )
        return match[0] if is_markup else match[0].replace("<", _HIDDEN["<"])

    return _SIGNS.sub(lambda match: _HIDDEN[match[0][0]] * len(match[0]), _ANGLE.sub(angle, text))


def _flat(nested: re.Match[str]) -> str:
    return nested[1] + (f"{nested[2]}\\" if nested[2] else "")  # a number stays, as text


def _table(source: str, references: dict[str, Any]) -> str:
    rows = (re.split(r"(?<!\\)\|", line) for line in source.splitlines() if not _TABLE_RULE.match(line))
    cells = ("".join(f"<td>{_parser().renderInline(cell, references)}</td>" for cell in row) for row in rows)
    return f"<table>{''.join(f'<tr>{each}</tr>' for each in cells)}</table>"
