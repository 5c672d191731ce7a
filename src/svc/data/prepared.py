"""A corpus that is ready to train on, and the report on it."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Sequence

import numpy as np

from svc.config.schema import AudioConfig
from svc.data.cache import Clip
from svc.dsp.notes import note_name

ENOUGH_SECONDS_FROM_BASE = 30
_ENOUGH_MINUTES = 5


def pitch_range(clips: Sequence[Clip]) -> list[float]:
    """The 2nd, 50th and 98th percentile of the pitch, in Hz."""
    f0_hz, voiced = np.concatenate([np.array(clip.open().pitch[:2]) for clip in clips], 1)
    return np.percentile(f0_hz[voiced > 0] if voiced.any() else f0_hz, [2, 50, 98]).tolist()


@dataclass
class Prepared:
    """A corpus ready to train on. Both splits map speaker names to clips."""

    audio: AudioConfig
    suits_base: bool = False  # whether the config has the base model's shape, and so needs little audio
    training: dict[str, list[Clip]] = field(default_factory=dict)
    held_out: dict[str, list[Clip]] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)  # readable clips that cannot be trained on
    failed: list[str] = field(default_factory=list)  # files that could not be read
    suspect: dict[Path, list[str]] = field(default_factory=dict)  # what is wrong with files that are trained on
    reused: int = 0
    computed: int = 0
    notes: list[str] = field(default_factory=list)

    def seconds(self) -> float:
        """Of the clips to train on."""
        return sum(clip.frames for clips in self.training.values() for clip in clips) / self.audio.frame_rate

    def minutes(self) -> float:
        """Of all the clips."""
        held_out = sum(clip.frames for clips in self.held_out.values() for clip in clips)
        return (self.seconds() + held_out / self.audio.frame_rate) / 60

    def report(self) -> str:
        lines = [f"Recordings: {self.computed} prepared, {self.reused} from the cache."]
        warnings = []
        for name, clips in self.training.items():
            held = self.held_out[name]
            minutes = sum(clip.frames for clip in clips + held) / self.audio.frame_rate / 60
            count = f"{len(clips + held)} clip{'s' * (len(clips + held) > 1)}" + f", {len(held)} held out" * bool(held)
            lines.append(f"  {name}: {minutes:.1f} minutes in {count}")
            lines.append(f"    {self._sound(clips + held)}")
            if self.suits_base and minutes < ENOUGH_SECONDS_FROM_BASE / 60:
                warnings.append(f"Warning: {name} has only seconds of audio. A minute gives a closer likeness.")
            elif not self.suits_base and minutes < _ENOUGH_MINUTES:
                warnings.append(
                    f"Warning: {name} has under {_ENOUGH_MINUTES} minutes of audio, so expect a rough voice. "
                    "Record 10 to 20 minutes if you can."
                )
        return "\n".join(lines + self.problems() + warnings)

    def problems(self) -> list[str]:
        lines = []
        suspect = [f"{path} {'; it '.join(faults)}." for path, faults in self.suspect.items() if faults]
        for title, reasons in (
            ("Used, but worth a listen", suspect),
            ("Skipped", self.skipped),
            ("Failed", self.failed),
        ):
            if reasons:
                lines += [f"{title} ({len(reasons)}):", *(f"  {reason}" for reason in reasons)]
        return lines + self.notes

    def _sound(self, clips: list[Clip]) -> str:
        low, _, high = pitch_range(clips)
        pitch = f"pitch {low:.0f} to {high:.0f} Hz ({note_name(low)} to {note_name(high)})" if low else "no pitch"
        top_hz = np.median([clip.bandwidth for clip in clips]) * self.audio.sample_rate / 2
        return f"{pitch}, sound up to {top_hz / 1000:.2g} kHz"
