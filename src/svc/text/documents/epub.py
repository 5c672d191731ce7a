"""Reads an EPUB in the order of its spine, and cuts it into chapters where its table of contents does."""

from __future__ import annotations

import posixpath
import zipfile
from typing import Any, BinaryIO, Iterator, NamedTuple
from urllib.parse import unquote

from svc import limits
from svc.errors import UserError
from svc.text.documents.blocks import Block, Chapter, Document
from svc.text.documents.html import HtmlReader, decode_html, parse
from svc.text.documents.xml import parse_xml

_AGAIN = "Download or export the book again."
_LONG_CHAPTER = 60_000  # characters, or about an hour
_DEEPEST = 4  # of the table of contents


class _Entry(NamedTuple):
    title: str
    file: str
    anchor: str
    children: list[_Entry]


class _Archive:
    def __init__(self, archive: zipfile.ZipFile, name: object) -> None:
        self._archive, self.name, self._room = archive, name, limits.BOOK_TEXT_BYTES
        self.members = {each.filename.casefold(): each for each in archive.infolist()}

    def read(self, member: str) -> bytes:
        if (found := self.members.get(member.casefold())) is None:
            raise UserError(f"{self.name} lacks its part {member}. {_AGAIN}")
        self._room -= found.file_size  # no more than this is unpacked, whatever the entry holds
        if self._room < 0:
            raise UserError(f"{self.name} has over {limits.BOOK_TEXT_BYTES >> 20} MB of text. Split it into volumes.")
        with self._archive.open(found) as file:
            return file.read(found.file_size)

    def xml(self, member: str) -> Any:
        return parse_xml(self.read(member).lstrip(), f"{member} in {self.name}", _AGAIN)


def read_epub(file: BinaryIO, name: object, language: str) -> Document:
    try:
        with zipfile.ZipFile(file) as archive:
            return _read(_Archive(archive, name), language)
    except (UserError, MemoryError):
        raise
    except Exception:  # a damaged archive can raise nearly anything
        raise UserError(f"{name} is a damaged EPUB. {_AGAIN}") from None


def _read(archive: _Archive, language: str) -> Document:
    if "meta-inf/container.xml" not in archive.members:
        raise UserError(
            f"{archive.name} is an archive or an office document, not an EPUB. Save its text as .txt or .html."
        )
    place = archive.xml("META-INF/container.xml").find(".//rootfile").get("full-path")
    package = archive.xml(place)
    items = {each.get("id"): each for each in package.iter("item")}
    spine = [items[each.get("idref")] for each in package.iter("itemref")]
    pages = [_target(place, each.get("href"))[0] for each in spine if "html" in each.get("media-type", "html")]
    if "meta-inf/encryption.xml" in archive.members:  # which may be for its fonts alone
        locked = {unquote(each.get("URI")) for each in archive.xml("META-INF/encryption.xml").iter("CipherReference")}
        if locked.intersection(pages):
            raise UserError(f"{archive.name} is locked with DRM, and svc cannot read it. Give a copy that has none.")
    reader, starts = HtmlReader(), {}
    for page in dict.fromkeys(pages):
        starts[page, ""] = len(reader.blocks)
        anchors = reader.read(decode_html(archive.read(page), f"{page} in {archive.name}", language))
        starts.update({(page, anchor): number for anchor, number in anchors.items()})
    entries = _contents(archive, place, list(items.values()), language)
    cuts = dict(_cuts(entries, starts, reader.blocks, len(reader.blocks)))
    if len(cuts) < 2:
        cuts = {starts[page, ""]: "" for page in pages}
    places = sorted({0, *(min(each, len(reader.blocks)) for each in cuts), len(reader.blocks)})
    chapters = [_chapter(cuts.get(first, ""), reader.blocks[first:stop]) for first, stop in zip(places, places[1:])]
    return Document(chapters, reader.notes, is_book=True)


def _chapter(title: str, blocks: list[Block]) -> Chapter:
    return Chapter(" ".join((title or blocks[0].text).split()), [blocks[0]._replace(pause=0.0), *blocks[1:]])


def _target(source: str, link: str) -> tuple[str, str]:
    """Resolve a link to a member of the archive, and an anchor in it."""
    path, _, anchor = link.partition("#")
    return posixpath.normpath(posixpath.join(posixpath.dirname(source), unquote(path))) if path else source, unquote(
        anchor
    )


def _contents(archive: _Archive, place: str, items: list[Any], language: str) -> list[_Entry]:
    """Read the table of contents of EPUB 3, or else that of EPUB 2. A book can be read without one."""

    def listed(parent: Any, source: str, depth: int) -> Iterator[_Entry]:
        for item in parent.find_all(["li", "navpoint"], recursive=False) if parent and depth < _DEEPEST else ():
            label, link = item.find(["a", "span", "text"]), item.find("a", href=True) or item.find("content", src=True)
            if label and link:
                children = list(listed(item.find("ol") or item, source, depth + 1))
                yield _Entry(label.get_text(" "), *_target(source, link.get("href") or link["src"]), children)

    tables = [each for each in items if "nav" in each.get("properties", "").split()]
    for item in tables + [each for each in items if "dtbncx" in each.get("media-type", "")]:
        if (source := _target(place, item.get("href"))[0]).casefold() in archive.members:
            page = parse(decode_html(archive.read(source), f"{source} in {archive.name}", language))
            table = page.find("nav", {"epub:type": "toc"}) or page
            if entries := list(listed(table.find(["ol", "navmap"]), source, 0)):
                return entries
    return []


def _cuts(
    entries: list[_Entry], starts: dict[tuple[str, str], int], blocks: list[Block], end: int
) -> Iterator[tuple[int, str]]:
    """Yield the first block and the title of each chapter. An entry with files of its own inside it is a part."""
    placed = [(starts.get((x.file, x.anchor), starts.get((x.file, ""), -1)), x) for x in entries]
    placed = [(first, entry) for first, entry in placed if first >= 0]
    for (first, entry), stop in zip(placed, [*(first for first, _ in placed[1:]), end]):
        yield first, entry.title
        is_long = sum(len(block.text) for block in blocks[first:stop]) > _LONG_CHAPTER
        if is_long or len(entries) == 1 or any(child.file != entry.file for child in entry.children):
            yield from _cuts(entry.children, starts, blocks, stop)
