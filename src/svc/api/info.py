"""Describes a model without running it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple, Sequence

from svc.api import arguments
from svc.checkpoint.model_file import Speaker
from svc.dsp.notes import note_name
from svc.importers.opening import open_model
from svc.importers.registry import importer_for

_MOST_NUMBERED = 20


class ModelInfo(NamedTuple):
    """What `svc info` shows. `str` gives its text."""

    path: Path
    format: str
    task: str  # "convert" or "speak"
    sample_rate: int
    speakers: Sequence[Speaker]  # none in base weights
    encoder: str | None  # this and the layer are for a model that converts
    encoder_layer: int | None
    language: str | None  # for a model that speaks
    steps: int | None  # None if the file does not say
    notes: Sequence[str]
    minutes: float | None = None  # of its recordings, if the file says
    base: str | None = None  # the base model that it was trained from
    has_index: bool = False

    def __str__(self) -> str:
        rows = {
            "Model": self.path,
            "Format": self.format,
            "Task": {"convert": "converts recordings", "speak": "reads text aloud"}[self.task],
            "Sample rate": f"{self.sample_rate} Hz",
            "Encoder": self.encoder and f"{self.encoder}, layer {self.encoder_layer}",
            "Index": "yes" if self.has_index else None,
            "Language": self.language,
            "Base model": self.base,
            "Recordings": None if self.minutes is None else f"{self.minutes:.1f} minutes",
            "Steps": "not recorded" if self.steps is None else self.steps,
            "Speakers": len(self.speakers) or "none; these are base weights, to train a voice from",
        }
        lines = [f"{label + ':':<13}{value}" for label, value in rows.items() if value is not None]
        if len(self.speakers) > _MOST_NUMBERED and all(
            x.name == str(n) and not x.median_hz for n, x in enumerate(self.speakers)
        ):
            return "\n".join([*lines, "  Numbered from 0, and often only 0 is trained (pitch range unknown)"])
        lines += [f"  {number}: {each.name} ({_pitch_range(each)})" for number, each in enumerate(self.speakers)]
        return "\n".join(lines)


def info(model: str | os.PathLike[str] | None = None, *, config: str | os.PathLike[str] | None = None) -> ModelInfo:
    """Describe any stored model, or base weights. It builds no network and downloads no encoder."""
    arguments.paths(model=model, config=config)
    opened = open_model(model, Path(config) if config else None, info_only=True)
    settings = opened.info.config
    speaks = settings.reads_text
    return ModelInfo(
        path=opened.path,
        format="svc checkpoint" if opened.training else importer_for(opened.path).name,
        task="speak" if speaks else "convert",
        sample_rate=settings.audio.sample_rate,
        speakers=opened.info.speakers,
        encoder=None if speaks else settings.content.encoder,
        encoder_layer=None if speaks else settings.content.layer,
        language=settings.text.spoken if speaks else None,
        steps=opened.steps,
        notes=opened.notes,
        minutes=(opened.training or {}).get("minutes"),
        base=opened.info.base or None,
        has_index=opened.read_index is not None,
    )


def _pitch_range(speaker: Speaker) -> str:
    if not (speaker.low_hz and speaker.median_hz and speaker.high_hz):
        return "pitch range unknown"
    return f"{_pitch(speaker.low_hz)} to {_pitch(speaker.high_hz)}, median {_pitch(speaker.median_hz)}"


def _pitch(hz: float) -> str:
    return f"{note_name(hz)} {hz:.0f} Hz"
