"""Exported graphs, run by onnxruntime as a user would run them."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import soundfile
import torch
from helpers import ATTENTION, BASE_PARTS, FULL_SIZE_PARTS, HIFI_GAN, decibels, shake, svc, tiny_module, write_song

import svc as api
from svc import load_voice
from svc.checkpoint.model_file import write_model_file
from svc.dsp.pitch import frame_phase
from svc.exporters import onnx_file
from svc.importers.opening import open_model
from svc.models.types import Controls

ONE_BAND = "model.decoder={merge: none, bands: 1, upsample_rates: [8, 4], upsample_kernels: [16, 8]}"
DECODERS = {
    "source-filter": [],
    "hifi-gan": [*ATTENTION, *HIFI_GAN],
    "fixed bands": FULL_SIZE_PARTS,
    "learned bands": [*FULL_SIZE_PARTS, "model.decoder.merge=learned"],
    "one band": [*FULL_SIZE_PARTS, ONE_BAND],
}


def saved(*settings):
    module = tiny_module(*settings)
    generator = shake(module.objective.generator).eval()
    write_model_file(Path("model.safetensors"), module.info, {"generator": generator.state_dict()})
    return generator, module.config


@pytest.mark.parametrize("decoder", DECODERS)
def test_every_decoder_agrees_at_any_length(decoder, capfd):
    generator, config = saved(*DECODERS[decoder])
    svc("export", "-m", "model.safetensors", "-o", "voice.onnx")
    onnx.checker.check_model("voice.onnx")
    assert b".py" not in Path("voice.onnx").read_bytes()  # as in a stack trace, with its paths
    session = onnxruntime.InferenceSession("voice.onnx")
    for frames, noise in ((1, 0), (2, 1), (53, 0), (700, 0), (129, 1)):
        content, latent, source = (torch.randn(1, frames, width) for width in (32, 8, 128))
        f0_hz, voiced, loudness = 60 + 500 * torch.rand(1, frames), torch.rand(1, frames).round(), torch.rand(1, frames)
        phase = torch.from_numpy(frame_phase(f0_hz.numpy(), config.phase_rate))
        controls, speaker = (
            Controls.plain(f0_hz, phase, f0_hz.clamp(100, 400), voiced, loudness / 20),
            torch.tensor([1]),
        )
        with torch.no_grad():
            noises = noise * latent.mT, noise * source.flatten(1)
            wanted = generator(
                content.mT, controls, generator.speaker(speaker), *noises, contrast=config.infer.contrast
            ).numpy()
        inputs = {"content": content, "f0_hz": f0_hz, "voiced": voiced, "loudness": controls.rms, "speaker": speaker}
        inputs.update(latent_noise=noise * latent, source_noise=noise * source)
        (found,) = session.run(None, {name: x.numpy() for name, x in inputs.items()})
        assert found.shape == (1, frames * 128)
        assert np.abs(found - wanted).max() <= 1e-3 * min(1, np.abs(wanted).max())
    assert not capfd.readouterr().err  # no warning from torch or onnxruntime
    stored = open_model(Path("voice.onnx")).tensors("generator")
    original = {name: x for name, x in generator.state_dict().items() if not name.startswith("posterior.")}
    torch.testing.assert_close(stored, original, rtol=0, atol=0)


def test_a_program_may_give_the_expression_or_leave_it_out(capfd):
    generator, config = saved(*BASE_PARTS)
    svc("export", "-m", "model.safetensors", "-o", "voice.onnx")
    onnx.checker.check_model("voice.onnx")
    session = onnxruntime.InferenceSession("voice.onnx")
    content, latent, source, expression = (torch.randn(1, 40, width) for width in (32, 8, 128, 2))
    ones, speaker = torch.ones(1, 40), torch.tensor([1])
    phase = torch.from_numpy(frame_phase(200 * ones.numpy(), config.phase_rate))
    inputs = {"content": content, "f0_hz": 200 * ones, "voiced": ones, "loudness": ones / 20, "speaker": speaker}
    inputs.update(latent_noise=latent, source_noise=source)
    results = []
    for given in ({}, {"expression": expression}):
        controls = Controls(200 * ones, phase, 200 * ones, ones, ones / 20, *(expression * len(given)).unbind(2))
        with torch.no_grad():
            arguments = content.mT, controls, generator.speaker(speaker), latent.mT, source.flatten(1)
            wanted = generator(*arguments, contrast=config.infer.contrast).numpy()
        results += session.run(None, {name: x.numpy() for name, x in {**inputs, **given}.items()})
        assert np.abs(results[-1] - wanted).max() <= 1e-3 * min(1, np.abs(wanted).max())
    assert decibels(results[0] - results[1]) > decibels(results[0]) - 30
    assert not capfd.readouterr().err


def test_the_example_in_the_docs_sings_as_infer_does(trained):
    write_song(Path("song.wav"), 3)
    svc("export", "-m", trained, "-o", "voice.onnx")
    text = (Path(__file__).parents[2] / "docs" / "export.md").read_text("utf-8")
    example = re.search(r"```python\n(.*?)```", text, re.DOTALL)[1]
    exec(example, {})
    svc("infer", "song.wav", "-m", "voice.onnx", "-s", 0, "--no-follow-level", "--precision", 32)
    found, wanted = (soundfile.read(name)[0] for name in ("result.wav", "song.out.wav"))
    found = found[: len(wanted)] * wanted.std() / found[: len(wanted)].std()
    assert decibels(found - wanted) < decibels(wanted) - 30


@pytest.fixture(scope="module")
def piper_voices(searched_run, aligned_run, tmp_path_factory):
    folder, runs = tmp_path_factory.mktemp("piper"), {"searched": searched_run, "aligned": aligned_run}
    return {name: (run, api.export(run, folder / f"{name}.onnx").files[0]) for name, run in runs.items()}


def as_piper_does(path, text, scales, speaker):
    """From the files alone, by Piper's contract."""
    card = json.loads(Path(f"{path}.json").read_text("utf-8"))
    table = card["phoneme_id_map"]
    ids = [*table["^"], *table["_"], *(number for each in text for number in table[each] + table["_"]), *table["$"]]
    inputs = {"input": [ids], "input_lengths": [len(ids)], "sid": [card["speaker_id_map"][speaker]]}
    inputs = {**{name: np.array(x, np.int64) for name, x in inputs.items()}, "scales": np.array(scales, np.float32)}
    onnxruntime.set_seed(0)
    return onnxruntime.InferenceSession(str(path)).run(None, inputs)[0].squeeze()


def spectrogram(samples):
    return torch.stft(torch.from_numpy(samples), 256, window=torch.hann_window(256), return_complex=True).abs()


@pytest.mark.parametrize("text, speed", [("A", 1), ("Abc ba.", 0.7), ("Cab bac abc ba ca cab ba abc", 1.3)])
@pytest.mark.parametrize("kind", ["searched", "aligned"])
def test_piper_s_inputs_give_what_the_run_speaks(piper_voices, kind, text, speed):
    run, path = piper_voices[kind]
    voice = load_voice(run)
    name, wanted = voice.speakers[1], voice.speak(text, speaker=1, speed=speed, noise_scale=0, duration_noise=0).samples
    found = as_piper_does(path, text, [0, 1 / (speed * voice.info.config.infer.speed), 0], name)
    assert found.shape == wanted.shape
    if kind == "searched":
        assert np.abs(found - wanted).max() < 1e-3
    else:  # its breath is always random
        assert (spectrogram(found) - spectrogram(wanted)).norm() < 0.15 * spectrogram(wanted).norm()


def test_a_piper_voice_varies_its_takes_and_opens_again(piper_voices):
    run, path = piper_voices["searched"]
    card = json.loads(Path(f"{path}.json").read_text("utf-8"))
    assert (card["num_speakers"], card["audio"]["sample_rate"], card["phoneme_type"]) == (2, 8000, "text")
    assert max(max(ids) for ids in card["phoneme_id_map"].values()) < card["num_symbols"]
    model = onnx.load(str(path))
    assert sum(node.op_type == "RandomNormalLike" for node in model.graph.node) >= 2
    name = min(card["speaker_id_map"])
    quiet, noisy = (as_piper_does(path, "Abc ba", [scale, 1, 0], name) for scale in (0, 1))
    assert np.abs(quiet - noisy).max() > 1e-3
    for number, model in enumerate((run, path)):
        svc("infer", "--text", "Abc ba.", "-m", model, "-s", name, "-o", f"{number}.wav")
    assert Path("0.wav").read_bytes() == Path("1.wav").read_bytes()


def test_a_graph_that_sounds_wrong_is_not_written(monkeypatch):
    saved()
    Path("voice.onnx").write_text("the one before")
    right = onnx_file.serialised

    def wrong(voice, weights, steps):
        bias = "decoder.network.output.bias"
        return right(voice, {**weights, bias: weights[bias] + 0.05}, steps)

    monkeypatch.setattr(onnx_file, "serialised", wrong)
    assert "voice.onnx was not written: it differs" in svc(
        "export", "-m", "model.safetensors", "-o", "voice.onnx", "--force", status=1
    )
    assert sorted(path.name for path in Path().iterdir()) == ["model.safetensors", "voice.onnx"]
    assert Path("voice.onnx").read_text() == "the one before"


def test_float16_and_damage():
    saved()
    svc("export", "-m", "model.safetensors", "-o", "voice.onnx", "--float16")
    weights = open_model(Path("voice.onnx")).tensors("generator")
    assert {x.dtype for x in weights.values()} == {torch.float16}
    data = Path("voice.onnx").read_bytes()
    one = weights["decoder.network.output.weight"].numpy().tobytes()
    for damaged in (data[: len(data) // 2], data.replace(one, one[::-1])):
        Path("bad.onnx").write_bytes(damaged)
        assert "bad.onnx is damaged" in svc("export", "-m", "bad.onnx", "-o", "v.safetensors", status=1)
    Path("new.onnx").write_bytes(data.replace(b'{"version": 2', b'{"version": 9'))
    assert "Upgrade svc" in svc("export", "-m", "new.onnx", "-o", "v.safetensors", status=1)
