"""Runs the single-loss step once on the CPU and records what PopTorch would be asked to compile."""

from __future__ import annotations

import inspect
import linecache
import os
from collections import Counter
from contextlib import contextmanager
from typing import Any, Callable, Iterator, NamedTuple, Sequence

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map

from svc.data.batches import Batch
from svc.training.ipu import half, rules
from svc.training.ipu.step import SingleLoss, step_inputs
from svc.training.objective import Objective

_NOT_THE_CAUSE = (os.path.dirname(torch.__file__) + os.sep, __file__, half.__file__)
_EMPTY = "is zero-sized, which PopTorch refuses. Leave it out, or give it one element"


class SourceLine(NamedTuple):
    file: str
    line: int

    def source(self) -> str:
        return linecache.getline(self.file, self.line).strip()


class Finding(NamedTuple):
    place: SourceLine
    problem: str


class Operation(NamedTuple):
    """Two traces that differ in any of these would need two graphs."""

    place: SourceLine
    name: str
    shapes: list[tuple[int, ...]]
    constants: str


def _caller() -> SourceLine:
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_filename.startswith(_NOT_THE_CAUSE):
        frame = frame.f_back
    return SourceLine(frame.f_code.co_filename, frame.f_lineno) if frame else SourceLine("?", 0)


def _definition(kind: type) -> SourceLine:
    return SourceLine(inspect.getfile(kind), inspect.getsourcelines(kind)[1])


def _owner(step: SingleLoss, name: str) -> SourceLine:
    """Find the class that holds the parameter or buffer `name`."""
    return _definition(type(step.get_submodule(name.rpartition(".")[0])))


class Trace:
    """Takes poptorch's place as the step's `Marks`."""

    def __init__(self, objective: Objective, half_products: bool, batch: Batch, adversarial_weight: float) -> None:
        self.findings: list[Finding] = []
        self.operations: list[Operation] = []
        self.kept_bytes: Counter[int] = Counter()  # for the backward pass, by IPU
        self.frames, self._ipu = objective.config.train.window_frames, 0
        self.in_call = False  # of a torch function that `_Calls` sees
        step, inputs = SingleLoss(objective, self, half_products), step_inputs(batch, adversarial_weight)
        state = {**dict(step.named_parameters()), **dict(step.named_buffers())}
        # These hold their tensors, so that no id or address is used twice.
        self.on_device = {id(x): x for x in rules.tensors_in([state, inputs])}
        self._counted = {x.untyped_storage().data_ptr(): x for x in state.values()}
        with torch.autograd.graph.saved_tensors_hooks(self._keep, lambda x: x), _Operators(self), _Calls(self):
            step(*inputs)
        for name, now in [*step.named_parameters(), *step.named_buffers()]:
            if state.get(name) is not now:
                place = _owner(step, name)
                self.findings.append(Finding(place, f"{name} is assigned during the step. Set it in __init__"))
        for name, x in state.items():
            if not x.numel() and x.is_floating_point():  # the others become constants
                self.findings.append(Finding(_owner(step, name), f"{name} {_EMPTY}"))
        for name, x in batch._asdict().items():
            if not x.numel():
                self.findings.append(Finding(_definition(Batch), f"the input {name} {_EMPTY}"))
        self.on_device.clear()
        self._counted.clear()

    @contextmanager
    def Block(self, user_id: str, ipu_id: int) -> Iterator[None]:
        self._ipu = ipu_id
        yield

    def identity_loss(self, x: Tensor, reduction: str) -> Tensor:
        return x

    def report(self, problems: Iterator[str] | list[str]) -> None:
        self.findings += [Finding(_caller(), problem) for problem in problems]

    def _keep(self, x: Tensor) -> None:
        """There will be no backward pass, so autograd is given nothing to hold."""
        storage = x.untyped_storage()
        if storage.data_ptr() not in self._counted:
            self._counted[storage.data_ptr()] = x
            self.kept_bytes[self._ipu] += storage.nbytes()


class _Calls(TorchFunctionMode):
    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self.trace = trace

    def __torch_function__(self, func: Callable, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        self.trace.in_call = True
        try:
            result = func(*args, **(kwargs or {}))
        finally:
            self.trace.in_call = False
        self.trace.report(rules.check_call(getattr(func, "__name__", ""), args, kwargs or {}))
        return result


class _Operators(TorchDispatchMode):
    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self.trace = trace

    def __torch_dispatch__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        trace, name, kwargs = self.trace, func.overloadpacket.__name__, kwargs or {}
        result = _run(func, args, kwargs)
        if name == "lift_fresh" and not trace.in_call:  # torch.from_numpy, whose result is on the CPU
            return result
        operands = rules.tensors_in([args, kwargs])
        trace.report(rules.check_operator(func, args, result, trace.frames))
        if name != "lift_fresh" and any(id(x) not in trace.on_device for x in operands):
            trace.report(["uses a tensor that stays on the CPU. Register it as a buffer in __init__"])
        trace.on_device.update((id(x), x) for x in rules.tensors_in(result))
        constants = [leaf for leaf in tree_flatten([args, kwargs])[0] if not isinstance(leaf, Tensor)]
        shapes = [tuple(x.shape) for x in rules.tensors_in([operands, result])]
        trace.operations.append(Operation(_caller(), name, shapes, repr(constants)))
        return result


def _run(operator: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Compute an operator as the IPU does.

    GELU has only its tanh form there. torch 2.0.1 cannot multiply float16 on a CPU, so products are made in float32
    and rounded.
    """
    if operator.overloadpacket.__name__ == "gelu":
        return operator(*args, **{**kwargs, "approximate": "tanh"})
    is_product = operator.overloadpacket.__name__ in ("convolution", "mm", "addmm", "bmm")
    if not is_product or args[0].dtype != torch.float16:
        return operator(*args, **kwargs)
    return operator(*tree_map(lambda x: x.float() if isinstance(x, Tensor) else x, args), **kwargs).half()
