"""Times svc beside its peers, in turns, on the same input and threads. Repeats the table in docs/speed.md.

    python -m venv fork && fork/bin/pip install so-vits-svc-fork==4.2.30 'setuptools<80'
    python -m venv piper && piper/bin/pip install piper-tts
    python benchmarks/speed.py fork/bin/python piper/bin/python

It needs Linux, the tts extra, and about an hour of an otherwise idle machine.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import soundfile
import torch
from common import data_folder, whole_process
from quality import split

from svc.audio.reading import AudioFile
from svc.importers.opening import locate
from svc.utils import devices

HERE = Path(__file__).resolve().parent
RATE, SONG_SECONDS, PAGE_WORDS = 44100, 60, 300
USUAL_SPINNING = {"GOMP_SPINCOUNT": "300000", "OPENBLAS_THREAD_TIMEOUT": "28"}
PRECISIONS = list(dict.fromkeys(["32", devices.choose_precision("auto", torch.device("cpu"))]))


def task(python, script, name, runs, *arguments):
    command = [python, HERE / script, name, runs, *arguments]
    said = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True).stdout
    return json.loads(said.splitlines()[-1])


ours = partial(task, sys.executable, "speed_ours.py")


def process(python, module, *arguments):
    return dict(zip(("seconds", "peak_gb"), whole_process([python, "-m", module, *arguments])))


svc = partial(process, sys.executable, "svc")


@contextmanager
def from_nothing():
    """Give a new run folder, with nothing prepared."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, SVC_CACHE_DIR=folder):
        yield Path(folder, "run")


def time_to_a_voice():
    """From the start of `svc train` on a minute of speech to the end of `svc infer` on a minute of singing."""
    with from_nothing() as run:
        start = time.time()
        begun = task(sys.executable, "stages.py", "train", "minute/kathleen", "-m", run, "--accelerator", "cpu")
        marks = start, begun["Preparing"], begun["Training"], time.time()
        svc("infer", "song.wav", "-m", run, "-d", "cpu")
        parts = np.diff([*marks, time.time()])
    return {"seconds": parts.sum(), **dict(zip(("start_up", "preparation", "training", "converting"), parts))}


def shared_machine(*arguments, busy=False, spinning=False):
    """Time a command, perhaps beside a `busy` process, and perhaps with threads `spinning` as long as is usual."""
    with ExitStack() as stack:
        run = stack.enter_context(from_nothing())
        stack.enter_context(mock.patch.dict(os.environ, USUAL_SPINNING if spinning else {}))
        if busy:
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
        return {"seconds": svc(*arguments, *["-m", run] * (arguments[0] == "train"))["seconds"]}


def write_inputs(fork):
    """Singing and speech, a page of text, a full-size model with its encoder, and a sing-fast voice."""
    singing, speech = data_folder() / "singing", data_folder() / "speech"
    files = sorted(singing.glob("vocadito_s1/*.ogg")) + sorted(singing.glob("pjs/**/*.ogg"))
    blocks, song = itertools.chain.from_iterable(AudioFile(file, RATE) for file in files), np.zeros(0, np.float32)
    while len(song) < SONG_SECONDS * RATE:
        song = np.concatenate([song, next(blocks)])
    soundfile.write("song.wav", song[: SONG_SECONDS * RATE], RATE)
    page = ""
    for line in (speech / "kathleen" / "metadata.csv").read_text("utf-8").splitlines():
        page += line.split("|")[-1] + " " if len(page.split()) < PAGE_WORDS else ""
    Path("page.txt").write_text(page, "utf-8")
    for name, seconds in (("minute", 60), ("minutes", 300)):
        split(Path(), speech / "kathleen", seconds, name)
    task(fork, "speed_peers.py", "models", 0)
    svc("train", singing / "vocadito_s1", "-m", "fast", "--max-steps", 2, "--accelerator", "cpu")


def races(fork, piper):
    """For each piece of work, who does it and how. The peer comes first."""
    song = ["infer", "song.wav", "-d", "cpu"]
    full = [*song, "-m", "full/G_1.pth", "-c", "full/config.json", "-s", "first", "-na"]
    voice = locate(Path("en_US-ljspeech-medium")).path
    theirs, fork_svc = partial(task, fork, "speed_peers.py"), partial(process, fork, "so_vits_svc_fork")

    def in_each_precision(name, runs, *arguments):
        return {f"svc {each}": partial(ours, name, runs, each, *arguments) for each in PRECISIONS}

    def quiet_and_busy(*arguments):
        ways = {"quiet": {}, "busy": {"busy": True}}
        ways.update({f"{name}, spinning": {**way, "spinning": True} for name, way in ways.items()})
        return {name: partial(shared_machine, *arguments, **way) for name, way in ways.items()}

    return {
        "limit": in_each_precision("limit", 3),
        "infer": {
            "fork": partial(fork_svc, *full, "-o", "theirs.wav"),
            **{f"svc {each}": partial(svc, *full, "--precision", each) for each in PRECISIONS},
            "svc sing-fast": partial(svc, *song, "-m", "fast"),
        },
        "network": {"fork": partial(theirs, "network", 3), **in_each_precision("network", 3)},
        "step": {"fork": partial(theirs, "step", 3), **in_each_precision("step", 3)},
        "voice": {"sing-fast": time_to_a_voice},
        "default_step": in_each_precision("default_step", 30),
        "busy_train": quiet_and_busy("train", "minute/kathleen", "--max-steps", 100, "--accelerator", "cpu"),
        "busy_infer": quiet_and_busy(*song, "-m", "fast"),
        "busy_prepare": quiet_and_busy("prepare", "minutes/kathleen"),
        "speak": {
            "piper": partial(task, piper, "speed_peers.py", "speak", 3, voice, "page.txt"),
            **in_each_precision("speak", 3, voice, "page.txt"),
        },
        "mel": {name: partial(ours, "mel", 3, name) for name in ("torch.stft", "svc")},
        "help": {"fork": partial(fork_svc, "--help"), "svc": partial(svc, "--help")},
        "loading": {"sing-fast": partial(ours, "loading", 50, data_folder() / "singing" / "vocadito_s1")},
    }


def medians(runners, rounds):
    """Taking turns spreads the machine's slow spells over all of them."""
    results = [{name: run() for name, run in runners.items()} for _ in range(rounds)]
    return {
        name: {key: statistics.median(each[name][key] for each in results) for key in results[0][name]}
        for name in runners
    }


def report(work, results, limits):
    peer_name, peer = next(iter(results.items()))
    for name, own in results.items():
        row = dict(own)
        if name.startswith("svc") and not peer_name.startswith("svc"):
            row["times_as_fast"] = peer["seconds"] / peer.get("audio", 1) / (own["seconds"] / own.get("audio", 1))
        if peer_name == "quiet":
            row["times_as_long"] = own["seconds"] / peer["seconds"]
        if "gigaflops" in own:
            row["per_second"] = own["gigaflops"] / own["seconds"]
            row["share_of_limit"] = row["per_second"] / (limits[name]["gigaflops"] / limits[name]["seconds"])
        print(json.dumps({"work": work, "who": name, **{key: float(f"{x:.4g}") for key, x in row.items()}}), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("fork", type=Path, help="the interpreter that has so-vits-svc-fork")
    parser.add_argument("piper", type=Path, help="the interpreter that has piper-tts")
    parser.add_argument("--only", nargs="+", default=[], metavar="WORK", help="such as infer, network or step")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="keep the inputs here, and reuse them")
    options = parser.parse_args()
    fork, piper = options.fork.absolute(), options.piper.absolute()
    os.environ["SVC_TEST_DATA"] = str(data_folder().parent)
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.folder or Path(temporary)
        folder.mkdir(exist_ok=True)
        os.chdir(folder)
        if not Path("fast").exists():
            write_inputs(fork)
        results = {}
        for work, runners in races(fork, piper).items():
            if work in ["limit", *(options.only or [work])]:
                results[work] = medians(runners, options.rounds)
                report(work, results[work], results["limit"])


if __name__ == "__main__":
    main()
