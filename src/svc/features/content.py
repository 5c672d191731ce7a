"""The content features of a whole recording, computed a piece at a time."""

from __future__ import annotations

import tempfile
from contextlib import suppress
from typing import Iterable, Iterator, NamedTuple

import numpy as np
from safetensors.numpy import load_file

from svc.config import Config
from svc.config.bases import Base
from svc.dsp.level import SOUNDING_RMS
from svc.features.encoders import ContentEncoder
from svc.features.preprocessors import preprocessor_for
from svc.utils.files import no_temporary_room

_BYTES_IN_MEMORY = 32 << 20  # about five minutes


class Piece(NamedTuple):
    samples: np.ndarray  # at the working level
    own: slice = slice(None)  # those that are not context, shared with a neighbouring piece


def usual_mean_of(base: Base) -> np.ndarray | None:
    """Read the mean content of many voices, for a base model whose recordings each had their own subtracted.

    Its voices convert better with this one, which does not change with what else is in a file.
    """
    return load_file(base.mean_path)["mean"] if base.mean_path.exists() else None


class RecordingContent:
    """Gives each piece's features, less `content.centring` of a mean: the `usual_mean`, or else the recording's own.

    All of `pieces` are encoded at once, and wait in a temporary file.
    """

    def __init__(
        self, config: Config, encoder: ContentEncoder, pieces: Iterable[Piece], usual_mean: np.ndarray | None = None
    ) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._ends = [0]  # of each piece in the file
        preprocessor, total, weight = preprocessor_for(config), np.zeros(encoder.width), 1e-12
        for piece in pieces:
            content = preprocessor.content_of(piece.samples, encoder)
            with no_temporary_room():
                self._ends.append(self._ends[-1] + self._file.write(content.tobytes()))
                self._file.flush()
            if config.content.centring and usual_mean is None:
                weights = _sounding(piece, len(content))
                total += weights @ content
                weight += weights.sum()
        mean = total / weight if usual_mean is None else usual_mean
        self._centre = (config.content.centring * mean).astype(np.float32)

    def __iter__(self) -> Iterator[np.ndarray]:
        """Yield the features of each piece, `[content frames, width]`."""
        for start, stop in zip(self._ends, self._ends[1:]):
            self._file.seek(start)
            yield np.frombuffer(self._file.read(stop - start), np.float32).reshape(-1, len(self._centre)) - self._centre

    def close(self) -> None:
        with suppress(OSError):  # on a full disk it tries the failed write again
            self._file.close()

    __del__ = close


def _sounding(piece: Piece, rows: int) -> np.ndarray:
    """Weigh a piece's rows of features for the mean. Neither its pauses nor its context count."""
    samples, own = piece
    power = np.array([part.var() for part in np.array_split(samples, rows)])
    first, stop = (round(place * rows / len(samples)) for place in own.indices(len(samples))[:2])
    return np.pad(np.clip(power / SOUNDING_RMS**2, 1e-6, 1)[first:stop], (first, rows - stop))
