"""Checks a training step against PopTorch's rules and estimates its memory, with no SDK."""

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

from svc.config import Config
from svc.data.batches import Batch
from svc.models.build import build_discriminator, build_generator
from svc.training.ipu import rules
from svc.training.ipu.step import HalfProducts, SingleLoss, step_inputs
from svc.training.objective import Objective

IPU_BYTES = 900e6  # of a Mk2, for code and data together

_SPEAKERS = 2
_MOST_TRACED_FRAMES = 1024
_PIPELINE_DEPTH = 3  # micro-batches that the first of two IPUs has under way


_NOT_THE_CAUSE = (os.path.dirname(torch.__file__) + os.sep, __file__)
_EMPTY = "is zero-sized, which PopTorch refuses. Leave it out, or give it one element"


class Memory(NamedTuple):
    """Bytes on one IPU, before code and scratch space."""

    weights: int
    gradients: int
    optimizer: int
    activations: int


class Audit(NamedTuple):
    findings: list[Finding]
    operations: int
    memory: dict[str, Memory]  # for each IPU of a replica, by what it holds


def audit(config: Config, content_width: int, half: bool) -> Audit:
    """Check the training step of `config` against PopTorch's rules, and estimate its memory.

    It traces twice, on unlike batches and in both phases of training, since one graph must serve them all.
    A trace holds every tensor it sees, so a large batch is traced as two items, and its memory is extrapolated.
    """
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # torch.manual_seed would also seed the caller's GPUs
        generator = build_generator(config, content_width, _SPEAKERS)
        if generator.trains_on_whole_clips:  # every clip is padded to the longest
            longest = round(config.data.max_clip_seconds * config.audio.frame_rate)
            config = config.model_copy(update={"train": config.train.model_copy(update={"window_frames": longest})})
        objective = Objective(config, generator, build_discriminator(config))
        wanted = config.train.batch_size
        size = wanted if wanted * config.train.window_frames <= _MOST_TRACED_FRAMES else min(wanted, 2)

        def trace(items: int, late: bool) -> Trace:
            return Trace(objective, half, _batch(objective, content_width, items, padded=late), float(late))

        first, second = trace(size, False), trace(size, True)
        kept = first.kept_bytes
        if size < wanted:
            each = kept - trace(size - 1, False).kept_bytes
            kept = Counter({ipu: kept[ipu] + (wanted - size) * each[ipu] for ipu in kept})
    found = dict.fromkeys([*first.findings, *second.findings, *_difference(first, second)])
    # An index that repeats in only one of the batches does so by chance.
    in_both = set(first.findings) & set(second.findings)
    findings = [finding for finding in found if finding.problem != rules.REPEATED_INDEX or finding in in_both]
    return Audit(findings, len(first.operations), _memory(objective, kept))


def _batch(objective: Objective, content_width: int, size: int, padded: bool) -> Batch:
    """Draw a random batch. If `padded`, neighbouring items differ in their length and in their segment."""
    train = objective.config.train
    hop = objective.config.audio.hop
    frames, kept = train.window_frames, train.segment_frames
    odd = torch.arange(size).unsqueeze(1) % 2
    lengths = frames * (2 + odd) / 4 if padded else torch.full_like(odd, frames)
    mask = (torch.arange(frames) < lengths).float()
    audio = 0.1 * torch.randn(size, frames * hop) * mask.repeat_interleave(hop, 1)
    starts = (odd if padded else torch.ones_like(odd)) * (frames - kept)
    return Batch(
        audio=audio,
        content=objective.generator.random_content(mask, content_width),
        f0_hz=100 + 300 * torch.rand(size, frames),
        phase=torch.rand(size, frames),
        voiced=torch.rand(size, frames).round() * mask,
        rms=0.1 * torch.rand(size, frames) * mask,
        effort=torch.randn(size, frames) * mask,
        breathiness=torch.randn(size, frames) * mask,
        mask=mask,
        speaker=torch.arange(size) % _SPEAKERS,
        segment=starts + torch.arange(kept),
        segment_audio=audio.gather(1, starts * hop + torch.arange(kept * hop)),
        bandwidth=1 - odd.squeeze(1) / 2,
    )


def _difference(first: Trace, second: Trace) -> Iterator[Finding]:
    """Report the first difference between two traces. The rest follow from it."""
    for one, other in zip(first.operations, second.operations):
        if (one.place, one.name) != (other.place, other.name):
            extra = other if any(one[:2] == later[:2] for later in second.operations) else one
            yield Finding(extra.place, "runs on some steps only, but a graph cannot branch. Multiply by a 0 or 1 input")
        elif one.shapes != other.shapes:
            yield Finding(one.place, f"changes shape between steps, from {one.shapes} to {other.shapes}. Pad and mask")
        elif one.constants != other.constants:
            yield Finding(one.place, "uses a Python value that changes, which a graph would freeze. Make it an input")
        else:
            continue
        return


def _memory(objective: Objective, kept_bytes: Counter[int]) -> dict[str, Memory]:
    ipu = objective.config.ipu
    held = {"generator and discriminators": [objective.generator, objective.discriminator]}
    if ipu.split_networks:
        held = {"generator": [objective.generator], "discriminators": [objective.discriminator]}
    memory = {}
    for number, (name, networks) in enumerate(held.items()):
        weights = sum(4 * x.numel() for network in networks for x in network.parameters())
        tables = sum(4 * x.numel() for x in objective.buffers()) if number == 0 else 0
        activations = kept_bytes[number] * (_PIPELINE_DEPTH if ipu.pipeline and number == 0 else 1)
        memory[name] = Memory(weights + tables, weights, 2 * weights if ipu.optimizer_on_chip else 0, activations)
    return memory


class SourceLine(NamedTuple):
    file: str
    line: int

    def source(self) -> str:
        return linecache.getline(self.file, self.line).strip()


class Finding(NamedTuple):
    place: SourceLine
    problem: str


class Operation(NamedTuple):
    """One traced operator. Two traces that differ in any of its fields would need two graphs."""

    place: SourceLine
    name: str
    shapes: list[tuple[int, ...]]
    constants: str


def _caller() -> SourceLine:
    """Find the line of the model that is running, outside torch and the tracing."""
    casts = HalfProducts.__torch_function__.__code__, HalfProducts.cast.__code__
    frame = inspect.currentframe()
    while frame is not None and (frame.f_code.co_filename.startswith(_NOT_THE_CAUSE) or frame.f_code in casts):
        frame = frame.f_back
    return SourceLine(frame.f_code.co_filename, frame.f_lineno) if frame else SourceLine("?", 0)


def _definition(kind: type) -> SourceLine:
    return SourceLine(inspect.getfile(kind), inspect.getsourcelines(kind)[1])


def _owner(step: SingleLoss, name: str) -> SourceLine:
    """Find the class that holds the parameter or buffer `name`."""
    return _definition(type(step.get_submodule(name.rpartition(".")[0])))


class Trace:
    """Runs the step once on the CPU and records what PopTorch would compile. It is the step's `Annotations`."""

    def __init__(self, objective: Objective, half_products: bool, batch: Batch, adversarial_weight: float) -> None:
        self.findings: list[Finding] = []
        self.operations: list[Operation] = []
        self.kept_bytes: Counter[int] = Counter()  # for the backward pass, by IPU
        self.frames = objective.config.train.window_frames
        self._ipu = 0
        self.in_call = False  # of a torch function that `_Calls` sees
        step = SingleLoss(objective, self, half_products)
        inputs = step_inputs(batch, adversarial_weight)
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
        """Count a tensor that autograd saves. There will be no backward pass, so autograd is given nothing to hold."""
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
        trace = self.trace
        name = func.overloadpacket.__name__
        kwargs = kwargs or {}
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
