"""Finds where somebody sings in what a separator gave as the vocal. The rest is instruments that it let through."""

from __future__ import annotations

import numpy as np

from svc.dsp.level import SILENT_RMS, WORKING_RMS, levelling_gain, narrowed, stretches, widened
from svc.features.tags import PART_SECONDS, Tags

# What a separator lets through is brief, faint, a small share of the mix, and less surely a person.
# Each pair is the value at which a part counts for nothing, and that at which it counts in full.
_ODDS = 2.0, 6.0  # in nats
_OF_MIX = 0.1, 0.6
_ENOUGH_SECONDS = 0.2  # of such parts at the vocal's usual level, in a stretch of sound
_NEAR_SECONDS, _ENOUGH_NEARBY_SECONDS = 0.8, 0.03  # a word beside a phrase needs less

_MAYBE = 0.3  # the chance of a person
_AUDIBLE, _AUDIBLE_IN_MIX = 0.08, 0.1
_CLOSURE_SECONDS = 0.08  # as in a consonant
_GAP_SECONDS = 0.8  # a shorter one is part of a phrase
_MARGIN_SECONDS = 0.04


def sung_parts(vocal: Tags, song: Tags, forced: bool) -> np.ndarray:
    """Mark the phrases that somebody sings. If the user says that there is a voice, then less will do."""
    level = vocal.rms * levelling_gain(vocal.rms * (vocal.singing > 0.9)) / WORKING_RMS
    of_mix = vocal.rms / (np.resize(song.rms, len(vocal.rms)) + SILENT_RMS)
    odds = np.log((vocal.singing + 1e-6) / (1 - vocal.singing + 1e-6))
    evidence = np.interp(odds, _ODDS, (0, 1)) * np.interp(of_mix, _OF_MIX, (0, 1)) * level.clip(0, 1) * PART_SECONDS
    may_be = (vocal.singing > _MAYBE) & (level > _AUDIBLE) & (of_mix > _AUDIBLE_IN_MIX)
    sounds, sung = stretches(_closed(may_be, _CLOSURE_SECONDS)), np.zeros(len(level), bool)
    for own in sounds:
        sung[own] = evidence[own].sum() > _ENOUGH_SECONDS
    is_near = widened(sung, round(_NEAR_SECONDS / PART_SECONDS))
    for own in sounds:
        sung[own] |= is_near[own].any() and evidence[own].sum() > _ENOUGH_NEARBY_SECONDS
    if forced and not sung.any():
        sung = (vocal.voice > 0.5) & (vocal.rms > _AUDIBLE * vocal.rms.max())
    return widened(_closed(sung, _GAP_SECONDS), round(_MARGIN_SECONDS / PART_SECONDS))


def _closed(marked: np.ndarray, seconds: float) -> np.ndarray:
    """Also mark the gaps that are up to so long."""
    reach = round(seconds / PART_SECONDS / 2)
    return narrowed(widened(np.pad(marked, reach + 1), reach), reach)[reach + 1 : -reach - 1]
