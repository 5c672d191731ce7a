"""Decodes the sound of an audio or video file into blocks of `[samples, channels]`, whatever its name says."""

from __future__ import annotations

import hashlib
import io
import itertools
import os
import re
import stat
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, NamedTuple

import av
import numpy as np

from svc import limits
from svc.audio.containers import ContainerInfo, read_header
from svc.errors import AudioError, option

_BLOCK_VALUES = 1 << 17
_CODEC_SLACK = 4096  # samples that an encoder's delay and padding may leave unaccounted for
# Some of FFmpeg's other formats are lists of files and addresses.
_FORMATS = "wav,w64,aiff,au,caf,nistsphere,flac,wv,ogg,mp3,aac,ac3,eac3,amr,mov,matroska,asf,avi,flv,mpeg,mpegts"
# Before 19, PyAV refuses a file whose tags are not UTF-8, unless told otherwise.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
_IS_PYAV_12 = av.library_versions["libavcodec"][0] < 61
_TIMED = "mov", "matroska", "flv", "mpegts"
_GAP_SECONDS = 0.06, 60.0  # a longer jump in the times is where two recordings were joined
_TEXTS = (".txt", ".text", ".md", ".markdown", ".srt", ".vtt", ".html", ".htm", ".xhtml", ".epub", ".ssml")
_SCORES = (".mid", ".midi", ".kar", ".musicxml", ".xml", ".mxl", ".ustx")
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}


class Decoded(NamedTuple):
    sample_rate: int
    samples: int  # as the header states it; 0 if it does not
    blocks: Iterator[np.ndarray]  # float32
    layout: str  # FFmpeg's name for the loudspeakers, such as 5.1; empty if the file does not state them


@contextmanager
def decode(path: Path) -> Iterator[Decoded]:
    """Open a recording. Any fault, on opening or on reading the blocks, is an `AudioError`."""
    with open_media(path) as (media, header):
        yield _sound_track(path, media, header)


@contextmanager
def open_media(path: Path, pictures: bool = False) -> Iterator[tuple[Any, ContainerInfo]]:
    """Open a file in FFmpeg, which may open no others. It decodes pictures only if they are to be copied."""
    with open_regular(path) as file:
        if not file.read(1):
            raise AudioError(f"{path} is empty. Export or copy it again.")
        header = read_header(file)
        if header.cut_short:
            raise _cut_short(path)
        if header.is_chained:
            raise _undecodable(path, "it is several Ogg files joined")
        file.seek(0)
        file.name = ""  # or FFmpeg takes it as a hint of the format
        kind, options = header.read_as or (None, {})
        options = {**options, "protocol_whitelist": "none", "format_whitelist": kind or _FORMATS}
        options.update({} if pictures else {"codec_whitelist": "none"})
        try:
            with av.open(file, "r", kind, container_options=options, **_ANY_TAGS) as media:
                yield media, header
        except av.FFmpegError as error:
            raise _undecodable(path, error.strerror or "it is damaged") from None


@contextmanager
def open_regular(path: Path) -> Iterator[io.FileIO]:
    """Open a file of audio for reading. A failure to open or read it is an `AudioError`.

    A pipe or a device is refused: opening one could wait for ever, and a recording is read more than once.
    """
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise AudioError(f"{path} is a pipe or a device. Save the recording as a file first.")
        # An unbuffered file runs no Python code when FFmpeg reads it. PyAV would swallow a Ctrl-C that arrived there.
        with open(path, "rb", buffering=0) as file:
            yield file
    except OSError as error:
        raise AudioError(f"{path} cannot be opened: {error.strerror}. Check the file.") from None


def digest_file(path: Path) -> str:
    digest = hashlib.sha256()
    with open_regular(path) as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def _cut_short(path: Path) -> AudioError:
    return AudioError(f"{path} is cut short. Copy or export it again; an audio editor can save what is left of it.")


def _undecodable(path: Path, cause: str) -> AudioError:
    if path.suffix.lower() in _TEXTS:
        return AudioError(f"{path} is a text, not a recording. To have it spoken, give it to {option('text_file')}.")
    if path.suffix.lower() in _SCORES:
        return AudioError(
            f"{path} is a score, not a recording. Have it sung with `svc infer SCORE` alone, or `svc.sing`."
        )
    return AudioError(f"{path} cannot be decoded ({cause.rstrip('.')}). Export it as WAV or FLAC.")


def sound_stream(path: Path, media: Any) -> Any:
    if media.streams.video and not media.streams.audio:
        raise AudioError(f"{path} is a video with no sound track. Export it with its sound, or give another file.")
    if not (tracks := [each for each in media.streams.audio if each.codec_context is not None]):
        raise _undecodable(path, "it has no sound track of a known kind")
    return max(tracks, key=_is_default)  # or else the first


def _sound_track(path: Path, media: Any, header: ContainerInfo) -> Decoded:
    stream = sound_stream(path, media)
    kind = media.format.name.partition(",")[0]
    pieces = _pieces(path, media, stream, kind)
    if header.is_rifx and (width := re.fullmatch(r"pcm_.(\d+)le", stream.codec_context.name)):
        pieces = (each.byteswap() << 8 if width[1] == "24" else each.byteswap() for each in pieces)
    if (first := next(pieces, None)) is None:
        raise AudioError(f"{path} holds no samples. Export it again.")
    rate = stream.codec_context.sample_rate  # only now certain: an AAC header may state half of it
    if not limits.LOWEST_SAMPLE_RATE <= rate <= limits.HIGHEST_SAMPLE_RATE:
        raise AudioError(
            f"{path} has a sample rate of {rate} Hz, outside "
            f"{limits.LOWEST_SAMPLE_RATE} to {limits.HIGHEST_SAMPLE_RATE}. Export it at 44100."
        )
    stated = header.mp3_samples
    if kind in ("wav", "aiff", "flac", "ogg", "mov"):  # for the others, FFmpeg may only have guessed
        stated = max(0, round((stream.duration or 0) * stream.time_base * rate))
    if kind == "mov" and (apple := re.match(r"(?: \w{8}){3} ([0-9A-F]{16})", media.metadata.get("iTunSMPB", ""))):
        stated = int(apple[1], 16)
    least = {"flac": stated, "ogg": stated - _CODEC_SLACK, "mp3": stated - _CODEC_SLACK}.get(kind, 0)
    is_padded = kind in ("mov", "mp3") or _is_ogg_vorbis(stream, kind)
    blocks = _blocks(path, itertools.chain([first], pieces), least, stated if is_padded else 0)
    return Decoded(rate, 0 if header.open_ended else stated, blocks, _stated_layout(stream, header))


def _is_default(stream: Any) -> bool:
    flags: Any = getattr(stream, "disposition", 0)  # PyAV 12 has none, and those of 15 are no integer
    return bool(getattr(flags, "value", flags) & 1)


def _stated_layout(stream: Any, header: ContainerInfo) -> str:
    codec = stream.codec_context
    is_guess = _IS_PYAV_12 and codec.name.startswith("pcm_") and not header.has_channel_mask
    return "" if is_guess or "channels" in codec.layout.name else codec.layout.name


def _is_ogg_vorbis(stream: Any, kind: str) -> bool:
    return kind == "ogg" and stream.codec_context.name == "vorbis"


def _pieces(path: Path, media: Any, stream: Any, kind: str) -> Iterator[np.ndarray]:
    """Yield each frame as `[samples, channels]`, in the codec's own sample type."""
    codec = stream.codec_context
    form = failure = None
    due = None  # the time of the next sample, in a video
    if _IS_PYAV_12 and codec.name.startswith("pcm_") and codec.channels > 16:
        codec = av.CodecContext.create(codec.name, "r")  # PyAV 12 gives the stream's own a layout that cannot open
        codec.sample_rate, codec.options = stream.codec_context.sample_rate, {"ac": str(stream.codec_context.channels)}
    if kind == "flac":
        codec.options = {"err_detect": "crccheck+explode"}
    for packet in media.demux(stream):
        if failure and packet.size:  # only the last packet may be a tag or half a frame
            raise failure
        if packet.size and (_is_ogg_vorbis(stream, kind) or (kind, codec.name) == ("caf", "alac")):
            packet = av.Packet(bytes(packet))  # drops FFmpeg's count of the padding, which can be too high here
        try:
            frames = _frames(codec, packet)
        except av.FFmpegError as error:
            # An MP3 may have tags between its frames, and a broadcast may begin in the middle of one.
            if kind != "mp3" and (form or kind not in ("mpeg", "mpegts")):
                failure = error
            continue
        for frame in frames:
            form = form or (frame.sample_rate, codec.channels, frame.format.name)
            if form != (frame.sample_rate, codec.channels, frame.format.name):
                raise _undecodable(path, "its sample rate, sample size or channels change midway")
            piece, rate = _as_array(frame, codec.channels), frame.sample_rate
            if media.streams.video and kind in _TIMED and frame.pts is not None:  # the sound must keep to the picture
                time = float(frame.pts * stream.time_base)
                if due is not None and _GAP_SECONDS[0] < time - due < _GAP_SECONDS[1]:
                    silence = np.full((rate, codec.channels), 128 * (piece.dtype == np.uint8), piece.dtype)
                    yield from (silence[:missing] for missing in range(round((time - due) * rate), 0, -rate))
                due = (due if due is not None and abs(time - due) < _GAP_SECONDS[0] else time) + len(piece) / rate
            yield piece


def _frames(codec: Any, packet: Any) -> Any:
    """Decode a packet. PyAV 12 loses all of it if a tag or a pad byte follows the sound."""
    try:
        return codec.decode(packet)
    except av.InvalidDataError:
        data = bytes(packet)
        if bits := re.match(r"pcm_[suf](\d+)", codec.name):
            data = data[: len(data) - len(data) % (int(bits[1]) // 8 * codec.channels)]
        elif codec.name == "flac":
            data = re.split(rb"APETAGEX|ID3[\2-\4]\0|TAG.{125}\Z", data, flags=re.DOTALL)[0]
        if not 0 < len(data) < packet.size:
            raise
        return codec.decode(av.Packet(data))


def _as_array(frame: Any, channels: int) -> np.ndarray:
    """Copy a frame to `[samples, channels]`. PyAV 12's `to_ndarray` miscounts the channels from eight on."""
    dtype = _SAMPLE_TYPES[frame.format.name.rstrip("p")]
    planes, width = (channels, 1) if frame.format.is_planar else (1, channels)
    buffers: list[Any] = [av.audio.plane.AudioPlane(frame, index) for index in range(planes)]
    parts = [np.frombuffer(each, dtype, frame.samples * width) for each in buffers]
    return np.concatenate([part.reshape(-1, width) for part in parts], axis=1)


def _blocks(path: Path, pieces: Iterator[np.ndarray], least: int, exact: int) -> Iterator[np.ndarray]:
    """Join the pieces into blocks. Fewer than `least` samples are a cut, and a few past `exact` are padding."""
    held: list[np.ndarray] = []
    held_values, read = 0, 0
    for piece in pieces:
        if held_values >= _BLOCK_VALUES and not exact < read + len(piece) <= exact + _CODEC_SLACK:
            yield _as_floats(path, np.concatenate(held))
            held, held_values = [], 0
        held.append(piece)
        held_values += piece.size
        read += len(piece)
    if read < least:
        raise _cut_short(path)
    padding = read - exact if exact and exact < read <= exact + _CODEC_SLACK else 0
    yield _as_floats(path, np.concatenate(held)[: -padding or None])


def _as_floats(path: Path, block: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        floats = block.astype(np.float32, copy=False)
    if block.dtype.kind != "f":
        floats *= 2.0 ** (1 - 8 * block.itemsize)
        floats -= block.dtype.kind == "u"
    elif not np.isfinite(floats).all():
        raise AudioError(f"{path} holds NaN or infinite samples. Export it again.")
    return floats
