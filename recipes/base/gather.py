"""Builds the base model's training folder, with a folder for each speaker.

    python recipes/base/gather.py CLONES READ_ALOUD FOLDER

Corpora that are not in CLONES yet are cloned there. READ_ALOUD is what read_aloud.py wrote. It needs git and the
pitch extra, and leaves the speakers that are in FOLDER already as they are.
"""

import argparse
import io
import re
import subprocess
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile
from corpora import CORPORA
from sing_speech import sung
from takes import RATE, tidied, write_takes

AUDIO = (".wav", ".flac", ".ogg", ".opus", ".mp3")
ADULT_YEARS = 18
MOST_CLIPPED = 1e-3
SUNG_SECONDS, LONGEST_SPOKEN_SECONDS = 75, 5


def speakers_of(corpus, clones):
    """Map each speaker's name to functions that open their recordings."""
    clone = clones / corpus.repository.replace("/", "+")
    if not clone.exists():
        subprocess.run(["git", "clone", "--bare", f"https://github.com/{corpus.repository}", clone], check=True)

    def git(*words):
        return subprocess.check_output(["git", "-C", clone, *words])

    paths = git("ls-tree", "-rz", "--name-only", corpus.commit).decode().split("\0")
    ages = b"".join(git("show", f"{corpus.commit}:{path}") for path in paths if path.endswith("/spk2age")).decode()
    children = {name for name, years in re.findall(r"(\w+)\s+(\d+)", ages) if int(years) < ADULT_YEARS}
    speakers = defaultdict(list)
    for path in paths:
        if (found := re.match(corpus.pattern, path)) and path.lower().endswith(AUDIO) and found[1] not in children:
            speakers[found[1]].append(lambda path=path: io.BytesIO(git("show", f"{corpus.commit}:{path}")))
    shuffled = sorted(speakers, key=lambda name: zlib.crc32(name.encode()))
    return {name: speakers[name] for name in shuffled[: corpus.speakers]}


def clips_of(recordings, speed):
    for recording in recordings:
        try:
            samples, rate = soundfile.read(recording(), dtype="float32", always_2d=True)
        except subprocess.CalledProcessError:  # a partial clone lacks large files, and git has named this one
            continue
        if samples.any() and np.mean(np.abs(samples) > 0.99) < MOST_CLIPPED:
            yield tidied(samples.mean(1), rate, speed)


def write_speaker(folder, recordings, speed, seconds, sings):
    random = np.random.default_rng(zlib.crc32(folder.name.encode()))
    if not folder.exists():
        write_takes(clips_of(random.permutation(recordings), speed), folder, seconds, random)
    if sings and not (singer := folder.with_name(f"{folder.name}-sung")).exists():
        random = np.random.default_rng(zlib.crc32(singer.name.encode()))
        spoken = clips_of(random.permutation(recordings), speed)
        songs = (sung(clip[: LONGEST_SPOKEN_SECONDS * RATE], random) for clip in spoken)
        write_takes(songs, singer, SUNG_SECONDS, random)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("clones", "read_aloud", "folder"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    for corpus in CORPORA:
        for speaker, recordings in speakers_of(corpus, options.clones).items():
            for number, speed in enumerate(corpus.speeds):
                name = "-".join([corpus.name, *re.findall(r"[a-z0-9]+", speaker.lower()), f"{speed * 100:.0f}"])
                own = recordings if corpus.is_scarce else recordings[number :: len(corpus.speeds)]
                write_speaker(options.folder / name, own, speed, corpus.seconds, corpus.sings and number % 2 == 1)
    for number, voice in enumerate(sorted(options.read_aloud.glob("*/"))):
        recordings = [lambda path=path: path for path in sorted(voice.glob("*.flac"))]
        speed = np.random.default_rng(int(voice.name)).uniform(0.92, 1.08)
        write_speaker(options.folder / f"kokoro-{voice.name}", recordings, speed, 600, number % 3 == 0)


if __name__ == "__main__":
    main()
