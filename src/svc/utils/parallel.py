"""Runs pieces of work two at a time, each on half of the CPU's threads.

Before each layer torch works on one thread alone. This way the other piece has the cores meanwhile.
"""

from __future__ import annotations

import itertools
import threading
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import lru_cache
from typing import Callable, Iterable, Iterator, TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

_NAME = "svc-parallel"


def parallel_map(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map `work` over `items` in inference mode, at most three items ahead of the reader."""
    threads, items = torch.get_num_threads(), iter(items)
    first = list(itertools.islice(items, 2))
    items = itertools.chain(first, items)

    def run(item: Item) -> Result:
        with torch.inference_mode():
            return work(item)

    if threads % 2 or len(first) < 2 or threading.current_thread().name.startswith(_NAME):
        yield from map(run, items)
        return
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(_workers(threads).submit(run, item))
            if len(pending) > 3:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        wait([future for future in pending if not future.cancel()])


@lru_cache(maxsize=None)
def _workers(threads: int) -> ThreadPoolExecutor:
    """Start two workers with half of `threads` each. They are kept, because each caches its convolution plans."""
    workers = ThreadPoolExecutor(2, _NAME)
    both = threading.Barrier(2)

    def halve(_: int) -> None:
        torch.get_num_threads()  # a thread's first call takes the count that was last set anywhere
        torch.set_num_threads(threads // 2)
        both.wait()

    try:
        list(workers.map(halve, range(2)))
    finally:
        torch.set_num_threads(threads)  # or the threads that the caller starts later would take the half
    return workers
