"""Stops the building of a network whose settings ask for more than it may have."""

from __future__ import annotations

import threading
from contextlib import contextmanager
from typing import Iterator

from torch import Tensor, nn

from svc.errors import UserError

_LEAST_COST = 50_000  # countless small layers take time, if not memory


def cost_of(tensor: Tensor) -> int:
    return max(tensor.numel(), _LEAST_COST)


@contextmanager
def weight_budget(most: int, refusal: UserError) -> Iterator[None]:
    """Raise `refusal` once the layers that this thread builds cost more than `most`.

    A layer registers a weight before it fills it, so one that is too large never takes its memory.
    """
    spent = 0
    thread = threading.get_ident()

    def count(_: nn.Module, name: str, weight: Tensor) -> None:
        nonlocal spent
        if threading.get_ident() != thread:  # torch's hook is global
            return
        spent += 0 if name == "weight_v" else cost_of(weight)  # that one is a plain layer's, counted already
        if spent > most:
            raise refusal

    with nn.modules.module.register_module_parameter_registration_hook(count):
        yield
