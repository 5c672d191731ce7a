"""What holds for any sizes and any signal."""

import numpy as np
import pytest
import torch
from helpers import ARCHITECTURES, decibels, random_batch, shake, tiny_module, tone
from hypothesis import given, settings, strategies as st
from rendering import rendered

from svc import load_voice
from svc.dsp.stft import InverseStft, Stft

SEEDS = st.integers(0, 2**31)


@given(st.integers(8, 1100), st.floats(0.05, 0.5), st.integers(1, 30), st.floats(-6, 4), SEEDS)
def test_the_stft_equals_torchs_and_inverts(half, overlap, frames, loudness, seed):
    n_fft, scale = 2 * half, 10**loudness
    hop = max(1, int(overlap * n_fft))
    signal = torch.randn(2, frames * hop + n_fft // hop * hop, generator=torch.Generator().manual_seed(seed))
    restored = InverseStft(n_fft, hop)(Stft(n_fft, hop)(signal * scale))
    torch.testing.assert_close(restored / scale, signal, atol=1e-4, rtol=0)
    expected = torch.stft(signal, n_fft, hop, window=torch.hann_window(n_fft), return_complex=True)
    found = torch.complex(*Stft(n_fft, hop, padding="center")(signal))
    torch.testing.assert_close(found, expected, atol=1e-4 * n_fft**0.5, rtol=0)


@pytest.fixture(scope="module")
def voice(trained):
    return load_voice(trained, precision="32")


@settings(max_examples=12)
@given(st.integers(1, 90_000), st.floats(100, 500), st.floats(0, 0.05), st.sampled_from([0.7, 1.3, 2]), SEEDS)
def test_chunked_conversion_agrees_with_whole(voice, samples, f0_hz, vibrato, chunk_seconds, seed):
    """How the input arrives in blocks changes nothing. The chunks' length changes only what the encoder hears."""
    note = tone(f0_hz * (1 + vibrato * np.sin(np.arange(samples) / 500)), samples / 16000)
    blocks = np.split(note, np.sort(np.random.default_rng(seed).integers(0, samples + 1, 6)))
    whole, chunked, in_blocks = (
        rendered(voice, source, 0, seconds, seed=seed)
        for seconds, source in ((60, [note]), (chunk_seconds, [note]), (chunk_seconds, blocks))
    )
    assert len(chunked) == samples and np.array_equal(chunked, in_blocks)
    worst = max(decibels(part + 1e-12) for part in np.array_split(whole - chunked, -(-samples // 160)))
    assert worst <= max(decibels(whole + 1e-12) - 20, -200)


@ARCHITECTURES
@settings(max_examples=10)
@given(frames=st.integers(1, 31), seed=SEEDS)
def test_padding_changes_nothing(architecture, frames, seed):
    """Whatever it holds, and however long it is, the latents are those of the clip alone."""
    module = tiny_module(*architecture)
    generator, batch = shake(module.objective.generator).eval(), random_batch(module.config, 2, seed)
    bands = module.objective.spectra.posterior_input(batch.audio).shape[1]
    spectrum, speaker = torch.rand(2, bands, 32), generator.speaker(batch.speaker)

    def encode(length):
        controls = batch.controls().crop(torch.arange(length).expand(2, -1))
        mask = (torch.arange(length) < frames).float().expand(2, 1, -1)
        prior = generator.prior(batch.content[:, :length].transpose(1, 2), controls, speaker, mask)
        posterior = generator.posterior(spectrum[..., :length], controls, speaker, mask)
        flowed = generator.flow(posterior.mean * mask, speaker, mask)
        return [each[..., :frames] for each in (*prior, *posterior, flowed)]

    with torch.no_grad():
        torch.testing.assert_close(encode(32), encode(frames), atol=1e-4, rtol=1e-4)
