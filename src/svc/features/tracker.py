"""The pitch tracker: a best path through each frame's candidates. docs/quality.md compares it with others."""

from __future__ import annotations

import math

import numpy as np
import soxr

from svc.dsp.level import around, narrowed, stretches, widened
from svc.features.periodicity import REACH_SECONDS, SAMPLE_RATE, Candidates, find_candidates

_VOICING_THRESHOLD = 0.45
_SILENCE_RATIO = 0.03
_JUMP_COST = 1.0  # per octave, at 100 frames a second
_VOICING_CHANGE_COST = 0.4
_STRAY_OCTAVES = 1.0
_SURE_STRENGTH = 0.8
_LONE_SHARE, _LONE_STRENGTH = 0.12, 0.9  # a whisper's formants ring for a moment, with no voice around
_WORD_SHARE, _WORD_HZ = 0.15, 400  # but the vowel of a lone word is much of the sound, and lower than those
_HISS_HZ, _HISS_SECONDS = 1200, 0.25  # a longer one may be a breathy whistle note

# What dies away after a louder sound may be its reverb, so it has to be ever more exactly periodic to count as a note.
_TAIL_SECONDS = 0.5
_TAIL_DB, _TAIL_THRESHOLDS = (12, 24), (0, 0.6)
_DYING_SECONDS, _DYING_RATIO = 0.1, 0.85

_MAINS_HZ = np.array([50, 60, 100, 120])
_HUM_RATIO, _HUM_PEAK = 0.1, 0.01  # either is quiet enough: of the loudest frame, or of full scale
_HUM_SECONDS = 0.2


def track_pitch(samples: np.ndarray, frames: int, frame_rate: float) -> np.ndarray:
    """Track the pitch in Hz at the middle of each frame of 16 kHz audio; 0 where it is unvoiced."""
    return _chosen(find_candidates(samples, (np.arange(frames) + 0.5) / frame_rate), frame_rate)


class MovingTracker:
    """Tracks a window that moves along a stream. Only the frames that new audio reaches get their candidates again."""

    def __init__(self, sample_rate: int, hop: int) -> None:
        self._sample_rate, self._hop, self._frame_rate = sample_rate, hop, sample_rate / hop
        self._reach = math.ceil(REACH_SECONDS * self._frame_rate)
        self._known: Candidates | None = None

    def __call__(self, window: np.ndarray, moved: int) -> np.ndarray:
        """Track the pitch of `window`, which has `moved` by so many frames since the last call."""
        frames = len(window) // self._hop
        kept = max(0, frames - moved - self._reach) if self._known else 0
        first = max(0, kept - self._reach)
        samples = soxr.resample(window[first * self._hop :], self._sample_rate, SAMPLE_RATE)
        found = find_candidates(samples, (np.arange(kept, frames) - first + 0.5) / self._frame_rate)
        if self._known:
            found = Candidates(*(np.concatenate([old[moved:][:kept], new]) for old, new in zip(self._known, found)))
        self._known = found
        return _chosen(found, self._frame_rate)


def _chosen(candidates: Candidates, frame_rate: float) -> np.ndarray:
    (hz, strength, peak), frames = candidates, len(candidates.peak)
    hz, strength = np.column_stack([np.zeros(frames), hz]), np.column_stack([_unvoiced(peak, frame_rate), strength])
    path = np.arange(frames), _best_path(hz, strength, frame_rate / 100)
    f0_hz = _without_hum(hz[path], peak, frame_rate)
    return _without_strays(f0_hz, strength[path], peak, round(frame_rate)).astype(np.float32)


def _unvoiced(peak: np.ndarray, frame_rate: float) -> np.ndarray:
    """The strength of having no pitch. Quiet is judged by the surrounding seconds, so a soft verse keeps its own."""
    relative = peak / (around(peak, round(frame_rate)).max(1) + 1e-12)
    silent = np.maximum(0, 2 - relative * (1 + _VOICING_THRESHOLD) / _SILENCE_RATIO)
    reach = round(_TAIL_SECONDS * frame_rate)
    fall_db = 20 * np.log10((around(peak, reach)[:, : reach + 1].max(1) + 1e-12) / (peak + 1e-12))
    reach = max(1, round(_DYING_SECONDS * frame_rate))
    levels = around(peak, 2 * reach)
    is_dying = levels[:, 3 * reach :].mean(1) < _DYING_RATIO * levels[:, reach : 2 * reach + 1].mean(1)
    is_dying &= levels[:, 2 * reach :].max(1) < 2 * levels[:, reach : 2 * reach + 1].mean(1)
    return _VOICING_THRESHOLD + np.maximum(silent, is_dying * np.interp(fall_db, _TAIL_DB, _TAIL_THRESHOLDS))


def _without_hum(f0_hz: np.ndarray, peak: np.ndarray, frame_rate: float) -> np.ndarray:
    """Unvoice quiet frames at the mains' frequency. A voice may pass through its octave, but does not stay there."""
    is_mains = np.abs(f0_hz[:, None] / _MAINS_HZ - 1) < 0.015
    if not is_mains.any():
        return f0_hz
    reach = round(_HUM_SECONDS * frame_rate / 2)
    stays = widened(narrowed(is_mains.any(1) | (f0_hz == 0), reach), reach)
    is_quiet = peak < max(_HUM_RATIO * peak.max(), _HUM_PEAK)
    return f0_hz * ~(is_quiet & (is_mains[:, :2].any(1) | stays))


def _without_strays(f0_hz: np.ndarray, strength: np.ndarray, peak: np.ndarray, reach: int) -> np.ndarray:
    """Unvoice doubtful stretches far from the pitch around them: a ringing consonant is not a high note."""
    f0_hz = f0_hz.copy()
    for own in stretches(f0_hz > 0):  # first, so that a hiss cannot make the vowel beside it the stray
        is_brief = own.stop - own.start < _HISS_SECONDS * reach
        is_high = f0_hz[own].max() > _HISS_HZ and np.median(f0_hz[own]) > _HISS_HZ  # the maximum is found sooner
        if is_brief and is_high and strength[own].mean() < _SURE_STRENGTH:
            f0_hz[own] = 0
    kept, octaves, weight = f0_hz.copy(), np.log2(np.maximum(f0_hz, 1)), peak * (f0_hz > 0) + 1e-12
    for own in stretches(f0_hz > 0):
        near = slice(max(0, own.start - reach), own.stop + reach)
        sureness, voiced_weight = strength[own].mean(), weight[near].sum()
        distance = octaves[own].mean() - (octaves[near] * weight[near]).sum() / voiced_weight
        if abs(distance) > _STRAY_OCTAVES and sureness < _SURE_STRENGTH:
            kept[own] = 0
        elif np.count_nonzero(f0_hz[near]) < _LONE_SHARE * reach and sureness < _LONE_STRENGTH:
            kept[own] *= voiced_weight > _WORD_SHARE * peak[near].sum() and np.median(f0_hz[own]) < _WORD_HZ
    return kept


def _best_path(hz: np.ndarray, strength: np.ndarray, cost_scale: float) -> np.ndarray:
    """Viterbi search over `[frames, choices]`, of which choice 0 is unvoiced."""
    octaves = np.log2(np.maximum(hz, 1))
    cost = _JUMP_COST * np.abs(octaves[1:, :, None] - octaves[:-1, None, :])
    cost[:, 0, 1:] = cost[:, 1:, 0] = _VOICING_CHANGE_COST
    gain = strength[1:, :, None] - cost * cost_scale
    score = strength[0]
    for options in gain:
        options += score
        score = np.maximum.reduce(options, 1)
    path = [int(score.argmax())]
    for origins in reversed(gain.argmax(2).tolist()):
        path.append(origins[path[-1]])
    return np.array(path[::-1])
