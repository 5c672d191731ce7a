"""Makes further lines from a melody's features: the recording's own second line, harmonies, and a double."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from svc.dsp.level import smooth_rms
from svc.dsp.notes import harmonised
from svc.dsp.pitch import fill_gaps
from svc.features.preprocessors import interpolate_rows
from svc.inference.features import Features, Span

_SHARE_REACH = 2  # frames each way, over which a second line fades in and out
_HARMONY_GAIN = 0.7

# How a second performance differs, as a standard deviation and the seconds after which it has changed.
_LATE_SECONDS, _LATE_SPAN = 0.02, 0.4
_OFF_SEMITONES, _OFF_SPAN = 0.1, 0.3
_LOUDER_DB, _LOUDER_SPAN = 1.0, 0.5


def own_lines(features: Features) -> list[Features]:
    """List a source's lead and its other lines. A recording's second line has the lead's content, at its own level."""
    if features.second is None or not features.second.share.any():
        return [features, *features.chord_lines]
    f0_hz, share = features.second
    amplitude = smooth_rms(np.sqrt(share), _SHARE_REACH)
    second = features._replace(f0_hz=fill_gaps(f0_hz), voiced=f0_hz > 0)
    return [_scaled(features, np.sqrt(1 - amplitude**2)), _scaled(second, amplitude)]


def harmony_of(lead: Features, frame_rate: float, scale: list[int], tuning: float, steps: int) -> Features:
    f0_hz = harmonised(lead.f0_hz, lead.voiced, frame_rate, scale, tuning, steps)
    return _scaled(lead._replace(f0_hz=f0_hz), _HARMONY_GAIN)


def double_of(lead: Features, frame_rate: float, seed: int) -> Features:
    """Sing the lead again, now a little early and now late, and never quite on the same pitch."""
    random, frames = np.random.default_rng(seed), np.arange(len(lead.f0_hz))

    def drift(spread: float, seconds: float) -> np.ndarray:
        places = frames / (seconds * frame_rate)
        values = random.standard_normal(int(places[-1]) + 2).clip(-2, 2)
        return spread * np.interp(places, np.arange(len(values)), values)

    places = (frames - drift(_LATE_SECONDS * frame_rate, _LATE_SPAN)).clip(0, frames[-1])

    def moved(curve: np.ndarray) -> np.ndarray:
        return interpolate_rows(np.atleast_2d(curve).T.astype(np.float32), places).T.reshape(curve.shape)

    double = lead._replace(
        spans=_MovedSpans(lead, places),
        f0_hz=moved(lead.f0_hz) * 2 ** (drift(_OFF_SEMITONES, _OFF_SPAN) / 12),
        voiced=moved(lead.voiced) > 0.5,
        loudness=moved(lead.loudness),
        rms=moved(lead.rms),
        expression=None if lead.expression is None else moved(lead.expression),
    )
    return _scaled(double, 10 ** (drift(_LOUDER_DB, _LOUDER_SPAN) / 20))


def _scaled(features: Features, gain: np.ndarray | float) -> Features:
    loudness, rms = ((curve * gain).astype(np.float32) for curve in (features.loudness, features.rms))
    return features._replace(loudness=loudness, rms=rms, second=None)


class _MovedSpans:
    """Reads each frame's content at another place, which lies within its span's context."""

    def __init__(self, features: Features, places: np.ndarray) -> None:
        self._spans, self._places = features.spans, places

    def __iter__(self) -> Iterator[Span]:
        for span in self._spans:
            yield span._replace(content=interpolate_rows(span.content, self._places[span.frames] - span.first))
