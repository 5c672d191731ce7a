"""Trains presets briefly on a few real clips. Reports the time of a step, and how well the clips are fitted.

    python benchmarks/presets.py sing-44k sing-istft --narrow --steps 400      # suits a CPU
    python benchmarks/presets.py sing-fast sing-44k --set train.precision=32

The error is the mean distance, in natural-log mel, between the training clips and what `svc infer` makes of them.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import torchaudio
from common import data_folder
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from svc.audio.reading import AudioFile
from svc.cli import main as command_line

CLIPS, RATE = 4, 44100
START = ["content={encoder: facebook/wav2vec2-base-960h, layer: 8}", "data.held_out_share=0"]
NARROW = [
    "model={latent: 32, speaker_channels: 16, decoder: {channels: 64}}",
    "model.prior={channels: 48, feed_forward_channels: 96, layers: 2}",
    "model.posterior={channels: 48, layers: 4}",
    "model.flow={channels: 32, layers: 2}",
    "discriminator={period_channels: [4, 16, 32, 32], wave_channels: [4, 16, 32, 32]}",
    "train={batch_size: 4, window_frames: 64, learning_rate: 2e-3}",
]


def svc(*arguments) -> None:
    with contextlib.redirect_stdout(sys.stderr):
        command_line(list(map(str, arguments)), standalone_mode=False)


def log_mel(path: Path) -> torch.Tensor:
    mel = torchaudio.transforms.MelSpectrogram(
        RATE, 2048, hop_length=512, n_mels=80, power=1, norm="slaney", mel_scale="slaney"
    )
    return mel(torch.from_numpy(np.concatenate(list(AudioFile(path, RATE))))).clamp(min=1e-5).log()


def held_in_error(run: Path, clips: Path) -> float:
    made = run / "made"
    svc("infer", clips, "-m", run, "-o", made, "--no-follow-level")
    errors = [log_mel(made / f"{clip.stem}.wav") - log_mel(clip) for clip in clips.iterdir()]
    return round(torch.cat(errors, 1).abs().mean().item(), 3)


def measure(work: Path, clips: Path, preset: str, steps: int, settings: list[str]) -> dict:
    options = ["-c", preset, "--init-from", "none", *(f"--set={setting}" for setting in settings)]
    before, after = work / f"{preset}-before", work / preset
    svc("train", clips, *options, "-m", before, "--max-steps", 1)
    svc("train", clips, *options, "-m", after, "--max-steps", steps)
    events = EventAccumulator(str(after / "tensorboard")).Reload().Scalars("train/adversarial")[1:-1]
    seconds = np.median([(b.wall_time - a.wall_time) / (b.step - a.step) for a, b in zip(events, events[1:])])
    result = {"preset": preset, "ms_per_step": round(1000 * seconds)}
    if torch.cuda.is_initialized():
        result["gpu_gb"] = round(torch.cuda.max_memory_allocated() / 1e9, 1)
        torch.cuda.reset_peak_memory_stats()
    return {**result, "error_before": held_in_error(before, clips), "error_after": held_in_error(after, clips)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("presets", nargs="+")
    parser.add_argument("--steps", type=int, default=400, help="at least 200")
    parser.add_argument("--narrow", action="store_true", help="shrink a full-size preset")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    settings = [*START, *(NARROW if arguments.narrow else []), *arguments.set]
    with tempfile.TemporaryDirectory() as temporary:
        clips = Path(temporary, "clips")
        clips.mkdir()
        for clip in sorted((data_folder() / "singing" / "pjs").rglob("*.ogg"))[:CLIPS]:
            shutil.copy(clip, clips)
        for preset in arguments.presets:
            print(json.dumps(measure(Path(temporary), clips, preset, arguments.steps, settings)), flush=True)


if __name__ == "__main__":
    main()
