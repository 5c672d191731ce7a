"""Raw PCM from one file to another. Once it has caught up, no sample is dropped or added."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from svc.errors import UserError

if TYPE_CHECKING:
    from svc.inference.live.pace import Paced

_TYPES = {"s16le": ("<i2", 1 << 15), "s32le": ("<i4", 1 << 31), "f32le": ("<f4", 1)}
_CONTAINERS = (b"RIFF", b"RF64", b"fLaC", b"OggS", b"FORM", b"ID3\x03", b"ID3\x04")
_CATCHING_UP_SECONDS = 0.5


def run_pipe(paced: Paced, source: Any, sink: BinaryIO, encoding: str, channels: int, catch_up: bool = False) -> None:
    """`source` has `read1`. Channels are mixed, and each gets the result. `catch_up` drops what is waiting at first."""
    kind, scale = np.dtype(_TYPES[encoding][0]), _TYPES[encoding][1]
    width, held, is_first = kind.itemsize * channels, b"", True
    most = width * int(paced.stream.block_seconds * paced.sample_rate / 2)

    def write(samples: np.ndarray) -> None:
        if kind.kind == "i":
            samples = np.rint(samples.astype(np.float64) * scale).clip(-scale, scale - 1)
        sink.write(samples.astype(kind).repeat(channels).tobytes())
        sink.flush()

    start, has_caught_up = time.monotonic() + _CATCHING_UP_SECONDS * catch_up, False
    while data := source.read1(most):
        if is_first and data.startswith(_CONTAINERS):
            raise UserError(
                "Standard input is an audio file, not raw PCM. Use svc infer, or sox's or arecord's -t raw."
            )
        held, is_first = held + data, False
        whole = len(held) // width * width
        samples, held = np.frombuffer(held[:whole], kind).reshape(-1, channels), held[whole:]
        if not (np.abs(samples) < 1e3 * scale).all():
            raise UserError(f"Standard input holds NaN or is not {encoding}. Give its encoding with --format.")
        has_caught_up = time.monotonic() >= start
        if has_caught_up and len(made := paced.push((samples.mean(1) / scale).astype(np.float32))):
            write(made)
    if not is_first and not has_caught_up:
        raise UserError("--catch-up dropped all of standard input. It is for a recorder, so leave it out.")
    write(paced.finish())
    if held:
        raise UserError("Standard input ended within a sample. Check --format and --channels.")
