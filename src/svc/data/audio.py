"""The one place where recordings are read and written, always a block at a time."""

from __future__ import annotations

import errno
import io
from pathlib import Path
from typing import Iterable, Iterator

import numpy as np
import soundfile
import soxr

from svc.data.decoding import decode
from svc.data.mixdown import Mixdown, plan_mixdown
from svc.errors import AudioError, UserError
from svc.files import atomic

# Files that a folder is expected to hold as audio. One that cannot be decoded is reported, not passed over.
AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".rf64", ".w64", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".aifc"}
    | {".au", ".caf", ".m4a", ".m4b", ".aac", ".wma", ".mp4", ".webm", ".mka", ".3gp", ".amr"}
)
_OUTPUT_FORMATS = {
    ".wav": ("WAV", "PCM_24"),
    ".flac": ("FLAC", "PCM_24"),
    ".aiff": ("AIFF", "PCM_24"),
    ".ogg": ("OGG", "VORBIS"),
    ".mp3": ("MP3", "MPEG_LAYER_III"),
}
_BLOCK_SAMPLES = 1 << 16
_MOST_SAMPLES = {"WAV": (1 << 32) // 3 - 1000, "AIFF": (1 << 31) // 3 - 1000}  # their sizes are 32-bit fields
_SIGNATURE = "svc"


class AudioFile:
    """A recording as mono float32 at `sample_rate`. It can be iterated over, in blocks, any number of times.

    All of it is read before the first block comes, so any fault in it is found before the work.
    """

    def __init__(self, path: Path, sample_rate: int) -> None:
        self.path, self.sample_rate = path, sample_rate
        self._mixdown: Mixdown | None = None

    def __iter__(self) -> Iterator[np.ndarray]:
        if self._mixdown is None:
            with decode(self.path) as decoded:
                self._mixdown = plan_mixdown(decoded.blocks)
        with decode(self.path) as (rate, _, blocks):
            read, sent = 0, 0
            resampler = soxr.ResampleStream(rate, self.sample_rate, 1) if rate != self.sample_rate else None
            for block in blocks:
                mono, read = self._mixdown(block), read + len(block)
                mono = resampler.resample_chunk(mono) if resampler else mono
                sent += len(mono)
                yield mono
        if resampler:
            missing = max(1, round(read * self.sample_rate / rate)) - sent
            rest = resampler.resample_chunk(np.zeros(0, np.float32), last=True)[:missing]
            yield np.pad(rest, (0, missing - len(rest)))

    def seconds(self) -> float:
        """The length that the header declares, if it does; 0 if the file cannot be read."""
        try:
            with decode(self.path) as (rate, samples, blocks):
                return (samples or sum(map(len, blocks))) / rate
        except AudioError:
            return 0.0


def is_writable(path: Path) -> bool:
    return path.suffix.lower() in _OUTPUT_FORMATS


def check_output_format(path: Path, sample_rate: int | None = None, seconds: float = 0) -> None:
    """That the suffix names a format, and that it can hold such audio."""
    if not is_writable(path):
        raise UserError(f"Cannot write {path}: end the name with one of {', '.join(_OUTPUT_FORMATS)}.")
    if sample_rate is None:
        return
    container, encoding = _OUTPUT_FORMATS[path.suffix.lower()]
    _check_length(path, container, round(seconds * sample_rate))
    try:
        soundfile.write(io.BytesIO(), np.zeros(1), sample_rate, encoding, format=container)
    except (soundfile.LibsndfileError, ValueError):
        raise UserError(
            f"Cannot write {path}: {container} cannot hold this voice's {sample_rate} Hz. End the name with .flac."
        ) from None


def _check_length(path: Path, container: str, samples: int) -> None:
    if samples > _MOST_SAMPLES.get(container, samples):
        raise UserError(f"Cannot write {path}: it is too long for {container}. End the name with .flac.")


def is_ours(path: Path) -> bool:
    """Whether `write_audio` made this WAV file."""
    try:
        with open(path, "rb") as handle, soundfile.SoundFile(handle.fileno(), closefd=False) as file:
            return file.software.partition(" ")[0] == _SIGNATURE
    except (OSError, soundfile.LibsndfileError):
        return False


def write_audio(path: Path, blocks: Iterable[np.ndarray], sample_rate: int, encoding: str | None = None) -> None:
    """Write mono audio in the format that the suffix names. The file appears only once it is whole."""
    check_output_format(path)
    (container, usual), written = _OUTPUT_FORMATS[path.suffix.lower()], 0
    with atomic(path) as partial, open(partial, "w+b", buffering=0) as handle:
        try:
            with soundfile.SoundFile(
                handle.fileno(), "w", sample_rate, 1, encoding or usual, format=container, closefd=False
            ) as file:
                if container == "WAV" and encoding is None:
                    file.software = _SIGNATURE
                for block in blocks:
                    if not np.isfinite(block).all():
                        raise UserError(f"{path} was not written: the voice gave NaN. Use an earlier checkpoint.")
                    _check_length(path, container, written := written + len(block))
                    for start in range(0, len(block), _BLOCK_SAMPLES):  # the Vorbis encoder crashes on more
                        _write(file, block[start : start + _BLOCK_SAMPLES])
        except soundfile.LibsndfileError as error:
            _require_room(handle)
            raise OSError(errno.EIO, error.error_string.rstrip(".")) from None
        _require_room(handle)


def _write(file: soundfile.SoundFile, block: np.ndarray) -> None:
    try:
        file.write(block)
    except AssertionError:  # how soundfile reports that only some was written
        raise soundfile.LibsndfileError(2) from None


def _require_room(handle: io.FileIO) -> None:
    """libsndfile's encoders pass over a failed write, and it never names the cause. Writing on does."""
    size = handle.seek(0, io.SEEK_END)
    handle.write(b"\0")
    handle.truncate(size)
