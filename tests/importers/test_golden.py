"""Against the outputs of so-vits-svc-fork 4.2.30."""

import re
from pathlib import Path

import numpy as np
import pytest
import so_vits_files as theirs
import torch
from helpers import reference

from svc.config import load_config
from svc.dsp.pitch import fill_gaps_early, frame_phase
from svc.importers.opening import open_model
from svc.importers.so_vits.checkpoints import open_pair
from svc.importers.so_vits.config_json import ConfigJson
from svc.models import pitch_predictor
from svc.models.build import build_discriminator
from svc.models.priors.attention import pitch_bins
from svc.models.spectra import Spectra
from svc.models.types import Controls

pytestmark = theirs.needs_safe_pickles


@pytest.mark.parametrize("decoder", ["hifi-gan", "ms-istft"])
@torch.no_grad()
def test_every_golden_array(decoder):
    folder = reference("compat", "golden", decoder)
    golden = {name: torch.from_numpy(value) for name, value in np.load(folder / "expected.npz").items()}
    info, vits = open_model(folder / "G_0.pth").voice()
    content, audio, number, raw = (golden.pop(name) for name in ("content", "audio", "speaker", "f0_raw"))
    speaker, mask, silence = vits.speaker(number[0]), torch.ones(1, 1, 48), torch.zeros_like(audio)
    found = {"f0": torch.from_numpy(fill_gaps_early(raw[0].numpy()))[None], "uv": (raw > 0).float()}

    def controls(f0_hz, voiced=golden["uv"]):
        phase = torch.from_numpy(frame_phase(f0_hz.numpy(), info.config.phase_rate))
        return Controls.plain(f0_hz, phase, f0_hz, voiced, torch.zeros_like(f0_hz))

    def sing(given):
        return vits(content, given, speaker, torch.zeros(1, 12, 48), silence)[None]

    given = controls(golden["f0"])
    heights = vits.predict_pitch(content, given, pitch_predictor.contour(given.f0_hz, given.voiced), speaker, mask)
    found.update(predicted_lf0=heights[None], predicted_f0=pitch_predictor.to_hz(heights))
    for prefix, each in (("", given), ("auto_", controls(found["predicted_f0"]))):
        prior = vits.prior(content, each, speaker, mask)
        arrays = {"f0_bins": pitch_bins(each.f0_hz), "prior_mean": prior.mean, "prior_log_scale": prior.log_scale}
        arrays.update(flow_out=vits.flow.inverse(prior.mean, speaker, mask), waveform=sing(each))
        if decoder == "hifi-gan":
            arrays["source"] = vits.decoder.source(each, silence)
        found.update({prefix + name: value for name, value in arrays.items()})
    found["unvoiced_waveform"] = sing(controls(torch.zeros(1, 48), torch.zeros(1, 48)))
    views = Spectra(info.config)(audio)
    posterior = vits.posterior(views.magnitude, given, speaker, mask)
    found.update(spec=views.magnitude, mel=views.mel, flow_forward=vits.flow(posterior.mean, speaker, mask))
    found.update(posterior_mean=posterior.mean, posterior_log_scale=posterior.log_scale)

    assert found.keys() == golden.keys()
    for name, value in golden.items():
        sampled = decoder == "hifi-gan" and name.endswith(("source", "waveform"))
        limit = 0.01 if name in ("f0", "predicted_f0") else 5e-4 if sampled else 1e-4
        assert found[name].shape == value.shape and (found[name] - value).abs().max() <= limit, name


def test_the_described_shapes_are_the_forks():
    text = reference("compat", "golden", "default-tensor-shapes.txt").read_text()
    listed = [
        {name: tuple(map(int, shape.split(","))) for name, shape in re.findall(r"^(\S+) \[(.*)\]", part, re.M)}
        for part in text.split("\n## ")[1:4]
    ]
    quick = theirs.generator_shapes({**theirs.FULL, **theirs.QUICK})
    decoder = {name: shape for name, shape in quick.items() if name.startswith("dec.")}
    assert listed == [theirs.generator_shapes(theirs.FULL), theirs.discriminator_shapes(), decoder]


def test_a_full_size_pair_loads_with_nothing_left_over():
    stored = [theirs.write_pth("G_1.pth", theirs.generator_shapes(theirs.FULL))]
    stored.append(theirs.write_pth("D_1.pth", theirs.discriminator_shapes()))
    config = theirs.write_json("config.json", theirs.FULL, speakers=list(map(str, range(200))))
    model, preset = open_pair(Path("G_1.pth"), ConfigJson(config)), load_config("sing-44k")
    assert (model.info.config.model, model.info.config.audio) == (preset.model, preset.audio)
    networks = {"generator": model.info.build(), "discriminator": build_discriminator(preset)}
    for (name, network), weights in zip(networks.items(), stored):
        network.load_state_dict(model.tensors(name))
        assert sorted(x.sum().item() for x in network.state_dict().values()) == pytest.approx(
            sorted(x.sum().item() for x in weights.values()), abs=1e-3
        )
    assert [sum(x.numel() for x in each.parameters()) for each in networks.values()] == [45648653, 46747132]
