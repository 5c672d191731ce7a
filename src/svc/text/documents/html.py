"""Reads HTML in the order of its source, without what a browser would not show. Markdown and EPUB come through here."""

from __future__ import annotations

import re
import warnings
from typing import Any, Iterator

from svc.text.documents.blocks import HEADING, ITEM, LITERAL, PARAGRAPH, SCENE, Block
from svc.utils.extras import import_extra
from svc.utils.text_files import decode_text

_PARAGRAPHS = "address article aside blockquote body center details div dl fieldset figure footer form header main ol p"
_ITEMS = "button caption dd dt figcaption legend li option summary tr"
_PAUSES = {
    **dict.fromkeys([*_PARAGRAPHS.split(), "pre", "section", "table", "ul"], PARAGRAPH),
    **dict.fromkeys(_ITEMS.split(), ITEM),
    **dict.fromkeys(["h1", "h2", "h3", "h4", "h5", "h6"], HEADING),
    "hr": SCENE,
}
_LINES = {name for name, pause in _PAUSES.items() if pause in (ITEM, HEADING)} | {"pre"}  # which often lack a full stop
_UNSEEN = {"annotation", "desc", "nav", "noscript", "rp", "rt", "script", "style", "template", "title"}
_STRUCK = {"del", "s", "strike"}
_INLINE = """a abbr b big br cite code em font head html i img ins kbd link mark meta q ruby samp small span strong sub
audio iframe path picture source sup svg track video tbody td tfoot th thead time tt u var wbr"""
TAGS = {*_PAUSES, *_UNSEEN, *_STRUCK, *_INLINE.split()}

# Word's conditions, the marks around CDATA, and what else Python's parser may raise on.
_UNPARSABLE = re.compile(
    r"<!\[(?:end)?if(?![^\]<>]*\]--)[^\]<>]*\]>|<!\[CDATA\[|\]\]>|<!\[(?!endif\]--)|&#[xX]?[0-9a-fA-F]{9,};?"
)
_PAGE_NUMBER = re.compile(r"(?i)\W*(?:p(?:age|g)?\.? ?)?[0-9ivxlc]*\W*")
_BETWEEN = {"mfrac": "/", "msup": "^", "msubsup": "^"}  # the last two parts of each, in MathML
_MARKS = re.compile(r"noteref|backlink|footnote-(?:back)?ref|fnanchor|headerlink|mw-editsection")
_HIDDEN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden")
_ORNAMENT = re.compile(r"[-*#~_•·⁂§—–\u2500-\u27bf\s]+|={3,}|(?:\. ){2,}\.|o[0O]o")
# As in an address, a signature or a letter's head: it ends with a name or a number, and a capital follows.
_SHORT_LINE = re.compile(r"(?m)^(?:[^\n.?!]{0,24} )?[A-Z0-9]\w{1,15}(?=\n[A-Z0-9])")
_CLOSING = "\"'”’»)"
_UNWRAPPED = 120  # characters. A longer line that ends a sentence is a paragraph, as word processors save them
_RAISED = str.maketrans("0123456789-−–", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻⁻")


def decode_html(data: bytes, name: object, language: str) -> str:
    detector = import_extra("bs4.dammit", "tts", "Reading a text").EncodingDetector
    declared = detector.find_declared_encoding(data, is_html=True) or "utf-8"
    # Browsers take Latin-1 for Windows's code page, and a page that was saved again may no longer be UTF-8.
    return decode_text(data, name, language, None if declared in ("utf-8", "iso-8859-1", "us-ascii") else declared)


def parse(html: str) -> Any:
    library = import_extra("bs4", "tts", "Reading a text")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that the text looks like a file name, or like XML
        return library.BeautifulSoup(_UNPARSABLE.sub(lambda match: "&lt;![" * (match[0] == "<!["), html), "html.parser")


class _Numbering:
    """Counts the items of an `ol`."""

    def __init__(self, node: Any) -> None:
        self._step, self._is_lettered = -1 if node.has_attr("reversed") else 1, node.get("type") in ("a", "A")
        items = node.find_all("li", recursive=False) if self._step < 0 else node.find_all("li", limit=2)
        self._next = _integer(node.get("start"), len(items) if self._step < 0 else 1)
        self._mark = ", " if len(items) > 1 else ". "  # alone, it begins as "3. Oktober" or "1984. What a year" does

    def label(self, item: Any) -> str:
        number = _integer(item.get("value"), self._next)
        self._next = number + self._step
        return f"{chr(64 + number) if self._is_lettered and 0 < number <= 26 else number}{self._mark}"


class HtmlReader:
    """Gathers the `blocks` of one page, or of several in turn."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.has_struck_text = False
        self._text: list[str] = []
        self._pause = 0.0
        self._label = ""  # the number of a list's item, until its words come
        self._open: list[Any] = []  # the elements of `_LINES` that the text is in
        self._lists: list[_Numbering | None] = []

    @property
    def notes(self) -> list[str]:
        return ["Text that is struck through was left out."] * self.has_struck_text

    def read(self, html: str) -> dict[str, int]:
        """Add a page. Returns the number of the block at each of its anchors."""
        anchors = {}
        stack = [(parse(html), False)]
        while stack:  # a page may be nested deeper than Python can recurse
            node, is_end = stack.pop()
            if node.name is None:
                self._add(node)
            elif is_end:
                self._leave(node)
            else:
                is_read = self._is_read(node)
                if is_read and self._enter(node):
                    stack += [(node, True), *((child, False) for child in reversed(node.contents))]
                ends_block = node.name == "a" and not self._open and any(map(str.strip, self._text[-2:]))
                anchors[node.get("id") or node.get("name")] = len(self.blocks) + ends_block
        self._end(PARAGRAPH)
        return anchors

    def _is_read(self, node: Any) -> bool:
        roles = " ".join([*node.get_attribute_list("class", []), node.get("epub:type", ""), node.get("role", "")])
        if node.name in _UNSEEN or node.has_attr("hidden") or _HIDDEN.search(node.get("style", "")):
            return False
        if node.get("aria-hidden") == "true" and node.name == "span":  # a copy of it is meant for listeners
            return False
        if re.search("pagebreak|pagenum", roles) and _PAUSES.get(node.name) not in (HEADING, SCENE):
            return not _PAGE_NUMBER.fullmatch(node.get_text()[:40]) or len(node.get_text()) > 40
        if node.name in _STRUCK:
            self.has_struck_text = True
            return False
        if node.name == "sup" and (node.find("a", href=True) or node.parent.name == "a"):  # a footnote's mark
            return len(node.get_text()) > 20
        return not (_MARKS.search(roles) and len(node.get_text().strip()) <= 20)

    def _add(self, string: Any) -> None:
        if not string.PREFIX:  # as comments and declarations have
            is_verbatim = any(each.name == "pre" for each in self._open[-1:])
            if is_verbatim or string.parent.name in ("code", "kbd", "samp", "tt"):
                string = _as_code(string, is_verbatim)
            self._text.append(re.sub(r"[ \t\r\f]+" if is_verbatim else r"[ \t\r\f\n]+", " ", string))

    def _enter(self, node: Any) -> bool:
        """Begin an element. Returns whether its contents are still to be read."""
        name = node.name
        if name in _PAUSES:
            self._end(self._pause_at(name))
        if name in _LINES:
            self._open.append(node)
        if name in ("ol", "ul"):
            self._lists.append(_Numbering(node) if name == "ol" else None)
        elif name == "li" and self._lists and (numbering := self._lists[-1]):
            self._label += numbering.label(node)
        elif name in ("td", "th") and self._text:
            self._text.append("\t")
        elif name in ("br", "img"):
            self._text.append("\n" if name == "br" else f" {' '.join(node.get('alt', '').split())} ")
        elif name in ("sup", "sub") and len(node.contents) == 1 and node.contents[0].name is None:
            self._text.append(_script(node, "".join(self._text[-2:])[-20:]))
            return False
        elif name in ("sup", "sub", "mn", "mi", "mo", "msqrt", "mrow", "mtext"):
            is_last = node.parent.name in _BETWEEN and node.find_next_sibling() is None
            self._text.append((_BETWEEN[node.parent.name] if is_last else " ") + "√" * (name == "msqrt"))
        return True

    def _leave(self, node: Any) -> None:
        if node.name == "li" and self._label and not "".join(self._text).strip():  # a number that stands alone
            self._text, self._label = [self._label.rstrip(",. ")], ""
        if node.name in _PAUSES:
            is_empty_heading = _PAUSES[node.name] == HEADING and not node.contents
            self._end(SCENE if is_empty_heading else self._pause_at(node.name))
        if node.name in _LINES:
            self._open.pop()
        if node.name in ("ol", "ul"):
            self._lists.pop()

    def _pause_at(self, name: str) -> float:
        return ITEM if _PAUSES[name] == PARAGRAPH and self._open else _PAUSES[name]

    def _end(self, pause: float) -> None:
        """Make blocks of the text so far, and ask for at least that pause after them."""
        text, self._text = re.sub(r" *\n *", "\n", "".join(self._text)), []
        for paragraph in filter(None, map(str.strip, re.split(r"\n{2,}", text))):
            for each, after in self._parts(paragraph):
                if _ORNAMENT.fullmatch(each):
                    self._pause = SCENE
                elif each:
                    self.blocks.append(Block(self._label + each, self._pause if self.blocks else 0.0))
                    self._label, self._pause = "", after
        self._pause = max(self._pause, pause)

    def _parts(self, paragraph: str) -> Iterator[tuple[str, float]]:
        """Split text at the line breaks that are meant. Yields each part, and the least pause after it."""
        if self._open:  # people go on after a list without leaving a line
            lines = re.split("\n" if self._open[-1].name == "pre" else r"\n(?=[A-Z])", paragraph)
            cells = (filter(None, map(str.strip, line.split("\t"))) for line in lines)
            yield from ((_closed(", ".join(each)), ITEM) for each in cells)
            return
        paragraph = re.sub(rf"(?m)^.{{{_UNWRAPPED},}}[.?!…][{_CLOSING}]*\n", "\\g<0>\n", paragraph)
        for each in paragraph.split("\n\n"):
            is_heading = re.fullmatch(r"(?:(?i:chapter|part|book) \w+\b|[IVXL]+\.)[^\n?!]{0,60}(?<![a-z][.,])", each)
            self._pause = max(self._pause, HEADING if is_heading else 0.0)
            yield _SHORT_LINE.sub(r"\g<0>,", each), HEADING if is_heading else PARAGRAPH


def _as_code(code: str, is_block: bool) -> str:
    """Flag the marks that stand where no punctuation would, as in `cd ..`, `--force` and `*.[ch]`."""
    marks = r"""(?<![\w)\]}"'”’.?!-])(?!\.\.\. |-+ ?[0-9>]|-{3})[-.:?!]+(?![0-9=])|[.:](?=[*[{])"""
    marks += "" if is_block else r"|(?<=\w):(?=\w|$)(?<![0-9]:)|^[][(){},;\"']+$"
    return re.sub(marks, lambda run: "".join(LITERAL + each for each in run[0]), code)


def _script(node: Any, earlier: str) -> str:
    """Write a superscript or a subscript as plain text would: as a power, a price's cents or a part of a fraction."""
    words = node.string.strip()
    if node.name == "sub":
        return f"{'' if earlier.endswith(('/', '⁄')) else ' '}{words} "
    if re.search("[$£€][0-9,]+$", earlier) and re.fullmatch("[0-9]{2}", words):
        return f".{words}"
    if node.next_sibling in ("/", "⁄"):
        return f" {words}"
    if re.fullmatch("[-−–]?[0-9]+", words):
        return words.translate(_RAISED)
    if re.search(r"(?:[0-9)]|\b[a-z])$", earlier) and re.match(r"[-−]?(?:[kinxyt]\b|[0-9])", words):
        return f"^{words}"
    return words if words.islower() else f" {words} "  # as in 1st and Mme


def _integer(text: str | None, default: int) -> int:
    return int(text) if text and re.fullmatch("[0-9]{1,9}", text) else default


def _closed(line: str) -> str:
    """End with a full stop what ends with no mark, so that the voice falls."""
    line = re.sub(r"^\[ \] ", "", line)
    return line + "." * bool(re.search(r"[\w%\]]$", line.rstrip(_CLOSING)[-1:]))
