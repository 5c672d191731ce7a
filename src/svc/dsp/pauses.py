"""Cuts speech at the pauses between its sentences."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from svc.dsp.level import SILENT_RMS

_UNDER_PEAKS_DB, _LEAST_UNDER_PEAKS_DB, _OVER_FLOOR_DB = 34, 16, 6
_SURE_PAUSE_SECONDS = 0.8  # which always cuts
_MARGIN_SECONDS = 0.2  # of a pause, kept for the quiet sounds at the edges of words
_SHORTEST_SECONDS = 1.0  # of a part of a longer span


def sentence_spans(rms: np.ndarray, frame_rate: float, longest_seconds: float) -> list[tuple[int, int]]:
    """Find the first and last frame of each stretch of sound. One that is too long is cut at its longest pause."""
    heard = rms[rms > SILENT_RMS]
    if not len(heard):
        return []
    floor, peak = np.percentile(rms, 5), np.percentile(heard, 99)
    over_floor = min(floor * 10 ** (_OVER_FLOOR_DB / 20), peak / 10 ** (_LEAST_UNDER_PEAKS_DB / 20))
    sounds = np.flatnonzero(np.diff(np.pad(rms > max(peak / 10 ** (_UNDER_PEAKS_DB / 20), over_floor), 1)))
    pauses = sounds[1:-1].reshape(-1, 2)
    margin, shortest = round(_MARGIN_SECONDS * frame_rate), round(_SHORTEST_SECONDS * frame_rate)
    longest = max(3 * shortest, int(longest_seconds * frame_rate) - 2 * margin)

    def parts(first: int, last: int) -> Iterator[tuple[int, int]]:
        waiting = [(first, last)]
        while waiting:
            start, stop = waiting.pop()
            if stop - start <= longest:
                yield start, stop
                continue
            inner = pauses[
                np.searchsorted(pauses[:, 0], start + shortest) : np.searchsorted(pauses[:, 1], stop - shortest)
            ]
            quietest = (
                start + longest // 3 + int(rms[start + longest // 3 : min(start + longest, stop - shortest)].argmin())
            )
            end, begin = inner[np.diff(inner).argmax()].tolist() if len(inner) else (quietest, quietest)
            waiting += [(begin, stop), (start, end)]

    sure = pauses[np.diff(pauses)[:, 0] >= _SURE_PAUSE_SECONDS * frame_rate]
    spans = [
        span for whole in np.r_[sounds[0], sure.flatten(), sounds[-1]].reshape(-1, 2).tolist() for span in parts(*whole)
    ]
    middles = [0, *((one[1] + other[0]) // 2 for one, other in zip(spans, spans[1:])), len(rms)]
    return [
        (max(start - margin, low), min(stop + margin, high))
        for (start, stop), low, high in zip(spans, middles, middles[1:])
    ]
