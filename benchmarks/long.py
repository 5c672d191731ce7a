"""Repeats the figures for long recordings in docs/limits.md through the command line, with default settings.

    python benchmarks/long.py [train] [convert] [--hours 3]

The recordings are the reference singing, joined end to end at ever other speeds. Run this on an idle Linux machine.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import sys
import tempfile
from pathlib import Path

import soundfile
from common import data_folder, whole_process

from svc.audio.reading import AudioFile

RATE = 44100
TASKS = ("train", "convert")


def write_recording(path: Path, minutes: float, first_round: int = 0) -> Path:
    songs, left = sorted((data_folder() / "singing" / "pjs").glob("*.ogg")), round(60 * minutes * RATE)
    rounds = (AudioFile(song, RATE + 50 * number) for number in itertools.count(first_round) for song in songs)
    path.parent.mkdir(parents=True, exist_ok=True)
    with soundfile.SoundFile(path, "w", RATE, 1) as file:
        for block in itertools.chain.from_iterable(rounds):
            file.write(block[:left])
            if (left := left - len(block)) <= 0:
                return path
    raise AssertionError


def measured(title: str, work: Path, *arguments) -> tuple[float, float]:
    """The seconds and the peak resident gigabytes of the whole process."""
    environment = {**os.environ, "SVC_CACHE_DIR": str(work / "cache")}
    seconds, gigabytes = whole_process([sys.executable, "-m", "svc", *arguments], env=environment)
    print(json.dumps({"what": title, "seconds": round(seconds, 1), "peak_gb": round(gigabytes, 3)}), flush=True)
    return seconds, gigabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", nargs="*", metavar="train|convert", default=list(TASKS))
    parser.add_argument("--hours", type=int, default=3)
    arguments = parser.parse_args()
    if not set(arguments.tasks) <= set(TASKS):
        parser.error("the tasks are train and convert")
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        files, minutes = (arguments.hours, 60) if "train" in arguments.tasks else (1, 1)
        for number in range(files):
            write_recording(work / "data" / f"{number}.wav", minutes, 10 * number)
        title = f"preparing {files * minutes} minutes and training for 2"
        measured(title, work, "train", work / "data", "-m", work / "run", "--max-minutes", 2)
        if "convert" in arguments.tasks:
            short, long = (
                measured(
                    f"converting {n} minutes", work, "infer", write_recording(work / "in.wav", n), "-m", work / "run"
                )
                for n in (6, 60)
            )
            print(
                json.dumps({"time_ratio": round(long[0] / short[0], 2), "memory_ratio": round(long[1] / short[1], 2)})
            )


if __name__ == "__main__":
    main()
