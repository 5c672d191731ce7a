"""A language in which each letter is a tone of its own pitch and length, so that a test can hear what was said."""

import json
from pathlib import Path

import numpy as np
import soundfile
from helpers import svc, tone

from svc.audio.reading import AudioFile
from svc.features.analysis import measure

TTS, ALIGNED = (Path(__file__).with_name(f"tiny-{name}.yaml") for name in ("tts", "aligned"))
SHARDS = Path(__file__).parent / "data" / "shards"

RATE, PAUSE = 8000, 0.128
# Hz and seconds. A pitch tracker would take a leap of an octave for a steady note.
LETTERS = {"a": (170, 0.16), "b": (210, 0.24), "c": (260, 0.32)}
OCTAVES = {"low": 0, "high": 0.25}


def sentence(seed):
    random = np.random.default_rng(seed)
    words = ("".join(random.permutation(list(LETTERS))[: random.integers(1, 4)]) for _ in range(2))
    return " ".join(words) + "."


def write_clip(path, text, speaker="low"):
    """Returns the phones, as [start, end, letter]."""
    pieces, phones = [], []
    for letter in text:
        f0_hz, seconds = LETTERS.get(letter, (0, PAUSE))
        start = sum(map(len, pieces)) / RATE
        pieces.append(tone(f0_hz * 2 ** OCTAVES[speaker], seconds, RATE))
        phones += [[start, start + seconds, letter]] if f0_hz else []
    samples = np.concatenate(pieces)
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(
        path, samples + 1e-4 * np.random.default_rng(list(path.name.encode())).standard_normal(len(samples)), RATE
    )
    return phones


def write_alignment(path, phones, seconds):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        json.dumps({"start": 0, "end": seconds, "tiers": {"phones": {"type": "interval", "entries": phones}}})
    )


def write_corpus(folder, clips=12):
    """Piper's layout, with a speaker column, and the aligner's JSON in a subfolder."""
    rows = []
    for speaker in OCTAVES:
        for number in range(clips):
            name, text = f"{speaker}{number}", sentence(len(rows))
            phones = write_clip(folder / "wav" / f"{name}.wav", text, speaker)
            write_alignment(folder / "aligned" / f"{name}.json", phones, phones[-1][1] + PAUSE)
            rows.append(f"{name}|{speaker}|{text}\n")
    (folder / "metadata.csv").write_text("".join(rows))
    return folder


def train_searching(tones, run, seed=0):
    fast = ["--set", "train.learning_rate=8e-3", "--set", "train.adversarial_start=0.95"]
    roomy = ["--set", "model.prior={duration_channels: 32, dropout: 0}"]  # or it learns little but the mean duration
    svc("train", tones, "-c", TTS, "-m", run, "--max-steps", 500, *fast, *roomy, "--set", f"train.seed={seed}")
    return run


def listen(path, speaker="low"):
    """The letters that last at least 80 ms, each with its length in seconds."""
    f0_hz = measure(AudioFile(Path(path), 16000), 16000, 160).f0_hz / 2 ** OCTAVES[speaker]
    heard = [next((name for name, (hz, _) in LETTERS.items() if abs(f / hz - 1) < 0.08), "") for f in f0_hz]
    edges = [0, *(place for place in range(1, len(heard)) if heard[place] != heard[place - 1]), len(heard)]
    return [(heard[a], (b - a) / 100) for a, b in zip(edges, edges[1:]) if heard[a] and b - a >= 8]
