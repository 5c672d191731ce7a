"""Compares imported Piper voices with onnxruntime, and our phoneme ids with Piper's (docs/piper.md).

python3 -m venv /tmp/piper && /tmp/piper/bin/pip install piper-tts torch onnx onnxsim==0.4.36
python benchmarks/piper_voices.py /tmp/piper/bin/python [TEXT_FILE]
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import torch

from svc.importers.opening import open_model
from svc.inference.speak import Synthesiser
from svc.models.types import SynthesisOptions

VOICES = ("en_US-ljspeech-medium", "en_US-ljspeech-high", "en_US-john-medium")
PAGE = Path(__file__).parents[1] / "tests" / "text" / "page.txt"


def peer(*arguments):
    command = [sys.argv[1], Path(__file__).with_name("piper_peer.py"), *arguments]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])


def compare(name: str, page: Path, sentences: int | None = None) -> Path:
    model = open_model(Path(name))
    synthesiser, session = Synthesiser(model.voice()), onnxruntime.InferenceSession(model.path)
    lines = page.read_text("utf-8").splitlines()
    pairs = [(line, theirs) for line, theirs in zip(lines, peer("ids", model.path, page)) if theirs]
    differing = [line for line, theirs in pairs if synthesiser.read(line, raw=True).sentences != theirs]

    worst, speakers = 0.0, len(model.info.speakers)
    for number, ids in enumerate(synthesiser.read(PAGE.read_text("utf-8")).sentences[:sentences]):
        inputs = {"input": [ids], "input_lengths": [len(ids)], "scales": np.array([0, 1, 0], np.float32)}
        speaker = number % speakers
        (theirs,) = session.run(None, {**inputs, "sid": [speaker]} if speakers > 1 else inputs)
        with torch.inference_mode():
            given = torch.tensor([ids]), torch.tensor([speaker]), model.info.config.audio.hop
            ours = synthesiser.generator.speak(*given, SynthesisOptions(), torch.Generator()).waveform
        worst = max(worst, float(np.abs(ours.numpy().ravel() - theirs.ravel()).max()))
    result = {"voice": Path(name).name, "largest difference": worst, "lines": len(pairs), "other ids": differing}
    print(json.dumps(result, ensure_ascii=False), flush=True)
    return model.path


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    page = Path(sys.argv[2]) if len(sys.argv) == 3 else PAGE
    paths = [compare(name, page) for name in VOICES]
    with tempfile.TemporaryDirectory() as folder:
        for path in peer("export", paths[0], folder):
            compare(path, page, 3)


if __name__ == "__main__":
    main()
