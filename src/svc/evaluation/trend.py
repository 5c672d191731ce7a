"""A run's curves, and whether they say that more training would help."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from tensorboard.backend.event_processing import event_accumulator

HELD_OUT = "held_out/mel"

_LEAST_POINTS = 3
_SETTLING = 1.2  # the discriminators' arrival disturbs the error until this many times the step
_CLEAR_CHANGE = 0.01  # of the error, for twice the steps. Saves differ by about this much by chance


class Curve(NamedTuple):
    steps: np.ndarray
    values: np.ndarray


class Verdict(NamedTuple):
    trend: Literal["improving", "level", "worsening", "unknown"]
    sentence: str


def read_curves(folder: Path, last_step: int) -> dict[str, Curve]:
    """Up to `last_step`. Steps that a resumed run took again count once, and a file cut short as far as it goes."""
    if not folder.is_dir():
        return {}
    logging.getLogger("tensorboard").setLevel(logging.ERROR)
    events = event_accumulator.EventAccumulator(str(folder), {"scalars": 0, "images": 1, "audio": 1}).Reload()
    curves = {}
    for name in events.Tags()["scalars"]:
        points = [(at.step, at.value) for at in events.Scalars(name) if at.step <= last_step and np.isfinite(at.value)]
        if points:
            curves[name] = Curve(*map(np.array, zip(*points)))
    return curves


def judge_trend(held_out: Curve | None, adversarial_since: int | None) -> Verdict:
    """From the slope of the error against the logarithm of the step, over the second half of the run.

    The learning rate winds down, so the last few saves are alike whether or not a longer run would gain.
    """
    if held_out is None:
        return Verdict("unknown", "There are no held-out scores from training, so svc cannot tell if more would help.")
    steps, errors = held_out
    late = steps >= max(steps[-1] / 2, _SETTLING * (adversarial_since or 0))
    if late.sum() < _LEAST_POINTS:
        return Verdict("unknown", "The run is too short to tell whether more training helps, so it most likely does.")
    slope = np.polyfit(np.log2(steps[late]), np.log(errors[late].clip(1e-9)), 1)[0]
    change = abs(np.expm1(slope * np.log2(steps[-1] / steps[late][0])))
    since = f"since step {steps[late][0]:,}"
    if slope < -_CLEAR_CHANGE:
        return Verdict("improving", f"More training is still helping: the held-out error fell {change:.1%} {since}.")
    advice = "so add recordings instead of time"
    if slope > _CLEAR_CHANGE:
        return Verdict(
            "worsening", f"More training is not helping: the held-out error rose {change:.1%} {since}, {advice}."
        )
    return Verdict("level", f"More training has stopped helping: the held-out error has been level {since}, {advice}.")
