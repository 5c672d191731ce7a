"""The shape of a Piper voice's networks, and its weights under our names."""

from __future__ import annotations

import re
from typing import Any, Mapping

import torch
from torch import Tensor

from svc.checkpoint.model_file import SPEAKER_TABLE, SYMBOL_TABLE, TRAINING_ONLY
from svc.importers.piper.graph import SPEAKERS, SYMBOLS, PiperGraph

_PROJECTIONS = {"q": "query", "k": "key", "v": "value", "o": "output"}
_STACK = {"convs_sep": "mix_time", "convs_1x1": "mix_channels", "norms_1": "time_norm", "norms_2": "channel_norm"}
_ENDS = {"pre": "input", "proj": "output", "post": "output"}


def _count(graph: PiperGraph, pattern: str) -> int:
    return sum(bool(re.fullmatch(pattern, name)) for name in graph.weights)


def model_settings(graph: PiperGraph) -> dict[str, Any]:
    """Our `model` section, less what only training has. Raises KeyError for a weight that is absent."""
    shape = {name: tuple(value.shape) for name, value in graph.weights.items()}
    channels, (hidden, _, kernel) = shape[SYMBOLS][1], shape["enc_p.encoder.ffn_layers.0.conv_1.weight"]
    ups = [f"dec.ups.{number}" for number in range(_count(graph, r"dec\.ups\.\d+\.weight"))]
    dilated = "convs1" if "dec.resblocks.0.convs1.0" in graph.strides else "convs"
    per_stage = _count(graph, rf"dec\.resblocks\.\d+\.{dilated}\.0\.weight") // max(1, len(ups))
    blocks = [f"dec.resblocks.{number}.{dilated}" for number in range(per_stage)]
    return {
        "latent": shape["dec.conv_pre.weight"][1],
        **({"speaker_channels": shape[SPEAKERS][1]} if SPEAKERS in shape else {}),
        "prior": {
            "kind": "text",
            "channels": channels,
            "layers": _count(graph, r"enc_p\.encoder\.attn_layers\.\d+\.conv_q\.weight"),
            "heads": channels // shape["enc_p.encoder.attn_layers.0.emb_rel_k"][2],
            "feed_forward_channels": hidden,
            "kernel": kernel,
            "duration_channels": shape["dp.pre.weight"][0],
            "duration_couplings": _count(graph, r"dp\.flows\.\d+\.pre\.weight"),
        },
        "flow": {
            "kind": "wavenet",
            "couplings": _count(graph, r"flow\.flows\.\d+\.pre\.weight"),
            "channels": shape["flow.flows.0.pre.weight"][0],
            "layers": _count(graph, r"flow\.flows\.0\.enc\.in_layers\.\d+\.weight"),
            "dilation": graph.dilations.get("flow.flows.0.enc.in_layers.1", 1),
        },
        "decoder": {
            "kind": "hifi-gan",
            "harmonics": False,
            "guided": False,
            "channels": shape["dec.conv_pre.weight"][0],
            "upsample_rates": [graph.strides[name] for name in ups],
            "upsample_kernels": [shape[f"{name}.weight"][2] for name in ups],
            "block_kernels": [shape[f"{name}.0.weight"][2] for name in blocks],
            "block_dilations": [
                [value for name, value in graph.dilations.items() if name.startswith(f"{block}.")] for block in blocks
            ],
            "block_depth": 2 if dilated == "convs1" else 1,
        },
    }


def _our_name(name: str, per_stage: int) -> str:
    """VITS lists a flip after each coupling, so its numbers go in twos. Its first duration coupling is never run."""
    rules: list[tuple[str, Any]] = [
        (r"\.gamma$", ".weight"),
        (r"\.beta$", ".bias"),
        (re.escape(SYMBOLS), SYMBOL_TABLE),
        (re.escape(SPEAKERS), SPEAKER_TABLE),
        (r"^enc_p\.proj", "prior.output"),
        (r"^enc_p\.encoder\.attn_layers\.(\d+)", r"prior.layers.\1.attention"),
        (r"attention\.conv_([qkvo])", lambda m: f"attention.{_PROJECTIONS[m[1]]}"),
        (r"emb_rel_([kv])", lambda m: f"{_PROJECTIONS[m[1]]}_offsets"),
        (r"^enc_p\.encoder\.norm_layers_1\.(\d+)", r"prior.layers.\1.attention_norm"),
        (r"^enc_p\.encoder\.norm_layers_2\.(\d+)", r"prior.layers.\1.feed_forward_norm"),
        (r"^enc_p\.encoder\.ffn_layers\.(\d+)\.conv_1", r"prior.layers.\1.expand"),
        (r"^enc_p\.encoder\.ffn_layers\.(\d+)\.conv_2", r"prior.layers.\1.project"),
        (r"^dp\.flows\.0\.m$", "prior.durations.flow.shift"),
        (r"^dp\.flows\.0\.logs$", "prior.durations.flow.log_scale"),
        (r"^dp\.flows\.(\d+)", lambda m: f"prior.durations.flow.couplings.{int(m[1]) // 2 - 1}"),
        (r"^dp\.cond", "prior.durations.speaker"),
        (r"^dp\.", "prior.durations.context."),
        (rf"convs\.({'|'.join(_STACK)})\.(\d+)", lambda m: f"layers.{m[2]}.{_STACK[m[1]]}"),
        (r"^flow\.flows\.(\d+)", lambda m: f"flow.shifts.{int(m[1]) // 2}"),
        (r"enc\.in_layers", "gated"),
        (r"enc\.res_skip_layers", "mixes"),
        (r"enc\.cond_layer", "speaker"),
        (r"^dec\.cond", "decoder.speaker"),
        (r"^dec\.conv_(pre|post)", r"decoder.\1"),
        (r"^dec\.ups\.(\d+)", r"decoder.stages.\1.upsample"),
        (r"^dec\.resblocks\.(\d+)", lambda m: "decoder.stages.{}.blocks.{}".format(*divmod(int(m[1]), per_stage))),
        (r"\.convs1?\.", ".dilated."),
        (r"\.convs2\.", ".plain."),
        (r"\.(pre|proj|post)\.", lambda m: f".{_ENDS[m[1]]}."),
    ]
    for pattern, replacement in rules:
        name = re.sub(pattern, replacement, name)
    return name


def our_weights(graph: PiperGraph, fresh: Mapping[str, Tensor], per_stage: int) -> dict[str, Tensor]:
    """`fresh` is the state of a new generator of that shape. Raises ValueError if the two do not pair up."""
    theirs = {_our_name(name, per_stage): value for name, value in graph.weights.items()}
    weights = {}
    if SPEAKERS not in graph.weights:  # the layers that hear the speaker start deaf, and fine-tuning may open them
        for name, value in fresh.items():
            if name == SPEAKER_TABLE or (".speaker." in name and not name.startswith(TRAINING_ONLY)):
                weights[name] = value if name == SPEAKER_TABLE or name.endswith("_v") else torch.zeros_like(value)
    for name, value in theirs.items():
        if f"{name}_v" in fresh:
            length = value.flatten(1).norm(dim=1).reshape(-1, 1, 1)
            weights[f"{name}_g"], weights[f"{name}_v"] = length, torch.where(length > 0, value, torch.ones_like(value))
        else:
            weights[name] = value[0] if name.endswith("_offsets") else value
    wanted = {(name, value.shape) for name, value in fresh.items() if not name.startswith(TRAINING_ONLY)}
    if misfits := wanted ^ {(name, value.shape) for name, value in weights.items()}:
        raise ValueError(min(misfits)[0])
    return weights
