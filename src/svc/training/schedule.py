"""A run's usual budget, and what its progress means for the next step."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from svc.checkpoint.model_file import TrainingState
from svc.config.schema import TrainConfig
from svc.data.prepared import ENOUGH_SECONDS_FROM_BASE

# Seconds of audio, and the steps that make the best of so much. Fewer overfit a little audio less.
_FINE_TUNING_STEPS = {10: 200, 60: 450, 600: 1400, 3600: 2800}
_QUICK_STEPS = {10: 100, 60: 190, 600: 1400, 3600: 4000}  # with half the batch, so that long recordings need more
_LOWEST_RATE_SCALE = 0.25
_STEPS_FROM_NOTHING = {60: 1500, 600: 5000, 3600: 15000}


class Plan(NamedTuple):
    generator_rate: float
    discriminator_rate: float
    adversarial_weight: float  # 0 until the discriminators join


def usual_steps(seconds: float, fine_tuning: bool, quick: bool = False) -> int:
    """The budget for so much audio, when none is set. It is in steps, so a slow machine gives the same voice."""
    table = (_QUICK_STEPS if quick else _FINE_TUNING_STEPS) if fine_tuning else _STEPS_FROM_NOTHING
    return 10 * round(np.interp(math.log(seconds), np.log(list(table)), list(table.values())) / 10)


def rate_scale_for(seconds: float) -> float:
    """At the full rate, the base model would learn a few seconds of audio by heart, and forget the rest."""
    return float(np.clip(seconds / ENOUGH_SECONDS_FROM_BASE, _LOWEST_RATE_SCALE, 1))


def plan_step(state: TrainingState, train: TrainConfig) -> Plan:
    """Decay the rates over the budget by a cosine. The discriminators stay once they join, even if it grows."""
    done = state.done(train)
    if state.adversarial_since is None and done >= train.adversarial_start:
        state.adversarial_since = state.step

    def warmed(since: int | None) -> float:
        return 0.0 if since is None else min(1.0, (state.step - since + 1) / (train.warmup_steps + 1))

    remaining = 0.5 * (1 + math.cos(math.pi * done))
    rate = state.rate_scale * (
        train.final_learning_rate + (train.learning_rate - train.final_learning_rate) * remaining
    )
    joined = warmed(state.adversarial_since)
    fresh = warmed(state.optimizer_since)
    return Plan(rate * fresh, rate * min(fresh, joined), joined)
