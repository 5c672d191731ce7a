"""Compiles the networks that a stream runs for each block.

A block is a few frames, so torch spends most of its time between the layers. onnxruntime runs them as one graph.
"""

from __future__ import annotations

import hashlib
import tempfile
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from svc.checkpoint.model_file import checksum
from svc.utils import files, torch_compat
from svc.utils.extras import quietly
from svc.utils.progress import Stage

_KEPT_GRAPHS = 12
_CODE = "dsp", "features/encoders", "inference", "models"  # that a graph is recorded from


def can_compile() -> bool:
    return all(map(find_spec, ["onnx", "onnxruntime", *["onnxscript"] * (not torch_compat.exports_by_tracing())]))


class Step:
    """Runs a network with one output, on arrays whose shapes never change. Its `repr` must show all its settings."""

    def __init__(self, network: nn.Module) -> None:
        self.network, self._device = network.eval(), next(network.parameters()).device
        self._session: Any = None
        self._compiles = self._int8 = False

    def compile(self, int8: bool = False) -> None:
        """Compile it at the next call, for a CPU, if the packages are there. `int8` rounds its matrices to 8 bits."""
        self._compiles, self._int8 = can_compile(), int8

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        if not self._compiles:
            with torch.inference_mode():
                return self.network(*(torch.from_numpy(x).to(self._device) for x in inputs)).cpu().numpy()
        if self._session is None:
            self._session = _session(_graph(self.network, inputs, self._int8))
            self._read = {each.name: int(each.name.partition("_")[2]) for each in self._session.get_inputs()}
        return self._session.run(None, {name: inputs[number] for name, number in self._read.items()})[0]


def _session(graph: bytes, folded: Path | None = None) -> Any:
    """With `folded`, also write the graph there with its constants computed."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    if folded:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folded)
    options.intra_op_num_threads = 1  # a second would have to be waited for whenever another program has its core
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def _graph(network: nn.Module, inputs: Sequence[np.ndarray], int8: bool) -> bytes:
    """Read the graph from the cache, or else record it, which takes seconds."""
    tensors = dict([*network.named_parameters(), *network.named_buffers()])
    facts = _code_digest(), torch.__version__, repr(network), checksum(tensors), [x.shape for x in inputs], int8
    folder, key = files.cache_folder() / "graphs", _digest(repr(facts).encode())
    for path in folder.glob(f"{key}-*.onnx"):
        with suppress(OSError):
            if path.stem == f"{key}-{_digest(graph := path.read_bytes())}":
                path.touch()
                return graph
    graph = _recorded(network, {f"input_{number}": torch.from_numpy(x.copy()) for number, x in enumerate(inputs)})
    graph = _in_int8(graph) if int8 else graph
    with suppress(files.WriteError, OSError):  # then it is recorded again next time
        with files.atomic(folder / f"{key}-{_digest(graph)}.onnx") as partial:
            partial.write_bytes(graph)
        for old in sorted(folder.glob("*.onnx"), key=lambda path: -path.stat().st_mtime)[_KEPT_GRAPHS:]:
            old.unlink()
    return graph


def _recorded(network: nn.Module, inputs: dict[str, Tensor]) -> bytes:
    import onnx

    with quietly("torch.onnx"), torch.no_grad(), Stage("Compiling, for the first use"):
        model = onnx.load_from_string(torch_compat.export_onnx(network, inputs, {}))
    given = [each for each in model.graph.input if each.name in inputs]  # or the weights would not count as constants
    del model.graph.input[:]
    model.graph.input.extend(given)
    return model.SerializeToString()


def _in_int8(graph: bytes) -> bytes:
    """Each block reads every weight, so fewer bytes take less time."""
    from onnxruntime.quantization import quantize_dynamic

    with files.no_temporary_room(), tempfile.TemporaryDirectory() as folder, quietly(""):
        folded, rounded = Path(folder, "folded.onnx"), Path(folder, "rounded.onnx")
        _session(graph, folded)
        quantize_dynamic(folded, rounded, ["MatMul"], per_channel=True, reduce_range=True)
        return rounded.read_bytes()


@lru_cache(maxsize=None)
def _code_digest() -> str:
    paths = sorted(path for folder in _CODE for path in (Path(__file__).parents[2] / folder).rglob("*.py"))
    return _digest(b"".join(path.read_bytes() for path in paths))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
