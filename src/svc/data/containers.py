"""What an audio file's first and last bytes say: its kind, and whether all of it is there.

libsndfile reads a file that was cut short as a shorter one, and a WAV that was written with no length as empty.
"""

from __future__ import annotations

import os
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
    is_mp3: bool = False


def inspect(file: BinaryIO) -> Container:
    size, start = file.seek(0, os.SEEK_END), 0
    head = _read(file, 0, 64)
    if head.startswith(b"ID3") and len(head) >= 10:
        start = 10 + sum((byte & 0x7F) << shift for byte, shift in zip(head[6:10], (21, 14, 7, 0)))
        head = _read(file, start, 64)
    magic = head[:4]
    if magic in (b"RIFF", b"RIFX", b"RF64", b"BW64", b"FORM"):
        return _from_chunks(file, start, size, magic)
    if magic == b"OggS":
        return Container(cut_short=_ends_inside_a_page(_read(file, max(0, size - _LONGEST_OGG_PAGE), size)))
    if head[4:8] == b"ftyp":
        return Container("mov")
    if magic in _FFMPEG_KINDS:
        return Container(_FFMPEG_KINDS[magic], states_length=False)
    if len(head) > 1 and head[0] == 0xFF and head[1] & 0xF6 == 0xF0:
        return Container("aac", states_length=False)
    if magic != b"fLaC" and (start or head.startswith(b"\xff")):
        return Container(states_length=b"Xing" in head or b"Info" in head, is_mp3=True)  # as its first frame
    return Container()


def _read(file: BinaryIO, place: int, count: int) -> bytes:
    file.seek(place)
    return file.read(count)


def _from_chunks(file: BinaryIO, start: int, size: int, magic: bytes) -> Container:
    layout = struct.Struct(">4sI" if magic in (b"RIFX", b"FORM") else "<4sI")
    place, long_size, long_place = start + 12, 0, 0
    for _ in range(_MOST_CHUNKS):
        if len(head := _read(file, place, 24)) < layout.size:
            return Container(cut_short=True)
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
            if is_blank and not is_closed and name == b"data":
                return Container(correction=(place + 4, b"\xff" * 4))  # which means "to the end"
            return Container(cut_short=stated > present + _SLACK and not is_blank)
        place += layout.size + stated + stated % 2
    return Container()


def _ends_inside_a_page(tail: bytes) -> bool:
    """Some messengers never mark the last page as the last, so that mark is not asked for."""
    page = tail[max(0, tail.rfind(b"OggS\0")) :]
    if not page.startswith(b"OggS"):
        return False  # a long tag follows the audio
    return len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])
