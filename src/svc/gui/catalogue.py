"""What is known about each voice. The page asks often, so a voice is read again only when it has changed."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import svc
from svc.checkpoint.model_file import Speaker
from svc.checkpoint.runs import Run, find_model
from svc.dsp.notes import note_name
from svc.errors import UserError
from svc.training.schedule import usual_steps


class Entry(NamedTuple):
    info: svc.ModelInfo | None
    problem: str = ""  # why there is no info
    run_id: str = ""
    done: float | None = None  # the share of its budget, if it is a run that can be trained further
    usual_steps: int = 0  # of a further budget

    def facts(self) -> list[str]:
        if (info := self.info) is None:
            return []
        facts = ["Sings and speaks" if info.task == "convert" else f"Reads text in {info.language}"]
        facts += [f"Trained for {info.steps:,} step{'s' * (info.steps != 1)}"] if info.steps else []
        facts += [f"{_length(info.minutes)} of recordings"] if info.minutes else []
        facts += [f"{info.sample_rate / 1000:g} kHz", *["Has an index"] * info.has_index]
        return facts

    def speakers(self) -> list[dict[str, str]]:
        return [{"name": each.name, "range": _range(each)} for each in (self.info.speakers if self.info else ())]


def stamp(voice: Path) -> tuple[int, int]:
    """Changes whenever the voice does."""
    state = (Run(voice).newest() or voice).stat()
    return state.st_mtime_ns, state.st_ino


def entry(voice: Path) -> Entry:
    try:
        return _entry(voice, stamp(voice))
    except OSError as error:
        return Entry(None, f"{voice} cannot be opened: {error.strerror}. Check the file.")


@lru_cache(maxsize=1024)
def _entry(voice: Path, _: object) -> Entry:
    try:
        info = svc.info(voice)
        if not Run(voice).is_trained():
            return Entry(info)
        model = find_model(voice)
        done = model.state().done(model.info.config.train) if model.training else None
        usual = usual_steps(60 * (info.minutes or 1), True, model.info.config.train.quick_budget)
        return Entry(info, "", model.info.run_id, done, usual)
    except UserError as error:
        return Entry(None, str(error))


def _length(minutes: float) -> str:
    return f"{60 * minutes:.0f} s" if minutes < 1.5 else f"{minutes:.1f} minutes"


def _range(speaker: Speaker) -> str:
    return f"{note_name(speaker.low_hz)} to {note_name(speaker.high_hz)}" if speaker.low_hz and speaker.high_hz else ""
