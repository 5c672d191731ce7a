"""Writes so-vits-svc's files from a description of them that shares nothing with svc's reader."""

import json
from pathlib import Path

import pytest
import torch

from svc.utils import torch_compat

needs_safe_pickles = pytest.mark.skipif(
    not torch_compat.unpickles_safely(), reason="pickles are refused before torch 2.6"
)

FULL = {
    "inter_channels": 192,
    "hidden_channels": 192,
    "filter_channels": 768,
    "n_heads": 2,
    "n_layers": 6,
    "kernel_size": 3,
    "p_dropout": 0.1,
    "resblock": "1",
    "resblock_kernel_sizes": [3, 7, 11],
    "resblock_dilation_sizes": [[1, 3, 5]] * 3,
    "upsample_rates": [8, 8, 2, 2, 2],
    "upsample_initial_channel": 512,
    "upsample_kernel_sizes": [16, 16, 4, 4, 4],
    "gin_channels": 256,
    "ssl_dim": 768,
    "n_speakers": 200,
}
SMALL = {
    **FULL,
    "inter_channels": 4,
    "hidden_channels": 8,
    "filter_channels": 8,
    "n_layers": 1,
    "resblock_kernel_sizes": [3, 5],
    "resblock_dilation_sizes": [[1, 3, 5]] * 2,
    "upsample_initial_channel": 32,
    "gin_channels": 6,
    "n_speakers": 5,
}
QUICK = {"type_": "ms-istft", "upsample_rates": [8, 4], "upsample_kernel_sizes": [32, 16]}


def _plain(name, *shape):
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def _normed(name, *shape, bias=None):
    lengths = (shape[0],) + (1,) * (len(shape) - 1)
    return {f"{name}.bias": (bias or shape[0],), f"{name}.weight_g": lengths, f"{name}.weight_v": shape}


def _transformer(name, model, attention, norms):
    width, hidden, shapes = model["hidden_channels"], model["filter_channels"], {}
    for i in range(model["n_layers"]):
        if attention == "attn_layers":
            shapes.update({f"{name}.{attention}.{i}.emb_rel_{x}": (1, 9, width // 2) for x in "kv"})
        for x in "qkvo":
            shapes.update(_plain(f"{name}.{attention}.{i}.conv_{x}", width, width, 1))
        shapes.update({f"{name}.norm_layers_{n}.{i}.{x}": (width,) for n in norms for x in ("gamma", "beta")})
        shapes.update(_plain(f"{name}.ffn_layers.{i}.conv_1", hidden, width, 3))
        shapes.update(_plain(f"{name}.ffn_layers.{i}.conv_2", width, hidden, 3))
    return shapes


def _gated(name, model, layers):
    width = model["hidden_channels"]
    shapes = _normed(f"{name}.cond_layer", 2 * width * layers, model["gin_channels"], 1)
    for i in range(layers):
        shapes.update(_normed(f"{name}.in_layers.{i}", 2 * width, width, 5))
        shapes.update(_normed(f"{name}.res_skip_layers.{i}", width * (1 if i == layers - 1 else 2), width, 1))
    return shapes


def _decoder(model):
    kind, width, stride = model.get("type_", "hifi-gan"), model["upsample_initial_channel"], 512
    shapes, block = _normed("dec.conv_pre", width, model["inter_channels"], 7), 0
    if kind == "hifi-gan":
        shapes.update({**_plain("dec.m_source.l_linear", 1, 9), **_plain("dec.cond", width, model["gin_channels"], 1)})
    for i, (rate, kernel) in enumerate(zip(model["upsample_rates"], model["upsample_kernel_sizes"])):
        width, stride = width // 2, stride // rate
        shapes.update(_normed(f"dec.ups.{i}", 2 * width, width, kernel, bias=width))
        if kind == "hifi-gan":
            shapes.update(_plain(f"dec.noise_convs.{i}", width, 1, 2 * stride if stride > 1 else 1))
        for size in model["resblock_kernel_sizes"]:
            two = [f"convs{half}.{j}" for half in (1, 2) for j in range(3)]
            for name in two if model["resblock"] == "1" else ["convs.0", "convs.1"]:
                shapes.update(_normed(f"dec.resblocks.{block}.{name}", width, width, size))
            block += 1
    if kind in ("hifi-gan", "istft"):
        return {**shapes, **_normed("dec.conv_post", 1 if kind == "hifi-gan" else 18, width, 7)}
    shapes.update(_normed("dec.subband_conv_post", 72, width, 7))
    if kind == "ms-istft":
        shapes["dec.updown_filter"] = (4, 4, 4)
        shapes.update(
            {"dec.multistream_conv_post.weight_g": (1, 1, 1), "dec.multistream_conv_post.weight_v": (1, 4, 63)}
        )
    return shapes


def generator_shapes(model):
    width, latent, speaker = model["hidden_channels"], model["inter_channels"], model["gin_channels"]
    shapes = {
        "emb_g.weight": (model["n_speakers"], speaker),
        **_plain("pre", width, model["ssl_dim"], 5),
        **_plain("enc_p.proj", 2 * latent, width, 1),
        "enc_p.f0_emb.weight": (256, width),
        **_transformer("enc_p.enc_", model, "attn_layers", (1, 2)),
        **_decoder(model),
        **_plain("enc_q.pre", width, 1025, 1),
        **_gated("enc_q.enc", model, 16),
        **_plain("enc_q.proj", 2 * latent, width, 1),
        "emb_uv.weight": (2, width),
    }
    for flow in (f"flow.flows.{i}" for i in (0, 2, 4, 6)):
        shapes.update({**_plain(f"{flow}.pre", width, latent // 2, 1), **_plain(f"{flow}.post", latent // 2, width, 1)})
        shapes.update(_gated(f"{flow}.enc", model, model.get("n_flow_layer", 4)))
    if model.get("use_automatic_f0_prediction", True):
        shapes.update(_transformer("f0_decoder.decoder", model, "self_attn_layers", (0, 1)))
        for name, shape in {"prenet": (width, 3), "f0_prenet": (1, 3), "cond": (speaker, 1)}.items():
            shapes.update(_plain(f"f0_decoder.{name}", width, *shape))
        shapes.update(_plain("f0_decoder.proj", 1, width, 1))
    return {**shapes, **_plain("emb_vol", width, 1)} if model.get("vol_embedding") else shapes


def discriminator_shapes():
    wave = [(16, 1, 15), (64, 4, 41), (256, 4, 41), (1024, 4, 41), (1024, 4, 41), (1024, 1024, 5), (1, 1024, 3)]
    widths = [1, 32, 128, 512, 1024, 1024]
    period = [*((after, before, 5, 1) for before, after in zip(widths, widths[1:])), (1, 1024, 3, 1)]
    shapes = {}
    for part, layers in enumerate([wave, *[period] * 5]):
        for i, shape in enumerate(layers):
            shapes.update(_normed(f"discriminators.{part}.{'conv_post' if shape[0] == 1 else f'convs.{i}'}", *shape))
    return shapes


def write_pth(path, shapes, epoch=0, dtype=torch.float32, seed=0, moments=False):
    """Returns the weights. With `moments`, each parameter's first moment is its own value over 100."""
    random, weights = torch.Generator().manual_seed(seed), {}
    for name, shape in shapes.items():
        value = torch.randn(shape, generator=random) / torch.Size(shape[1:]).numel() ** 0.5
        scale = 0.001 if name.endswith(("bias", "beta")) else 1
        weights[name] = (0.7 + 0.05 * value if name.endswith(("_g", "gamma")) else scale * value).to(dtype)
    state = {
        place: {"step": torch.tensor(70.0), "exp_avg": value / 100, "exp_avg_sq": torch.ones_like(value)}
        for place, value in enumerate(value for name, value in weights.items() if moments and "updown" not in name)
    }
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    torch.save({"model": weights, "iteration": epoch, "optimizer": {"state": state}, "learning_rate": 1e-4}, path)
    return weights


def write_json(path, model, data=None, train=None, speakers=("alto", "baritone")):
    audio = {"sampling_rate": 44100, "filter_length": 2048, "hop_length": 512, "win_length": 2048}
    tree = {"train": train or {}, "data": {**audio, **(data or {})}, "model": model}
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps({**tree, "spk": {name: row for row, name in enumerate(speakers)}}))
    return Path(path)
