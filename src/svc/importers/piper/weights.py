"""Reads a Piper voice's ONNX graph: the shape of its networks, and its weights under our names."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Mapping, NamedTuple

import torch
from torch import Tensor

from svc.checkpoint.model_file import SPEAKER_TABLE, SYMBOL_TABLE, TRAINING_ONLY
from svc.errors import UserError
from svc.importers.vits_names import Rule, our_names, our_shape
from svc.utils.extras import import_extra

SYMBOLS = "enc_p.emb.weight"
SPEAKERS = "emb_g.weight"

_FOLDED_SCALE = "/dp/flows.0/Exp_output_0"  # in voices that were published through onnxsim
_PARTS = ("enc_p.", "dp.", "flow.", "dec.")
_STACK = {"convs_sep": "mix_time", "convs_1x1": "mix_channels", "norms_1": "time_norm", "norms_2": "channel_norm"}
_NAME_RULES: list[Rule] = [
    (re.escape(SYMBOLS), SYMBOL_TABLE),
    (r"^enc_p\.encoder\.", "prior."),
    (r"^dp\.flows\.0\.m$", "prior.durations.flow.shift"),
    (r"^dp\.flows\.0\.logs$", "prior.durations.flow.log_scale"),
    # A flip follows each coupling, so their numbers go in twos. The first coupling is never run.
    (r"^dp\.flows\.(\d+)", lambda m: f"prior.durations.flow.couplings.{int(m[1]) // 2 - 1}"),
    (r"^dp\.cond", "prior.durations.speaker"),
    (r"^dp\.", "prior.durations.context."),
    (rf"convs\.({'|'.join(_STACK)})\.(\d+)", lambda m: f"layers.{m[2]}.{_STACK[m[1]]}"),
]


class PiperGraph(NamedTuple):
    weights: dict[str, Tensor]
    strides: dict[str, int]  # of each convolution, by its name
    dilations: dict[str, int]


def read_graph(path: Path) -> PiperGraph:
    """Recover VITS's named weights from a graph, in which exporting has renamed some and dropped others."""
    onnx = import_extra("onnx", "tts", "Reading a Piper voice")
    try:
        graph = onnx.load(str(path), load_external_data=False).graph
        # Weights in other files are left out, and so reported as missing.
        inside = [each for each in graph.initializer if each.data_location != onnx.TensorProto.EXTERNAL]
        return _named(graph, {each.name: onnx.numpy_helper.to_array(each) for each in inside})
    except Exception as error:  # protobuf's, numpy's or onnx's own, or from a node that lacks its parts
        raise UserError(f"{path} is damaged or is no ONNX file ({error}). Download it again.") from None


def _named(graph: Any, arrays: dict[str, Any]) -> PiperGraph:
    stored = {
        name: torch.from_numpy(array.astype("float32")) for name, array in arrays.items() if array.dtype.kind == "f"
    }
    for node in graph.node:
        if node.op_type == "Identity" and node.input[0] in stored:  # equal weights are stored once
            stored[node.output[0]] = stored[node.input[0]]

    found = PiperGraph({name: value for name, value in stored.items() if name.startswith(_PARTS)}, {}, {})
    for node in graph.node:
        first, second, third = [*node.input, "", "", ""][:3]
        if node.op_type in ("Conv", "ConvTranspose") and second in stored:
            layer = (third or second).rpartition(".")[0]  # a folded weight norm has no name, but its bias has
            settings = {each.name: each.ints[-1] for each in node.attribute if each.ints}
            found.weights[f"{layer}.weight"] = stored[second]
            found.strides[layer], found.dilations[layer] = settings.get("strides", 1), settings.get("dilations", 1)
        elif node.op_type == "Gather" and first in stored and stored[first].dim() == 2:
            found.weights[SYMBOLS if second == "input" else SPEAKERS] = stored[first]
        elif node.op_type == "Exp" and first in stored:
            found.weights["dp.flows.0.logs"] = -stored[first]
    if _FOLDED_SCALE in stored:
        found.weights["dp.flows.0.logs"] = -stored[_FOLDED_SCALE].log().reshape(-1, 1)
    return found


def _count(graph: PiperGraph, pattern: str) -> int:
    return sum(bool(re.fullmatch(pattern, name)) for name in graph.weights)


def model_settings(graph: PiperGraph) -> dict[str, Any]:
    """Work out our `model` section, less what only training has. Raises KeyError for a weight that is absent."""
    shape = {name: tuple(value.shape) for name, value in graph.weights.items()}
    channels = shape[SYMBOLS][1]
    hidden, _, kernel = shape["enc_p.encoder.ffn_layers.0.conv_1.weight"]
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


def our_weights(graph: PiperGraph, fresh: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Translate the weights. Raises ValueError unless they pair up with `fresh`, the state of a new generator."""
    theirs = {ours: graph.weights[name] for name, ours in our_names(graph.weights, _NAME_RULES).items()}
    weights = {}
    if SPEAKERS not in graph.weights:  # the layers that take the speaker start at zero, for fine-tuning to train
        for name, value in fresh.items():
            if name == SPEAKER_TABLE or (".speaker." in name and not name.startswith(TRAINING_ONLY)):
                weights[name] = value if name == SPEAKER_TABLE or name.endswith("_v") else torch.zeros_like(value)
    for name, value in theirs.items():
        if f"{name}_v" in fresh:
            length = value.flatten(1).norm(dim=1).reshape(-1, 1, 1)
            weights[f"{name}_g"] = length
            weights[f"{name}_v"] = torch.where(length > 0, value, torch.ones_like(value))
        else:
            weights[name] = our_shape(name, value)
    wanted = {(name, value.shape) for name, value in fresh.items() if not name.startswith(TRAINING_ONLY)}
    if misfits := wanted ^ {(name, value.shape) for name, value in weights.items()}:
        raise ValueError(min(misfits)[0])
    return weights
