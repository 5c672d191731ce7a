"""Has the Piper program speak with an export of a tts run, and judges it beside svc. See docs/export.md.

    python benchmarks/exports.py PYTHON_WITH_PIPER RUN FOLDER

RUN is the tts run of benchmarks/speech.py. Both programs speak the sentences that were kept out of its training.
"""

from __future__ import annotations

import argparse
import json
import subprocess
from pathlib import Path

import soundfile
from common import data_folder
from quality import judge
from speech import split

import svc


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("piper", "run", "folder"):
        parser.add_argument(name, type=Path)
    options, recordings = parser.parse_args(), data_folder() / "speech" / "kathleen"
    texts, (ours, theirs) = split(recordings, options.folder), (options.folder / name for name in ("svc", "piper"))
    exported, voice = (
        svc.export(options.run, options.folder / "en_US-kathleen-medium.onnx"),
        svc.load_voice(options.run),
    )
    print(json.dumps({"what": "the export's check", "difference": exported.difference}))
    for folder in (ours, theirs):
        folder.mkdir(exist_ok=True)
    for name, text in texts.items():
        soundfile.write(ours / f"{name}.wav", *voice.speak(text))
        command = [
            options.piper,
            "-m",
            "piper",
            "-m",
            exported.files[0],
            "-f",
            theirs / f"{name}.wav",
            "--no-normalize",
        ]
        subprocess.run(command, input=text, text=True, check=True)
    for folder in (ours, theirs):
        judge(folder.name, folder, "--transcripts", recordings / "metadata.csv", "--voice", recordings)


if __name__ == "__main__":
    main()
