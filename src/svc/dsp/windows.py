"""Cuts windows from arrays. A stream does this many times for each block, where NumPy's general helpers are slow."""

from __future__ import annotations

from functools import lru_cache

import numpy as np


def sliding(values: np.ndarray, size: int) -> np.ndarray:
    """View every run of `size` values along the last axis, as `[..., runs, size]`."""
    values = np.ascontiguousarray(values)
    shape = *values.shape[:-1], values.shape[-1] - size + 1, size
    view: np.ndarray = np.ndarray(shape, values.dtype, values, strides=(*values.strides, values.itemsize))
    view.flags.writeable = False
    return view


def mirrored(signal: np.ndarray, before: int, after: int, repeats_edge: bool = False) -> np.ndarray:
    """Pad a signal with its mirror image, as `np.pad` does with "reflect", or with "symmetric" if it `repeats_edge`."""
    return np.concatenate([signal[places] for places in _mirror_places(len(signal), before, after, repeats_edge)])


@lru_cache(maxsize=32)
def _mirror_places(length: int, before: int, after: int, repeats_edge: bool) -> tuple[np.ndarray | slice, ...]:
    period = max(1, 2 * length - 2 * (not repeats_edge))
    ends = np.arange(-before, 0) % period, np.arange(length, length + after) % period
    left, right = (np.minimum(places, period - repeats_edge - places) for places in ends)
    return left, slice(None), right


@lru_cache(maxsize=32)
def hann(size: int, dtype: type = np.float32) -> np.ndarray:
    """The periodic Hann window."""
    window: np.ndarray = np.hanning(size + 1)[:-1].astype(dtype)
    window.flags.writeable = False
    return window


def centred(windows: np.ndarray) -> np.ndarray:
    """Subtract each row's mean."""
    return windows - windows.sum(1, keepdims=True) / np.float32(windows.shape[1])
