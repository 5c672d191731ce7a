import numpy as np
import pytest
import torch
from helpers import ARCHITECTURES, random_batch, shake, tiny_module

from svc.dsp.pitch import frame_phase
from svc.features.tracker import track_pitch
from svc.models.decoders.source_filter import _minimum_phase
from svc.models.layers.attention import RelativeAttention
from svc.models.layers.weight_norm import NormedUpsample
from svc.models.types import Controls


def steady(f0_hz, frames=125, rms=0.1, voiced=1.0):
    f0 = torch.full((1, frames), f0_hz)
    phase = torch.from_numpy(frame_phase(f0.numpy(), 125.0))
    return Controls.plain(f0, phase, f0, torch.full_like(f0, voiced), torch.full_like(f0, rms))


def sing(generator, controls, speaker=0):
    frames = controls.rms.shape[1]
    torch.manual_seed(1)
    with torch.no_grad():
        noises = torch.zeros(1, 8, frames), torch.randn(1, frames * 128)
        return generator.eval()(
            torch.ones(1, 32, frames), controls, generator.speaker(torch.tensor([speaker])), *noises
        )[0]


def test_flow_inverts():
    flow = shake(tiny_module().objective.generator.flow)
    latent, speaker, mask = torch.randn(2, 8, 20), torch.randn(2, 4, 1), torch.ones(2, 1, 20)
    flowed = flow(latent, speaker, mask)
    assert (flowed - latent).abs().mean() > 0.01
    torch.testing.assert_close(flow.inverse(flowed, speaker, mask), latent)


@ARCHITECTURES
def test_padding_does_not_reach_the_latents(architecture):
    module = tiny_module(*architecture)
    generator, batch = shake(module.objective.generator).eval(), random_batch(module.config)
    bands = module.objective.spectra.posterior_input(batch.audio).shape[1]
    log_mel, speaker = torch.randn(4, bands, 32), generator.speaker(batch.speaker)

    def encode(frames):
        controls = Controls(*(curve[:, :frames] for curve in batch.controls()))
        mask = batch.mask[:, None, :frames]
        prior = generator.prior(batch.content[:, :frames].transpose(1, 2), controls, speaker, mask)
        posterior = generator.posterior(log_mel[..., :frames], controls, speaker, mask)
        return torch.cat([*prior, *posterior, generator.flow(posterior.mean, speaker, mask)], 1)[-1, :, :16]

    torch.testing.assert_close(encode(32), encode(16), rtol=0, atol=1e-5)


@ARCHITECTURES
def test_speakers_differ(architecture):
    generator = shake(tiny_module(*architecture).objective.generator)
    first, second = (sing(generator, steady(200.0), speaker) for speaker in (0, 1))
    assert first.shape == (125 * 128,)
    assert (first - second).std() > 0.001 * first.std()


@pytest.mark.parametrize("f0", [60.0, 220.0, 1300.0])
def test_source_filter_is_in_tune_before_any_training(f0):
    found = track_pitch(sing(tiny_module().objective.generator, steady(f0)).numpy(), 100, 100)
    assert found[5:-5] == pytest.approx(f0, rel=0.01)


def test_source_filter_has_no_pitch_when_unvoiced_and_no_sound_when_silent():
    generator = shake(tiny_module().objective.generator)
    unvoiced = [
        sing(generator, steady(200.0, voiced=0.0)._replace(f0_hz=torch.full((1, 125), f0))) for f0 in (200.0, 300.0)
    ]
    assert torch.equal(*unvoiced)
    assert not sing(generator, steady(200.0, rms=0.0)).any()


def test_a_note_above_the_range_gets_a_stronger_fundamental_and_keeps_its_overtones():
    generator, note = tiny_module().objective.generator, steady(1000.0)
    torch.nn.init.zeros_(generator.decoder.network.output.weight)  # the filter no longer depends on the register
    rate = 125 * 128
    inside, above = (
        np.abs(np.fft.rfft(sing(generator, note._replace(register_hz=torch.full_like(note.f0_hz, hz)))))
        for hz in (1000.0, 400.0)
    )
    passed_hz = np.linspace(300, 1000)
    untrained_power = (1 + (passed_hz / 500) ** 2) ** -1.5
    assert len(inside) == rate // 2 + 1  # so a bin is 1 Hz
    assert above[1000] / inside[1000] == pytest.approx(np.sqrt(untrained_power.mean() / untrained_power[-1]), rel=0.15)
    assert above[2000:5000:1000] == pytest.approx(inside[2000:5000:1000], rel=0.02)


def test_minimum_phase_of_a_known_filter():
    response = np.fft.rfft([1, -0.9, 0.4], 256)  # both zeros lie inside the unit circle
    assert _minimum_phase(256) @ np.log(np.abs(response)) == pytest.approx(np.angle(response), abs=1e-6)


@pytest.mark.parametrize("frames", [1, 3, 12])
def test_relative_attention_equals_its_definition(frames):
    layer, x = RelativeAttention(4, 1, 0.0), torch.randn(1, 4, frames)
    query, key, value = (part(x)[0].T for part in (layer.query, layer.key, layer.value))

    def offsets(table, i):
        return torch.stack([table[j - i + 4] if abs(j - i) <= 4 else torch.zeros(4) for j in range(frames)])

    rows = [
        ((key + offsets(layer.key_offsets, i)) @ query[i] / 2).softmax(0) @ (value + offsets(layer.value_offsets, i))
        for i in range(frames)
    ]
    torch.testing.assert_close(layer(x, torch.ones(1, 1, frames)), layer.output(torch.stack(rows).T[None]))


def test_weight_norm_equals_torch():
    layer = shake(NormedUpsample(6, 3, 8, 4))
    torch.testing.assert_close(layer.weight, torch._weight_norm(layer.weight_v, layer.weight_g, 0))
