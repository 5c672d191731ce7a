"""Recovers VITS's named weights from an ONNX graph, in which exporting has renamed some and dropped others."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from svc.errors import UserError
from svc.utils.extras import import_extra

SYMBOLS, SPEAKERS, DURATION_SCALE = "enc_p.emb.weight", "emb_g.weight", "dp.flows.0.logs"

_PARTS = ("enc_p.", "dp.", "flow.", "dec.")


class PiperGraph(NamedTuple):
    weights: dict[str, Tensor]
    strides: dict[str, int]  # of each convolution, by its name
    dilations: dict[str, int]


def read_graph(path: Path) -> PiperGraph:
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
            found.weights[DURATION_SCALE] = -stored[first]
    return found
