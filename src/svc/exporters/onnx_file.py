"""Writes our ONNX file: the graph, with its weights under their own names and our header in its metadata.

So it also opens as a model, with all that a torch voice can do.
"""

from __future__ import annotations

from typing import Any, Callable, Mapping

import numpy as np
import torch
from torch import Tensor

from svc import __version__
from svc.checkpoint.model_file import Voice, header_text
from svc.exporters.graphs import EXPRESSION, Inputs, graph_of
from svc.importers.own_formats import ONNX_PRODUCER, ONNX_WEIGHT_PREFIX
from svc.utils import torch_compat
from svc.utils.extras import import_extra, quietly
from svc.utils.progress import Stage

_IR_VERSION = 8  # the newest that the onnxruntime in Piper's own binaries reads


def import_onnx() -> list[Any]:
    """Import onnx and onnxruntime, or say how to install them and what torch needs."""
    if not torch_compat.exports_by_tracing():
        import_extra("onnxscript", "onnx", "Exporting to ONNX")
    return [import_extra(module, "onnx", "Exporting to ONNX") for module in ("onnx", "onnxruntime")]


def serialised(voice: Voice, weights: Mapping[str, Tensor], steps: int | None) -> bytes:
    """Make the file's bytes. `weights` are the voice's as they are to be stored; the graph computes in float32."""
    onnx, _ = import_onnx()
    graph = graph_of(voice, random=True)
    example = graph.example(graph.sizes[1], 0)
    axes = {name: own for name, own in graph.axes.items() if name in (*example, "output")}
    # The exporter warns of lengths that it may have fixed, which the check would find.
    with quietly("torch.onnx"), torch.no_grad(), torch.random.fork_rng(devices=[]), Stage("Exporting"):
        tensors = {name: torch.from_numpy(x) for name, x in example.items()}
        exported = onnx.load_from_string(torch_compat.export_onnx(graph, tensors, axes))
        output = _declared(onnx, "output", graph.run(example), graph.axes["output"])
    # torch 2.0 merges equal weights, and leaves an Identity node under the name of each that it drops.
    names = {ONNX_WEIGHT_PREFIX + key for key in weights}
    others = [each for each in exported.graph.initializer if each.name not in names]
    renamed = {each.name: f"constant:{each.name}" for each in others}  # or buffers would be taken for weights
    types = _types(onnx, exported)
    renamed[EXPRESSION] = f"{EXPRESSION}:or_zeros"
    nodes = [_plain(onnx, node, renamed, types) for node in exported.graph.node if names.isdisjoint(node.output)]
    read = {name for node in nodes for name in node.input}
    for each in others:
        each.name = renamed[each.name]
    others = [each for each in others if each.name in read]
    stored, casts = [], []
    for key, weight in weights.items():
        name = ONNX_WEIGHT_PREFIX + key
        is_half = weight.dtype == torch.float16
        stored.append(onnx.numpy_helper.from_array(weight.numpy(), f"{name}:16" if is_half else name))
        # A node for each also keeps onnxruntime from warning of the weights that the graph never reads.
        if is_half or name not in read:
            result = name if is_half else f"{name}:unused"
            casts.append(onnx.helper.make_node("Cast", [stored[-1].name], [result], to=onnx.TensorProto.FLOAT))
    inputs = [_declared(onnx, name, x, graph.axes.get(name, {})) for name, x in example.items()]
    if EXPRESSION in example:
        nodes = [*_made_optional(onnx, inputs[-1], renamed[EXPRESSION]), *nodes]
    whole = onnx.helper.make_graph([*casts, *nodes], "voice", inputs, [output], [*stored, *others])
    producer = {"producer_name": ONNX_PRODUCER, "producer_version": __version__}
    model = onnx.helper.make_model(whole, ir_version=_IR_VERSION, opset_imports=exported.opset_import, **producer)
    onnx.helper.set_model_props(model, {"svc": header_text(voice.info, {"generator": weights}, steps=steps)})
    return model.SerializeToString()


def _types(onnx: Any, model: Any) -> dict[str, int]:
    graph = onnx.shape_inference.infer_shapes(model).graph
    values = {each.name: each.type.tensor_type.elem_type for each in (*graph.input, *graph.value_info)}
    return {**values, **{each.name: each.data_type for each in graph.initializer}}


def _plain(onnx: Any, node: Any, renamed: Mapping[str, str], types: Mapping[str, int]) -> Any:
    """Copy a node without its notes, whose stack traces hold this machine's paths. onnxruntime needs its name."""
    inputs = [renamed.get(name, name) for name in node.input]
    if node.op_type == "CastLike" and types.get(node.input[1]):  # onnxruntime warns that it cannot fold one
        return onnx.helper.make_node("Cast", inputs[:1], node.output, node.name, to=types[node.input[1]])
    return onnx.NodeProto(
        name=node.name, op_type=node.op_type, input=inputs, output=node.output, attribute=node.attribute
    )


def _declared(onnx: Any, name: str, example: np.ndarray, axes: Mapping[int, str]) -> Any:
    """Declare an input or the output. Every voice takes the same inputs, even one that it does not use."""
    shape = [axes.get(axis, size) for axis, size in enumerate(example.shape)]
    return onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(example.dtype), shape)


def _made_optional(onnx: Any, declared: Any, result: str) -> list[Any]:
    """Let a per-frame input be left out. Returns the nodes whose `result` is that input, or else zeros."""
    make, name, width = onnx.helper.make_node, declared.name, declared.type.tensor_type.shape.dim[2].dim_value
    declared.type.CopyFrom(onnx.helper.make_optional_type_proto(declared.type))

    def branch(*nodes: Any) -> Any:
        output = onnx.helper.make_tensor_value_info(nodes[-1].output[0], onnx.TensorProto.FLOAT, None)
        return onnx.helper.make_graph(nodes, output.name, [], [output])

    given = branch(make("OptionalGetElement", [name], [f"{name}:given"]))
    zeros = branch(
        make("Shape", ["f0_hz"], [f"{name}:frames"]),
        make("Constant", [], [f"{name}:width"], value_ints=[width]),
        make("Concat", [f"{name}:frames", f"{name}:width"], [f"{name}:shape"], axis=0),
        make("ConstantOfShape", [f"{name}:shape"], [f"{name}:zeros"]),
    )
    return [
        make("OptionalHasElement", [name], [f"{name}:is_given"]),
        make("If", [f"{name}:is_given"], [result], then_branch=given, else_branch=zeros),
    ]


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
