"""Repeats the figures in docs/live.md, for a sing-fast voice of kathleen.

    python benchmarks/live.py VOICE FOLDER [latency] [joins] [speech] [--minutes 5] [--ahead SECONDS] [--alone]

`latency` feeds `svc vc` through a pipe at the pace of real time, so run it on an idle machine.
"""

from __future__ import annotations

import argparse
import itertools
import json
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import soundfile
from common import data_folder
from quality import judge

import svc
from svc.audio.reading import AudioFile

RATE, PIECE = 44100, 256
SOURCES = data_folder() / "sources"


def read(path):
    return np.concatenate(list(AudioFile(path, RATE)))


def streamed(stream, samples):
    return np.concatenate([stream.push(samples), stream.finish()])


def report(what, **figures):
    print(json.dumps({"what": what, **{name: round(float(x), 2) for name, x in figures.items()}}), flush=True)


def latency(options):
    """From the moment at which a sample was sung to that at which its conversion can be read."""
    speech = np.concatenate([read(path) for path in sorted(SOURCES.glob("*.flac"))])
    data = (np.resize(speech, int(60 * options.minutes * RATE)) * 32767).astype("<i2")
    ahead = ["-aa", str(options.ahead)] if options.ahead else []
    command = [sys.executable, "-m", "svc", "vc", "--pipe", "-m", options.voice, *ahead, *options.flags]
    with subprocess.Popen(command, bufsize=0, **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)) as vc:
        print(next(line for line in vc.stderr if line.startswith(b"Latency")).decode().strip())
        start, got, delays = time.monotonic(), 0, []

        def feed():
            for first in range(0, len(data), PIECE):
                time.sleep(max(0, start + (first + PIECE) / RATE - time.monotonic()))
                vc.stdin.write(data[first : first + PIECE].tobytes())
            vc.stdin.close()

        threading.Thread(target=feed).start()
        while piece := vc.stdout.read(1 << 16):
            if (now := time.monotonic() - start) < len(data) / RATE:  # not what is flushed at the end
                delays.append(1000 * (now - got / RATE))
            got += len(piece) / 2
        print(vc.stderr.read().decode().strip())
    assert got == len(data)
    usual, high, worst = np.percentile(delays, [50, 99, 100])
    report(
        "latency",
        blocks=len(delays),
        median_ms=usual,
        p99_ms=high,
        worst_ms=worst,
        over_110=sum(np.array(delays) > 110),
    )


def joins(options):
    """The change in level from the four periods before each join to the four after, in a held vowel."""
    voice = svc.load_voice(options.voice)
    for period in (300, 210, 147):
        harmonics = np.arange(1, 30)[:, None]
        hz, angle = harmonics * RATE / period, 2 * np.pi * harmonics * np.arange(6 * RATE) / period
        vowel = sum(1 / (1 + ((hz - formant) / 120) ** 2) for formant in (750, 1200, 2600)) + 0.3 / harmonics
        note = (vowel * np.sin(angle)).sum(0).astype(np.float32)
        stream, note = voice.stream(timing=svc.Timing(ahead_seconds=options.ahead)), 0.05 * note / note.std()
        block, span = round(stream.block_seconds * RATE), 4 * period
        for name, made in (("streamed", streamed(stream, note)), ("whole", voice.convert(note, RATE).samples)):
            places = range(RATE // 2 // block * block, 5 * RATE, block)
            steps = np.abs([20 * np.log10(made[at : at + span].std() / made[at - span : at].std()) for at in places])
            report(f"{RATE / period:.0f} Hz, {name}", median_db=np.median(steps), worst_db=steps.max())
            soundfile.write(options.folder / f"note {period} {name}.wav", made, RATE)


def speech(options):
    """Each speaker's clips go through one stream, one after another. Both ways take the same transposition."""
    voice, folders = svc.load_voice(options.voice), [options.folder / name for name in ("whole", "streamed")]
    for _, paths in itertools.groupby(sorted(SOURCES.glob("*.flac")), lambda path: path.stem[: options.letters]):
        clips = {path.stem: read(path) for path in paths}
        joined = np.concatenate(list(clips.values()))
        semitones = voice.converter().convert([joined], transpose="auto").semitones
        live = streamed(voice.stream(transpose=semitones, timing=svc.Timing(ahead_seconds=options.ahead)), joined)
        for (name, clip), part in zip(clips.items(), np.split(live, np.cumsum(list(map(len, clips.values()))))):
            for folder, made in zip(folders, (voice.convert(clip, RATE, transpose=semitones).samples, part)):
                folder.mkdir(exist_ok=True)
                soundfile.write(folder / f"{name}.wav", made, RATE)
    for folder in folders:
        judge(
            folder.name, folder, "--transcripts", SOURCES / "metadata.csv", "--voice", data_folder() / "speech/kathleen"
        )


def main():
    tasks = {each.__name__: each for each in (latency, joins, speech)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("voice")
    parser.add_argument("folder", type=Path)
    parser.add_argument("tasks", nargs="*", metavar="|".join(tasks), default=list(tasks))
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--ahead", type=float)
    parser.add_argument(
        "--alone", dest="letters", action="store_const", const=None, default=4, help="a new stream for each clip"
    )
    parser.add_argument("--flags", nargs=argparse.REMAINDER, default=[], help="more options for `latency`'s svc vc")
    options = parser.parse_args()
    if not set(options.tasks) <= set(tasks):
        parser.error(f"the tasks are {', '.join(tasks)}")
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.tasks:
        tasks[name](options)


if __name__ == "__main__":
    main()
