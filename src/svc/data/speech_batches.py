"""Batches of whole utterances of like length, each a pure function of the seed and the step."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from svc.config import Config
from svc.data.batches import Batch, BatchSampler, Example, Window, collate, draw_start

_ROUND_STEPS = 16  # so many steps' examples are drawn together and sorted by length
_PAD_FRAMES, _PAD_TOKENS = 16, 8  # few distinct shapes, since convolution libraries plan for each


class SpeechSampler(BatchSampler):
    """Draws whole utterances of similar length. With `fixed_shape`, every batch is padded to the longest of all.

    Speakers are drawn equally often, and so are a speaker's clips.
    """

    def __init__(self, examples: Sequence[Example], config: Config, fixed_shape: bool = False) -> None:
        super().__init__(examples, config)
        self._fixed_shape = self._shape(examples) if fixed_shape else None

    def _shares(self) -> np.ndarray:
        return np.ones(len(self.examples))

    def draw(self, step: int, size: int) -> list[Window]:
        train = self.config.train
        number, turn = divmod(step, _ROUND_STEPS)
        random = np.random.default_rng([train.seed, number, _ROUND_STEPS])
        drawn = random.choice(len(self.examples), _ROUND_STEPS * size, p=self.chances)
        buckets = drawn[np.argsort(self.frames[drawn], kind="stable")].reshape(_ROUND_STEPS, size)
        chosen = buckets[random.permutation(_ROUND_STEPS)[turn]]
        random = np.random.default_rng([train.seed, step])
        windows = []
        for index in chosen:
            frames = int(self.frames[index])
            start = draw_start(random, frames, train.segment_frames)
            windows.append(Window(self.examples[index], 0, frames, range(start, start + train.segment_frames)))
        return windows

    def collate(self, windows: Sequence[Window]) -> Batch:
        frames, tokens = self._fixed_shape or self._shape([window.example for window in windows])
        return collate([window._replace(frames=frames) for window in windows], self.config, tokens)

    def _shape(self, examples: Sequence[Example]) -> tuple[int, int]:
        """Count the frames and tokens that hold any of the examples."""
        clips = [example.clip for example in examples]
        frames = max(self.config.train.segment_frames, *(clip.frames for clip in clips))
        tokens = max(clip.tokens for clip in clips)
        return frames + -frames % _PAD_FRAMES, tokens + -tokens % _PAD_TOKENS
