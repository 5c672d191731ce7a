"""An evaluation as one HTML page. It has no script and loads nothing, and all that a user wrote is escaped."""

from __future__ import annotations

from html import escape
from typing import Mapping

import numpy as np

from svc.evaluation.drawing import Line, chart, player, spectrogram
from svc.evaluation.report import MARK, Evaluation
from svc.evaluation.scores import MEASURES, PITCH_RATE, ClipMetrics, Trial, summary
from svc.evaluation.trend import HELD_OUT, Curve

_MOST_POINTS = 150
_CHARTS = {
    "Error of the spectrum": {HELD_OUT: "held out", "train/mel": "training"},
    "What the input leaves unexplained (KL)": {"train/kl": ""},
    "The contest": {"train/adversarial": "voice", "train/discriminator": "discriminators"},
}
_POLICY = "default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'"
_STYLE = """
:root { color-scheme: light dark; --faint: #8884; --first: #2f7ed8; --second: #e8710a }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1040px; margin: 2em auto; padding: 0 1em }
h1, h3, p, li { overflow-wrap: anywhere }
h1 { font-size: 1.5em } h2 { margin-top: 1.6em } h3 { margin: 0 }
.verdict { font-size: 1.15em; border-left: 4px solid var(--first); padding-left: .7em }
.scroll { overflow-x: auto } table { border-collapse: collapse }
th, td { padding: .3em 1.4em .3em 0; text-align: right; border-bottom: 1px solid var(--faint) }
th:first-child, td:last-child { text-align: left } td:last-child, small { opacity: .75 }
section { border-top: 1px solid var(--faint); padding: 1em 0 }
.row { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(290px, 100%), 1fr)); gap: 0 1.2em }
figure, p { margin: .4em 0 } img, audio, svg { display: block; width: 100% }
img { height: 170px; margin-bottom: .4em } audio { height: 36px }
svg text { font-size: 11px; fill: currentColor } svg path { fill: none; stroke: currentColor; stroke-linecap: round }
svg .grid { color: var(--faint) } figcaption span { margin-left: .6em; font-weight: 600 }
.line0 { color: var(--first); stroke-width: 3 } .line1 { color: var(--second); stroke-width: 1.4 }
"""


def page(evaluation: Evaluation) -> str:
    title = escape(", ".join(dict.fromkeys(trial.speaker for trial in evaluation.trials)))
    step = "" if evaluation.step is None else f", at step {evaluation.step:,}"
    notes = "".join(f"<li>{escape(note)}</li>" for note in evaluation.shared_notes())
    parts = [
        f'<!doctype html><!-- {MARK} --><html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}: svc eval</title><style>{_STYLE}</style></head><body>",
        f"<h1>{title}</h1><p><small>{escape(evaluation.model.name)}{step}</small></p>",
        f'<p class="verdict">{escape(evaluation.verdict.sentence)}</p>',
        _table(evaluation),
        f"<ul>{notes}</ul>" if notes else "",
        _curves(evaluation.curves),
        "<h2>Clips</h2>",
        *(_clip(trial, evaluation.sample_rate) for trial in evaluation.trials),
        "</body></html>",
    ]
    return "\n".join(parts).encode("utf-8", "backslashreplace").decode()  # a file's name need not be text


def _table(evaluation: Evaluation) -> str:
    columns = evaluation.columns()
    rows = [f"<td></td>{''.join(f'<th>{title}</th>' for title in columns)}<td></td>"]
    for name, measure in MEASURES.items():
        cells = "".join(f"<td>{measure.shown(getattr(scores, name))}</td>" for scores in columns.values())
        rows.append(f"<th>{measure.title}</th>{cells}<td>{escape(measure.meaning)}</td>")
    return f'<div class="scroll"><table>{"".join(f"<tr>{row}</tr>" for row in rows)}</table></div>'


def _curves(curves: Mapping[str, Curve]) -> str:
    charts = []
    for title, labels in _CHARTS.items():
        if lines := [Line(label, *map(_thinned, curves[name])) for name, label in labels.items() if name in curves]:
            charts.append(chart(title, "step", lines, 330, skip=0.04))
    return f'<h2>Training</h2><div class="row">{"".join(charts)}</div>' if charts else ""


def _thinned(values: np.ndarray) -> np.ndarray:
    return np.array([part.mean() for part in np.array_split(values, min(len(values), _MOST_POINTS))])


def _clip(trial: Trial, sample_rate: int) -> str:
    take, semitones = trial.take, trial.semitones
    moved = f", moved {semitones:+.1f} semitones" if semitones else ""
    sides = _side("Source", trial.source, sample_rate) + _side(f"As {trial.speaker}{moved}", trial.result, sample_rate)
    asked = _pitch("source" if semitones is None else "asked for", trial.source.f0_hz * 2 ** ((semitones or 0) / 12))
    pitch = chart("Pitch, Hz", "s", [asked, _pitch("result", trial.result.f0_hz)], 1040)
    text = f'<p dir="auto">{escape(take.text)}</p>' if take.text else ""
    return f'<section><h3>{escape(take.name)}</h3>{text}<div class="row">{sides}</div>{pitch}</section>'


def _side(label: str, hearing: ClipMetrics, sample_rate: int) -> str:
    scores = summary([hearing])._asdict()
    figures = ", ".join(
        f"{measure.title.lower()} {measure.shown(scores[name])}"
        for name, measure in MEASURES.items()
        if name != "median_cents" and scores[name] is not None
    )
    return (
        f"<figure><figcaption>{escape(label)}</figcaption>"
        f"{spectrogram(hearing.samples, sample_rate, f'Spectrogram: {label}')}"
        f"{player(hearing.samples, sample_rate, label)}"
        f"<p>Heard: <q>{escape(hearing.heard)}</q></p><small>{figures}</small></figure>"
    )


def _pitch(label: str, f0_hz: np.ndarray) -> Line:
    return Line(label, np.arange(len(f0_hz)) / PITCH_RATE, np.where(f0_hz > 0, f0_hz, np.nan))
