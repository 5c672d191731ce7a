"""Says what would make a voice better, from its scores and how sure they are.

The training losses are no guide: the mel error rises while the discriminators make a voice more natural.
"""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, Sequence

import numpy as np

from svc.errors import option
from svc.evaluation.metrics import ClipMetrics, ScoredSample

FEWEST_CLIPS = 5

# For each measure, the least difference that counts, however many clips show it.
_GAP = {"similarity": 0.03, "naturalness": 0.15}
_CHANGE = {"similarity": 0.005, "naturalness": 0.03}


class Trend(NamedTuple):
    trend: Literal["improving", "level", "worsening", "unknown"]
    sentence: str


class Standing(NamedTuple):
    """Where a voice's run stands."""

    run_id: str
    step: int | None
    usual_steps: int | None  # the default budget for its recordings, if that is known


def verdict(clips: Sequence[ScoredSample], real: Sequence[ClipMetrics], standing: Standing, earlier: Any) -> Trend:
    """`real` are the speaker's own recordings, and `earlier` is the JSON of the last evaluation, or None."""
    if len(clips) < FEWEST_CLIPS:
        return Trend(
            "unknown",
            f"{len(clips)} clip{'s are' if len(clips) > 1 else ' is'} too few to judge a voice by. "
            f"Give {FEWEST_CLIPS} or more, best of other people, as {option('data')}.",
        )
    if changes := _changes(clips, standing, earlier):
        return _from_changes(changes, f"Since step {earlier['step']:,}")
    again = "To find out whether more training helps, train further and run this again: the two are then compared."
    if len(real) < FEWEST_CLIPS:
        return Trend("unknown", f"There are too few of the speaker's own recordings to compare with. {again}")
    behind = [name for name, least in _GAP.items() if _is_behind(name, least, clips, real)]
    if not behind:
        return Trend("level", "It scores about as well as the real recordings, so more training has little to gain.")
    finding = f"It is behind the real recordings in {' and '.join(behind)}"
    if not (standing.step and standing.usual_steps):
        return Trend("unknown", f"{finding}. {again}")
    if standing.step < 0.9 * standing.usual_steps:
        advice = f"{standing.step:,} of the {standing.usual_steps:,} steps that its recordings need. Train it further"
        return Trend("improving", f"{finding}, and has had {advice}.")
    return Trend("level", f"{finding}, after all the training that its recordings need. Add recordings, not time.")


def _values(name: str, clips: Sequence[ClipMetrics]) -> np.ndarray:
    return np.array([value for each in clips if (value := getattr(each, name)) is not None])


def _squared_error(values: np.ndarray) -> float:
    """Of their mean."""
    return float(values.var(ddof=1)) / len(values)


def _is_behind(name: str, least: float, clips: Sequence[ScoredSample], real: Sequence[ClipMetrics]) -> bool:
    ours, theirs = _values(name, [clip.result for clip in clips]), _values(name, real)
    if min(len(ours), len(theirs)) < FEWEST_CLIPS:
        return False
    return theirs.mean() - ours.mean() > max(least, 2 * (_squared_error(ours) + _squared_error(theirs)) ** 0.5)


def _changes(clips: Sequence[ScoredSample], standing: Standing, earlier: Any) -> dict[str, float] | None:
    """Each score's change on the same clips since an earlier step of the run; 0 if chance could explain it.

    A clip is the same if its source scores as it did. So changed references, which move the similarity, show too.
    """
    try:
        if not standing.run_id or earlier["run"] != standing.run_id or earlier["step"] >= standing.step:
            return None
        before = {(each["name"], each["speaker"]): each for each in earlier["clips"]}
        changes = {}
        for name, least in _CHANGE.items():
            differences = [
                getattr(clip.result, name) - old["result"][name]
                for clip in clips
                if (old := before.get((clip.sample.name, clip.speaker)))
                and old["source"][name] is not None
                and abs(old["source"][name] - getattr(clip.source, name)) < 1e-3
                and abs((old["semitones"] or 0) - (clip.semitones or 0)) < 0.5
            ]
            if len(differences) >= FEWEST_CLIPS:
                change = float(np.mean(differences))
                changes[name] = change * (abs(change) > max(least, 2 * _squared_error(np.array(differences)) ** 0.5))
        return changes
    except (KeyError, TypeError):  # there is none, or it is not whole
        return None


def _from_changes(changes: dict[str, float], since: str) -> Trend:
    moved = [f"{name} {'rose' if by > 0 else 'fell'} by {abs(by):.2g}" for name, by in changes.items() if by]
    finding = f"{since}, {' and '.join(moved) or 'no score has clearly changed'}"
    rose, fell = max(changes.values()) > 0, min(changes.values()) < 0
    if rose and not fell:
        return Trend("improving", f"{finding}: more training is still helping.")
    if fell and not rose:
        return Trend("worsening", f"{finding}: more training did harm. Add recordings, not time.")
    return Trend("level", f"{finding}: more training has stopped helping. Add recordings, not time.")
