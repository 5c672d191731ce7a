"""How loud a recording is, frame by frame and as a whole."""

from __future__ import annotations

from functools import lru_cache
from typing import Iterable, Iterator, NamedTuple

import numpy as np

from svc.dsp.chunks import BLOCK_SAMPLES, chunks, regrouped
from svc.dsp.windows import hann, mirrored, sliding

WORKING_RMS = 0.08  # -22 dBFS: every recording is brought here before the networks see it
SOUNDING_RMS = WORKING_RMS / 10  # at that level, what is quieter is a pause
SILENT_RMS = 1e-5  # -100 dBFS, below the noise of a 16-bit file

_WINDOW_HOPS = 4
_ACTIVE_RANGE = 0.1  # frames more than 20 dB under the loud ones are pauses
_FOLLOW_FRAMES = 32
_CEILING = 0.99
_FOLLOW_SECONDS = 0.25  # in a stream
_MOST_BOOST = 4.0  # in following a level


class Meter:
    """The length and the peak of the blocks that have passed `through` it."""

    def __init__(self) -> None:
        self.samples = 0
        self.peak = 0.0

    def through(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for block in blocks:
            self.samples += len(block)
            self.peak = max(self.peak, float(np.abs(block).max(initial=0)))
            yield block


def frame_rms(samples: np.ndarray, hop: int) -> np.ndarray:
    """The level around each hop, under a Hann window of four hops, leaving out any DC offset."""
    frames = -(-len(samples) // hop)
    before = (_WINDOW_HOPS - 1) * hop // 2
    after = (frames + _WINDOW_HOPS - 1) * hop - len(samples) - before
    hops = mirrored(samples, before, after, repeats_edge=True).astype(np.float64).reshape(-1, hop)
    window = hann(_WINDOW_HOPS * hop, np.float64).reshape(_WINDOW_HOPS, hop)

    def average(x: np.ndarray) -> np.ndarray:
        parts = np.einsum("fh,wh->wf", x, window)
        return np.add.reduce([parts[i, i : i + frames] for i in range(_WINDOW_HOPS)]) / (window.size / 2)

    return np.sqrt(np.maximum(average(hops**2) - average(hops) ** 2, 0)).astype(np.float32)


def levelling_gain(rms: np.ndarray) -> float:
    """The gain that brings a recording's sounding frames to the working level; 1 for silence."""
    sounding = rms[rms > SILENT_RMS].astype(np.float64)
    if not len(sounding):
        return 1.0
    # The level that half the energy lies above: neither long pauses nor their noise move it.
    ordered = np.sort(sounding)
    energy = np.cumsum(ordered**2)
    loud = ordered[np.searchsorted(energy, energy[-1] / 2)]
    return float(WORKING_RMS / np.sqrt(np.mean(sounding[sounding >= loud * _ACTIVE_RANGE] ** 2)))


def around(values: np.ndarray, reach: int) -> np.ndarray:
    """Each value with `reach` neighbours on either side, `[frames, 2 * reach + 1]`; the ends repeat."""
    return sliding(values.take(np.arange(-reach, len(values) + reach), mode="clip"), 2 * reach + 1)


def widened(marked: np.ndarray, reach: int) -> np.ndarray:
    """Also mark what is within `reach` of a mark."""
    return around(marked, reach).max(1)


def narrowed(marked: np.ndarray, reach: int) -> np.ndarray:
    """Keep only the marks that have `reach` more on either side."""
    return around(marked, reach).min(1)


def stretches(marked: np.ndarray) -> list[slice]:
    """List each run of marks."""
    padded = np.concatenate([[False], marked, [False]])
    return [slice(*ends) for ends in (padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2)]


@lru_cache(maxsize=32)
def hann_weights(reach: int) -> np.ndarray:
    """A Hann window of `reach` values on either side. None is 0, and they add up to 1."""
    window = np.hanning(2 * reach + 3)[1:-1]
    window /= window.sum()
    window.flags.writeable = False
    return window


def smooth_rms(rms: np.ndarray, reach: int) -> np.ndarray:
    """The level under a Hann window of `reach` frames on either side."""
    return _hann_level(around(rms.astype(np.float64) ** 2, reach))


def smooth_rms_at(rms: np.ndarray, reach: int, frames: np.ndarray) -> np.ndarray:
    """`smooth_rms` for those frames alone."""
    return _hann_level(rms.take(frames[:, None] + np.arange(-reach, reach + 1), mode="clip").astype(np.float64) ** 2)


def _hann_level(powers: np.ndarray) -> np.ndarray:
    return np.sqrt(powers @ hann_weights(powers.shape[1] // 2)).astype(np.float32)


class Following(NamedTuple):
    """How a result takes its source's level."""

    frames: int = _FOLLOW_FRAMES  # that are averaged, each way
    share: float = 1.0  # of the difference in decibels
    most_boost: float = _MOST_BOOST

    @property
    def reach(self) -> int:
        """Count the frames each way that following a level and then limiting it depend on."""
        return self.frames + 16


USUAL_FOLLOWING = Following()


def follow_level(samples: np.ndarray, wanted_rms: np.ndarray, hop: int, how: Following = USUAL_FOLLOWING) -> np.ndarray:
    """Give whole frames of audio the slow dynamics of `wanted_rms`, and its silences.

    Only levels over some syllables are matched. Faster changes belong to the sounds of the new voice.
    """
    wanted, actual = (smooth_rms(rms, how.frames) for rms in (wanted_rms, frame_rms(samples, hop)))
    gain = np.minimum((wanted / (actual + 1e-10)) ** how.share, how.most_boost)
    return _scaled(samples, gain * (wanted_rms > SILENT_RMS), hop)


class LevelFollower:
    """Does what `follow_level` does, for a stream, from the past alone. The gain glides over each `block` of frames."""

    def __init__(self, block: int, frame_rate: float) -> None:
        self._block = block
        self._decay = np.exp(-block / frame_rate / _FOLLOW_SECONDS)
        self._powers = np.zeros(2)  # that is wanted, and that there is
        self._gain = 1.0

    def __call__(self, samples: np.ndarray, wanted_rms: np.ndarray, hop: int) -> np.ndarray:
        actual_rms = frame_rms(samples[: (self._block + _WINDOW_HOPS // 2) * hop], hop)
        powers = [np.square(rms[: self._block], dtype=float).sum() for rms in (wanted_rms, actual_rms)]
        self._powers = self._powers * self._decay + powers
        ends = [self._gain, min(_MOST_BOOST, np.sqrt((self._powers[0] + 1e-12) / (self._powers[1] + 1e-12)))]
        self._gain = ends[1]
        return keep_silences(
            samples * np.interp(np.arange(len(samples)), [0, self._block * hop], ends), wanted_rms, hop
        )


def keep_silences(samples: np.ndarray, wanted_rms: np.ndarray, hop: int) -> np.ndarray:
    """Silence the frames in which `wanted_rms` is silent."""
    sounds = wanted_rms > SILENT_RMS
    return samples.astype(np.float32) if sounds.all() else _scaled(samples, sounds.astype(float), hop)


def sounding_windows(blocks: Iterable[np.ndarray], window: int, hop: int, decibels: float) -> np.ndarray:
    """Mark the windows, centred on each multiple of `hop`, that are louder than `decibels` from the loudest."""
    edges = -(window // 2), window - window // 2
    totals: list[list[np.ndarray]] = [[np.zeros(max(0, -edge // hop + 1))] for edge in edges]  # energy up to each edge
    samples = 0
    total = 0.0
    for block in filter(len, blocks):
        running = total + np.cumsum(np.square(block, dtype=np.float64))
        for edge, found in zip(edges, totals):
            first = edge - samples - 1
            found.append(running[max(first, first % hop) :: hop].copy())
        samples = samples + len(block)
        total = running[-1]
    count = samples // hop + 1
    before, through = (np.concatenate([*found, np.full(count, total)])[:count] for found in totals)
    energy = through - before
    return energy > energy.max() * 10 ** (decibels / 10)


def limit_peaks(samples: np.ndarray, hop: int, ceiling: float = _CEILING) -> np.ndarray:
    """Turn down smoothly around any peak that would clip, in all channels alike. A new voice can be spikier."""
    allowed = ceiling / np.maximum(np.abs(samples).reshape(len(samples) // hop, -1).max(1), ceiling)
    if allowed.min() == 1:
        return samples.astype(np.float32, copy=False)
    # The minimum reaches a frame further than the average, to cover the interpolation between frames.
    return _scaled(samples, around(around(allowed, 4).min(1), 3).mean(1), hop)


def stream_rms(blocks: Iterable[np.ndarray], hop: int) -> np.ndarray:
    """`frame_rms` of a stream of any length."""
    return np.concatenate([part.trim(frame_rms(part.samples, hop)) for part in chunks(blocks, hop, 1000, 2)])


def limited(blocks: Iterable[np.ndarray], samples: int) -> Iterator[np.ndarray]:
    """Keep a stream of so many `samples` within full scale. Whatever is within it already is left as it is."""
    hop = 512
    pieces = chunks(blocks, hop, BLOCK_SAMPLES // hop, 8)
    within = (each._replace(samples=limit_peaks(each.samples, hop, 1.0)).own(hop) for each in pieces)
    return regrouped((block.clip(-1, 1) for block in within), samples)  # for the gain's rounding


def following(blocks: Iterable[np.ndarray], gains: np.ndarray, step: float) -> Iterator[np.ndarray]:
    """Scale `[samples, channels]` by `gains`, which are `[steps]` or `[steps, channels]`, gliding between steps."""
    gains, place = gains.reshape(len(gains), -1).astype(np.float32), 0
    for block in blocks:
        steps = (place + np.arange(len(block))) / step - 0.5
        first, place = min(max(0, int(place / step) - 1), len(gains) - 1), place + len(block)
        near = gains[first : int(place / step) + 2]
        if (near == near[0]).all():
            yield block * near[0]
        else:
            known = first + np.arange(len(near))
            yield block * np.array([np.interp(steps, known, each) for each in near.T], np.float32).T


def _scaled(samples: np.ndarray, frame_gain: np.ndarray, hop: int) -> np.ndarray:
    gain = np.interp(np.arange(len(samples)), (np.arange(len(frame_gain)) + 0.5) * hop, frame_gain)
    return (samples.T * gain).T.astype(np.float32)
