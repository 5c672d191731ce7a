"""Runs pieces of work two at a time, each on half of the CPU's threads.

Before each layer torch works on one thread alone. This way the other piece has the cores meanwhile.
"""

from __future__ import annotations

import threading
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import lru_cache
from typing import Callable, Iterator, Sequence, TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

_NAME = "svc-pair"


def in_pairs(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`map`, in inference mode, and at most three items ahead of its reader."""
    threads = torch.get_num_threads()

    def run(item: Item) -> Result:
        with torch.inference_mode():
            return work(item)

    if threads % 2 or len(items) < 2 or threading.current_thread().name.startswith(_NAME):
        yield from map(run, items)
        return
    coming: deque[Future[Result]] = deque()
    try:
        for item in items:
            coming.append(_workers(threads).submit(run, item))
            if len(coming) > 3:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
    finally:
        wait([future for future in coming if not future.cancel()])


@lru_cache(maxsize=None)
def _workers(threads: int) -> ThreadPoolExecutor:
    """They are kept, because so are each thread's plans for convolutions."""
    workers, both = ThreadPoolExecutor(2, _NAME), threading.Barrier(2)

    def halve(_: int) -> None:
        torch.get_num_threads()  # a thread's first call takes the count that was last set anywhere
        torch.set_num_threads(threads // 2)
        both.wait()

    list(workers.map(halve, range(2)))
    torch.set_num_threads(threads)
    return workers
