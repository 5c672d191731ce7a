"""An evaluation, as a table and as JSON."""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Sequence

from svc.evaluation.scores import MEASURES, ClipMetrics, Scores, Trial, summary
from svc.evaluation.trend import Curve, Verdict

VERSION = 1
MARK = "svc_eval"  # the key that holds it


@dataclass(frozen=True)
class Evaluation:
    """`result` scores the voice, `source` what it was given, and `real` the speaker's own recordings."""

    model: Path
    step: int | None
    sample_rate: int
    trials: Sequence[Trial]
    recordings: Sequence[ClipMetrics] | None  # None if the trials' sources are the real ones
    curves: Mapping[str, Curve]
    verdict: Verdict
    notes: Sequence[str]
    failed: Sequence[str]  # a sentence for each file that could not be read
    places: Sequence[Path] = ()  # the files and folders that those sentences may name

    def shared_notes(self) -> list[str]:
        """`notes` and `failed` for a file that is passed on: each path starts at the name of its place."""
        above = {str(place.parent) for place in self.places} - {".", os.sep}
        starts = "|".join(re.escape(folder + os.sep) for folder in sorted(above, key=len, reverse=True))
        return [re.sub(rf"(?<!\S)(?:{starts})", "", note) for note in (*self.notes, *self.failed)]

    @property
    def result(self) -> Scores:
        return summary([trial.result for trial in self.trials])

    @property
    def source(self) -> Scores:
        return summary([trial.source for trial in self.trials])

    @property
    def real(self) -> Scores:
        return self.source if self.recordings is None else summary(self.recordings)

    def columns(self) -> dict[str, Scores]:
        sources = {} if self.recordings is None else {"Sources": self.source}
        return {"This voice": self.result, "Real recordings": self.real, **sources}

    def table(self) -> str:
        columns = self.columns()
        rows = [["", *columns]] + [
            [measure.title, *(measure.shown(getattr(scores, name)) for scores in columns.values())]
            for name, measure in MEASURES.items()
        ]
        first, *widths = (max(map(len, column)) for column in zip(*rows))
        return "\n".join("   ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows)

    def json(self) -> str:
        clips = [
            {
                "name": trial.take.name,
                "speaker": trial.speaker,
                "text": trial.take.text,
                "semitones": trial.semitones,
                "source": _clip(trial.source),
                "result": _clip(trial.result),
            }
            for trial in self.trials
        ]
        tree = {
            MARK: VERSION,
            "model": self.model.name,
            "step": self.step,
            **{name: getattr(self, name)._asdict() for name in ("result", "real", "source")},
            "training": self.verdict._asdict(),
            "notes": self.shared_notes(),
            "clips": clips,
        }
        return json.dumps(tree, indent=2, allow_nan=False) + "\n"


def _clip(hearing: ClipMetrics) -> dict[str, Any]:
    return {"heard": hearing.heard, "language": hearing.language, **summary([hearing])._asdict()}
