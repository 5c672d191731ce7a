"""Reads batches while a GPU is busy with the ones before."""

from __future__ import annotations

from collections import deque
from concurrent.futures import ThreadPoolExecutor
from typing import Generator, Iterator

import torch

from svc.data.batches import Batch

_AHEAD = 2


def prefetched(batches: Iterator[Batch], device: torch.device) -> Generator[Batch, None, None]:
    """`batches` is endless. For CUDA they are pinned, so that copying them does not hold up the host."""

    def read() -> Batch:
        batch = next(batches)
        if device.type != "cuda":
            return batch
        with torch.cuda.device(device):  # or a new thread would start up GPU 0
            return Batch(*(field.pin_memory() for field in batch))

    with ThreadPoolExecutor(1, "batches") as reader:
        coming = deque(reader.submit(read) for _ in range(_AHEAD))
        while True:
            coming.append(reader.submit(read))
            yield coming.popleft().result()
