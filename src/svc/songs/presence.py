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
_NEAR_SECONDS, _ENOUGH_NEARBY_SECONDS = 0.8, 0.1  # a word beside a phrase needs less

_QUIET_VERSE, _QUIET_LEVEL = 5.0, 0.25  # its level counts so many times, up to that
_MAYBE, _SURE = 0.3, 0.98  # chances of a person
_AUDIBLE, _AUDIBLE_IN_MIX = 0.08, 0.1
_CLOSURE_SECONDS = 0.08  # as in a consonant
_GAP_SECONDS = 0.8  # a shorter one is part of a phrase
_MARGIN_SECONDS = 0.04

_PHRASE_SECONDS = 1.0
_PHRASES_SHARE, _PHRASES_SECONDS, _WORDS_SHARE = 0.05, 4.0, 0.2  # a song has at least one of these


def sung_parts(vocal: Tags, song: Tags, forced: bool) -> np.ndarray:
    """Mark the phrases that somebody sings. If the user says that there is a voice, then less will do."""
    level = vocal.rms * levelling_gain(vocal.rms * (vocal.singing > 0.9)) / WORKING_RMS
    of_mix = vocal.rms / (np.resize(song.rms, len(vocal.rms)) + SILENT_RMS)
    # In a quiet verse the band is quiet too, and the singer is still much of the mix.
    level = np.maximum(
        level, np.minimum(_QUIET_VERSE * level, _QUIET_LEVEL) * (vocal.singing > _SURE) * (of_mix > _OF_MIX[1])
    )
    odds = np.log((vocal.singing + 1e-6) / (1 - vocal.singing + 1e-6))
    evidence = np.interp(odds, _ODDS, (0, 1)) * np.interp(of_mix, _OF_MIX, (0, 1)) * level.clip(0, 1) * PART_SECONDS
    may_be = (vocal.singing > _MAYBE) & (level > _AUDIBLE) & (of_mix > _AUDIBLE_IN_MIX)
    sounds, sung = stretches(_closed(may_be, _CLOSURE_SECONDS)), np.zeros(len(level), bool)
    for own in sounds:
        sung[own] = evidence[own].sum() > _ENOUGH_SECONDS
    is_near = widened(sung, round(_NEAR_SECONDS / PART_SECONDS))
    for own in sounds:
        sung[own] |= is_near[own].any() and (vocal.singing * level)[own].sum() * PART_SECONDS > _ENOUGH_NEARBY_SECONDS
    if forced and not sung.any():
        sung = (vocal.voice > 0.5) & (vocal.rms > _AUDIBLE * vocal.rms.max())
    return widened(_closed(sung, _GAP_SECONDS), round(_MARGIN_SECONDS / PART_SECONDS))


def is_instrumental(sung: np.ndarray) -> bool:
    """Whether what seems sung is so little, or so scattered, that instruments have only fooled the separator."""
    seconds = np.array([(own.stop - own.start) * PART_SECONDS for own in stretches(sung)])
    in_phrases, whole = seconds[seconds > _PHRASE_SECONDS].sum(), len(sung) * PART_SECONDS
    return bool(in_phrases < min(_PHRASES_SHARE * whole, _PHRASES_SECONDS) and sung.mean() < _WORDS_SHARE)


def _closed(marked: np.ndarray, seconds: float) -> np.ndarray:
    """Also mark the gaps that are up to so long."""
    reach = round(seconds / PART_SECONDS / 2)
    return narrowed(widened(np.pad(marked, reach + 1), reach), reach)[reach + 1 : -reach - 1]
