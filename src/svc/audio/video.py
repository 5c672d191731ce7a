"""Writes a video with a new sound track. The picture is copied, and never encoded again."""

from __future__ import annotations

import io
import itertools
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import IO, Any, Iterable, Iterator

import av
import numpy as np

from svc.audio.decoding import open_media, sound_stream
from svc.audio.marks import Mark, seal
from svc.errors import UserError, option

# FFmpeg's names for the container and for the sound's encoder.
FORMATS = {
    ".mp4": ("mp4", "aac"),
    ".m4v": ("mp4", "aac"),
    ".mov": ("mov", "aac"),
    ".mkv": ("matroska", "aac"),
    ".webm": ("webm", "libopus"),
}
_BITS_PER_SECOND = 128_000  # for each channel
_RATES = {"aac": (48000, 44100), "libopus": (48000,)}


def is_video(path: Path) -> bool:
    return path.suffix.lower() in FORMATS


def rates_of(path: Path) -> tuple[int, ...]:
    return _RATES[FORMATS[path.suffix.lower()][1]]


def check_video(source: Path, path: Path) -> None:
    """Check that `source` has a picture which the format of `path` can hold, by copying its start."""
    rate = rates_of(path)[0]
    _write(io.BytesIO(), source, path, [np.zeros(rate // 10, np.float32)], rate, "", whole=False)


def encode_video(partial: Path, source: Path, path: Path, blocks: Iterable[np.ndarray], rate: int, mark: Mark) -> None:
    """Write at `partial`, in the format that the suffix of `path` names, the picture of `source` with that sound."""
    with open(partial, "w+b", buffering=0) as file:
        _write(file, source, path, blocks, rate, f"{mark.text()} (FFmpeg)", whole=True)
    seal(partial)


def _write(
    file: IO[bytes], source: Path, path: Path, blocks: Iterable[np.ndarray], rate: int, comment: str, whole: bool
) -> None:
    container, encoder = FORMATS[path.suffix.lower()]
    first = next(blocks := iter(blocks))
    layout = "stereo" if first.shape[1:] == (2,) else "mono"
    with open_media(source, pictures=True) as (media, _):
        sound_start = next(media.decode(sound_stream(source, media))).time or 0.0
    with open_media(source, pictures=True) as (media, _), _explained(path, picture := _picture(source, media)):
        packets = (packet for packet in media.demux(picture) if packet.size)
        origin = max(0.0, min(sound_start, float((picture.start_time or 0) * picture.time_base)))
        # Without a checksum of its own, Matroska's tag can be sealed afterwards.
        with av.open(
            file, "w", container, container_options={"write_crc32": "0"} if container in ("matroska", "webm") else {}
        ) as output:
            output.metadata["comment"] = comment
            copy = _copy_of(picture, output)
            sound: Any = output.add_stream(encoder, rate, layout=layout)
            sound.codec_context.bit_rate = _BITS_PER_SECOND * (1 + (layout == "stereo"))

            def copy_until(seconds: float) -> None:
                for packet in packets:
                    skipped = round(origin / picture.time_base)
                    packet.pts, packet.dts = (None if at is None else at - skipped for at in (packet.pts, packet.dts))
                    reached, packet.stream = (packet.dts or 0) * picture.time_base, copy
                    output.mux(packet)
                    if reached > seconds:
                        break

            place = round((sound_start - origin) * rate)
            for block in itertools.chain([first], blocks):
                frame = av.AudioFrame.from_ndarray(
                    np.ascontiguousarray(block, np.float32).reshape(1, -1), "flt", layout
                )
                frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), place
                output.mux(sound.encode(frame))
                copy_until((place := place + len(block)) / rate)
            output.mux(sound.encode(None))
            if whole:
                copy_until(float("inf"))


def _picture(source: Path, media: Any) -> Any:
    """Find the moving picture. An album's cover is a video stream too, but has no frame rate."""
    if not (streams := [each for each in media.streams.video if each.average_rate or each.frames > 1]):
        raise UserError(f"{source} has no picture, so it cannot give a video. End the {option('output')} with .wav.")
    codec = streams[0].codec_context
    if media.format.name == "avi" and codec and codec.name in ("h264", "hevc") and codec.has_b_frames:
        raise UserError(f"{source} does not store when each picture is shown. Export it as MP4 or MKV first.")
    return streams[0]


def _copy_of(stream: Any, output: Any) -> Any:
    if hasattr(output, "add_stream_from_template"):  # from PyAV 14
        copy = output.add_stream_from_template(stream, opaque=True)
    else:
        copy = output.add_stream(template=stream)
    if stream.codec_context.codec_tag == "hvc1" and output.format.name in ("mp4", "mov"):
        copy.codec_context.codec_tag = "hvc1"  # Apple's players refuse the tag that FFmpeg would choose
    return copy


@contextmanager
def _explained(path: Path, picture: Any) -> Iterator[None]:
    codec = picture.codec_context.name if picture.codec_context else "of an unknown kind"
    try:
        yield
    except OSError:
        raise
    except (av.FFmpegError, ValueError):
        other = ".wav" if path.suffix.lower() == ".mkv" else ".mkv"
        raise UserError(
            f"Cannot write {path}: it cannot hold this picture ({codec}). End the name with {other}."
        ) from None
