"""Finds the reference recordings, splits each speaker's, and makes the inputs that are timed."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from support.tasks import Skip

RATE = 44100
# A speaker's folder; how many of the last clips are references; and how many before those are only ever scored.
SPEAKERS = {"kathleen": ("speech/kathleen", 30, 40), "bdl": ("speech/bdl", 30, 20), "pjs": ("singing/pjs", 6, 3)}


class Split(NamedTuple):
    training: list[Path]
    own: list[Path]
    references: list[Path]


def reference(path):
    root = Path(os.environ.get("SVC_TEST_DATA", Path(__file__).resolve().parents[3] / "shared")).resolve()
    if not (root / path).exists():
        raise Skip(f"{root / path} is missing. Set SVC_TEST_DATA to the folder of the reference recordings.")
    return root / path


def data(path):
    return reference(f"data/{path}")


def clips(folder):
    return sorted(path for path in folder.rglob("*") if path.suffix in (".flac", ".ogg", ".wav"))


def sung_clips():
    """List the six clips by other singers than pjs."""
    return [path for path in clips(data("singing")) if path.parent.name != "pjs"]


def split(speaker, seconds=np.inf):
    """Split a speaker's clips. Training takes the first `seconds`, to the nearest clip."""
    folder, references, own = SPEAKERS[speaker]
    found = clips(data(folder))
    rest = found[: -references - own]
    lengths = np.array([soundfile.info(path).duration for path in rest])
    count = max(1, np.sum(np.cumsum(lengths) - lengths / 2 < seconds))
    return Split(rest[:count], found[-references - own : -references], found[-references:])


def transcripts(speaker):
    return data(SPEAKERS[speaker][0]) / "metadata.csv"


def texts(table):
    return dict(line.split("|") for line in table.read_text("utf-8").splitlines())


def emptied(folder):
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


def copied(paths, folder):
    emptied(folder)
    for path in paths:
        shutil.copyfile(path, folder / path.name)
    return folder


def read(path, rate=RATE):
    samples, own_rate = soundfile.read(path, dtype="float32", always_2d=True)
    return soxr.resample(samples.mean(1), own_rate, rate)


def joined(paths, rate=RATE):
    return np.concatenate([read(path, rate) for path in paths])


def write_talk(path):
    """Join all that kathleen has for training into one recording, with no transcript."""
    training = split("kathleen").training
    rate = soundfile.info(training[0]).samplerate
    soundfile.write(path, joined(training, rate), rate)
    return path


def write_clip(path, speaker):
    """Write the first ten seconds that a speaker has for training."""
    training = split(speaker, 20).training
    rate = soundfile.info(training[0]).samplerate
    soundfile.write(path, joined(training, rate)[: 10 * rate], rate)
    return path


def minute_of_singing():
    return joined(clips(data("singing/vocadito_s1")) + clips(data("singing/pjs"))[:4])[: 60 * RATE]


def page():
    """Give 300 words, to the end of a sentence."""
    words = []
    for text in texts(transcripts("kathleen")).values():
        if len(words) < 300:
            words += text.split()
    return " ".join(words)
