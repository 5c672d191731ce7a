"""Opens a text of any format, which it tells from the content, or else from the file's name."""

from __future__ import annotations

import io
import re
from pathlib import Path

from svc import limits
from svc.errors import UserError
from svc.text.documents.blocks import Block, Document
from svc.text.documents.epub import read_epub
from svc.text.documents.html import HtmlReader, decode_html
from svc.text.documents.markdown import read_markdown
from svc.text.documents.ssml import is_ssml, read_ssml
from svc.text.documents.subtitles import is_subtitles, read_subtitles
from svc.utils.text_files import decode_text, read_bytes

_PAGES = (".html", ".htm", ".xhtml")
_PAGE = re.compile(r"(?is)\s*(?:<\?xml[^>]*>\s*|<!--(?:(?!-->).)*-->\s*){0,4}<(?:!doctype html|html|head|body)\b")
_AS_TEXT, _AS_SUBRIP = "Save its text as .txt or .html.", "Save them as SubRip (.srt) or WebVTT (.vtt)."
_A_SCORE = "is a score. To sing it, run `svc infer SCORE`, or call `svc.sing`."
_A_RECORDING = "is a recording. To convert it, run `svc infer RECORDING`, or call `svc.convert`."
_OTHER_FORMATS = {
    rb"%PDF-": f"is a PDF. {_AS_TEXT}",
    rb"\{\\rtf|\xd0\xcf\x11\xe0": f"is a word processor's document. {_AS_TEXT}",
    rb".{60}BOOKMOBI": "is a Kindle book. Convert it to an EPUB.",
    rb"(\xef\xbb\xbf)?(\[Script Info\]|\d:\d\d:\d\d\.\d{3},\d:\d\d)": f"has subtitles in another format. {_AS_SUBRIP}",
    rb".{0,200}<tt\s[^>]*xmlns": f"has subtitles in TTML. {_AS_SUBRIP}",
    rb"MThd|(\xef\xbb\xbf)?<\?xml.{0,400}<score-|name: .{0,400}ustx_version": _A_SCORE,
    rb"RIFF.{4}WAVE|fLaC\0|OggS\0|ID3[\2-\4]|\0...ftyp|\xff\xfb": _A_RECORDING,
}


def read_source(file: Path) -> bytes:
    data = read_bytes(file, limits.BOOK_BYTES if file.suffix.lower() == ".epub" else limits.SMALL_FILE_BYTES)
    if problem := next((each for start, each in _OTHER_FORMATS.items() if re.match(start, data, re.DOTALL)), None):
        raise UserError(f"{file} {problem}")
    return data


def is_book(source: bytes | str) -> bool:
    return isinstance(source, bytes) and source.startswith(b"PK\3\4")


def open_document(source: bytes | str, language: str, raw: bool = False, file: Path | None = None) -> Document:
    """Read a text, or the bytes of a `file` or a pipe. A `raw` text is not taken for Markdown."""
    name, suffix = (file, file.suffix.lower()) if file else ("The text", "")
    if isinstance(source, bytes):
        if is_book(source) or suffix == ".epub":
            return read_epub(io.BytesIO(source), name, language)
        source = (decode_html if suffix in _PAGES else decode_text)(source, name, language)
    text = source.replace("\r\n", "\n").lstrip("\ufeff")
    if suffix in _PAGES or _PAGE.match(text):
        reader = HtmlReader()
        reader.read(text)
        return Document.of(reader.blocks, reader.notes)
    require_short(len(text), name)
    if suffix in (".srt", ".vtt") or is_subtitles(text):
        return read_subtitles(text, name)
    if suffix == ".ssml" or is_ssml(text, may_be_fragment=suffix != ".md"):
        return read_ssml(text, name, language)
    return read_plain(text, raw)


def read_plain(text: str, raw: bool = False) -> Document:
    return Document.of([Block(each) for each in re.split(r"\n\s*\n", text)]) if raw else read_markdown(text)


def require_short(characters: int, name: object) -> None:
    if characters > limits.SPOKEN_CHARACTERS:
        raise UserError(f"{name} has over {limits.SPOKEN_CHARACTERS:,} characters. Speak it in parts.")
