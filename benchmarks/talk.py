"""Makes a Piper voice from one untranscribed recording, has Piper and svc speak with it, and scores both.

    python benchmarks/talk.py PYTHON_WITH_PIPER FOLDER

The recording is kathleen's first 270 clips, joined. A finished run in FOLDER/run is used as it is.
"""

from __future__ import annotations

import argparse
import shutil
import subprocess
from pathlib import Path

import numpy as np
import soundfile
from common import data_folder
from quality import judge, report, split
from quality import svc as command
from readers import SENTENCES

import svc


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("piper", "folder"):
        parser.add_argument(name, type=Path)
    options, recordings = parser.parse_args(), data_folder() / "speech" / "kathleen"
    work, table = options.folder, recordings / "metadata.csv"
    clips, references = split(work, recordings, np.inf, "clips")
    paths = sorted(clips.iterdir())
    if not (work / "run").exists():
        parts = [soundfile.read(path) for path in paths[: SENTENCES.start]]
        soundfile.write(work / "kathleen.flac", np.concatenate([samples for samples, _ in parts]), parts[0][1])
        report(
            "svc train", seconds=round(command(work, "train", work / "kathleen.flac", "-c", "tts", "-m", work / "run"))
        )
    exported, voice = svc.export(work / "run", work / "en_US-kathleen-medium.onnx"), svc.load_voice(work / "run")
    report("the export's check", difference=exported.difference)

    ours, theirs, real = folders = [work / name for name in ("svc", "piper", "her own")]
    for folder in folders:
        folder.mkdir(exist_ok=True)
    texts = dict(line.split("|") for line in table.read_text("utf-8").splitlines())
    for path in paths[SENTENCES]:
        soundfile.write(ours / f"{path.stem}.wav", *voice.speak(texts[path.stem]))
        piper = [options.piper, "-m", "piper", "-m", exported.files[0], "-f", theirs / f"{path.stem}.wav"]
        subprocess.run(piper, input=texts[path.stem], text=True, check=True)
        shutil.copy(path, real)
    for folder in folders:
        judge(folder.name, folder, "--transcripts", table, "--voice", references)


if __name__ == "__main__":
    main()
