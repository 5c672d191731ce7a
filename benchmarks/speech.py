"""Repeats the figures for tts-vits and tts-aligned in docs/quality.md through the command line, with default settings.

    python benchmarks/speech.py FOLDER [tts-vits] [tts-aligned] [--max-minutes 45] [--speaker kathleen]

Every 17th sentence is kept out of training, and spoken for the judge. tts-aligned learns from the alignments of the
tts-vits run in the same FOLDER. Run this on an idle machine.
"""

from __future__ import annotations

import argparse
import json
import shutil
from pathlib import Path

from common import data_folder
from quality import judge, svc

from svc.cli import main as command_line

START = "en_US-ljspeech-medium"
TASKS = ("tts-vits", "tts-aligned")


def split(recordings: Path, work: Path) -> dict[str, str]:
    """Makes work/corpus and work/real, and returns the texts of the latter."""
    lines, tests = (recordings / "metadata.csv").read_text("utf-8").splitlines(), {}
    clips = {path.stem: path for path in (recordings / "wavs").iterdir()}
    for number, line in enumerate(lines, 1):
        name, text = line.split("|")
        folder = work / ("corpus" if number % 17 else "real")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(clips[name], folder / clips[name].name)
        (folder / f"{name}.txt").write_text(text, "utf-8")
        if not number % 17:
            tests[name] = text
    return tests


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tasks", nargs="*", metavar="tts-vits|tts-aligned", default=list(TASKS))
    parser.add_argument("--max-minutes", type=float, default=45)
    parser.add_argument("--speaker", default="kathleen")
    arguments = parser.parse_args()
    work, recordings = arguments.folder, data_folder() / "speech" / arguments.speaker
    if not set(arguments.tasks) <= set(TASKS) or any((work / task).exists() for task in arguments.tasks):
        parser.error(f"the tasks are tts-vits and tts-aligned, and each runs once in {work}")
    tests, corpus = split(recordings, work), work / "corpus"
    options = ["--transcripts", recordings / "metadata.csv", "--voice", recordings]

    def score(title: str, model: str | Path) -> None:
        for name, text in tests.items():
            output = work / "spoken" / title / f"{name}.wav"
            command_line(["infer", "--text", text, "-m", str(model), "-o", str(output)], standalone_mode=False)
        judge(title, work / "spoken" / title, *options)

    for task in arguments.tasks:
        if task == "tts-vits":
            start = ["--init-from", START]
        else:
            seconds = svc(work, "align", corpus, "-m", work / "tts-vits", "-o", work / "alignments")
            print(json.dumps({"what": "aligning", "seconds": round(seconds)}), flush=True)
            start = ["--alignments", work / "alignments"]
        svc(work, "train", corpus, "-c", task, "-m", work / task, "--max-minutes", arguments.max_minutes, *start)
        score(task, work / task)
    if "tts-vits" in arguments.tasks:
        judge("the real recordings", work / "real", *options)
        score(START, START)


if __name__ == "__main__":
    main()
