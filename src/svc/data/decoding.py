"""Decodes an audio file of any kind into blocks of `[samples, channels]`, whatever its name says."""

from __future__ import annotations

import io
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator, NamedTuple

import numpy as np
import soundfile

from svc import limits
from svc.data.containers import Container, inspect
from svc.errors import AudioError, UserError
from svc.extras import import_extra

_BLOCK_VALUES = 1 << 17
_UNKNOWN_LENGTH = 1 << 62  # libsndfile gives the largest count there is
_MP3_RATE_RANGE = 20  # from the lowest bit rate of a frame to the highest
_MP3_FRAME = 576
_CODEC_SLACK = 4096  # samples that an encoder's delay and padding may leave unaccounted for


class Decoded(NamedTuple):
    sample_rate: int
    samples: int  # as the header states it; 0 if it does not
    blocks: Iterator[np.ndarray]  # float32


@contextmanager
def decode(path: Path) -> Iterator[Decoded]:
    """Any fault, on opening or on reading the blocks, is an `AudioError`."""
    try:
        require_regular(path)
        with open(path, "rb", buffering=0) as file:
            if not file.read(1):
                raise AudioError(f"{path} is empty. Export or copy it again.")
            container = inspect(file)
            if container.cut_short:
                raise _cut_short(path)
            if container.is_chained:
                raise _undecodable(path, "it is several Ogg files joined")
            file.seek(0)
            with (_with_ffmpeg if container.ffmpeg_kind else _with_libsndfile)(path, file, container) as decoded:
                if not limits.LOWEST_SAMPLE_RATE <= decoded.sample_rate <= limits.HIGHEST_SAMPLE_RATE:
                    raise AudioError(
                        f"{path} has a sample rate of {decoded.sample_rate} Hz, outside "
                        f"{limits.LOWEST_SAMPLE_RATE} to {limits.HIGHEST_SAMPLE_RATE}. Export it at 44100."
                    )
                yield decoded._replace(blocks=_checked(path, decoded))
    except OSError as error:
        raise AudioError(f"{path} cannot be opened: {error.strerror}. Check the file.") from None


def require_regular(path: Path) -> None:
    """Opening a pipe could wait for ever, and a recording is read more than once."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise AudioError(f"{path} is a pipe or a device. Save the recording as a file first.")


def _cut_short(path: Path) -> AudioError:
    return AudioError(f"{path} is cut short. Copy or export it again; an audio editor can save what is left of it.")


def _undecodable(path: Path, cause: str) -> AudioError:
    return AudioError(f"{path} cannot be decoded ({cause.rstrip('.')}). Export it as WAV or FLAC.")


def _checked(path: Path, decoded: Decoded) -> Iterator[np.ndarray]:
    read = 0
    for block in decoded.blocks:
        if not np.isfinite(block).all():
            raise AudioError(f"{path} holds NaN or infinite samples. Export it again.")
        read += len(block)
        yield block
    if read < decoded.samples - _CODEC_SLACK:
        raise _cut_short(path)
    if not read:
        raise AudioError(f"{path} holds no samples. Export it again.")


class _Forwards(soundfile.SoundFile):
    """soundfile seeks after every read. That clicks in an MP3, and fails in a FLAC of unknown length."""

    def seekable(self) -> bool:
        return False


class _Corrected:
    """The file as libsndfile needs to see it: from `start`, with the `correction`, and longer if it states no length.

    libsndfile guesses such an MP3's length from its size and its first frame, and would stop there.
    """

    def __init__(self, file: io.FileIO, container: Container) -> None:
        self.file, self.container = file, container
        self.error: OSError | None = None
        self.size, self.place = os.fstat(file.fileno()).st_size - container.start, 0

    def tell(self) -> int:
        return self.place

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        end = self.size * (1 if self.container.states_length else _MP3_RATE_RANGE)
        self.place = max(0, offset + (0, self.place, end)[whence])
        return self.place

    def read(self, count: int) -> bytes:
        start, data = self.container.start + self.place, bytearray(count)
        if self.place <= self.size or self.container.states_length:  # or else it is looking for a tag at the end
            try:
                self.file.seek(start)
                del data[self.file.readinto(data) or 0 :]
            except OSError as error:  # it cannot pass through libsndfile
                self.error, data = error, bytearray()
        place, correct = self.container.correction or (0, b"")
        for at in range(max(place, start), min(place + len(correct), start + len(data))):
            data[at - start] = correct[at - place]
        self.place += len(data)
        return bytes(data)


@contextmanager
def _with_libsndfile(path: Path, file: io.FileIO, container: Container) -> Iterator[Decoded]:
    """Its calls back into Python would swallow a Ctrl-C and end the file early, so they run where no signal goes."""
    is_plain = container.states_length and not container.start and not container.correction
    view = None if is_plain else _Corrected(file, container)

    def call(function: Callable[..., Any], *arguments: Any) -> Any:
        if view is None:
            return function(*arguments)
        try:
            return worker.submit(function, *arguments).result()
        finally:
            if view.error:
                raise view.error

    def read(count: int) -> np.ndarray:
        if view is None or container.states_length:
            return sound.read(count, "float32", always_2d=True)
        frames = [np.zeros((0, sound.channels), np.float32)]
        try:  # a frame at a time, since a stream may stop in the middle of one
            while len(frames) <= count // _MP3_FRAME and len(frame := sound.read(_MP3_FRAME, "float32", True)):
                frames.append(frame)
        except soundfile.LibsndfileError:
            if view.place < view.size:
                raise
        return np.concatenate(frames)

    def blocks() -> Iterator[np.ndarray]:
        left = sound.frames  # reading on would take a FLAC's closing tag for damage
        while left and len(block := call(read, min(left, _BLOCK_VALUES // sound.channels))):
            left -= len(block)
            yield block

    try:
        with ThreadPoolExecutor(1) as worker, ExitStack() as opened:
            sound = call(partial(_Forwards, view or file.fileno(), closefd=False))
            opened.callback(call, sound.close)  # after any read that an interrupt left running
            is_known = container.states_length and sound.frames < _UNKNOWN_LENGTH
            yield Decoded(sound.samplerate, sound.frames if is_known else 0, blocks())
    except soundfile.LibsndfileError as error:
        raise _undecodable(path, error.error_string) from None


@contextmanager
def _with_ffmpeg(path: Path, _: io.FileIO, container: Container) -> Iterator[Decoded]:
    """The kind is given, not probed: some of FFmpeg's formats are lists of other files and addresses."""
    try:
        av = import_extra("av", "m4a", f"Reading {path}")
    except UserError as error:
        raise AudioError(str(error)) from None
    try:
        with av.open(f"file:{path}", format=container.ffmpeg_kind, metadata_errors="ignore") as media:
            if not media.streams.audio or media.streams.audio[0].codec_context is None:
                raise _undecodable(path, "it has no sound track of a known kind")
            stream = media.streams.audio[0]
            rate = stream.rate or 0
            stated = max(0, round((stream.duration or 0) * (stream.time_base or 0) * rate)) * container.states_length

            def blocks() -> Iterator[np.ndarray]:
                # An MP4 states its exact length, and the codec pads its last frame.
                left = stated or _UNKNOWN_LENGTH
                floats = av.AudioResampler("flt", rate=rate, frame_size=1 << 14)
                for frame in (each for frames in (media.decode(stream), [None]) for each in frames):
                    for done in floats.resample(frame):
                        if len(block := done.to_ndarray().reshape(done.samples, -1)[:left]):
                            left -= len(block)
                            yield block

            yield Decoded(rate, stated, blocks())
    except (av.FFmpegError, ValueError) as error:
        raise _undecodable(path, getattr(error, "strerror", None) or str(error)) from None
