"""Each shortcut that inference takes, against the network as it trains."""

import copy
from pathlib import Path

import pytest
import soundfile
import torch
from helpers import (
    ARCHITECTURES,
    FULL_SIZE_PARTS,
    HIFI_GAN,
    decibels,
    open_encoder,
    shake,
    svc,
    synthesise,
    tiny_module,
)
from torch.nn import functional as F

from svc.dsp.stft import InverseStft, Spectrum, Stft
from svc.inference import tiles
from svc.inference.convolved_linear import ConvolvedLinear
from svc.inference.fft import FftInverseStft, FftStft
from svc.inference.optimise import optimise_for_inference
from svc.inference.spectral_conv import SpectralConv
from svc.models.layers.weight_norm import NormedConv1d
from svc.utils import torch_compat

CPU = torch.device("cpu")
REDUCED = [("bf16-mixed", 35), *([("16-mixed", 50)] if torch_compat.has_float16("cpu") else [])]


def decibels_down(found, wanted):
    return decibels(wanted) - decibels(found - wanted + 1e-12)


@ARCHITECTURES
@pytest.mark.parametrize("frames", [1, 37, 400])
def test_tiles_and_folded_weights_change_nothing(monkeypatch, two_threads, architecture, frames):
    monkeypatch.setattr(tiles, "_TILE_VALUES", 1)
    monkeypatch.setattr(tiles, "_FEWEST_MARGINS", 24)
    generator = shake(tiny_module(*architecture).objective.generator).eval()
    before = copy.deepcopy(generator.state_dict())
    assert decibels_down(synthesise(optimise_for_inference(generator, CPU), frames), synthesise(generator, frames)) > 90
    torch.testing.assert_close(generator.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize("longest, margin", [(48, 1), (100, 2), (389, 8)])
def test_tiles_have_few_lengths_and_keep_each_value_once_with_its_margins(longest, margin):
    lengths = set()
    for length in range(longest // 8, 4 * longest):
        laid = list(tiles._tiles(length, longest, margin))
        assert [place for tile in laid for place in range(length)[tile.kept]] == list(range(length))
        for read, kept in laid:
            assert 0 <= read.start <= max(0, kept.start - margin)
            assert min(length, kept.stop + margin) <= read.stop <= length
            lengths.add(read.stop - read.start)
    assert len(lengths) <= 9 and max(lengths) == longest


@pytest.mark.parametrize("kernel, dilation, length", [(7, 1, 1), (7, 3, 100), (11, 5, 333), (11, 1, 14)])
def test_a_convolution_by_transforms_equals_torchs(kernel, dilation, length):
    layer, x = NormedConv1d(8, 6, kernel, dilation=dilation).requires_grad_(False), torch.randn(2, 8, length)
    wanted = F.conv1d(x, layer.weight, layer.bias, padding="same", dilation=dilation)
    torch.testing.assert_close(SpectralConv(layer)(x.unsqueeze(2)).squeeze(2), wanted, rtol=0, atol=1e-5)


@pytest.mark.parametrize("n_fft, hop, padding", [(1024, 256, "same"), (60, 16, "center"), (128, 128, "none")])
def test_fast_transforms_equal_the_convolutions(n_fft, hop, padding):
    window = torch.hamming_window(n_fft)
    stft, inverse = (kind(n_fft, hop, window, padding) for kind in (Stft, InverseStft))
    audio = torch.randn(2, 20 * hop + 3)
    torch.testing.assert_close(FftStft(stft)(audio), stft(audio), rtol=0, atol=1e-4)
    spectrum = Spectrum(*torch.randn(2, 2, n_fft // 2 + 1, 9))
    torch.testing.assert_close(FftInverseStft(inverse)(spectrum), inverse(spectrum), rtol=0, atol=1e-4)


def test_linear_layers_are_convolved_where_products_are_slow(monkeypatch):
    monkeypatch.setattr(torch_compat, "cpu_convolves_faster", lambda: True)
    generator = shake(tiny_module().objective.generator).eval()
    optimised = optimise_for_inference(generator, CPU)
    assert any(isinstance(layer, ConvolvedLinear) for layer in optimised.modules())
    assert decibels_down(synthesise(optimised, 150), synthesise(generator, 150)) > 90


def test_a_wide_decoder_takes_them_where_products_are_fast(monkeypatch):
    monkeypatch.setattr(torch_compat, "cpu_multiplies_as_fast_as_it_convolves", lambda: True)
    generator = tiny_module(
        *HIFI_GAN, "model.decoder={channels: 256, block_kernels: [3, 7]}"
    ).objective.generator.eval()
    optimised = optimise_for_inference(generator, CPU)
    assert any(isinstance(layer, SpectralConv) for layer in optimised.modules())
    assert decibels_down(synthesise(optimised, 20), synthesise(generator, 20)) > 90


@pytest.mark.parametrize("architecture", [HIFI_GAN, FULL_SIZE_PARTS], ids=["hifi-gan", "istft"])
@pytest.mark.parametrize("precision, least", REDUCED)
def test_a_decoder_in_reduced_precision_stays_close(architecture, precision, least):
    generator = shake(tiny_module(*architecture, "model.decoder.channels=128").objective.generator).eval()
    assert (
        least
        < decibels_down(synthesise(optimise_for_inference(generator, CPU, precision), 50), synthesise(generator, 50))
        < 100
    )
    assert {weight.dtype for weight in generator.parameters()} == {torch.float32}


@pytest.mark.parametrize("precision, least", REDUCED)
def test_so_does_the_content_encoder(encoder_folder, precision, least):
    samples = torch.randn(16000).numpy()
    wanted, found = (open_encoder(str(encoder_folder), 2, precision=each).encode(samples) for each in ("32", precision))
    assert found.dtype == wanted.dtype and least < decibels_down(found, wanted) < 100


@pytest.mark.parametrize("task", ["convert", "speak"])
def test_infer_takes_the_precision(request, duet, task):
    what = [duet / "alto" / "0.wav"] if task == "convert" else ["--text", "abc ba."]
    run = request.getfixturevalue("trained" if task == "convert" else "searched_run")
    for precision in ("32", "bf16-mixed"):
        svc("infer", *what, "-m", run, "-s", 0, "-d", "cpu", "--precision", precision, "-o", f"{precision}.wav")
    wanted, found = (soundfile.read(Path(f"{precision}.wav"))[0] for precision in ("32", "bf16-mixed"))
    assert 30 < decibels_down(found, wanted) < 100
