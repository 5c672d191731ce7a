"""Stored voices give the samples that 0859f41 gave, from a file, a stream and a text, and its runs resume.

They have since gained a fixed mean, steady notes, flutter, and a pitch in lone words. The samples are compared without
those, which have tests of their own.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import decibels, svc as command
from safetensors.numpy import load_file
from stored.takes import BASE_TAKES, PIPER, PIPER_TAKES, RECORDING, RELEASE, SMALL_TAKES, load, unpack
from tone_speech import write_corpus

import svc


@pytest.fixture(autouse=True)
def _unpacked(_seeded_in_an_empty_folder):
    unpack()


@pytest.fixture(autouse=True)
def _without_later_gains(monkeypatch):
    monkeypatch.setattr("svc.api.voices.bases", dict)
    monkeypatch.setattr("svc.inference.renderer.with_flutter", lambda samples, *_: samples)
    monkeypatch.setattr("svc.features.tracker._WORD_HZ", 0)


def assert_as_released(name, samples, rate):
    wanted, wanted_rate = soundfile.read(RELEASE / "takes" / f"{name}.flac")
    assert (samples.shape, rate) == (wanted.shape, wanted_rate)
    assert decibels(samples - wanted) < decibels(wanted) - 50


def newest(run):
    return load_file(max(Path(run, "checkpoints").glob("step-*")))


@pytest.mark.parametrize("name", BASE_TAKES)
def test_a_voice_from_the_base_model_sounds_as_it_did(whisper, name):
    assert_as_released(name, *BASE_TAKES[name]())


@pytest.mark.parametrize("name", PIPER_TAKES)
def test_it_speaks_through_piper_as_it_did(whisper, name):
    try:
        svc.info(PIPER)
    except svc.UserError as error:
        pytest.skip(str(error).splitlines()[0])
    assert_as_released(name, *PIPER_TAKES[name]())


@pytest.mark.parametrize("name", SMALL_TAKES)
def test_a_small_voice_sounds_as_it_did(name):
    assert_as_released(name, *SMALL_TAKES[name]())


@pytest.mark.parametrize(("model", "speaker"), [("voice.safetensors", "linda:1,baritone:1"), ("run", None)])
def test_a_voice_from_the_base_model_keeps_its_short_latency(whisper, model, speaker):
    stream = load(model).stream(44100, speaker=speaker)
    assert stream.delay_seconds + stream.buffer_seconds <= 0.110
    blocks = np.split(soundfile.read("source.flac", 22000, dtype="float32")[0], 220)
    held_back = np.cumsum([len(block) - len(stream.push(block)) for block in blocks])
    assert held_back.max() <= 0.070 * 44100


def test_a_run_from_the_base_model_resumes_with_its_optimiser_and_its_frozen_parts(whisper):
    before = newest("run")
    Path("linda").mkdir()
    shutil.copy(RECORDING, "linda")
    said = command("train", "-m", "run", "--max-steps", 32)
    assert "from step 30" in said and "afresh" not in said
    after = newest("run")
    assert after["adamw.generator.speaker_table.weight.step"] == 32
    parts = {
        name.split(".")[1] for name in before if name.startswith("generator.") and (before[name] != after[name]).any()
    }
    assert parts == {"speaker_table", "posterior", "flow"}
    stream = load("run").stream()
    assert stream.delay_seconds + stream.buffer_seconds <= 0.110


def test_a_run_with_a_reader_resumes_and_keeps_its_reader():
    before = newest("tts")
    write_corpus(Path("tones"))
    said = command("train", "-m", "tts", "--max-steps", 62)
    assert "from step 60" in said and "afresh" not in said
    after = newest("tts")
    assert after["adamw.generator.speaker_table.weight.step"] == 62
    reader = [name for name in before if name.startswith("generator.reader.")]
    assert reader and all(np.array_equal(before[name], after[name]) for name in reader)


@pytest.mark.parametrize("model", ["run", "tts"])
def test_a_runs_new_export_sounds_as_the_run_did(request, model):
    if model == "run":
        request.getfixturevalue("whisper")
    command("export", "-m", model, "-o", "new.safetensors")
    voice = load("new.safetensors")
    audio = (
        voice.speak("cab acb. ba.", speaker="high") if model == "tts" else voice.convert(*soundfile.read("source.flac"))
    )
    assert_as_released(model, *audio)
