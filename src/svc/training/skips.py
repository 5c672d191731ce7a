"""Counts the updates that were skipped for a loss or a gradient that was not finite."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from svc.errors import UserError, option

GRADIENT = "the gradient"

_MOST_IN_A_ROW = 25  # float16 needs about 16 to find its loss scale


class _Update(NamedTuple):
    step: int
    names: list[str]
    finite: Tensor  # for each name


class Skips:
    """Reading a flag from a GPU makes the host wait, so the flags are read only when they can matter."""

    def __init__(self, precision: str) -> None:
        self.precision = precision
        self.count, self.in_a_row, self.culprit = 0, 0, ""  # as of the last `read`
        self._unread: list[_Update] = []

    def record(self, step: int, names: list[str], finite: Tensor) -> None:
        self._unread.append(_Update(step, names, finite))
        if self.in_a_row + len(self._unread) >= _MOST_IN_A_ROW:
            self.read()

    def read(self) -> None:
        updates, self._unread = self._unread, []
        flags = iter(torch.cat([update.finite for update in updates]).tolist() if updates else [])
        for update in updates:
            if culprits := [name for name in update.names if not next(flags)]:
                self.count, self.in_a_row, self.culprit = self.count + 1, self.in_a_row + 1, culprits[0]
            else:
                self.in_a_row = 0
            if self.in_a_row >= _MOST_IN_A_ROW:
                other_precision = "" if self.precision == "32" else f"{option('precision', '32')} or "
                raise UserError(
                    f"Training stopped at step {update.step}: {self.culprit} was not finite for {self.in_a_row} steps "
                    f"in a row. Checkpoints are unharmed. Resume with {other_precision}a lower train.learning_rate."
                )

    def summary(self) -> str:
        return f"Skipped {self.count} of the updates; in the last of them, {self.culprit} was not finite."

    def is_failing(self) -> bool:
        """Whether training may have diverged, so that its weights should not replace a good checkpoint.

        While float16 looks for its loss scale, only gradients overflow.
        """
        self.read()
        return self.in_a_row > 0 and not (self.precision == "16-mixed" and self.culprit == GRADIENT)
