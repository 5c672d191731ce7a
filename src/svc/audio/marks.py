"""The tag in svc's audio files: what a file is for, a checksum of the job that made it, and one of the file itself."""

from __future__ import annotations

import dataclasses
import hashlib
import os
import re
from enum import Enum
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from svc import __version__
from svc.audio.decoding import digest_file

_DIGITS = 16
_BLANK = "0" * _DIGITS
_TAG = re.compile(rb"(svc(?:-[a-z]+)?)( stem)?(?: job=(\w{16}) sum=(\w{16}))? \((?:libsndfile|FFmpeg)")
_TAG_BYTES = 4096  # at either end of a file
_OGG_PAGE, _OGG_CRC = 58, slice(80, 84)  # where the page with the tag starts, and its own checksum


class Purpose(Enum):
    """What svc wrote a file for. Each value starts the file's software tag."""

    RESULT = "svc"
    SAMPLE = "svc-sample"
    TRIMMED = "svc-trimmed"
    SPLIT = "svc-split"


class Mark(NamedTuple):
    purpose: Purpose
    job: str = ""  # empty in a file with no checksums, such as those of svc 0.1.0
    is_stem: bool = False

    def text(self) -> str:
        """The tag, with a blank that `seal` fills in."""
        return self.purpose.value + " stem" * self.is_stem + f" job={self.job} sum={_BLANK}" * bool(self.job)


def job_checksum(*parts: object) -> str:
    """Digest all that decides a sound. A `Path` stands for what its file holds, and not for its name."""

    def plain(part: object) -> object:
        if isinstance(part, Path):
            return digest_file(part) if part.is_file() else None
        if isinstance(part, np.ndarray):
            return hashlib.sha256(part.tobytes()).hexdigest()
        if dataclasses.is_dataclass(part):
            return plain(vars(part))
        if isinstance(part, dict):
            return plain(sorted(part.items()))
        if isinstance(part, (list, tuple)):
            return [plain(each) for each in part]
        return int(part) if isinstance(part, float) and part.is_integer() else part

    return hashlib.sha256(ascii(plain([__version__, parts])).encode()).hexdigest()[:_DIGITS]


def read_mark(path: Path) -> Mark | None:
    """Read svc's tag. None if a file has none."""
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            _, tag = _find_tag(file)
        return Mark(Purpose(tag[1].decode()), (tag[3] or b"").decode(), bool(tag[2])) if tag else None
    except (OSError, ValueError):
        return None


def purpose_of(path: Path) -> Purpose | None:
    mark = read_mark(path)
    return mark.purpose if mark else None


def is_unedited(path: Path) -> bool:
    """Whether a file is just as it was sealed. Markers or a title that were added to it are an edit too."""
    place, stated, found = _checksums(path)
    return bool(place) and stated == found


def seal(path: Path) -> None:
    """Fill in the checksum of a file that has just been written."""
    place, _, found = _checksums(path)
    if not place:
        return
    with open(path, "r+b") as file:
        file.seek(place)
        file.write(found)
        file.seek(0)
        if (start := bytearray(file.read(_OGG_PAGE + (1 << 16)))).startswith(b"OggS"):
            start[_OGG_CRC] = bytes(4)
            file.seek(_OGG_CRC.start)
            file.write(_ogg_crc(start[_OGG_PAGE:]))


def _find_tag(file: BinaryIO) -> tuple[int, re.Match[bytes] | None]:
    """Search a file's start, and then its end, as for an MP4. Also returns the place that the match counts from."""
    for offset in (0, max(0, file.seek(0, os.SEEK_END) - _TAG_BYTES)):
        file.seek(offset)
        if tag := _TAG.search(file.read(_TAG_BYTES)):
            return offset, tag
    return 0, None


def _checksums(path: Path) -> tuple[int, bytes, bytes]:
    """Return where the tag's checksum is (0 if nowhere), what it says, and the checksum of all the other bytes."""
    with open(path, "rb") as file:
        offset, tag = _find_tag(file)
        if not tag or not tag[4]:
            return 0, b"", b""
        place, digest = offset + tag.start(4), hashlib.sha256()
        file.seek(0)
        for stop in (place, os.fstat(file.fileno()).st_size):
            while block := bytearray(file.read(min(1 << 20, stop - file.tell()))):
                if file.tell() == len(block) and block.startswith(b"OggS"):
                    del block[_OGG_CRC]
                digest.update(block)
            file.seek(place + _DIGITS)
    return place, tag[4], digest.hexdigest()[:_DIGITS].encode()


def _ogg_crc(pages: bytearray) -> bytes:
    """Compute the checksum of the first page. It is not zlib's CRC-32: the bits go the other way."""
    header = 27 + pages[26]
    crc = 0
    for byte in pages[: header + sum(pages[27:header])]:
        crc ^= byte << 24
        for _ in range(8):
            crc = (crc << 1) ^ (0x104C11DB7 if crc >> 31 else 0)
    return crc.to_bytes(4, "little")
