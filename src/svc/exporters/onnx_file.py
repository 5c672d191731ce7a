"""Writes our ONNX file: the graph, with its weights under their own names and our header in its metadata.

So it also opens as a model, with all that a torch voice can do.
"""

from __future__ import annotations

import io
import warnings
from typing import Any, Callable, Mapping

import numpy as np
import torch
from torch import Tensor

from svc import __version__
from svc.checkpoint.model_file import Voice, header_text
from svc.exporters.graphs import Inputs, graph_of
from svc.importers.own_formats import ONNX_PRODUCER, ONNX_WEIGHT_PREFIX
from svc.utils import torch_compat
from svc.utils.extras import import_extra

_OPSET = 15  # Piper's, which the onnxruntime in its oldest releases can run


def import_onnx() -> list[Any]:
    """Import onnx and onnxruntime, or say how to install them."""
    return [import_extra(module, "onnx", "Exporting to ONNX") for module in ("onnx", "onnxruntime")]


def serialised(voice: Voice, weights: Mapping[str, Tensor], steps: int | None) -> bytes:
    """Make the file's bytes. `weights` are the voice's as they are to be stored; the graph computes in float32."""
    onnx, _ = import_onnx()
    graph = graph_of(voice, random=True)
    written: Any = io.BytesIO()
    example = graph.example(graph.sizes[1], 0)
    with warnings.catch_warnings(), torch.no_grad(), torch.random.fork_rng(devices=[]):
        warnings.simplefilter("ignore")  # of lengths that tracing might fix; the check finds any that it did
        torch.onnx.export(
            graph,
            tuple(map(torch.from_numpy, example.values())),
            written,
            input_names=list(example),
            output_names=["output"],
            dynamic_axes=graph.axes,
            opset_version=_OPSET,
            do_constant_folding=False,
            keep_initializers_as_inputs=True,  # or equal weights would be merged
            **torch_compat.onnx_by_tracing(),
        )
    model = onnx.load_from_string(written.getvalue())
    given = {each.name: each for each in model.graph.input}
    # torch 2.0 merges equal weights all the same, and leaves an Identity node under the name of each that it drops.
    names = {ONNX_WEIGHT_PREFIX + key for key in weights}
    nodes = [node for node in model.graph.node if names.isdisjoint(node.output)]
    others = [each for each in model.graph.initializer if each.name not in names]
    stored, casts = [], []
    for key, weight in weights.items():
        name = ONNX_WEIGHT_PREFIX + key
        is_half = weight.dtype == torch.float16
        stored.append(onnx.numpy_helper.from_array(weight.numpy(), f"{name}:16" if is_half else name))
        # A node for each also keeps onnxruntime from warning of the weights that the graph never reads.
        if is_half or name not in given:
            result = name if is_half else f"{name}:unused"
            casts.append(onnx.helper.make_node("Cast", [stored[-1].name], [result], to=onnx.TensorProto.FLOAT))
    inputs = [given.get(name) or _declared(onnx, name, x, graph.axes.get(name, {})) for name, x in example.items()]
    whole = onnx.helper.make_graph([*casts, *nodes], "voice", inputs, model.graph.output, [*stored, *others])
    model.graph.CopyFrom(whole)
    model.producer_name, model.producer_version = ONNX_PRODUCER, __version__
    onnx.helper.set_model_props(model, {"svc": header_text(voice.info, {"generator": weights}, steps=steps)})
    return model.SerializeToString()


def _declared(onnx: Any, name: str, example: np.ndarray, axes: Mapping[int, str]) -> Any:
    """Declare an input that this voice does not use, so that every voice takes the same ones."""
    shape = [axes.get(axis, size) for axis, size in enumerate(example.shape)]
    return onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(example.dtype), shape)


def repeatable(data: bytes) -> Callable[[Inputs], np.ndarray]:
    """Make a function that runs a graph in onnxruntime with its random draws left out."""
    onnx, runtime = import_onnx()
    model = onnx.load_from_string(data)
    for node in model.graph.node:
        if node.op_type == "RandomNormalLike":
            node.op_type = "Identity"
            del node.attribute[:]
    session = runtime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)[0]
