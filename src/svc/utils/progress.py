"""Reports how far a job has come, and lets its caller cancel it.

A public call enters `reporting` once. The code beneath it opens a `Stage`, and needs no argument for either purpose.
"""

from __future__ import annotations

import sys
import threading
from contextlib import contextmanager
from contextvars import ContextVar
from operator import length_hint
from typing import Callable, Iterable, Iterator, NamedTuple, Optional, TypeVar

from tqdm import tqdm

from svc.errors import Cancelled, printable

Item = TypeVar("Item")
_LAYOUT = "{desc}: {percentage:3.0f}%|{bar}| {remaining} left{postfix}"


class Progress(NamedTuple):
    stage: str  # such as "Preparing", "Training", or the name of the file being converted
    fraction: float  # of that stage, from 0 to 1
    detail: str = ""


OnProgress = Optional[Callable[[Progress], None]]
Cancel = Optional[threading.Event]

_caller: ContextVar[tuple[OnProgress, Cancel]] = ContextVar("caller", default=(None, None))


@contextmanager
def reporting(progress: OnProgress, cancel: Cancel) -> Iterator[None]:
    """Send this thread's progress to a callback. With none, stages draw bars on standard error.

    A call within another keeps whichever of the two it does not give, so the outer caller can always cancel.
    """
    outer_progress, outer_cancel = _caller.get()
    token = _caller.set((outer_progress if progress is None else progress, cancel or outer_cancel))
    try:
        check_cancelled()
        yield
    finally:
        _caller.reset(token)


def is_watched() -> bool:
    """Whether the caller follows the progress itself, or may cancel."""
    return _caller.get() != (None, None)


def is_cancelled() -> bool:
    cancel = _caller.get()[1]
    return cancel is not None and cancel.is_set()


def check_cancelled() -> None:
    if is_cancelled():
        raise Cancelled


class Stage:
    """A part of a job with `total` units of work. Use it in a `with` block. One with no name is not shown."""

    def __init__(self, name: str, total: float = 1, done: float = 0) -> None:
        self.name, self.total, self.done = name, total, done
        self._callback = _caller.get()[0] if name else lambda _: None
        self._bar = tqdm(
            desc=printable(name),
            total=total,
            initial=done,
            bar_format=_LAYOUT,
            disable=self._callback is not None,
            leave=False,
            delay=1,
            smoothing=0,
            miniters=0,
            mininterval=0.5 if sys.stderr.isatty() else 30,  # so as not to flood a log file
        )

    def __enter__(self) -> Stage:
        self.show(self.done)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._bar.close()

    def show(self, done: float, detail: str = "") -> None:
        self.done = min(done, self.total)
        self._bar.set_postfix_str(detail, refresh=False)
        self._bar.update(self.done - self._bar.n)
        if self._callback:
            self._callback(Progress(self.name, self.done / self.total if self.total else 1.0, detail))

    def advance(self, units: float = 1) -> None:
        """Count work as done. Raises `Cancelled` if the caller has asked for that."""
        self.show(self.done + units)
        check_cancelled()

    def through(self, items: Iterable[Item], units: Callable[[Item], float] = lambda _: 1) -> Iterator[Item]:
        for item in items:
            yield item
            self.advance(units(item))


def each_of(name: str, items: Iterable[Item], count: int | None = None) -> Iterator[Item]:
    """Loop over `items` as a stage. A stream of them needs its `count`."""
    with Stage(name, length_hint(items) if count is None else count) as stage:
        yield from stage.through(items)
