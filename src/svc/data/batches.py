"""Training batches, each a pure function of the seed and the step.

That is what makes resuming exact: there is no loader state to save.
"""

from __future__ import annotations

import itertools
from typing import Iterator, NamedTuple, Sequence

import numpy as np
import torch
from torch import Tensor

from svc.config import Config
from svc.data.cache import Clip, unpack_audio
from svc.dsp.level import smooth_rms_at
from svc.dsp.pitch import frame_phase
from svc.features import expression
from svc.models.types import Controls

_ALL = slice(None)
_LOUDER_SHARE = 1 / 3  # of `quieter_db`: the loudest window is this much above the working level
_PLAIN_CHANCE = 0.15  # a text has no expression, so a voice must do without it too
_ROUND_STEPS = 16  # so many steps' utterances are drawn together and sorted by length
_PAD_FRAMES, _PAD_TOKENS = 16, 8  # few distinct shapes, since convolution libraries plan for each


class Batch(NamedTuple):
    """Windows of clips. Those past a clip's end are padded, and 0 in `mask`."""

    audio: Tensor  # [batch, frames * hop]
    content: Tensor  # [batch, frames, width]; for text, [batch, tokens, 3]: id, duration, and 0 for padding
    f0_hz: Tensor  # [batch, frames], as are the next six
    phase: Tensor
    voiced: Tensor
    rms: Tensor
    effort: Tensor
    breathiness: Tensor
    mask: Tensor
    speaker: Tensor  # [batch]
    segment: Tensor  # [batch, segment frames]: the frames to decode
    segment_audio: Tensor  # [batch, segment frames * hop]
    bandwidth: Tensor  # [batch]: the share of the band that the clip has

    def controls(self) -> Controls:
        return Controls(self.f0_hz, self.phase, self.f0_hz, self.voiced, self.rms, self.effort, self.breathiness)

    def split(self, parts: int) -> list[Batch]:
        return [Batch(*fields) for fields in zip(*(field.chunk(parts) for field in self))]


class Example(NamedTuple):
    clip: Clip
    speaker: int
    habit: expression.Habit = expression.Habit()  # the speaker's


def examples_of(clips: Sequence[Clip], speaker: int) -> list[Example]:
    habit = expression.Habit()
    for clip in clips:
        pitch = clip.open().pitch
        habit = habit.heard(pitch[3:], pitch[1], pitch[2])
    return [Example(clip, speaker, habit) for clip in clips]


class Window(NamedTuple):
    """Which part of an example goes into a batch. `segment` counts from `start`."""

    example: Example
    start: int
    frames: int
    segment: range
    gain: float = 1.0
    copy: int = 0  # which augmented copy gives the content; 0 for the clip itself
    is_plain: bool = False  # whether the expression is withheld


def collate(windows: Sequence[Window], config: Config, tokens: int = 0) -> Batch:
    """Read windows of one length into a batch. Texts are padded to `tokens`."""
    rows = [_read(window, config, tokens) for window in windows]
    return Batch(*(torch.from_numpy(np.stack(field)) for field in zip(*rows)))


def _read(window: Window, config: Config, tokens: int) -> tuple[np.ndarray, ...]:
    hop = config.audio.hop
    clip = window.example.clip
    segment = window.segment
    gain = np.float32(window.gain)
    arrays = clip.open()
    wanted = np.arange(window.start, window.start + window.frames)
    frames = np.minimum(wanted, clip.frames - 1)
    mask = (wanted < clip.frames).astype(np.float32)
    audio = unpack_audio(arrays.audio[window.start * hop : (window.start + window.frames) * hop]) * gain
    if len(audio) < window.frames * hop:
        audio = np.pad(audio, (0, window.frames * hop - len(audio)))
    f0_hz, voiced = arrays.pitch[:2, frames]
    rms = smooth_rms_at(arrays.pitch[2], config.model.loudness_frames, frames)
    first = max(0, frames[0] - expression.REACH)
    near = arrays.pitch[:, first : frames[-1] + expression.REACH + 1]
    distances = window.example.habit.distances(near[3:], near[1], near[2])[:, frames - first]
    width = arrays.content.shape[1] // (1 + config.data.disguises)
    return (
        audio,
        clip.batch_content(arrays.content[:, window.copy * width :][:, :width], frames, tokens, config),
        f0_hz,
        frame_phase(f0_hz, config.phase_rate),
        voiced * mask,
        rms * mask * gain,
        *(distances * mask * (not window.is_plain)),
        mask,
        np.array(window.example.speaker, np.int64),
        np.array(segment, np.int64),
        audio[segment.start * hop : segment.stop * hop],
        np.array(clip.bandwidth, np.float32),
    )


def draw_start(random: np.random.Generator, frames: int, wanted: int) -> int:
    """Draw where a window starts. Overshooting and clamping gives a clip's first and last sounds a fairer share."""
    room = max(0, frames - wanted)
    overshoot = wanted // 4
    return int(np.clip(random.integers(-overshoot, room + overshoot + 1), 0, room))


class BatchSampler:
    """Draws windows of one length, so that batches have one shape even without `fixed_shape`.

    Speakers are drawn equally often, and a speaker's clips in proportion to their length.
    """

    def __init__(self, examples: Sequence[Example], config: Config, fixed_shape: bool = False) -> None:
        self.examples = examples
        self.config = config
        self.frames = np.array([example.clip.frames for example in examples])
        speakers = np.array([example.speaker for example in examples])
        shares = self._shares()
        chances = shares / np.bincount(speakers, shares)[speakers]
        self.chances = chances / chances.sum()

    def _shares(self) -> np.ndarray:
        """Weigh each clip against the others of its speaker."""
        return self.frames

    def batches(self, first_step: int, steps_each: int = 1, share: slice = _ALL) -> Iterator[Batch]:
        """Yield endless batches, each a `share` of the examples of `steps_each` steps. A loader may read ahead."""
        size = self.config.train.step_size
        for first in itertools.count(first_step, steps_each):
            steps = range(first, first + steps_each)
            yield self.collate([window for step in steps for window in self.draw(step, size)[share]])

    def collate(self, windows: Sequence[Window]) -> Batch:
        return collate(windows, self.config)

    def draw(self, step: int, size: int) -> list[Window]:
        train = self.config.train
        random = np.random.default_rng([train.seed, step])
        windows = []
        for index in random.choice(len(self.examples), size, p=self.chances):
            frames = self.examples[index].clip.frames
            start = draw_start(random, frames, train.window_frames)
            offset = int(random.integers(max(0, min(frames, train.window_frames) - train.segment_frames) + 1))
            gain = 10 ** (train.quieter_db * random.uniform(-1, _LOUDER_SHARE) / 20)
            segment = range(offset, offset + train.segment_frames)
            copy = int(random.integers(1 + self.config.data.disguises))
            is_plain = self.config.model.expression and random.random() < _PLAIN_CHANCE
            windows.append(Window(self.examples[index], start, train.window_frames, segment, gain, copy, is_plain))
        return windows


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
