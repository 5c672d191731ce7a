"""Records a forward pass as ATen operators, to be replayed without its Python."""

from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map

from .options import Error

_tracing = []


@contextmanager
def Block(user_id=None, ipu_id=None):
    if _tracing:
        _tracing[-1].ipu = ipu_id
    yield


def identity_loss(x, reduction):
    loss = {"sum": torch.sum, "mean": torch.mean, "none": torch.clone}[reduction](x)
    if _tracing:
        _tracing[-1].losses.append(loss)
    return loss


def tensors(tree):
    return [leaf for leaf in tree_flatten(tree)[0] if isinstance(leaf, torch.Tensor)]


def _apply(operator, args, kwargs):
    """GELU is always the tanh form. Products of float16 are made in float32 and rounded, as are their gradients."""
    if operator.overloadpacket.__name__ == "gelu":
        return operator(*args, approximate="tanh")
    if operator.overloadpacket.__name__ in ("convolution", "mm", "addmm", "bmm") and args[0].dtype == torch.half:
        return operator(*tree_map(lambda x: x.float() if torch.is_tensor(x) else x, args), **kwargs).half()
    return operator(*args, **kwargs)


class _Calls(TorchFunctionMode):
    """Notes what operators do not show: other losses, and tensors that are made on the CPU."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        _tracing[-1].in_call = True
        try:
            result = function(*args, **(kwargs or {}))
        finally:
            _tracing[-1].in_call = False
        if getattr(function, "__name__", "").endswith("_loss"):
            _tracing[-1].losses.append(result)
        if torch.is_tensor(result) and not tensors([args, kwargs]) and (kwargs or {}).get("device") is None:
            _tracing[-1].known.pop(id(result), None)
        return result


class Graph(TorchDispatchMode):
    """Tensors are named by their id at tracing."""

    def __init__(self, model, inputs):
        super().__init__()
        self.ipu, self.losses, self.steps = 0, [], []
        self.in_call = False
        self.parameters, self.inputs = dict(model.named_parameters()), tensors(inputs)
        self.buffers = {id(buffer): buffer.clone() for buffer in model.buffers()}
        self.known = {id(x): x for x in [*self.parameters.values(), *model.buffers(), *self.inputs]}
        if not all(x.is_contiguous() for x in self.known.values()):
            raise Error("tensors must be contiguous")
        for x in [*self.inputs, *(x for x in self.known.values() if x.is_floating_point())]:
            if not x.numel():
                raise Error(f"zero-sized tensors are unsupported, and one has the shape {tuple(x.shape)}")
        self.homes = {id(parameter): set() for parameter in self.parameters.values()}
        before = [*model.parameters(), *model.buffers()]
        _tracing.append(self)
        try:
            with self, _Calls():
                self.outputs = model(*inputs)
        finally:
            _tracing.pop()
        if list(map(id, before)) != list(map(id, [*model.parameters(), *model.buffers()])):
            raise Error("a parameter or buffer was reassigned")
        if len(self.losses) != 1:
            raise Error(f"a graph needs exactly one loss, not {len(self.losses)}")
        if any(len(ipus) > 1 for ipus in self.homes.values()):
            raise Error("a weight is used on two IPUs")
        self.ipus = 1 + max(ipu for ipus in self.homes.values() for ipu in ipus)

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        name, kwargs = operator.overloadpacket.__name__, kwargs or {}
        if name == "_local_scalar_dense" or name.startswith(("_fft", "nonzero", "reflection_pad", "replication_pad")):
            raise Error(f"aten::{name} cannot be compiled for training")
        for x in tensors([args, kwargs]):
            if id(x) not in self.known and name != "lift_fresh":
                raise Error(f"aten::{name} was given a CPU tensor")
            self.homes.get(id(x), set()).add(self.ipu)
        result = _apply(operator, args, kwargs)
        if name != "lift_fresh" or self.in_call:  # otherwise it is torch.from_numpy
            self.known.update((id(x), x) for x in tensors(result))
        self.steps.append((operator, args, kwargs, tensors(result)))
        return result

    def run(self, weights, inputs):
        """Returns the loss and the outputs."""
        values = {**self.buffers, **{id(self.parameters[name]): weight for name, weight in weights.items()}}
        values.update(zip(map(id, self.inputs), inputs))

        def now(tree):
            return tree_map(lambda x: values.get(id(x), x) if torch.is_tensor(x) else x, tree)

        for operator, args, kwargs, results in self.steps:
            values.update(zip(map(id, results), tensors(_apply(operator, now(args), now(kwargs)))))
        return now(self.losses[0]).sum(), now(self.outputs)
