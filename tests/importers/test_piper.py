"""With a real voice from the hub. benchmarks/peers.py compares more, and several speakers."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import soundfile
import torch
from helpers import svc
from tone_speech import write_clip

from svc.checkpoint.runs import find_model
from svc.config import load_config
from svc.errors import UserError
from svc.exporters.piper_json import piper_json
from svc.features.analysis import measure
from svc.importers.opening import locate, open_model
from svc.importers.piper.defaults import reader_for
from svc.importers.piper.weights import SPEAKERS, read_graph
from svc.training.setup import Request, resolve

NAME = "en_US-ljspeech-medium"
# What piper-tts 1.8.0 makes of "Hello, world!" for this voice.
PHONEMES = "həl\u02c8əʊ, w\u02c8ɜ\u02d0ld!"


@pytest.fixture(scope="module")
def voice():
    try:
        return locate(Path(NAME)).path
    except UserError as error:
        pytest.skip(str(error).splitlines()[0])


@pytest.fixture
def card(voice):
    shutil.copyfile(voice, "v.onnx")
    return json.loads(Path(f"{voice}.json").read_text("utf-8"))


@pytest.mark.parametrize(("model", "speed"), [(NAME, 1), ("v.onnx", 0.8)])
def test_it_speaks_as_onnxruntime_does(voice, card, model, speed):
    shutil.copyfile(f"{voice}.json", "v.onnx.json")
    svc("infer", "--text", "Hello, world!", "-m", model, "-n", 0, "--duration-noise", 0, "--speed", speed)
    ids = [1, 0, *(number for symbol in PHONEMES for number in (*card["phoneme_id_map"][symbol], 0)), 2]
    inputs = {"input": [ids], "input_lengths": [len(ids)], "scales": np.array([0, 1 / speed, 0], np.float32)}
    (expected,) = onnxruntime.InferenceSession(str(voice)).run(None, inputs)
    found, rate = soundfile.read("speech.out.wav")
    assert rate == 22050 and expected.std() > 0.02
    np.testing.assert_allclose(found, expected.ravel(), atol=1e-3)


def test_a_voice_that_was_published_through_onnxsim_has_the_same_weights(voice):
    """benchmarks/peers.py runs onnxsim itself, on voices of every size."""
    model = onnx.load(str(voice))
    (node,) = (each for each in model.graph.node if each.output[0] == "/dp/flows.0/Exp_output_0")
    (scale,) = (each for each in model.graph.initializer if each.name == node.input[0])
    scale.CopyFrom(onnx.numpy_helper.from_array(np.exp(onnx.numpy_helper.to_array(scale)), node.output[0]))
    model.graph.node.remove(node)
    onnx.save(model, "folded.onnx")
    torch.testing.assert_close(read_graph(Path("folded.onnx")).weights, read_graph(voice).weights)


def test_the_default_speaker_of_the_json_is_used_and_exported(voice, card, monkeypatch):
    graph = read_graph(voice)
    graph.weights[SPEAKERS] = torch.zeros(3, 8)
    monkeypatch.setattr("svc.importers.piper.voices.read_graph", lambda _: graph)
    Path("v.onnx.json").write_text(json.dumps({**card, "speaker_id_map": {"b": 1, "c": 2}, "default_speaker_id": 2}))
    info = open_model("v.onnx", info_only=True).info
    assert (info.speaker_number(None), info.speaker_number("b")) == (2, 1)
    assert json.loads(piper_json(info, "v"))["default_speaker_id"] == 2


def test_a_voice_that_converts_reads_text_at_its_own_pitch(voice, trained):
    for speaker in find_model(trained).info.speakers:
        svc("infer", "--text", "We were away all year.", "-m", trained, "-s", speaker.name)
        samples, rate = soundfile.read("speech.out.wav", dtype="float32")
        f0_hz = measure([samples], rate, 128).f0_hz
        assert abs(12 * np.log2(np.median(f0_hz[f0_hz > 0]) / speaker.median_hz)) < 1 < len(samples) / rate
    reads = "infer", "--text", "Hi", "-m", trained, "-s", 0
    assert "no open reader for eo" in svc(*reads, "--language", "eo", status=1)
    assert "cannot read text" in svc(*reads, "--reader", trained, status=1)


def test_a_low_voice_gets_a_low_reader_where_there_is_one():
    assert [reader_for("en-us", hz).name for hz in (120, 160, None)] == ["en_US-john-medium", NAME, NAME]
    assert reader_for("de", 120) == reader_for("de", 220) and reader_for("eo", 120) is None


def test_tts_takes_a_reader_where_one_speaks_the_language_and_else_fine_tunes(voice):
    write_clip(Path("me/1.wav"), "abc")
    Path("me/1.txt").write_text("Hi.")

    def set_up(init_from=None, **settings):
        return resolve(Request(Path("me"), None, "tts", settings, init_from))

    for setup in (set_up(), set_up(NAME), set_up(str(voice), text={"language": "en-gb"})):
        found = setup.start.model.path, setup.start.piper.path, setup.config.reader.shape.symbols
        assert found == (open_model("svc:base").path, voice, 256) and "stands in" not in " ".join(setup.notes)
    assert f"The reader is Piper's {NAME} (licence: public domain)" in " ".join(set_up().notes)
    others = {"text": {"language": "eo"}}, {"model": {"decoder": {"guided": False}}}
    for setup in (*(set_up(**each) for each in others), set_up(NAME, text={"language": "de"})):
        assert (setup.start.model.path, setup.config.reader, setup.config.train.batch_size) == (voice, None, 2)
        assert setup.notes[-1].startswith("The tts-vits preset stands in for tts: ")
    assert set_up("none").config.model == load_config("tts-vits").model


def test_fine_tuning_starts_from_the_same_speech_and_takes_two_speakers(voice):
    for speaker in ("low", "high"):
        write_clip(Path("two", speaker, "1.wav"), "abc", speaker)
        Path("two", speaker, "1.txt").write_text("Hi.")
    small = ["train.batch_size=1", "infer.speed=1", "fine_tuning={rebuild_steps: 1, hold_steps: 1}"]
    report = svc(
        "train", "two", "-c", "tts-vits", "--max-steps", 1, "--accelerator=cpu", *(f"--set={x}" for x in small)
    )
    assert f"{NAME} (licence: public domain)" in report
    info = find_model(Path("logs/two")).info
    assert (info.config.text.language, len(info.speakers), info.content_width) == ("en", 2, 256)
    assert "already finished" in svc("train", "two", "-c", "tts", "--init-from", NAME)  # as it was begun
    for name, options in (("before", ["-m", voice]), ("after", ["-s", "high"])):
        svc("infer", "--text", "Hello, world!", "-n", 0, "--duration-noise", 0, "-o", f"{name}.wav", *options)
    assert np.corrcoef(*(soundfile.read(f"{name}.wav")[0] for name in ("before", "after")))[0, 1] > 0.999


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (None, "v.onnx.json is missing"),
        ({"audio": {}}, "audio.sample_rate: field required"),
        ({"phoneme_type": "pinyin"}, "phoneme_type pinyin"),
        ({"phoneme_id_map": {"_": [0], "^": [1], "$": [999]}}, "does not fit the voice"),
    ],
)
def test_a_wrong_card_is_named(card, change, message):
    if change:
        Path("v.onnx.json").write_text(json.dumps({**card, **change}))
    assert message in svc("infer", "--text", "Hi", "-m", "v.onnx", status=1)


def test_another_kind_of_file_is_named():
    assert "v.onnx does not exist" in svc("infer", "--text", "Hi", "-m", "v.onnx", status=1)
    Path("v.onnx.json").write_text(
        json.dumps({"audio": {"sample_rate": 16000}, "espeak": {"voice": "en"}, "phoneme_id_map": {}})
    )
    Path("v.onnx").write_text("<html>Not found</html>")
    assert "is a saved web page" in svc("infer", "--text", "Hi", "-m", "v.onnx", status=1)
    Path("v.onnx").write_text("Not found")
    assert "is no ONNX file" in svc("infer", "--text", "Hi", "-m", "v.onnx", status=1)
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], "empty", [], [])), "v.onnx")
    assert "not a Piper voice" in svc("infer", "--text", "Hi", "-m", "v.onnx", status=1)


def test_a_hub_name_is_its_path_there_and_a_failure_is_explained(monkeypatch):
    asked = []

    def refuse(*names, **_):
        asked.append(names)
        raise OSError("offline")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    assert "offline" in svc("infer", "--text", "Hi", "-m", "xx_YY-some_one-x_low", status=1)
    assert asked == [("rhasspy/piper-voices", "xx/xx_YY/some_one/x_low/xx_YY-some_one-x_low.onnx.json")]
