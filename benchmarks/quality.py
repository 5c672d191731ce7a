"""Repeats the figures in docs/quality.md through the command line, with default settings.

    python benchmarks/quality.py [speech] [singing] [duet] [--max-minutes 15] [--keep FOLDER]

Each voice is prepared into an empty cache and then trained, so run this on an idle machine.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from common import data_folder, reference_folder

from svc.dsp.level import WORKING_RMS, levelling_gain
from svc.features.analysis import measure

TOP_HZ = 1300  # the judge halves a whole note, even of an ideal tone, if its vibrato crosses 1,400 Hz


def svc(work: Path, *arguments) -> float:
    """Returns the seconds that the whole process took."""
    start = time.monotonic()
    environment = {**os.environ, "SVC_CACHE_DIR": str(work / "cache")}
    subprocess.run([sys.executable, "-m", "svc", *map(str, arguments)], env=environment, stdout=sys.stderr, check=True)
    return time.monotonic() - start


def judge(title: str, folder: Path, *options) -> None:
    command = [reference_folder() / "judge" / "run", folder, *options]
    scores = json.loads(subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True).stdout)
    print(json.dumps({"what": title, **scores}), flush=True)


def train(work: Path, recordings: Path, minutes: float, name: str | None = None) -> Path:
    run = work / (name or recordings.name)
    seconds = svc(work, "prepare", recordings)
    print(json.dumps({"what": f"preparing {recordings.name}", "seconds": round(seconds)}), flush=True)
    svc(work, "train", recordings, "-m", run, "--max-minutes", minutes)
    return run


def speech(work: Path, minutes: float) -> None:
    sources, target = data_folder() / "sources", data_folder() / "speech" / "kathleen"
    run = train(work, target, minutes)
    svc(work, "infer", sources, "-m", run, "-t", "auto", "-o", work / "speech")
    options = ["--transcripts", sources / "metadata.csv", "--voice", target]
    judge("speech, unconverted", sources, *options)
    judge("speech, -t auto", work / "speech", *options)


def duet(work: Path, minutes: float) -> None:
    """One model for both speakers."""
    sources, speakers = data_folder() / "sources", data_folder() / "speech"
    run = train(work, speakers, minutes, "duet")
    for name in ("kathleen", "bdl"):
        output = work / f"duet {name}"
        svc(work, "infer", sources, "-m", run, "-s", name, "-t", "auto", "-o", output)
        judge(f"duet, {name}", output, "--transcripts", sources / "metadata.csv", "--voice", speakers / name)


def sung_notes(path: Path) -> tuple[np.ndarray, int, np.ndarray]:
    """The samples, their rate, and the pitch of each 10 ms, which is 0 unless it is clearly sung."""
    samples, rate = soundfile.read(path, dtype="float32")
    curves = measure([samples], rate, rate // 100)
    return samples, rate, curves.f0_hz * (curves.rms * levelling_gain(curves.rms) > WORKING_RMS / 3)


def unbroken_phrases(recordings: Path, folder: Path, count: int = 8) -> Path:
    """Real singing with no pause or hiss in it, to show what the judges make of that."""
    phrases = []
    for path in sorted(recordings.glob("*.ogg")):
        samples, rate, hz = sung_notes(path)
        edges = np.flatnonzero(np.diff(np.r_[0, hz > 0, 0])).reshape(-1, 2) * (rate // 100)
        phrases += [(samples[start:stop], rate) for start, stop in edges]
    folder.mkdir()
    for number, phrase in enumerate(sorted(phrases, key=lambda phrase: len(phrase[0]))[-count:]):
        soundfile.write(folder / f"{number}.wav", *phrase)
    return folder


def pitch_by_clip(work: Path, run: Path, sources: Path, target: Path) -> None:
    """Each clip moved by octaves into his range, and then to an octave above his highest note."""
    his = np.concatenate([sung_notes(path)[2] for path in target.glob("*.ogg")])
    his_median, his_top = np.median(his[his > 0]), his.max()
    for path in sorted(sources.rglob("*.ogg")):
        samples, rate, hz = sung_notes(path)
        median = np.median(hz[hz > 0])
        up = int(12 * np.log2(TOP_HZ / np.percentile(hz[hz > 0], 99)))
        moved_hz = np.repeat(hz, rate // 100)[: len(samples)] * 2 ** (up / 12)
        high = np.pad(moved_hz >= 2 * his_top, (0, len(samples) - len(moved_hz)))
        trials = {
            "in his range": (12 * round(np.log2(his_median / median)), samples),
            f"above {2 * his_top:.0f} Hz": (up, samples * high),  # the judge skips what is silent in the source
        }
        for title, (semitones, judged) in trials.items():
            folder = work / title / path.stem
            (folder / "source").mkdir(parents=True)
            soundfile.write(folder / "source" / f"{path.stem}.wav", judged, rate)
            svc(work, "infer", path, "-m", run, "-t", semitones, "-o", folder / "result" / f"{path.stem}.wav")
            options = ["--sources", folder / "source", "--transpose", semitones, "--voice", target]
            judge(f"{path.stem}, {title}, -t {semitones}", folder / "result", *options)


def singing(work: Path, minutes: float) -> None:
    target = data_folder() / "singing" / "pjs"
    sources = shutil.copytree(target.parent, work / "singers", ignore=shutil.ignore_patterns(target.name))
    run = train(work, target, minutes)
    judge("singing, unconverted", sources, "--voice", target)
    judge("singing, his own recordings", target, "--voice", target)
    judge("singing, his own longest unbroken phrases", unbroken_phrases(target, work / "phrases"), "--voice", target)
    for transpose in ("0", "-12", "12", "octave"):
        output = work / f"singing {transpose}"
        for path in sorted(sources.rglob("*.ogg")):  # one by one, since each singer needs an octave of their own
            svc(work, "infer", path, "-m", run, "-t", transpose, "-o", output / path.parent.name)
        pitch = [] if transpose == "octave" else ["--sources", sources, "--transpose", transpose]
        judge(f"singing, -t {transpose}", output, "--voice", target, *pitch)
    pitch_by_clip(work, run, sources, target)


def main() -> None:
    tasks = {"speech": speech, "singing": singing, "duet": duet}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", nargs="*", metavar="|".join(tasks), default=list(tasks))
    parser.add_argument("--max-minutes", type=float, default=15)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new folder to keep the runs and the audio in")
    arguments = parser.parse_args()
    if not set(arguments.tasks) <= set(tasks):
        parser.error(f"the tasks are {', '.join(tasks)}")
    if arguments.keep and arguments.keep.exists():
        parser.error(f"{arguments.keep} exists; name a new folder")
    with tempfile.TemporaryDirectory() as temporary:
        for name in arguments.tasks:
            tasks[name](arguments.keep or Path(temporary), arguments.max_minutes)


if __name__ == "__main__":
    main()
