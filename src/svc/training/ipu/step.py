"""The GAN step as one loss, which is all that a PopTorch graph can have."""

from __future__ import annotations

import copy
from contextlib import nullcontext
from typing import Any, Callable, ContextManager, Protocol, Sequence

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from svc.data.batches import Batch
from svc.dsp.precision import in_full_precision
from svc.training.objective import Objective, Terms, adversarial_terms, discriminator_loss

_CONVOLUTIONS = (F.conv1d, F.conv2d, F.conv_transpose1d, F.conv_transpose2d)
_PRODUCTS = (*_CONVOLUTIONS, F.linear, torch.matmul, Tensor.matmul, Tensor.__matmul__)


class HalfProducts(TorchFunctionMode):
    """Runs the networks' convolutions and matrix products in float16. Weights and all else stay float32.

    The casts are explicit, since torch's autocast does not know the IPU.
    """

    def __torch_function__(self, func: Callable, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func not in _PRODUCTS or in_full_precision():
            return func(*args, **kwargs)
        return func(*map(self.cast, args), **dict(zip(kwargs, map(self.cast, kwargs.values())))).float()

    @staticmethod
    def cast(value: Any) -> Any:
        return value.half() if isinstance(value, Tensor) else value


class Annotations(Protocol):
    """The annotations that the step makes: poptorch itself, or the audit's record of them."""

    def Block(self, user_id: str, ipu_id: int) -> ContextManager[Any]: ...

    def identity_loss(self, x: Tensor, reduction: str) -> Tensor: ...


class SingleLoss(nn.Module):
    """The sum of both networks' losses, cut so that each loss reaches only its own network.

    It holds a copy of `objective`. PopTorch swaps the class of whatever it wraps, after which a glance at one
    parameter copies all of them from the device.
    """

    def __init__(self, objective: Objective, annotations: Annotations, half: bool = False) -> None:
        super().__init__()
        self.objective = copy.deepcopy(objective)
        self.annotations = annotations
        self.half_products = half
        for buffer in self.buffers():
            buffer.data = buffer.clone(memory_format=torch.contiguous_format)  # PopTorch takes no strides
        self.train()

    def forward(self, fields: Sequence[Tensor], adversarial_weight: Tensor) -> Terms:
        """Compute the step on the `fields` of a `Batch`. Returns every loss, and their sum as `total`.

        `adversarial_weight` is `[batch]`, all alike. It is an input because a compiled graph cannot branch:
        until the discriminators join they run all the same, and it zeroes what comes of them.
        """
        objective = self.objective
        discriminators = objective.discriminator
        with HalfProducts() if self.half_products else nullcontext():
            with self._on_ipu(0, "generator"):
                terms, real, generated = objective.reconstruct(Batch(*fields))
            with self._on_ipu(1, "discriminator"):
                weight = adversarial_weight.mean()
                frozen = {name: parameter.detach() for name, parameter in discriminators.named_parameters()}
                on_real = discriminators(real)
                terms.update(adversarial_terms(on_real, functional_call(discriminators, frozen, (generated,))))
                generator = objective.generator_loss(terms, weight)
                discriminator = discriminator_loss(on_real, discriminators(generated.detached()))
                total = self.annotations.identity_loss(generator + weight.sign() * discriminator, reduction="mean")
        return {**terms, "generator": generator, "discriminator": discriminator, "total": total}

    def _on_ipu(self, number: int, name: str) -> ContextManager[Any]:
        return (
            self.annotations.Block(name, ipu_id=number) if self.objective.config.ipu.split_networks else nullcontext()
        )


def step_inputs(batch: Batch, adversarial_weight: float) -> tuple[tuple[Tensor, ...], Tensor]:
    return tuple(field.contiguous() for field in batch), torch.full((len(batch.speaker),), float(adversarial_weight))
