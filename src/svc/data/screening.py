"""Listens to training recordings for what would spoil a voice."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Iterable, Iterator, Mapping, NamedTuple

import numpy as np

from svc.audio.reading import AudioFile
from svc.dsp.level import SILENT_RMS
from svc.dsp.resample import resampled
from svc.features.tags import PART_SECONDS, tag
from svc.models.tagger import SAMPLE_RATE
from svc.utils import files

_VERSION = "t2"  # of the tagger, whose findings are cached
_HEAVY_NOISE_DB = -20
_HEAVY_REVERB_DB, _LONG_DECAY_SECONDS = -7, 0.5
_CLIPPED_SHARE = 1e-3
_FEWEST_FILES, _SHORTEST_SECONDS = 4, 1.0  # of voice, for a file's person to be told
_OTHER_PERSON = 0.4  # the cosine to the speaker's usual embedding


class Findings(NamedTuple):
    is_silent: bool
    has_band: bool
    may_have_band: bool
    has_voice: bool
    voice_seconds: float
    noise_db: float
    reverb_db: float
    decay_seconds: float
    clipped_share: float
    speaker: list[float]

    def faults(self) -> Iterator[str]:
        if self.may_have_band:
            yield "has accompaniment" if self.has_band else "may have accompaniment"
        if self.noise_db > _HEAVY_NOISE_DB:
            yield f"has heavy noise, about {max(0, -self.noise_db):.0f} dB under the voice"
        if self.reverb_db > _HEAVY_REVERB_DB and self.decay_seconds > _LONG_DECAY_SECONDS:
            yield "has heavy reverb"
        if self.clipped_share > _CLIPPED_SHARE:
            yield f"is clipped in {self.clipped_share:.1%} of its samples"


def screen(file: AudioFile, digest: str) -> Findings:
    """Listen to a recording, or read what was found before. `digest` is of its bytes."""
    path = files.cache_folder() / "findings" / f"{_VERSION}-{digest[:32]}.json"
    with suppress(OSError, ValueError, TypeError):
        return Findings(**json.loads(path.read_bytes()))
    clipping = _Clipping()
    tags = tag(resampled(clipping.through(file.at(file.own_rate)), file.own_rate, SAMPLE_RATE))
    findings = Findings(
        bool(tags.rms.max() <= SILENT_RMS),
        tags.has_band,
        tags.may_have_band,
        tags.has_voice,
        float(tags.voice.sum() * PART_SECONDS),
        tags.noise_db,
        tags.reverb_db,
        tags.decay_seconds,
        clipping.share(),
        tags.speaker.tolist(),
    )
    with suppress(files.WriteError):  # storing the recording itself will explain it
        files.write_text(path, json.dumps(findings._asdict()))
    return findings


def other_people(findings: Mapping[Path, Findings]) -> list[Path]:
    """Find, among one speaker's files, those that sound unlike the person who is heard most."""
    paths = [path for path, each in findings.items() if each.voice_seconds > _SHORTEST_SECONDS]
    if len(paths) < _FEWEST_FILES:
        return []
    embeddings = np.array([findings[path].speaker for path in paths])
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    seconds = np.array([findings[path].voice_seconds for path in paths])
    centre = embeddings[(embeddings @ (seconds @ embeddings)).argmax()]
    for _ in range(3):
        alike = embeddings @ centre > _OTHER_PERSON
        centre = seconds[alike] @ embeddings[alike]
        centre /= np.linalg.norm(centre)
    return [path for path, likeness in zip(paths, embeddings @ centre) if likeness < _OTHER_PERSON]


class _Clipping:
    """Counts the samples on flat tops at a recording's peak, at whatever level it was saved."""

    def __init__(self) -> None:
        self._blocks: list[tuple[float, int, int]] = []  # each one's peak, flat samples and length

    def through(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for block in blocks:
            size = np.abs(block)
            peak = float(size.max(initial=0))
            is_level = np.abs(np.diff(block)) <= 1e-6 * peak
            self._blocks.append(
                (peak, int((is_level[1:] & is_level[:-1] & (size[1:-1] > 0.9 * peak)).sum()), len(block))
            )
            yield block

    def share(self) -> float:
        peaks, flat, lengths = np.array(self._blocks).T
        return float(flat[peaks > 0.9 * peaks.max()].sum() / lengths.sum())
