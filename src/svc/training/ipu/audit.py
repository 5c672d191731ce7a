"""Checks a training step against PopTorch's rules and estimates its memory, with no SDK."""

from __future__ import annotations

from collections import Counter
from typing import Iterator, NamedTuple

import torch
from torch import Tensor

from svc.config import Config
from svc.data.batches import Batch
from svc.models.build import build_discriminator, build_generator
from svc.training.ipu.rules import REPEATED_INDEX
from svc.training.ipu.trace import Finding, Trace
from svc.training.objective import Objective

IPU_BYTES = 900e6  # of a Mk2, for code and data together

_SPEAKERS = 2
_FRAMES_PER_TOKEN = 4
_MOST_TRACED_FRAMES = 1024
_PIPELINE_DEPTH = 3  # micro-batches that the first of two IPUs has under way


class Memory(NamedTuple):
    """Bytes on one IPU, before code and scratch space."""

    weights: int
    gradients: int
    optimizer: int
    activations: int


class Audit(NamedTuple):
    findings: list[Finding]
    operations: int
    memory: dict[str, Memory]  # for each IPU of a replica, by what it holds


def audit(config: Config, content_width: int, half: bool) -> Audit:
    """Traces twice, on unlike batches and in both phases of training, since one graph must serve them all.

    A trace holds every tensor it sees, so a large batch is traced as two items, and its memory is extrapolated.
    """
    if config.reads_text:  # every utterance is padded to the longest
        longest = round(config.data.max_clip_seconds * config.audio.frame_rate)
        config = config.model_copy(update={"train": config.train.model_copy(update={"window_frames": longest})})
    wanted = config.train.batch_size
    size = wanted if wanted * config.train.window_frames <= _MOST_TRACED_FRAMES else min(wanted, 2)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        objective = Objective(config, build_generator(config, content_width, _SPEAKERS), build_discriminator(config))

        def trace(items: int, late: bool) -> Trace:
            return Trace(objective, half, _batch(config, content_width, items, padded=late), float(late))

        first, second = trace(size, False), trace(size, True)
        kept = first.kept_bytes
        if size < wanted:
            each = kept - trace(size - 1, False).kept_bytes
            kept = Counter({ipu: kept[ipu] + (wanted - size) * each[ipu] for ipu in kept})
    found = dict.fromkeys([*first.findings, *second.findings, *_difference(first, second)])
    # An index that repeats in only one of the batches does so by chance.
    in_both = set(first.findings) & set(second.findings)
    findings = [finding for finding in found if finding.problem != REPEATED_INDEX or finding in in_both]
    return Audit(findings, len(first.operations), _memory(objective, kept))


def _batch(config: Config, content_width: int, size: int, padded: bool) -> Batch:
    """If `padded`, neighbouring items differ in their length and in their segment."""
    train, hop = config.train, config.audio.hop
    frames, kept = train.window_frames, train.segment_frames
    odd = torch.arange(size).unsqueeze(1) % 2
    lengths = frames * (2 + odd) / 4 if padded else torch.full_like(odd, frames)
    mask = (torch.arange(frames) < lengths).float()
    audio = 0.1 * torch.randn(size, frames * hop) * mask.repeat_interleave(hop, 1)
    starts = (odd if padded else torch.ones_like(odd)) * (frames - kept)
    return Batch(
        audio=audio,
        content=_script(mask, content_width) if config.reads_text else torch.randn(size, frames, content_width),
        f0_hz=100 + 300 * torch.rand(size, frames),
        phase=torch.rand(size, frames),
        voiced=torch.rand(size, frames).round() * mask,
        rms=0.1 * torch.rand(size, frames) * mask,
        mask=mask,
        speaker=torch.arange(size) % _SPEAKERS,
        segment=starts + torch.arange(kept),
        segment_audio=audio.gather(1, starts * hop + torch.arange(kept * hop)),
    )


def _script(mask: Tensor, symbols: int) -> Tensor:
    used = mask[:, _FRAMES_PER_TOKEN - 1 :: _FRAMES_PER_TOKEN].long()
    return torch.stack([torch.randint(symbols, used.shape) * used, _FRAMES_PER_TOKEN * used, used], 2)


def _difference(first: Trace, second: Trace) -> Iterator[Finding]:
    """Only the first, since the rest follow from it."""
    for one, other in zip(first.operations, second.operations):
        if (one.place, one.name) != (other.place, other.name):
            extra = other if any(one[:2] == later[:2] for later in second.operations) else one
            yield Finding(extra.place, "runs on some steps only, but a graph cannot branch. Multiply by a 0 or 1 input")
        elif one.shapes != other.shapes:
            yield Finding(one.place, f"changes shape between steps, from {one.shapes} to {other.shapes}. Pad and mask")
        elif one.constants != other.constants:
            yield Finding(one.place, "uses a Python value that changes, which a graph would freeze. Make it an input")
        else:
            continue
        return


def _memory(objective: Objective, kept_bytes: Counter[int]) -> dict[str, Memory]:
    ipu = objective.config.ipu
    held = {"generator and discriminators": [objective.generator, objective.discriminator]}
    if ipu.split_networks:
        held = {"generator": [objective.generator], "discriminators": [objective.discriminator]}
    memory = {}
    for number, (name, networks) in enumerate(held.items()):
        weights = sum(4 * x.numel() for network in networks for x in network.parameters())
        tables = sum(4 * x.numel() for x in objective.buffers()) if number == 0 else 0
        activations = kept_bytes[number] * (_PIPELINE_DEPTH if ipu.pipeline and number == 0 else 1)
        memory[name] = Memory(weights + tables, weights, 2 * weights if ipu.optimizer_on_chip else 0, activations)
    return memory
