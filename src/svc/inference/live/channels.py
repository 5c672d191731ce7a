"""Finds the channels of a live input that have the sound. A microphone is often on an interface's second."""

from __future__ import annotations

import numpy as np

_MEMORY_SECONDS = 3.0
_FAINT, _HEARD = 0.01, 0.1  # of the loudest channel's power: left out below the first, and used fully from the second


class ChannelMixer:
    """Averages the channels that have lately been about as loud as the loudest. A change of weights glides."""

    def __init__(self, sample_rate: int) -> None:
        self._memory = _MEMORY_SECONDS * sample_rate
        self._powers: np.ndarray | float = 0.0
        self._weights: np.ndarray | None = None

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """Turn `[samples, channels]` into `[samples]`."""
        if samples.shape[1] == 1 or not len(samples):
            return samples[:, 0]
        self._powers = powers = self._powers * np.exp(-len(samples) / self._memory) + samples.var(0) * len(samples)
        weights = np.interp((powers + 1e-20) / (powers.max() + 1e-20), (_FAINT, _HEARD), (0, 1))
        before, self._weights = self._weights, weights / weights.sum()
        gliding = np.linspace(self._weights if before is None else before, self._weights, len(samples))
        return (samples * gliding).sum(1).astype(np.float32)
