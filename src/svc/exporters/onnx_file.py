"""Our ONNX file: the graph, with its weights under their own names and our header in its metadata.

So it also opens as a model, with all that a torch voice can do.
"""

from __future__ import annotations

import io
import warnings
from pathlib import Path
from typing import Any, Callable, Mapping

import numpy as np
import torch
from torch import Tensor

from svc import __version__
from svc.checkpoint.model_file import DamagedFile, ImportedModel, Voice, checksum, header_text, read_header
from svc.exporters.graphs import Inputs, graph_of
from svc.utils import torch_compat
from svc.utils.extras import import_extra

_PRODUCER = "svc"
_OPSET = 15  # Piper's, which the onnxruntime in its oldest releases can run
_WEIGHT = "generator."


def require_extra() -> None:
    for module in ("onnx", "onnxruntime"):
        import_extra(module, "onnx", "Exporting to ONNX")


def serialised(voice: Voice, weights: Mapping[str, Tensor]) -> bytes:
    """`weights` are the voice's, as they are to be stored. The graph computes in float32 whatever their type."""
    onnx, graph = import_extra("onnx", "onnx", "Exporting to ONNX"), graph_of(voice, random=True)
    written: Any = io.BytesIO()
    example = graph.example(graph.sizes[1], 0)
    with warnings.catch_warnings(), torch.no_grad(), torch.random.fork_rng(devices=[]):
        warnings.simplefilter("ignore")  # of lengths that tracing might fix; the check finds any that it did
        torch.onnx.export(
            graph,
            tuple(map(torch.from_numpy, example.values())),
            written,
            input_names=list(example),
            output_names=[graph.output],
            dynamic_axes=graph.axes,
            opset_version=_OPSET,
            do_constant_folding=False,
            keep_initializers_as_inputs=True,  # or equal weights would be merged
            **torch_compat.onnx_by_tracing(),
        )
    model = onnx.load_from_string(written.getvalue())
    given, nodes = {each.name: each for each in model.graph.input}, list(model.graph.node)
    others = [each for each in model.graph.initializer if each.name[len(_WEIGHT) :] not in weights]
    stored, casts = [], []
    for name, weight in weights.items():
        is_half, name = weight.dtype == torch.float16, _WEIGHT + name
        stored.append(onnx.numpy_helper.from_array(weight.numpy(), f"{name}:16" if is_half else name))
        # A node for each also keeps onnxruntime from warning of the weights that the graph never reads.
        if is_half or name not in given:
            result = name if is_half else f"{name}:unused"
            casts.append(onnx.helper.make_node("Cast", [stored[-1].name], [result], to=onnx.TensorProto.FLOAT))
    inputs = [given.get(name) or _declared(onnx, name, x, graph.axes.get(name, {})) for name, x in example.items()]
    whole = onnx.helper.make_graph([*casts, *nodes], "voice", inputs, model.graph.output, [*stored, *others])
    model.graph.CopyFrom(whole)
    model.producer_name, model.producer_version = _PRODUCER, __version__
    onnx.helper.set_model_props(model, {"svc": header_text(voice.info, {"generator": weights})})
    return model.SerializeToString()


def _declared(onnx: Any, name: str, example: np.ndarray, axes: Mapping[int, str]) -> Any:
    """An input that this voice does not use, so that every voice takes the same ones."""
    shape = [axes.get(axis, size) for axis, size in enumerate(example.shape)]
    return onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(example.dtype), shape)


def repeatable(data: bytes) -> Callable[[Inputs], np.ndarray]:
    """Runs a graph in onnxruntime with its random draws left out."""
    onnx, runtime = (import_extra(name, "onnx", "Exporting to ONNX") for name in ("onnx", "onnxruntime"))
    model = onnx.load_from_string(data)
    for node in model.graph.node:
        if node.op_type == "RandomNormalLike":
            node.op_type = "Identity"
            del node.attribute[:]
    session = runtime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)[0]


def is_ours(path: Path) -> bool:
    """The producer's name is the second field of the file."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bytes([0x12, len(_PRODUCER)]) + _PRODUCER.encode() in file.read(16)


def open_onnx(path: Path) -> ImportedModel:
    onnx = import_extra("onnx", "onnx", "Reading an ONNX voice")
    try:
        model = onnx.load_from_string(path.read_bytes())
        info, header = read_header({each.key: each.value for each in model.metadata_props}["svc"], path)
        weights = {
            each.name[len(_WEIGHT) :].partition(":")[0]: torch.from_numpy(onnx.numpy_helper.to_array(each).copy())
            for each in model.graph.initializer
            if each.name.startswith(_WEIGHT) and each.data_location != onnx.TensorProto.EXTERNAL
        }
        if checksum(weights) != header["checksums"]["generator"]:
            raise ValueError("its weights fail their checksum")
    except (import_extra("google.protobuf.message", "onnx", "ONNX").Error, KeyError, TypeError, ValueError) as error:
        raise DamagedFile(f"{path} is damaged or was changed by another tool ({error}). Export it again.") from None
    return ImportedModel(path, info, {"generator": weights})
