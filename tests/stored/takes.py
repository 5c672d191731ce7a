"""The takes that 0859f41 made with the stored voices, as calls that mean the same in every release.

make.py runs them under that release, and test_stored.py under this one, both in a folder that `unpack` has filled.
"""

import gzip
import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import soundfile
from helpers import svc as command
from safetensors.numpy import load_file

import svc

STORED = Path(__file__).parent
RELEASE = STORED / "0859f41"
SPEECH, WORDS = STORED / "speech.flac", "Please bring the yellow flowers into the kitchen before dinner."
RECORDING = STORED / "recording.flac"
PIPER = "en_US-ljspeech-medium"
BLEND = "linda:0.7,baritone:0.3"

_FIRST_BASE_DIGEST = "e573ab0caddc64738863617f9364f264aff90a447a0a5cb41484c48598f12303"


def digest(data):
    return hashlib.sha256(data).hexdigest()


def first_base():
    """Find the first base model's tensors in the package, whatever its file is called and its header says."""
    for path in sorted(Path(svc.__file__).with_name("weights").rglob("*.safetensors")):
        tensors = load_file(path)
        if digest(b"".join(name.encode() + tensors[name].tobytes() for name in sorted(tensors))) == _FIRST_BASE_DIGEST:
            return tensors
    raise AssertionError("The package no longer holds the first base model's weights.")


def xor_with_base(checkpoint):
    """Turn a checkpoint's bytes into ones that are zero wherever it has the base model's weights, or back."""
    data, base = np.frombuffer(checkpoint, np.uint8).copy(), first_base()
    start = 8 + int.from_bytes(checkpoint[:8], "little")
    for name, entry in json.loads(checkpoint[8:start]).items():
        if name in base and list(base[name].shape) == entry["shape"]:
            data[start:][slice(*entry["data_offsets"])] ^= base[name].astype("<f4").ravel().view(np.uint8)
    return data.tobytes()


def unpack():
    """Copy the stored voices into the working folder, and rebuild the checkpoint that is stored as a difference."""
    shutil.copytree(RELEASE, ".", ignore=shutil.ignore_patterns("takes"), dirs_exist_ok=True)
    shutil.copytree(STORED / "format-2" / "encoder", "encoder")
    (packed,) = Path("run/checkpoints").glob("*.xor.gz")
    checkpoint = xor_with_base(gzip.decompress(packed.read_bytes()))
    name, wanted, *_ = packed.name.split(".")
    assert digest(checkpoint).startswith(wanted)
    packed.with_name(f"{name}.safetensors").write_bytes(checkpoint)
    packed.unlink()


def load(model):
    return svc.load_voice(model, device="cpu", precision="32")


def inferred(*arguments):
    command("infer", *arguments, "-o", "take.wav", "--device", "cpu", "--precision", 32, "--force")
    return soundfile.read("take.wav")


def from_file(options, model="voice.safetensors"):
    return lambda: inferred("source.flac", "-m", model, *options.split())


def from_text(text, model, *options):
    return lambda: inferred("--text", text, "-m", model, *options)


def from_array(**options):
    return lambda: load("voice.safetensors").convert(*soundfile.read("source.flac"), **options)


def from_stream(model="voice.safetensors", source="source.flac", tuning=None, **options):
    def take():
        samples, rate = soundfile.read(source, dtype="float32")
        timing = svc.Timing(0.035) if model == "voice.safetensors" and "clusters" not in (tuning or ()) else None
        stream = load(model).stream(rate, tuning=tuning and svc.Tuning(**tuning), timing=timing, **options)
        blocks = [stream.push(samples[start : start + 500]) for start in range(0, len(samples), 500)]
        return np.concatenate([*blocks, stream.finish()]), rate

    return take


def spoken(text, model, **options):
    return lambda: load(model).speak(text, **options)


_CLUSTERS = {"clusters": "clusters.safetensors", "cluster_ratio": 0.5}
_OLD = STORED / "format-2"

# Of the voice and the run that started from the base model, which need its encoder.
BASE_TAKES = {
    "file": from_file("-s linda"),
    "file-blend-above-range": from_file(f"-s {BLEND} -t 12 --seed 1"),
    "file-below-range-in-chunks": from_file("-s linda -t -12 -mc 1 --no-follow-level"),
    "file-tuned": from_file("-s baritone -t octave --autotune F#m --formant 2 --contrast 1.5 -n 0.6"),
    "file-gated-clusters": from_file("-s linda -k clusters.safetensors -r 0.5 -db -6 -ch 0.1 -p 0.2"),
    "array": from_array(speaker="baritone", transpose="auto"),
    "run": from_file("", "run"),
    "stream": from_stream(speaker="linda"),
    "stream-blend-gated": from_stream(speaker=BLEND, transpose=5, seed=1, tuning={"gate": svc.Gate(-6, False, 0.1)}),
    "stream-auto": from_stream(speaker="baritone", transpose="auto", tuning={"follow_level": False}),
    "stream-clusters": from_stream(speaker="linda", tuning=_CLUSTERS),
    "text": spoken("cab. ba.", "voice.safetensors", speaker=BLEND, reader="tts", speed=1.2, seed=1),
}
# With that voice again, and a reader that is downloaded. espeak-ng has these words in its dictionary.
PIPER_TAKES = {"text-piper": from_text("Hello there. How are you?", "voice.safetensors", "-s", "linda")}
# Of small voices, which need no download.
SMALL_TAKES = {
    "tts": from_text("cab acb. ba.", "tts", "-s", "high"),
    "tts-blend": spoken("bca.", "tts", speaker="low:1,high:3", speed=0.8, seed=1, noise_scale=0.6, normalize=True),
    "format-2-stream": from_stream(_OLD / "voice.safetensors", _OLD / "source.flac"),
    "format-2-stream-clusters": from_stream(
        _OLD / "run",
        _OLD / "source.flac",
        {"clusters": _OLD / "clusters.safetensors", "cluster_ratio": 0.5},
        transpose=3,
    ),
    "format-2-text": from_text("cab. ba.", _OLD / "voice.safetensors", "--reader", "tts"),
    "text-format-2-tts": spoken("abc. ba.", STORED / "text-format-2" / "tts", speaker="low:1,high:3", normalize=True),
    "text-format-2-aligned": spoken("abc. ba.", STORED / "text-format-2" / "tts-aligned", speaker="low:1,high:3"),
}
