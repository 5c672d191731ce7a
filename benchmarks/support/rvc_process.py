"""Runs RVC's own networks and pipeline. This runs in RVC's environment, with its checkout as the folder."""

from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import soundfile
import soxr
import torch
from safetensors import safe_open
from transformers import Wav2Vec2Model

from support import rvc_voices

with mock.patch("torch.jit.script", lambda function: function, create=True):  # which the newest torch lacks
    from infer.lib.infer_pack import models
    from infer.modules.vc.pipeline import Pipeline

ON_A_CPU = SimpleNamespace(x_pad=1, x_query=6, x_center=38, x_max=41, is_half=False, device="cpu")


class Encoder:
    """Hugging Face's network, behind the two calls that RVC makes of fairseq's."""

    def __init__(self, folder):
        self._model = Wav2Vec2Model.from_pretrained(folder).eval()
        with safe_open(Path(folder, "model.safetensors"), "pt") as file:
            self._projection = [file.get_tensor(f"final_proj.{name}") for name in ("weight", "bias")]

    def extract_features(self, source, padding_mask, output_layer):
        return [self._model(source, output_hidden_states=True).hidden_states[output_layer]]

    def final_proj(self, features):
        return torch.nn.functional.linear(features, *self._projection)


def _network(stored):
    weights, config = stored["weight"], stored["config"]
    network = getattr(models, f"SynthesizerTrnMs256NSFsid{'' if stored['f0'] else '_nono'}")(*config, is_half=False)
    del network.enc_q
    # Its class for v2 differs only in this width.
    network.enc_p.emb_phone = torch.nn.Linear(*reversed(weights["enc_p.emb_phone.weight"].shape))
    network.load_state_dict(weights)
    return network.eval().float()


def _with_noise(latent, source):
    """Have RVC draw these: `[latent, frames]`, and then `[samples]`."""

    def given(like):
        is_source = like.shape[2] == 1
        return torch.from_numpy(source[None, : like.shape[1], None] if is_source else latent[None, :, : like.shape[2]])

    return mock.patch("torch.randn_like", given)


@torch.no_grad()
def networks(cases, sizes, frames, target):
    """Save what each voice's network makes of the same inputs, for its second speaker."""
    made = {}
    for case in cases:
        stored = rvc_voices.voice(*case, tuple(sizes))
        content, f0_hz, latent, source = rvc_voices.network_inputs(stored, frames)
        with mock.patch("parselmouth.Sound") as sound:
            sound().to_pitch_ac().selected_array = {"frequency": f0_hz.astype(float)}
            bins, _ = Pipeline(case[1], ON_A_CPU).get_f0("", None, frames, 0, "pm", 0)
        pitch = [torch.from_numpy(bins)[None].long(), torch.from_numpy(f0_hz)[None]] * bool(case[2])
        with _with_noise(latent, source):
            inputs = torch.from_numpy(content)[None], torch.tensor([frames]), *pitch, torch.tensor([1])
            made[str(case)] = _network(stored).infer(*inputs)[0].flatten().numpy()
    np.savez(target, **made)


@torch.no_grad()
def features(encoder, recording, version, target):
    """Save a recording's features, as RVC does for an index."""
    network, (samples, rate) = Encoder(encoder), soundfile.read(recording, dtype="float32")
    pieces = torch.from_numpy(soxr.resample(samples, rate, 16000))[None].split(60000, 1)
    found = [network.extract_features(x, None, 9 if version == "v1" else 12)[0][0] for x in pieces if x.shape[1] > 400]
    np.save(target, (network.final_proj(torch.cat(found)) if version == "v1" else torch.cat(found)).numpy())


def convert(encoder, jobs):
    """Run the pipeline. A job's `given` file has a pitch and noise to use, in place of Praat's and its own."""
    network = Encoder(encoder)
    for job in (SimpleNamespace(**each) for each in jobs):
        stored = torch.load(job.model, weights_only=True)
        rate, (samples, own_rate) = stored["config"][-1], soundfile.read(job.source, dtype="float32")
        audio = soxr.resample(samples, own_rate, 16000)
        inputs = network, _network(stored), 0, audio, "", [0, 0, 0], job.semitones, "pm", job.index, 0.75, stored["f0"]
        inputs += 3, rate, 0, 0.25, stored.get("version", "v1"), job.protect
        if job.given:
            given = np.load(job.given)
            with _with_noise(given["latent"], given["source"]), mock.patch("parselmouth.Sound") as sound:
                sound().to_pitch_ac().selected_array = {"frequency": given["f0_hz"].astype(float)}
                result = Pipeline(rate, ON_A_CPU).pipeline(*inputs)
        else:
            result = Pipeline(rate, ON_A_CPU).pipeline(*inputs)
        soundfile.write(job.target, result, rate)
