"""Converts one recording with svc and with so-vits-svc-fork, using random full-size models that the fork writes.

    python -m venv fork && fork/bin/pip install so-vits-svc-fork==4.2.30 'setuptools<80'
    python benchmarks/so_vits.py fork/bin/python

Repeats the agreement figures in docs/so-vits-svc.md. It needs the pitch extra.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
import torch
import torchaudio
from common import data_folder

from svc.cli import main as svc
from svc.dsp.pitch import frame_phase
from svc.importers.so_vits.checkpoints import open_pair
from svc.importers.so_vits.config_json import ConfigJson
from svc.models.build import build_discriminator
from svc.models.discriminators import DiscriminatorInput
from svc.models.types import Controls

RATE, HOP = 44100, 512
SAMPLES = 430 * HOP - RATE  # whole frames once padded; otherwise the fork's output is up to half a hop late
ONE_BAND = {"type_": "istft", "upsample_rates": [8, 16], "upsample_kernel_sizes": [16, 32]}
MODELS = {
    "hifi-gan": ("so-vits-svc-4.0v1", {}),
    "legacy": ("so-vits-svc-4.0v1-legacy", {}),
    "ms-istft": ("quickvc", {}),
    "mb-istft": ("quickvc", {"type_": "mb-istft"}),
    "istft": ("quickvc", ONE_BAND),
}
WITH_A_SOURCE = ["hifi-gan", "legacy"]
WITHOUT_ONE = [
    "istft",
    "mb-istft",
    "ms-istft",
    "ms-istft -s second -t 5",
    "ms-istft -a",
    "ms-istft -k kmeans.pt -r 0.5",
    "ms-istft -fm harvest",
    "ms-istft -fm parselmouth",
]
NOISY = "ms-istft -n 0.4"
TAKES = ("fork 1", "fork 2", "fork 3")


def output(case: str, tool: str) -> str:
    return f"{tool} {case}.wav"


def command(case: str, tool: str) -> list[str]:
    model, *flags = case.split()
    plain = ["-s", "first", "-na", "-n", "0", "-fm", "dio", "-d", "cpu"]
    plain += ["--no-follow-level", "--precision", "32"] if tool == "svc" else ["-db", "-100"]
    files = ["-m", f"{model}/G_1.pth", "-c", f"{model}/config.json", "-o", output(case, tool)]
    return ["infer", "clip.wav", *files, *plain, *flags]


def read(case: str, tool: str) -> np.ndarray:
    return soundfile.read(output(case, tool), dtype="float32")[0]


def mel_distance(first: np.ndarray, second: np.ndarray) -> float:
    """The mean difference in dB over 80 mel bands."""
    mel = torchaudio.transforms.MelSpectrogram(RATE, 2048, hop_length=HOP, n_mels=80)
    a, b = (10 * mel(torch.from_numpy(each)).clamp(min=1e-10).log10() for each in (first, second))
    return (a - b).abs().mean().item()


def report_conversions() -> None:
    for case in WITHOUT_ONE:
        ours, theirs = read(case, "svc"), read(case, TAKES[0])
        print(f"{case}: the difference is {20 * np.log10(theirs.std() / (ours - theirs).std()):.0f} dB down")
    for case in WITH_A_SOURCE:
        takes = [read(case, take) for take in TAKES]
        distances = {
            "svc to the fork": [mel_distance(read(case, "svc"), take) for take in takes],
            "the fork to itself": [mel_distance(*pair) for pair in itertools.combinations(takes, 2)],
            "svc a semitone up to the fork": [mel_distance(read(f"{case} -t 1", "svc"), take) for take in takes],
        }
        for name, values in distances.items():
            print(f"{case}, mel distance, {name}: {min(values):.2f} to {max(values):.2f} dB")
    ours, theirs = ((read(NOISY, tool) - read("ms-istft", tool)).std() for tool in ("svc", TAKES[0]))
    print(f"What -n 0.4 adds, svc over the fork: {ours / theirs:.3f}")


@torch.no_grad()
def report_parts() -> None:
    theirs = np.load("parts.npz")
    model = open_pair(Path("hifi-gan/G_1.pth"), ConfigJson(Path("hifi-gan/config.json")))
    decoder = model.voice().generator.decoder
    for f0_hz in (0, 441):
        pitch = np.full((1, 100), f0_hz, np.float32)
        curves = map(torch.from_numpy, (pitch, frame_phase(pitch, RATE / HOP), pitch, pitch, pitch))
        sources = decoder.source(Controls(*curves), torch.randn(1, 100 * HOP)).numpy(), theirs[f"source {f0_hz}"]
        ours, fork = (np.diff(source.reshape(-1, 100), axis=0).std() for source in sources)  # one period from the next
        print(f"The source's noise at {f0_hz} Hz, svc over the fork: {ours / fork:.3f}")
    discriminator = build_discriminator(model.info.config)
    discriminator.load_state_dict(model.tensors("discriminator"))
    clip = torch.from_numpy(soundfile.read("clip.wav", 10240, RATE, dtype="float32")[0])[None]
    scores = [verdict.score.flatten().numpy() for verdict in discriminator(DiscriminatorInput(clip, clip))]
    error = max(np.abs(score - theirs[f"score {part}"]).max() for part, score in enumerate(scores))
    print(f"The discriminators' scores differ by at most {error:.0e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", type=Path, help="the interpreter that has so-vits-svc-fork")
    peer = [parser.parse_args().python.absolute(), Path(__file__).resolve().with_name("so_vits_peer.py")]
    recording = next((data_folder() / "singing" / "vocadito_s1").glob("*.ogg"))
    cases = [*WITHOUT_ONE, *WITH_A_SOURCE, NOISY]
    commands = [command(case, take) for case in cases for take in TAKES[: 3 if case in WITH_A_SOURCE else 1]]
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        soundfile.write("clip.wav", soundfile.read(recording, SAMPLES, start=RATE)[0], RATE, "FLOAT")
        environment = {**os.environ, "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}  # or the fork refuses its own kmeans.pt
        orders = json.dumps([MODELS, commands])
        subprocess.run(peer, input=orders, text=True, env=environment, stdout=sys.stderr, check=True)
        for case in [*cases, *(f"{case} -t 1" for case in WITH_A_SOURCE)]:
            svc(command(case, "svc"), standalone_mode=False)
        report_conversions()
        report_parts()


if __name__ == "__main__":
    main()
