"""Compares pitch trackers. Each candidate that is not installed is reported and left out.

    pip install praat-parselmouth pyworld librosa torchcrepe swift-f0
    python benchmarks/pitch.py [TRACKER]...

Some candidates are GPL or need a compiler, so use an environment of their own.
"""

from __future__ import annotations

import sys
import time
from typing import Callable

import numpy as np
import soundfile
import soxr
from common import data_folder

from svc.features import periodicity, tracker

RATE, STEP = 16000, 0.01
LOW, HIGH = periodicity.LOWEST_HZ, periodicity.HIGHEST_HZ


def ours(audio):
    frames = int(len(audio) / RATE / STEP)
    return (np.arange(frames) + 0.5) * STEP, tracker.track_pitch(audio, frames, 1 / STEP)


def praat(audio):
    import parselmouth

    pitch = parselmouth.Sound(audio.astype(float), RATE).to_pitch_ac(STEP, LOW, pitch_ceiling=HIGH)
    return pitch.xs(), pitch.selected_array["frequency"]


def world(method: str) -> Callable:
    def track(audio):
        import pyworld

        audio = audio.astype(float)
        f0, times = getattr(pyworld, method)(audio, RATE, LOW, HIGH, frame_period=1000 * STEP)
        return times, pyworld.stonemask(audio, f0, times, RATE)

    return track


def pyin(audio):
    import librosa

    f0, _, _ = librosa.pyin(audio, fmin=LOW, fmax=HIGH, sr=RATE, frame_length=1024, hop_length=160, fill_na=0)
    return np.arange(len(f0)) * STEP, f0


def crepe_tiny(audio):
    import torch
    import torchcrepe

    f0, confidence = torchcrepe.predict(
        torch.from_numpy(audio)[None], RATE, 160, LOW, HIGH, "tiny", return_periodicity=True, batch_size=256
    )
    return np.arange(f0.shape[1]) * STEP, (f0 * (confidence > 0.21))[0].numpy()


def swift_f0(audio):
    from swift_f0 import SwiftF0

    result = SwiftF0().detect(audio, RATE, LOW, HIGH)
    return result.timestamps, result.pitch_hz * (result.confidence >= 0.5)


CANDIDATES = {
    "svc": ours,
    "Praat": praat,
    "DIO": world("dio"),
    "Harvest": world("harvest"),
    "pYIN": pyin,
    "CREPE tiny": crepe_tiny,
    "SwiftF0": swift_f0,
}


def load(path, semitones=0):
    """Played faster or slower, a recording moves by an exactly known interval."""
    audio, rate = soundfile.read(path, dtype="float32")
    return soxr.resample(audio, rate * 2 ** (semitones / 12), RATE)


def nearest(times, f0, wanted):
    return f0[np.round(np.interp(wanted, times, np.arange(len(times)))).astype(int)]


def against_annotation(track, folder, semitones):
    """Shares of the annotated voiced frames within 50 cents and half an octave or more off; false voicing."""
    speed = 2 ** (semitones / 12)
    times, truth = np.loadtxt(folder / "vocadito_1_f0.csv", delimiter=",").T
    found = nearest(*track(load(next(folder.glob("*.ogg")), semitones)), times / speed)
    both = (truth > 0) & (found > 0)
    cents = np.abs(1200 * np.log2(found[both] / truth[both] / speed))
    return (
        (cents < 50).sum() / (truth > 0).sum(),
        (cents > 600).sum() / (truth > 0).sum(),
        (found[truth == 0] > 0).mean(),
    )


def jumps(f0):
    """Leaps of over nine semitones between voiced frames at most 50 ms apart, which no singer makes."""
    voiced = np.flatnonzero(f0 > 0)
    return int(((np.abs(np.diff(np.log2(f0[voiced]))) > 0.75) & (np.diff(voiced) <= 5)).sum())


def difficult(track):
    """Shares of frames: on the note for the first three, and wrongly voiced for the rest."""
    hard, vocadito = data_folder() / "hard", data_folder() / "singing" / "vocadito_s1"

    def on_note(audio, times, truth):
        found = nearest(*track(audio), times)
        return (np.abs(1200 * np.log2(np.maximum(found, 1) / truth)) < 50).mean()

    def voiced(audio, times):
        return (nearest(*track(audio), times) > 0).mean()

    for hz in (49, 1568):
        vowel = load(hard / f"vowel-{hz}hz.flac")
        yield on_note(vowel, np.arange(0.1, len(vowel) / RATE - 0.1, STEP), hz)
    times, lead = praat(load(hard / "harmony-lead.flac"))
    yield on_note(load(hard / "harmony.flac"), times[lead > 0], lead[lead > 0])
    hum, whisper = load(hard / "hum.flac"), load(hard / "whisper.flac")
    yield voiced(hum, len(hum) / RATE / 2 + np.arange(-1.4, 1.4, STEP))
    yield voiced(whisper, np.arange(0, len(whisper) / RATE, STEP))

    dry, lags = load(next(vocadito.glob("*.ogg"))), np.arange(2 * RATE) / RATE
    tail = np.random.default_rng(0).standard_normal(len(lags)) * 1e-3 ** (lags / 1.2) * (lags > 0.02)
    wet = dry + np.convolve(dry, tail * 10 ** (-10 / 20) / np.linalg.norm(tail))[: len(dry)].astype(np.float32)
    times, truth = np.loadtxt(vocadito / "vocadito_1_f0.csv", delimiter=",").T
    since = times - np.maximum.accumulate(np.where(truth > 0, times, -9))
    yield voiced(wet, times[(since > 0.1) & (since < 0.6)])


def main():
    singing = data_folder() / "singing"
    opera = singing / "openair_opera" / "operatic_voice.ogg"
    print("| Tracker | Within 50 cents | Octave errors | False voicing | An octave down: within 50, octave errors "
          "| Opera: voiced, jumps, top Hz | Opera +5: voiced, jumps, top Hz | Seconds per minute "
          "| 49 Hz | 1,568 Hz | Harmony | Hum | Whisper | Reverb's tail |")  # fmt: skip
    for name in sys.argv[1:] or CANDIDATES:
        track = CANDIDATES[name]
        try:
            track(load(opera))
        except ImportError as error:
            print(f"| {name} | not installed ({error}) |")
            continue
        right, octave, false = against_annotation(track, singing / "vocadito_s1", 0)
        low_right, low_octave, _ = against_annotation(track, singing / "vocadito_s1", -12)
        cells, spent, seconds = [], 0.0, 0.0
        for semitones in (0, 5):
            audio = load(opera, semitones)
            start = time.process_time()
            _, f0 = track(audio)
            spent, seconds = spent + time.process_time() - start, seconds + len(audio) / RATE
            cells.append(f"{(f0 > 0).mean():.0%}, {jumps(f0)}, {np.percentile(f0[f0 > 0], 99):.0f}")
        print(
            f"| {name} | {right:.1%} | {octave:.1%} | {false:.1%} | {low_right:.1%}, {low_octave:.1%} "
            f"| {' | '.join(cells)} | {60 * spent / seconds:.1f} "
            f"| {' | '.join(f'{share:.0%}' for share in difficult(track))} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
