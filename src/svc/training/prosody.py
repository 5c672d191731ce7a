"""Adapts a reader's prosody to each speaker: their pitch range, rhythm and accent, from their transcribed clips."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from svc.config import Config
from svc.data.batches import Example
from svc.data.cache import Utterance
from svc.dsp.level import SOUNDING_RMS
from svc.models.layers.conditioning import scaled_pitch
from svc.models.priors.searched import whole_frames
from svc.models.reader import EncodedText
from svc.models.text_vits import CascadeTtsVits
from svc.training.adapter import content_loss, pitch_statistics, windows
from svc.training.stages import StageLoop, TrainingStage
from svc.utils.progress import each_of

_RHYTHM = TrainingStage("rhythm", "Learning the rhythm", 0.025)
_ACCENT = TrainingStage("accent", "Learning the accent", 0.025)
STAGES = _RHYTHM, _ACCENT

_MOST_FRAMES = 80_000  # of all speakers together
_FRAMES_PER_STEP = 250  # so that no frame is seen more than three times, and none is learned by heart
_RHYTHM_PASSES, _LEAST_STEPS = 8, 100
_TEXTS = 6  # in a step
_MARGIN_FRAMES = 4  # of the silence around a clip
_EDGE_TOKENS = 2  # at each end, which hold that silence
_LONGEST_RATIO = 5.0  # to the reader's duration. More is a pause that the text does not show


class _Aligned(NamedTuple):
    speaker: int
    text: EncodedText
    durations: Tensor  # [1, tokens], in the reader's frames
    frames: Tensor  # [frames, 2 * width]: the adapter's content with that timing, and the clip's
    pitch: Tensor  # of its voiced frames


def adapt_prosody(loop: StageLoop, generator: CascadeTtsVits, config: Config, examples: Sequence[Example]) -> None:
    """Train the reader's `speaker_table`, `rhythm` and `accent` afresh."""
    if not loop.is_due(_ACCENT):
        return
    reader, random = generator.reader, np.random.default_rng(config.train.seed)
    torch.set_rng_state(*loop.kept.setdefault("random", [torch.get_rng_state()]))  # resuming aligns them again, alike
    clips = []
    for example in each_of("Aligning", _chosen(examples, random)):
        loop.check_stop()
        clips.append(_aligned(generator, config, example))
    by_speaker = {clip.speaker: [each for each in clips if each.speaker == clip.speaker] for clip in clips}
    frames = {number: torch.cat([clip.frames for clip in own]) for number, own in by_speaker.items()}
    if loop.is_unbegun(_RHYTHM):
        ranges = reader.speaker_table.weight.data[:, :2]
        for number, own in by_speaker.items():
            ranges[number] = ranges.new_tensor(pitch_statistics(torch.cat([clip.pitch for clip in own])))
        reader.rhythm.start_quiet(0.0)
        reader.accent.start_quiet(0.0)
        wanted = torch.stack([clip.durations.sum() / whole_frames(clip.text.durations, 1).sum() for clip in clips])
        reader.rhythm.output.bias.data.fill_(wanted.median().log())

    def row(number: int) -> Tensor:
        return reader.speaker_table.weight[number].reshape(1, -1, 1)

    def rhythm_loss() -> Tensor:
        drawn = map(clips.__getitem__, random.integers(len(clips), size=_TEXTS))
        return torch.stack([_timing_loss(generator, clip, row(clip.speaker)) for clip in drawn]).mean()

    def accent_loss() -> Tensor:
        number = int(random.choice(list(frames)))
        read, content = windows(frames[number], random).chunk(2, 1)
        return content_loss(generator, reader.accented(read, row(number)), content)

    steps = max(_LEAST_STEPS, _RHYTHM_PASSES * len(clips) // _TEXTS)
    loop.optimise(_RHYTHM, reader.rhythm.parameters(), rhythm_loss, steps, random)
    steps = sum(map(len, frames.values())) // _FRAMES_PER_STEP + 1
    loop.optimise(_ACCENT, reader.accent.parameters(), accent_loss, steps, random)


def _chosen(examples: Sequence[Example], random: np.random.Generator) -> list[Example]:
    """Draw as many clips as fit in memory, with an equal room for each speaker."""
    left = dict.fromkeys((example.speaker for example in examples), 0.0)
    chosen = []
    for example in map(examples.__getitem__, random.permutation(len(examples))):
        if left[example.speaker] < _MOST_FRAMES / len(left):
            left[example.speaker] += example.clip.frames
            chosen.append(example)
    return chosen


@torch.no_grad()
def _aligned(generator: CascadeTtsVits, config: Config, example: Example) -> _Aligned:
    reader, clip = generator.reader, example.clip
    assert isinstance(clip, Utterance)
    arrays, device = clip.open(), reader.voice.device
    f0_hz, voiced, rms = np.array(arrays.pitch[:3])
    loud = np.flatnonzero(rms >= min(SOUNDING_RMS / 2, rms.max()))
    kept = np.arange(max(0, loud[0] - _MARGIN_FRAMES), min(clip.frames, loud[-1] + 1 + _MARGIN_FRAMES))
    kept = kept if len(kept) >= clip.tokens else np.arange(clip.frames)
    content = torch.from_numpy(clip.batch_content(arrays.content[:, : reader.width], kept, 0, config)).to(device)
    content = F.layer_norm(content, content.shape[1:])

    ids = torch.tensor([clip.ids], device=device)
    text = reader.encode(ids, config.infer.duration_noise * torch.randn(1, 2, clip.tokens, device=device))
    found = reader.align(text, content.T.unsqueeze(0), generator.bottleneck)
    durations = F.pad((found.cumsum(1) / reader.stretch).round(), (1, 0)).diff()
    inputs = reader.expand(text, durations, config.infer.noise_scale, lambda *shape: torch.randn(shape, device=device))
    read = reader.cross(reader.resample(inputs)).content[0].T
    frames = torch.cat([read[: len(content)], content[: len(read)]], 1).half()
    return _Aligned(example.speaker, text, durations, frames, scaled_pitch(torch.from_numpy(f0_hz[voiced > 0])))


def _timing_loss(generator: CascadeTtsVits, clip: _Aligned, speaker: Tensor) -> Tensor:
    """Poisson's loss, whose best guess is the mean, so that a sentence keeps its length. Rounding up adds a half."""
    inner = slice(_EDGE_TOKENS, -_EDGE_TOKENS)
    expected = generator.reader.timed(clip.text, speaker) + 0.5
    expected = expected + (1 - expected).clamp(min=0).detach()  # a token has a frame at least, and can still grow
    found = torch.minimum(clip.durations, _LONGEST_RATIO * (clip.text.durations + 1))
    return (expected - found * expected.log())[:, inner].mean()
