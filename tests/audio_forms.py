"""One sound, saved in the ways that recorders, editors and pipes save it."""

import io
import struct

import av
import numpy as np
import soundfile


def chord(rate, seconds=1.0):
    """Computed at any rate, so that what is read can be compared with no resampler of ours."""
    time = np.arange(round(rate * seconds)) / rate
    return np.sin(np.pi * time / seconds) ** 2 * sum(0.2 * np.sin(2 * np.pi * hz * time) for hz in (220, 470, 1130))


def by_libsndfile(samples, rate, container="WAV", subtype=None, **options):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, subtype, format=container, **options)
    return buffer.getvalue()


class _Pipe(io.RawIOBase):
    def __init__(self):
        self.data = bytearray()

    def writable(self):
        return True

    def write(self, data):
        self.data += data
        return len(data)


def by_ffmpeg(samples, rate, container, codec, piped=False, **options):
    """With `piped`, the writer cannot go back to fill in the header."""
    target = _Pipe() if piped else io.BytesIO()
    with av.open(target, "w", container, options) as media:
        stream = media.add_stream(codec, rate=rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], "flt", "mono")
        frame.sample_rate, frame.pts = rate, 0
        media.mux([*stream.encode(frame), *stream.encode(None)])
    return bytes(target.data) if piped else target.getvalue()


def with_sizes(wav, riff, data):
    at = wav.index(b"data") + 4
    return wav[:4] + struct.pack("<I", riff) + wav[8:at] + struct.pack("<I", data) + wav[at + 4 :]
