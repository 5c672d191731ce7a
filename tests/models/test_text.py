import itertools

import pytest
import torch
from helpers import shake
from tone_speech import ALIGNED, TTS

from svc.config import load_config
from svc.models.build import build_generator
from svc.models.durations import PARAMETERS, DurationPosterior, StochasticDurations, spline
from svc.models.layers.wavenet import WaveNet
from svc.models.priors.searched import _log_likelihood
from svc.models.priors.text import alignment_matrix, search_alignment
from svc.models.types import Controls, Gaussian


def brute_force(scores):
    frames, tokens = scores.shape
    edges = ([0, *cuts, frames] for cuts in itertools.combinations(range(1, frames), tokens - 1))
    best = max(edges, key=lambda e: sum(scores[e[token] : e[token + 1], token].sum() for token in range(tokens)))
    return [stop - start for start, stop in zip(best, best[1:])]


def test_alignment_search_equals_brute_force_in_a_padded_batch():
    sizes = [(frames, tokens) for frames in range(1, 10) for tokens in range(1, min(frames, 6) + 1)] * 3
    scores = torch.randn(len(sizes), 9, 6) * 5
    frames, tokens = torch.tensor(sizes).t()
    found = search_alignment(scores, tokens, frames).tolist()
    assert found == [brute_force(each[:f, :t]) + [0] * (6 - t) for each, (f, t) in zip(scores, sizes)]


@pytest.mark.parametrize("value", [0, float("nan"), -float("inf")])
def test_useless_scores_still_give_every_token_a_frame(value):
    durations = search_alignment(torch.full((1, 9, 4), value), torch.tensor([4]), torch.tensor([9]))
    assert durations.sum() == 9 and durations.min() >= 1


def test_the_search_is_scored_by_the_gaussians_likelihood():
    flowed, tokens = torch.randn(2, 5, 7), Gaussian(torch.randn(2, 5, 3), torch.randn(2, 5, 3) / 2)
    normal = torch.distributions.Normal(tokens.mean[:, :, None], tokens.log_scale.exp()[:, :, None])
    difference = _log_likelihood(flowed, tokens) - normal.log_prob(flowed[..., None]).sum(1)
    assert difference.max() - difference.min() < 1e-3


def test_the_alignment_matrix_repeats_each_token():
    durations, values = torch.tensor([[2, 0, 3, 1]]), torch.tensor([[[1.0, 2, 3, 4]]])
    assert (values @ alignment_matrix(durations, 8)).flatten().tolist() == [1, 1, 3, 3, 3, 4, 0, 0]


def test_a_spline_inverts_and_reports_its_own_slope():
    x = torch.linspace(-6, 6, 201, dtype=torch.float64, requires_grad=True)
    parameters = torch.randn(201, PARAMETERS, dtype=torch.float64)
    y, log_slope = spline(x, parameters)
    torch.testing.assert_close(log_slope, torch.autograd.grad(y.sum(), x)[0].log())
    torch.testing.assert_close(spline(y, parameters, inverse=True), (x, -log_slope))
    assert (y - x).abs().max() > 1


def test_the_duration_loss_agrees_with_what_is_sampled():
    """Its importance weights average to the chance of each duration, which sampling also gives."""
    predictor, posterior = shake(StochasticDurations(4, 2, 8, 2)).eval(), shake(DurationPosterior(8)).eval()
    count = 20000
    hidden, speaker, mask = torch.randn(1, 4, 1), torch.randn(1, 2, 1), torch.ones(1, 1, 1)
    with torch.no_grad():
        many = (each.expand(count, -1, -1) for each in (hidden, speaker, mask))
        drawn = predictor(*many, torch.randn(count, 2, 1)).ceil()
        losses = [predictor.loss(posterior, torch.tensor([[2]]), hidden, speaker, mask) for _ in range(200)]
    chance = torch.stack(losses).neg().exp().mean().item()
    assert chance == pytest.approx((drawn == 2).float().mean().item(), rel=0.15)


def test_a_dilated_flow_reaches_further():
    def reach(dilation):
        x = torch.randn(1, 2, 101, requires_grad=True)
        WaveNet(2, 2, 1, 4, 3, dilation)(x, torch.ones(1, 1, 1), torch.ones(1, 1, 101))[..., 50].sum().backward()
        return int(x.grad[0, 0].count_nonzero())

    assert (reach(1), reach(2)) == (1 + 4 * 3, 1 + 4 * 7)


@pytest.mark.parametrize("file", [TTS, ALIGNED])
def test_padding_changes_nothing(file, monkeypatch):
    monkeypatch.setattr(torch, "randn", lambda *shape, **_: torch.full(shape, 0.3))
    config = load_config(file)
    generator = shake(build_generator(config, 10, 1)).eval()
    script = torch.tensor([[[1, 5, 6, 2, 7, 7], [3, 4, 0, 5, 0, 0], [1, 1, 1, 1, 0, 0]]])
    mel, curves = torch.rand(1, config.audio.mel_bands, 20), 100 + torch.rand(5, 1, 20)
    mask, speaker = (torch.arange(20) < 12).float()[None, None], generator.speaker(torch.tensor([0]))

    def run(tokens, frames):
        inputs = (
            script[..., :tokens],
            mel[..., :frames],
            Controls.plain(*curves[..., :frames]),
            speaker,
            mask[..., :frames],
        )
        _, expected = generator.align(*inputs, noise=0)
        return expected.prior.mean[..., :12], expected.durations[:, :4], expected.terms

    torch.testing.assert_close(run(6, 20), run(4, 12), rtol=1e-3, atol=1e-3)
