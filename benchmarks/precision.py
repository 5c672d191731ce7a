"""What reduced precision costs: its error against float32, and the judge's scores for both. See docs/speed.md.

    python benchmarks/precision.py FOLDER [errors] [converting] [speaking] [training] [--steps 300]

Nothing here is timed, so any CPU will do. FOLDER keeps the runs and the audio, and a second call reuses the runs.
"""

from __future__ import annotations

import argparse
import json
import shutil
from pathlib import Path

import numpy as np
import soundfile
import torch
from common import data_folder
from quality import judge, svc
from random_work import synthesis, voice_info

from svc.audio.reading import AudioFile
from svc.cli import main as command_line
from svc.config import load_config
from svc.features.encoders import ContentEncoder, load_encoder
from svc.importers.opening import open_model
from svc.inference.optimise import optimise_for_inference
from svc.inference.speak import Synthesiser
from svc.utils import memory

CPU, PIPER, CLIPS, FRAMES = torch.device("cpu"), "en_US-ljspeech-medium", 100, 40
SOURCES, TARGET = data_folder() / "sources", data_folder() / "speech" / "kathleen"


def compare(title, make, precisions=("bf16-mixed", "16-mixed")):
    wanted = np.asarray(make("32"), float)
    for precision in precisions:
        below = 10 * np.log10(np.sum(wanted**2) / np.sum((np.asarray(make(precision)) - wanted) ** 2))
        print(json.dumps({"what": title, "precision": precision, "error_db": round(-below, 1)}), flush=True)


def errors(*_):
    rate = ContentEncoder.sample_rate
    speech = np.concatenate(list(AudioFile(min(SOURCES.glob("p225*")), rate)))[: 3 * rate]
    content = load_config("sing-fast").content
    compare("content encoder", lambda precision: load_encoder(content, precision=precision).encode(speech))
    voice = open_model(Path(PIPER)).voice()

    def speak(precision):
        synthesiser = Synthesiser(voice, CPU, precision)
        return next(synthesiser.speak(synthesiser.read("A rainbow.")))

    compare(f"{PIPER}'s decoder", speak)
    torch.manual_seed(0)
    config = load_config("sing-44k")
    generator = voice_info(config).build()

    def sing(precision):
        torch.manual_seed(0)
        made = synthesis(optimise_for_inference(generator, CPU, precision), config, FRAMES)()
        return made - made.mean()  # random weights give mostly an offset

    compare("sing-44k's decoder, with random weights", sing)


def trained(work, steps, precision):
    (corpus := work / "corpus").mkdir(parents=True, exist_ok=True)
    for clip in sorted((TARGET / "wavs").iterdir())[-CLIPS:]:
        shutil.copyfile(clip, corpus / clip.name)
    run = work / f"run {precision}"
    svc(work, "train", corpus, "-m", run, "--max-steps", steps, "--precision", precision, "--accelerator", "cpu")
    return run


def convert(work, run, precision):
    output = work / f"{run.name}, converting in {precision}"
    if not output.exists():
        svc(work, "infer", SOURCES, "-m", run, "-t", "auto", "-o", output, "--precision", precision, "-d", "cpu")
        judge(output.name, output, "--transcripts", SOURCES / "metadata.csv", "--voice", TARGET)
    return np.concatenate([soundfile.read(file)[0] for file in sorted(output.glob("*.wav"))])


def converting(work, steps):
    run = trained(work, steps, "32")
    compare("a whole conversion", lambda precision: convert(work, run, precision), ["bf16-mixed"])


def speaking(work, _):
    transcripts = SOURCES / "metadata.csv"
    for precision in ("32", "bf16-mixed"):
        folder = work / f"speaking in {precision}"
        for name, text in (line.split("|") for line in transcripts.read_text("utf-8").splitlines()):
            options = ["-m", PIPER, "-o", str(folder / f"{name}.wav"), "--precision", precision, "-d", "cpu"]
            command_line(["infer", "--text", text, *options], standalone_mode=False)
        judge(folder.name, folder, "--transcripts", transcripts)


def training(work, steps):
    for precision in ("32", "bf16-mixed"):
        convert(work, trained(work, steps, precision), "32")


def main():
    tasks = {each.__name__: each for each in (errors, converting, speaking, training)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tasks", nargs="*", metavar="|".join(tasks), default=list(tasks))
    parser.add_argument("--steps", type=int, default=300)
    arguments = parser.parse_args()
    if not set(arguments.tasks) <= set(tasks):
        parser.error(f"the tasks are {', '.join(tasks)}")
    with memory.owning_the_process():
        memory.keep_freed_memory()
    for name in arguments.tasks:
        tasks[name](arguments.folder, arguments.steps)


if __name__ == "__main__":
    main()
