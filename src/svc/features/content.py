"""The content features of a whole recording, computed a piece at a time."""

from __future__ import annotations

import tempfile
from contextlib import suppress
from typing import Iterable, Iterator, NamedTuple

import numpy as np

from svc.config import Config
from svc.dsp.level import SOUNDING_RMS
from svc.features.encoders import ContentEncoder
from svc.features.preprocessors import preprocessor_for
from svc.utils.files import no_temporary_room

_BYTES_IN_MEMORY = 32 << 20  # about five minutes


class Piece(NamedTuple):
    start: int  # its first frame, which identifies it
    samples: np.ndarray  # at the working level
    own: slice = slice(None)  # those that are not context, shared with a neighbouring piece


class RecordingContent:
    """Gives each piece's features, less `content.centring` of the whole recording's mean.

    That mean is mostly the singer and the room; pauses do not count towards it. To find it, all of `pieces` are
    encoded first, and kept in a temporary file until they are asked for.
    """

    def __init__(self, config: Config, encoder: ContentEncoder, pieces: Iterable[Piece]) -> None:
        self._preprocessor = preprocessor_for(config)
        self._encoder = encoder
        self._pieces = pieces
        self._centring = config.content.centring
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._spans: dict[int, tuple[int, int]] = {}  # of each piece in the file
        self._mean: np.ndarray | None = None

    def __call__(self, piece: Piece) -> np.ndarray:
        """Return the features of one of the pieces, `[content frames, width]`."""
        if not self._centring:
            return self._preprocessor.content_of(piece.samples, self._encoder)
        for _ in self.encode_all():
            pass
        assert self._mean is not None
        offset, size = self._spans[piece.start]
        self._file.seek(offset)
        content = np.frombuffer(self._file.read(size), np.float32).reshape(-1, self._encoder.width)
        return content - (self._centring * self._mean).astype(np.float32)

    def encode_all(self) -> Iterator[int]:
        """Store every piece's features and find their mean, if that is still to do. Yields each piece's length."""
        if not self._centring or self._mean is not None:
            return
        total = np.zeros(self._encoder.width)
        weight = 0.0
        for start, samples, own in self._pieces:
            content = self._preprocessor.content_of(samples, self._encoder)
            self._store(start, content)
            power = np.array([part.var() for part in np.array_split(samples, len(content))])
            first, stop = (round(place * len(content) / len(samples)) for place in own.indices(len(samples))[:2])
            weights = np.clip(power / SOUNDING_RMS**2, 1e-6, 1)[first:stop]
            total += weights @ content[first:stop]
            weight += weights.sum()
            yield len(samples[own])
        self._mean = total / weight

    def _store(self, start: int, content: np.ndarray) -> None:
        with no_temporary_room():
            self._spans[start] = self._file.tell(), self._file.write(content.tobytes())
            self._file.flush()

    def close(self) -> None:
        with suppress(OSError):  # on a full disk it tries the failed write again
            self._file.close()

    __del__ = close
