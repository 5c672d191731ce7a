"""Streams with little look-ahead, for voices that have the base model's content layers."""

import shutil
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from helpers import WIDTH, decibels, open_encoder, reference, save_whisper, tone
from safetensors.torch import load_file, save_file
from stored.takes import RECORDING
from torch.nn import functional as F

import svc
from svc.audio.reading import AudioFile
from svc.features.clusters import Clusters
from svc.features.encoders.causal_whisper import CausalWhisper, Windows
from svc.inference.live import causal
from svc.inference.live.articulation import Articulation
from svc.inference.live.remembering import RememberingSynthesis
from svc.models.causal_encoder import CausalEncoder
from svc.utils.files import cache_folder


@pytest.fixture
def base(whisper):
    return svc.load_voice("svc:base")


def test_causal_whisper_equals_transformers_with_the_future_masked(tmp_path):
    """A frame belongs to the older of its windows, which start every 160 frames and last for 200."""
    theirs = save_whisper(tmp_path)
    network, samples = open_encoder(str(tmp_path), 3).network, 0.1 * np.random.randn(400 * 320).astype(np.float32)
    ours, padded, frames = CausalWhisper(network, (0, 2)), np.pad(samples, (720, 0)), []
    windows = Windows(ours)
    for start in range(0, len(samples), 320):
        frame, known = ours(*map(torch.from_numpy, (padded[start:][:1040], *windows.inputs())))
        windows.advance(known.numpy())
        frames.append(frame)
    found = torch.cat(frames)
    torch.testing.assert_close(found, ours.whole(torch.from_numpy(samples)), rtol=0, atol=1e-3)

    mel = network.log_mel(F.pad(torch.from_numpy(samples), (720, 0)))
    x = F.gelu(F.conv1d(mel, theirs.conv1.weight, theirs.conv1.bias))
    embedded = F.gelu(F.conv1d(x, theirs.conv2.weight, theirs.conv2.bias, 2)).mT
    for start, first, stop in (0, 0, 200), (160, 200, 360), (320, 360, 400):
        x = embedded[:, start:stop] + theirs.embed_positions.weight[: stop - start]
        for layer in theirs.layers[:2]:
            mask = torch.full((1, 1, stop - start, stop - start), -1e9).triu(1)
            x = x + layer.self_attn(layer.self_attn_layer_norm(x), attention_mask=mask)[0]
            x = x + layer.fc2(F.gelu(layer.fc1(layer.final_layer_norm(x))))
        wanted = F.layer_norm(x[0, first - start :], (WIDTH,))
        torch.testing.assert_close(found[first:stop, -WIDTH:], wanted, rtol=0, atol=0.02)


def test_the_causal_encoder_gives_in_pieces_what_it_was_trained_to_give_whole():
    network, features, found = CausalEncoder(6, 3, 5), torch.randn(1, 40, 6), []
    past = network.no_past()
    for frame in features[0].split(1):
        rows, past = network.continued(frame, past)
        found.append(rows)
    torch.testing.assert_close(torch.stack(found), network(features)[0], rtol=0, atol=1e-4)


def test_articulation_gets_the_source_of_the_frames_that_it_corrects(base, monkeypatch):
    monkeypatch.setattr(Articulation, "__call__", lambda self, source, result, features: source * features.gain)
    stream, noise = base.stream(44100, speaker=0), 0.05 * np.random.randn(44100).astype(np.float32)
    heard = np.concatenate([stream.push(noise), stream.finish()])
    assert np.corrcoef(heard[22050:], noise[22050:])[0, 1] > 0.99


def test_layers_that_remember_give_what_the_whole_recording_does(base):
    """Each window looks as far ahead as the networks reach, but only 2 frames back."""
    renderer, frames, window, moved = base.renderer(0), 240, 100, 7
    curves = np.geomspace(150, 300, frames), np.ones(frames), np.full(frames, 0.05), *np.zeros((2, frames))
    content = np.random.randn(frames, base.networks.generator.prior.content.output.out_features).astype(np.float32)
    content, controls, *noises = map(
        torch.from_numpy, (content, renderer.controls(*curves), *renderer.noises(0, frames))
    )
    synthesis, blocks = renderer.synthesis(True, slice(0, None)), []
    remembering = RememberingSynthesis(synthesis, moved)
    past = torch.from_numpy(remembering.no_past())
    with torch.no_grad():
        for first in range(0, frames - window, moved):
            at = slice(first, first + window)
            joined = remembering(past, content[at], controls[:, at], *(each[at] for each in noises))
            past = joined[: len(past)]
            blocks.append(joined[len(past) + 2 * 512 :][: moved * 512])
        wanted = synthesis(content, controls, *noises)[2 * 512 :]
    settled = slice(70 * 512, 140 * 512)  # the two treat the start differently
    assert decibels((torch.cat(blocks)[settled] - wanted[settled]).numpy()) < decibels(wanted[settled].numpy()) - 50


def test_a_compiled_stream_gives_what_torch_does_and_its_graphs_are_kept(whisper, monkeypatch):
    pytest.importorskip("onnxruntime")
    samples = np.concatenate(list(AudioFile(RECORDING, 44100)))[:60_000]

    def streamed(precision, compiled, **options):
        stream = svc.load_voice("svc:base", precision=precision).stream(speaker=0, **options)
        if compiled:
            stream.compile()
        return np.r_[stream.push(samples), stream.finish()]

    wanted = streamed("32", False)
    assert decibels(streamed("32", True) - wanted) < decibels(wanted) - 50
    graphs = sorted((cache_folder() / "graphs").iterdir())
    assert len(graphs) == 2
    recorded = {path.read_bytes() for path in graphs}
    whisper_graph = max(recorded, key=len)
    monkeypatch.setattr("svc.inference.live.graphs._recorded", lambda *_: whisper_graph)  # the other must be found
    rounded = streamed("auto", True)
    assert decibels(wanted) - 60 < decibels(rounded - wanted) < decibels(wanted) - 15

    monkeypatch.setattr("svc.inference.live.graphs._recorded", Mock(side_effect=LookupError))
    with pytest.raises(LookupError):
        streamed("32", True, tuning=svc.Tuning(contrast=1))
    graphs[0].write_bytes(graphs[0].read_bytes()[:-9])
    with pytest.raises(LookupError):
        streamed("32", True)


def test_only_the_base_models_content_layers_are_predicted(base):
    stream = base.stream(speaker=0)
    assert stream.delay_seconds + svc.LiveSession(stream).buffer_seconds <= 0.075
    clusters = Clusters("clusters", {each.name: np.ones((2, 512), np.float32) for each in base.info.speakers}, "")
    assert base.stream(speaker=0, tuning=svc.Tuning(clusters=clusters, cluster_ratio=0.5)).delay_seconds > 0.19
    base.networks.generator.prior.content.output.bias.data += 0.01
    assert base.stream(speaker=0).delay_seconds > 0.19


def test_a_voice_keeps_its_own_causal_encoder_when_another_base_model_brings_one(base, tmp_path, monkeypatch):
    def streamed(voice):
        stream = voice.stream(speaker=0)
        assert stream.delay_seconds + stream.buffer_seconds <= 0.11
        return stream.push(tone(200, 0.3, 44100))

    before, newer = streamed(base), svc.load_voice("svc:base")
    newer.networks.generator.prior.content.output.bias.data += 0.01
    own = shutil.copy(causal.find_causal_encoder(base.networks), tmp_path)
    weights = {name: -x for name, x in load_file(own).items()}
    teacher = {causal.TEACHER_KEY: causal.teacher_checksum(newer.networks)}
    save_file(weights, tmp_path / "causal-encoder-0.safetensors", teacher)
    monkeypatch.setattr(causal, "WEIGHTS_FOLDER", tmp_path)
    assert np.array_equal(streamed(base), before) and not np.allclose(streamed(newer), before, atol=0.01)


def test_a_stream_leaves_the_voice_as_it_was(base):
    note = tone(np.geomspace(150, 300, 22050), 0.5, 44100)
    before, stream = base.convert(note, 44100, speaker=0, check=False).samples, base.stream(speaker=0)
    first, second = (np.r_[stream.push(note), stream.finish()] for _ in range(2))
    assert np.array_equal(first, second) and first.std() == pytest.approx(note.std(), rel=0.2)
    assert np.array_equal(before, base.convert(note, 44100, speaker=0, check=False).samples)


@pytest.mark.parametrize("block", [3, 11])
def test_it_foresees_what_the_whole_recording_gives_and_in_its_place(base, block):
    analyser, ahead = base.analyser(base.renderer(0)), 3
    samples = np.concatenate(list(AudioFile(reference("data", "sources", "LJ001-0016.flac"), 44100)))
    frames = len(samples) // 512
    features = analyser.features([samples[: frames * 512]])
    samples, (span,) = samples * np.float32(features.gain), features.spans
    content = torch.from_numpy(span.content.T)
    wanted = base.networks.generator.prior.bottleneck(content[None], torch.ones(1, 1, frames))[0].T.numpy()

    live, blocks, heard = causal.CausalContent(analyser, causal.find_causal_encoder(base.networks)), [], 0
    live.reset()
    for stop in range(block + ahead, frames, block):
        blocks.append(live(samples[heard * 512 : stop * 512], range(stop - block - ahead, stop), None, 1)[:block])
        heard = stop
    found = np.concatenate(blocks)[2:-2]
    errors = [np.square(found - wanted[shift:][: len(found)]).mean() / wanted.var(0).mean() for shift in range(5)]
    assert np.argmin(errors) == 2 and errors[2] < 0.3
