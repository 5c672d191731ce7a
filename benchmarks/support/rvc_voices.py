"""Writes RVC voices and content encoders with seeded random weights. It needs neither svc nor RVC.

The weights are the same on every machine, and large enough that the content and the pitch both shape the sound.
"""

import json
import math
import zlib

import numpy as np
import torch

UPSAMPLING = {
    ("v1", 32000): ([10, 4, 2, 2, 2], [16, 16, 4, 4, 4]),
    ("v1", 40000): ([10, 10, 2, 2], [16, 16, 4, 4]),
    ("v1", 48000): ([10, 6, 2, 2, 2], [16, 16, 4, 4, 4]),
    ("v2", 32000): ([10, 8, 2, 2], [20, 16, 4, 4]),
    ("v2", 40000): ([10, 10, 2, 2], [16, 16, 4, 4]),
    ("v2", 48000): ([12, 10, 2, 2], [24, 20, 4, 4]),
}
# The latent, the prior's two widths and its layers, the decoder's channels, the speakers and their channels.
FULL, TINY = (192, 192, 768, 6, 512, 109, 256), (8, 16, 24, 2, 64, 3, 8)
TINY_WIDTH = 32  # of a tiny encoder
BLOCK_KERNELS, DILATIONS = [3, 7, 11], [1, 3, 5]


def drawn(name, *shape):
    return np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape).astype(np.float32)


def _weights(sizes, width, rates, kernels, has_pitch):
    latent, hidden, inner, layers, channels, speakers, speaker = sizes
    found = {"emb_g.weight": drawn("emb_g", speakers, speaker)}

    def add(name, *shape, normed=False, gain=1.0, bias=None):
        weight = drawn(name, *shape) * gain / math.sqrt(math.prod(shape[1:]))
        if normed:
            found[f"{name}.weight_g"], weight = np.sqrt(np.square(weight).sum((1, 2), keepdims=True)), 3 * weight
        found[f"{name}.weight{'_v' * normed}"] = weight
        if bias != 0:
            found[f"{name}.bias"] = 0.02 * drawn(f"{name}.bias", bias or shape[0])

    add("enc_p.emb_phone", hidden, width, gain=0.3)
    add("enc_p.proj", 2 * latent, hidden, 1)
    found["enc_p.proj.weight"][latent:] *= 0.1
    found["enc_p.proj.bias"][latent:] -= 2
    for n in range(layers):
        for part in "qkvo":
            add(f"enc_p.encoder.attn_layers.{n}.conv_{part}", hidden, hidden, 1, gain=0.5)
        for part in ("emb_rel_k", "emb_rel_v"):
            found[f"enc_p.encoder.attn_layers.{n}.{part}"] = drawn(f"{part}{n}", 1, 21, hidden // 2)
        for part in ("norm_layers_1", "norm_layers_2"):
            found[f"enc_p.encoder.{part}.{n}.gamma"] = 1 + 0.1 * drawn(f"{part}{n}", hidden)
            found[f"enc_p.encoder.{part}.{n}.beta"] = 0.1 * drawn(f"{n}{part}", hidden)
        add(f"enc_p.encoder.ffn_layers.{n}.conv_1", inner, hidden, 3)
        add(f"enc_p.encoder.ffn_layers.{n}.conv_2", hidden, inner, 3, gain=0.5)
    for flow in (f"flow.flows.{n}" for n in (0, 2, 4, 6)):
        add(f"{flow}.pre", hidden, latent // 2, 1)
        add(f"{flow}.post", latent // 2, hidden, 1, gain=0.5)
        add(f"{flow}.enc.cond_layer", 6 * hidden, speaker, 1, normed=True, gain=0.3)
        for n in range(3):
            add(f"{flow}.enc.in_layers.{n}", 2 * hidden, hidden, 5, normed=True)
            add(f"{flow}.enc.res_skip_layers.{n}", hidden * (1 + (n < 2)), hidden, 1, normed=True)
    add("dec.conv_pre", channels, latent, 7, gain=2)
    add("dec.cond", channels, speaker, 1, gain=0.3)
    for n, (rate, kernel) in enumerate(zip(rates, kernels)):
        narrow, stride = channels >> (n + 1), math.prod(rates[n + 1 :])
        add(f"dec.ups.{n}", 2 * narrow, narrow, kernel, normed=True, gain=math.sqrt(rate * 0.8), bias=narrow)
        if has_pitch:
            add(f"dec.noise_convs.{n}", narrow, 1, 2 * stride if stride > 1 else 1, gain=3)
        for block, size in enumerate(BLOCK_KERNELS, 3 * n):
            for layer in (f"convs{kind}.{each}" for kind in "12" for each in range(3)):
                add(f"dec.resblocks.{block}.{layer}", narrow, narrow, size, normed=True, gain=0.7)
    add("dec.conv_post", 1, channels >> len(rates), 7, gain=0.08, bias=0)
    found["dec.conv_post.weight"] -= found["dec.conv_post.weight"].mean(2, keepdims=True)  # a real voice has no DC
    if has_pitch:
        found["enc_p.emb_pitch.weight"] = 0.03 * drawn("pitch", 256, hidden)
        found["dec.m_source.l_linear.weight"], found["dec.m_source.l_linear.bias"] = (
            np.float32([[0.9]]),
            np.float32([0.01]),
        )
    return {name: torch.from_numpy(np.asarray(value, np.float32)).half() for name, value in found.items()}


def voice(version="v2", rate=40000, has_pitch=True, sizes=TINY):
    """Make the dictionary that RVC saves as a voice."""
    latent, hidden, inner, layers, channels, speakers, speaker = sizes
    rates, kernels = UPSAMPLING[version, rate]
    width = 256 if version == "v1" else 768 if sizes == FULL else TINY_WIDTH
    config = [1025, 32, latent, hidden, inner, 2, layers, 3, 0, "1", BLOCK_KERNELS, [DILATIONS] * 3, rates, channels]
    stored = {
        "weight": _weights(sizes, width, rates, kernels, has_pitch),
        "config": [*config, kernels, speakers, speaker, rate],
        "info": "200epoch",
        "sr": f"{rate // 1000}k",
        "f0": int(has_pitch),
    }
    return stored if version == "v1" else {**stored, "version": version}


def write_encoder(folder, pretrained=None):
    """Write a wav2vec2 model with ContentVec's `final_proj`: a `pretrained` one, or else a tiny one."""
    from safetensors.torch import save_file
    from transformers import Wav2Vec2Config, Wav2Vec2Model

    tiny = {"hidden_size": TINY_WIDTH, "num_attention_heads": 2, "intermediate_size": 32, "conv_dim": [16] * 7}
    tiny.update(num_conv_pos_embeddings=16, num_conv_pos_embedding_groups=2)
    model = Wav2Vec2Model.from_pretrained(pretrained) if pretrained else Wav2Vec2Model(Wav2Vec2Config(**tiny))
    weights = {}
    for name, value in model.state_dict().items():
        name = name.replace("parametrizations.weight.original0", "weight_g")
        name = name.replace("parametrizations.weight.original1", "weight_v")
        scale = (0.4 if ".layers." in name else 1.5) / math.sqrt(value[0].numel()) if value.dim() > 1 else 0.05
        weights[name] = (
            value if pretrained else torch.from_numpy(drawn(name, *value.shape) * scale + name.endswith("norm.weight"))
        )
    width = model.config.hidden_size
    weights["final_proj.weight"] = torch.from_numpy(drawn("final_proj", 256, width) / math.sqrt(width))
    weights["final_proj.bias"] = torch.zeros(256)
    folder.mkdir()
    save_file(
        {name: x.float().contiguous() for name, x in weights.items()}, folder / "model.safetensors", {"format": "pt"}
    )
    (folder / "config.json").write_text(json.dumps({**model.config.to_dict(), "model_type": "wav2vec2"}, default=str))
    return folder


def network_inputs(stored, frames):
    """Draw content, a pitch with a gap, the latent's noise and the source's."""
    latent, hop = stored["config"][2], stored["config"][-1] // 100
    time = np.arange(frames)
    f0_hz = (220 * 2 ** np.sin(time / 5) * (time % 11 < 8)).astype(np.float32)
    content = drawn("content", frames, stored["weight"]["enc_p.emb_phone.weight"].shape[1])
    return content, f0_hz, drawn("latent", latent, frames), drawn("source", frames * hop)


def spectrum_db(samples, rate):
    """Give the level of 40 bands, evenly spaced in mels up to 16 kHz, for every 50 ms."""
    size = rate // 10
    frames = np.lib.stride_tricks.sliding_window_view(samples, size)[:: size // 2]
    power = np.abs(np.fft.rfft(frames * np.hanning(size))) ** 2 / size
    edges = np.round(70 * np.expm1(np.linspace(np.log1p(50 / 700), np.log1p(15900 / 700), 41))).astype(int)
    return 10 * np.log10(np.add.reduceat(power, edges, 1)[:, :-1] + 1e-6)


def distance_db(one, other):
    frames = min(len(one), len(other))
    return float(np.abs(one[:frames] - other[:frames]).mean())
