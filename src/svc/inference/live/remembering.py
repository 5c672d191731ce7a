"""A stream's networks, whose layers remember the frames before a window so that those are not computed again."""

from __future__ import annotations

import copy

import numpy as np
import torch
from torch import Tensor, nn

from svc.inference.synthesis import Synthesis
from svc.models.layers.convnext import ConvNeXt
from svc.models.vits import Vits


def can_remember(generator: Vits) -> bool:
    """Whether all of its layers are ConvNeXt's."""
    stacks = (
        getattr(generator.prior, "network", None),
        *generator.flow.shifts,
        getattr(generator.decoder, "network", None),
    )
    return all(isinstance(stack, ConvNeXt) for stack in stacks) and not len(generator.decoder.stages)


class _Memory:
    """Hands each layer its part of the past in turn, and collects the next window's."""

    def __init__(self, moved: int) -> None:
        self.moved = moved
        self.start(torch.zeros(0))

    def start(self, past: Tensor) -> None:
        self._past, self._read = past, 0
        self.kept: list[Tensor] = []

    def around(self, x: Tensor, reach: int) -> Tensor:
        """Lengthen `[frames, channels]` with the `reach` frames before, and as many copies of its last."""
        first, self._read = self._read, self._read + reach * x.shape[1]
        known = torch.cat([self._past[first : self._read].reshape(reach, -1), x, *[x[-1:]] * reach])
        self.kept.append(known[self.moved : self.moved + reach].flatten())
        return known


class _Stack(nn.Module):
    """Stands in for a `ConvNeXt` of the generator."""

    def __init__(self, network: ConvNeXt, speaker: Tensor, memory: _Memory) -> None:
        super().__init__()
        self.network, self._speaker, self._memory = network, speaker[:, :, 0], memory

    def forward(self, x: Tensor, condition: Tensor, _mask: Tensor) -> Tensor:
        return self.network.continued(x[0].T, condition[0].T, self._speaker, self._memory.around).T[None]


class RememberingSynthesis(nn.Module):
    """Does as `Synthesis` for windows that are each `moved` by so many frames. It also takes and gives their past."""

    def __init__(self, synthesis: Synthesis, moved: int) -> None:
        super().__init__()
        shared = {id(tensor): tensor for tensor in (*synthesis.parameters(), *synthesis.buffers())}
        self.synthesis, self._memory = copy.deepcopy(synthesis, shared), _Memory(moved)
        generator, self.past_size = self.synthesis.generator, 0
        for owner in (generator.prior, generator.flow.shifts, generator.decoder):
            for name, network in list(owner.named_children()):
                if isinstance(network, ConvNeXt) and name != "content":
                    setattr(owner, name, _Stack(network, synthesis.speaker, self._memory))
                    self.past_size += network.reach * network.input.out_features

    def extra_repr(self) -> str:
        return f"moved={self._memory.moved}"

    def no_past(self) -> np.ndarray:
        return np.zeros(self.past_size, np.float32)

    def forward(self, past: Tensor, *inputs: Tensor) -> Tensor:
        """Give the next window's `past`, joined to the samples."""
        self._memory.start(past)
        samples = self.synthesis(*inputs)
        kept = self._memory.kept
        self._memory.start(torch.zeros(0))
        return torch.cat([*kept, samples])
