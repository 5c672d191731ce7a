"""What a release stored must open in every later one. Add a folder to tests/stored for a new format; change none."""

import shutil
from pathlib import Path

import pytest
import soundfile
from helpers import decibels, svc, write_song

from svc.checkpoint.runs import find_model
from svc.config import load_config
from svc.training.setup import Request, resolve


@pytest.fixture(
    autouse=True, params=sorted(Path(__file__).with_name("stored").glob("format-*")), ids=lambda path: path.name
)
def _stored(request, _seeded_in_an_empty_folder):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("-m run", "converted.flac"),
        ("-m voice.safetensors", "converted.flac"),
        ("-m voice.onnx", "converted.flac"),
        ("-m run -k clusters.safetensors -r 1", "blended.flac"),
    ],
)
def test_a_voice_sounds_as_it_did(options, expected):
    svc("infer", "source.flac", "-o", "out.wav", *options.split())
    wanted, found = soundfile.read(expected)[0], soundfile.read("out.wav")[0]
    assert decibels(found - wanted) < decibels(wanted) - 50


def test_a_run_resumes_with_its_settings_and_optimiser():
    stored = find_model(Path("run"))
    assert load_config("run/config.yaml") == stored.info.config
    step = stored.training["progress"]["step"]
    write_song(Path("alto/a.wav"), 0)
    svc("train", "alto", "-m", "run", "--max-steps", step + 1)
    assert find_model(Path("run")).tensors("adamw")["generator.speaker_table.weight.step"] == step + 1


def test_a_run_resumes_under_the_command_that_made_it():
    stored = find_model(Path("run")).info.config
    write_song(Path("alto/a.wav"), 0)
    assert resolve(Request(Path("alto"), Path("run"), "settings.yaml")).config == stored


def test_a_run_is_exported_again_over_its_export_and_knows_its_recordings():
    for seed in range(3):
        write_song(Path(f"alto/{seed}.wav"), seed)
    svc("export", "-m", "run", "-o", "voice.safetensors")
    svc("train", "-m", "run", "--max-steps", 61)
    svc("export", "-m", "run", "-o", "voice.safetensors")
    assert "alto: 2 clusters" in svc("train-cluster", "--model", "run", "-n", 2, "-o", "clusters.safetensors")
