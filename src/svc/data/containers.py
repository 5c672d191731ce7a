"""What an audio file's first and last bytes say: its kind, and whether all of it is there.

libsndfile reads a file that was cut short as a shorter one, and a WAV that was written with no length as empty.
"""

from __future__ import annotations

import itertools
import os
import re
import struct
from typing import BinaryIO, NamedTuple

_LONGEST_OGG_PAGE = 65307
_SLACK = 44  # bytes: some writers count the header into the data's size
_MOST_CHUNKS = 1000
# What programs put for a size when they write to a pipe: 0, or about the most that a signed or unsigned field holds.
_NO_LENGTH = (range(1), range(0x7F000000, 0x7F000010), range(0x7FFF0000, 0x80000030), range(0xFFFF0000, 1 << 32))
_FFMPEG_KINDS = {b"\x1a\x45\xdf\xa3": "matroska", b"\x30\x26\xb2\x75": "asf", b"#!AM": "amr"}


class Container(NamedTuple):
    ffmpeg_kind: str | None = None  # for one that libsndfile does not read
    cut_short: bool = False
    states_length: bool = True
    correction: tuple[int, bytes] | None = None  # a place in the header, and the size that belongs there
    is_chained: bool = False
    start: int = 0  # past any tags


def inspect(file: BinaryIO) -> Container:
    size, start = file.seek(0, os.SEEK_END), _past_tags(file)
    head = _read(file, start, 64)
    magic = head[:4]
    if magic in (b"RIFF", b"RIFX", b"RF64", b"BW64", b"FORM"):
        return _from_chunks(file, start, size, magic)
    if magic == b"OggS":
        return _from_pages(_read(file, start, _LONGEST_OGG_PAGE), _read(file, max(0, size - _LONGEST_OGG_PAGE), size))
    if head[4:8] == b"ftyp":
        return Container("mov")
    if magic in _FFMPEG_KINDS:
        return Container(_FFMPEG_KINDS[magic], states_length=False)
    if len(head) > 1 and head[0] == 0xFF and head[1] & 0xF6 == 0xF0:
        return Container("aac", states_length=False)
    if magic != b"fLaC" and (start or head.startswith(b"\xff")):
        return _from_first_frame(file, start, head)
    return Container()


def _read(file: BinaryIO, place: int, count: int) -> bytes:
    file.seek(place)
    return file.read(count)


def _past_tags(file: BinaryIO) -> int:
    """Taggers leave several ID3 tags, and zeros after them."""
    place = 0
    for _ in range(_MOST_CHUNKS):
        if not (head := _read(file, place, 10)).startswith(b"ID3"):
            break
        place += 10 + sum((byte & 0x7F) << shift for byte, shift in zip(head[6:], (21, 14, 7, 0)))
        after = _read(file, place, 1 << 16)
        place += len(after) - len(after.lstrip(b"\0"))
    return place


def _from_first_frame(file: BinaryIO, start: int, head: bytes) -> Container:
    """An MP3 may state its length there. If another was joined on, that is only the length of the first."""
    mark = max(head.find(b"Xing"), head.find(b"Info"))
    if mark < 0:
        return Container(states_length=False, start=start)
    fields = _read(file, start + mark + 4, 12).ljust(12, b"\0")
    flags, _, stated_bytes = struct.unpack(">3I", fields)
    after = _read(file, start + stated_bytes, 4096) if flags & 3 == 3 else b""
    after = after[128:] if after.startswith(b"TAG") else after
    if len(after) > 2048 and after.startswith((b"ID3", b"\xff")):
        return Container(states_length=False, correction=(start + mark, bytes(4)), start=start)
    return Container(start=start)


def _from_chunks(file: BinaryIO, start: int, size: int, magic: bytes) -> Container:
    layout = struct.Struct(">4sI" if magic in (b"RIFX", b"FORM") else "<4sI")
    place, long_size, long_place = start + 12, 0, 0
    for _ in range(_MOST_CHUNKS):
        if len(head := _read(file, place, 24)) < layout.size:
            break
        name, stated = layout.unpack_from(head)
        if name == b"ds64" and len(head) == 24:
            long_size, long_place = int.from_bytes(head[16:], "little"), place + 16
        if name in (b"data", b"SSND"):
            present = size - place - layout.size
            if long_place and 0 < long_size < 1 << 62:
                return Container(cut_short=long_size > present + _SLACK)
            if long_place:
                return Container(correction=(long_place, present.to_bytes(8, "little")))
            is_blank = any(stated in sizes for sizes in _NO_LENGTH)
            is_closed = layout.unpack(_read(file, start, 8))[1] == size - start - 8
            is_stale = not is_closed and _is_more_audio(_read(file, place + layout.size + stated, 4096))
            if name == b"data" and ((is_blank and not is_closed) or is_stale):
                return Container(correction=(place + 4, b"\xff" * 4))  # which means "to the end"
            return Container(cut_short=stated > present + _SLACK and not is_blank)
        place += layout.size + stated + stated % 2
    return Container()


def _is_more_audio(after: bytes) -> bool:
    """Whether what follows a WAV's stated data is no chunk, tag or padding: its recorder crashed between updates."""
    return len(after) == 4096 and any(after) and not re.match(rb"\0?(ID3|TAG|[\w ]{4}...\0|APETAGEX)", after, re.DOTALL)


def _from_pages(head: bytes, tail: bytes) -> Container:
    """Some messengers never mark the last page as the last, so that mark is not asked for."""
    page = tail[max(0, tail.rfind(b"OggS\0")) :]
    if not page.startswith(b"OggS"):
        return Container()  # a long tag follows the audio
    if len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]]):
        return Container(cut_short=True)
    first_pages = itertools.takewhile(lambda each: each.startswith(b"\x02"), head.split(b"OggS\0")[1:])
    streams = [each[9:13] for each in first_pages]
    return Container(is_chained=bool(streams) and page[14:18] not in streams)
