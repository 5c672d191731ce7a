"""Writes audio a block at a time, with a tag that says what svc wrote it for."""

from __future__ import annotations

import errno
import io
import itertools
import math
from pathlib import Path
from typing import Iterable, Iterator

import numpy as np
import soundfile

from svc.audio import video
from svc.audio.marks import Mark, Purpose, seal
from svc.errors import UserError, option
from svc.utils.files import atomic

_FORMATS = {
    ".wav": ("WAV", "PCM_24"),
    ".flac": ("FLAC", "PCM_24"),
    ".aiff": ("AIFF", "PCM_24"),
    ".ogg": ("OGG", "VORBIS"),
    ".mp3": ("MP3", "MPEG_LAYER_III"),
}
_BLOCK_SAMPLES = 1 << 16
_USUAL_RATE = 48000
_LOWEST_VORBIS_HZ, _HIGHEST_VORBIS_HZ = 4000, 200_000
_MOST_BYTES = {"WAV": (1 << 32) - 3000, "AIFF": (1 << 31) - 3000}  # their sizes are 32-bit fields
ENCODINGS = {16: "PCM_16", 24: "PCM_24", 32: "FLOAT"}  # by bits
_BYTES = {encoding: bits // 8 for bits, encoding in ENCODINGS.items()}


def is_writable(path: Path) -> bool:
    return path.suffix.lower() in _FORMATS


def _holds_rate(path: Path, sample_rate: int) -> bool:
    if video.is_video(path):
        return sample_rate in video.rates_of(path)
    container, encoding = _FORMATS[path.suffix.lower()]
    if container == "OGG":  # its encoder crashes on other rates, instead of failing
        return _LOWEST_VORBIS_HZ <= sample_rate <= _HIGHEST_VORBIS_HZ
    try:
        soundfile.write(io.BytesIO(), np.zeros(1), sample_rate, encoding, format=container)
    except (soundfile.LibsndfileError, ValueError):
        return False
    return True


def rate_for(path: Path, natural: int) -> int:
    """The `natural` sample rate, unless the file's format cannot hold it."""
    return natural if _holds_rate(path, natural) else _USUAL_RATE


def check_output_format(
    path: Path, sample_rate: int | None = None, seconds: float = 0, bits: int | None = None, videos: bool = False
) -> None:
    """Check that the suffix names a format, and that it can hold such audio. `seconds` counts all channels."""
    suffixes = [*_FORMATS, *(video.FORMATS if videos else ())]
    if path.suffix.lower() not in suffixes:
        raise UserError(f"Cannot write {path}: end the name with one of {', '.join(suffixes)}.")
    container = _FORMATS[path.suffix.lower()][0] if is_writable(path) else "a video"
    if bits and not (is_writable(path) and soundfile.check_format(container, ENCODINGS[bits])):
        advice = f"Leave out {option('bits')}, or end the name with .wav."
        raise UserError(f"Cannot write {path}: {container} cannot hold samples of {bits} bits. {advice}")
    if sample_rate is None:
        return
    if container == "AIFF" and seconds * sample_rate * (bits or 24) / 8 > _MOST_BYTES[container]:
        raise _too_long(path)
    if not _holds_rate(path, sample_rate):
        raise UserError(f"Cannot write {path}: {container} cannot hold {sample_rate} Hz. End the name with .wav.")


def _too_long(path: Path) -> UserError:
    return UserError(f"Cannot write {path}: it is too long for AIFF. End the name with .wav or .flac.")


def write_audio(
    path: Path, blocks: Iterable[np.ndarray], sample_rate: int, purpose: Purpose | None, bits: int | None = None
) -> None:
    """Write a file that is not a take, over whatever is there. It appears only once whole."""
    with atomic(path) as partial:
        encode(partial, path, blocks, sample_rate, Mark(purpose) if purpose else None, bits)


def encode(
    partial: Path, path: Path, blocks: Iterable[np.ndarray], sample_rate: int, mark: Mark | None, bits: int | None
) -> None:
    """Write `[samples]` or `[samples, channels]` at `partial`, in the format that the suffix of `path` names.

    A WAV file that outgrows its 4 GB becomes RF64, which fewer programs read.
    """
    check_output_format(path)
    container, usual = _FORMATS[path.suffix.lower()]
    encoding = ENCODINGS[bits] if bits else usual
    pieces = checked_pieces(blocks, path)
    if (unwritten := _write_file(partial, pieces, sample_rate, container, encoding, mark)) is not None:
        if container != "WAV":
            raise _too_long(path)
        exact = "float32" if encoding == "FLOAT" else "int32"
        with open(partial.replace(partial.with_name("start")), "rb") as start:
            written = soundfile.blocks(start.fileno(), _BLOCK_SAMPLES, dtype=exact, closefd=False)
            _write_file(partial, itertools.chain(written, [unwritten], pieces), sample_rate, "RF64", encoding, mark)
    seal(partial)


def checked_pieces(blocks: Iterable[np.ndarray], path: Path) -> Iterator[np.ndarray]:
    for block in blocks:
        if not np.isfinite(block).all():
            raise UserError(f"{path} was not written: the voice gave NaN. Use an earlier checkpoint.")
        for start in range(0, len(block), _BLOCK_SAMPLES):  # the Vorbis encoder crashes on more
            yield block[start : start + _BLOCK_SAMPLES]


def _write_file(
    path: Path, pieces: Iterator[np.ndarray], sample_rate: int, container: str, encoding: str, mark: Mark | None
) -> np.ndarray | None:
    """Write the pieces. Returns the first one that the container has no room for, if there is one."""
    first = next(pieces, np.zeros(0))
    channels = math.prod(first.shape[1:])
    room = _MOST_BYTES.get(container, np.inf) / _BYTES.get(encoding, 1) / channels
    with open(path, "w+b", buffering=0) as handle:
        try:
            with soundfile.SoundFile(
                handle.fileno(), "w", sample_rate, channels, encoding, format=container, closefd=False
            ) as file:
                if mark and container == "MP3":  # which has no software tag
                    file.comment = f"{mark.text()} (libsndfile)"
                elif mark:
                    file.software = mark.text()
                for piece in itertools.chain([first], pieces):
                    if (room := room - len(piece)) < 0:
                        return piece
                    _write(file, piece)
        except soundfile.LibsndfileError as error:
            _require_room(handle)
            raise OSError(errno.EIO, error.error_string.rstrip(".")) from None
        _require_room(handle)
    return None


def _write(file: soundfile.SoundFile, block: np.ndarray) -> None:
    try:
        file.write(block)
    except AssertionError:  # how soundfile reports that only some was written
        raise soundfile.LibsndfileError(2) from None


def _require_room(handle: io.FileIO) -> None:
    """Write one more byte, to raise the error of a full disk. libsndfile ignores it, or does not name it."""
    size = handle.seek(0, io.SEEK_END)
    handle.write(b"\0")
    handle.truncate(size)
