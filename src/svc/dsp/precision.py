"""Keeps spectra in float32 while the networks around them run in reduced precision."""

from __future__ import annotations

from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Iterator

import torch

from svc.utils.devices import cuda_tuning
from svc.utils.torch_compat import active_autocasts

_INSIDE = ContextVar("inside_full_precision", default=False)


def in_full_precision() -> bool:
    """Whether `full_precision` is active. Casts that autocast does not make, such as the IPU's, ask this."""
    return _INSIDE.get()


@contextmanager
def full_precision() -> Iterator[None]:
    """Switch off autocast and a GPU's TF32, whose error would bury everything 60 dB below a peak."""
    with ExitStack() as stack:
        stack.callback(_INSIDE.reset, _INSIDE.set(True))
        for device_type in active_autocasts():
            stack.enter_context(torch.autocast(device_type, enabled=False))
        if torch.cuda.is_initialized():
            stack.enter_context(cuda_tuning(tf32=False))
        yield
