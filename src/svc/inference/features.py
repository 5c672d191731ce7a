"""What a source gives and the renderer takes."""

from __future__ import annotations

from typing import Iterable, NamedTuple, Sequence

import numpy as np

from svc.features.expression import CURVES

_AUDIBLE_RATIO = 0.05  # of the loudest frame: quieter pitch, such as hum in a pause, does not count


class Span(NamedTuple):
    """The content of frames `start` to `stop`, with some frames of context on each side."""

    content: np.ndarray  # [frames, width], context included
    first: int  # the frame that `content` begins with
    start: int
    stop: int

    @property
    def frames(self) -> slice:
        return slice(self.first, self.first + len(self.content))

    def trim(self, per_frame: np.ndarray) -> np.ndarray:
        """Drop the context from values for `frames`."""
        return per_frame[self.start - self.first : self.stop - self.first]


class SecondLine(NamedTuple):
    f0_hz: np.ndarray  # 0 where unvoiced
    share: np.ndarray  # of the power


class Features(NamedTuple):
    """What is sung or said, and how. Each curve has a value for every frame."""

    spans: Iterable[Span]  # the content, in order: an hour of it would not fit in memory. It may be read again
    f0_hz: np.ndarray  # gliding through unvoiced frames
    voiced: np.ndarray
    loudness: np.ndarray  # at the working level, as the networks are given it
    rms: np.ndarray  # the level that the result should have
    gain: float = 1.0  # from that level to the working level
    kept: slice = slice(None)  # the samples that belong in the result
    offset: int = 0  # the frames that came before these in a stream
    is_bottleneck: bool = False  # whether the content has been through the voice's content layers already
    expression: np.ndarray | None = None  # [2, frames]: effort and breathiness, as `Controls` has them
    flutter: np.ndarray | None = None  # as `find_flutter` gives it
    second: SecondLine | None = None  # which sings the same content at the same time
    singers: np.ndarray | None = None  # as `find_singers` numbers them, if each is to get a transposition of their own
    chord_lines: Sequence[Features] = ()  # which are sung at the same time, with content of their own
    band: np.ndarray | None = None  # the chroma of a band that the result will be mixed over

    def curves(self) -> tuple[np.ndarray, ...]:
        """List what `Renderer.controls` takes."""
        expression = np.zeros((CURVES, len(self.f0_hz))) if self.expression is None else self.expression
        return self.f0_hz, self.voiced, self.loudness, *expression

    def at_gain(self, gain: float) -> Features:
        """Ask for a result that is so many times under the working level."""
        lines = [line.at_gain(gain) for line in self.chord_lines]
        return self._replace(rms=self.rms * np.float32(self.gain / gain), gain=gain, chord_lines=lines)

    def audible(self) -> np.ndarray:
        return self.voiced & (self.rms > _AUDIBLE_RATIO * self.rms.max())

    def audible_hz(self) -> np.ndarray:
        return self.f0_hz[self.audible()]
