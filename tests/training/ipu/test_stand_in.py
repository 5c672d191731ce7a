"""The strategy's tests mean something only if the stand-in refuses what PopTorch refuses."""

import math

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

NUMBER = torch.tensor(2.0)


class Model(nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.layer, self.run = nn.Linear(3, 1), forward

    def forward(self, *inputs):
        return self.run(self, *inputs)


@pytest.fixture
def wrap(stand_in):
    def make(forward=None, options=None, **settings):
        model = Model(forward or (lambda self, x, *_: stand_in.identity_loss(self.layer(x).square(), "mean")))
        optimizer = stand_in.optim.AdamW(model.parameters(), **settings)
        return stand_in.trainingModel(model, options, optimizer)

    return make


def test_it_trains_its_own_copy_as_torch_would(wrap):
    executor, x = wrap(lr=0.1), torch.randn(4, 3)
    host, reference = executor.model.layer, nn.Linear(3, 1)
    reference.load_state_dict(host.state_dict())
    optimizer = torch.optim.AdamW(reference.parameters(), 0.1)
    before = host.weight.clone()
    for _ in range(3):
        executor(x)
        executor.optimizer.param_groups[0]["lr"] = 5.0  # never sent
        optimizer.zero_grad()
        reference(x).square().mean().backward()
        optimizer.step()
    assert torch.equal(host.weight, before)
    executor.copyWeightsToHost()
    torch.testing.assert_close(host.weight, reference.weight)


def test_python_runs_once(stand_in, wrap):
    calls = []

    def forward(self, x):
        calls.append(1)
        return stand_in.identity_loss(self.layer(x), "sum"), x.sum() * len(calls)

    executor = wrap(forward)
    assert [executor(torch.full((1, 3), value))[1] for value in (1.0, 2.0)] == [3, 6]


def test_bad_graphs_are_refused(stand_in, wrap):
    def loss(y):
        return stand_in.identity_loss(y, "mean")

    def on_two_ipus(self, x):
        y = self.layer(x)
        with stand_in.Block("second", ipu_id=1):
            return loss(y + self.layer(x))

    outside = torch.ones(3)
    for message, forward in {
        "one loss, not 0": lambda self, x: self.layer(x),
        "one loss, not 2": lambda self, x: (loss(self.layer(x)), F.l1_loss(x, x)),
        "_local_scalar_dense": lambda self, x: loss(self.layer(x) * x.sum().item()),
        "CPU tensor": lambda self, x: loss(self.layer(x + outside)),
        "two IPUs": on_two_ipus,
    }.items():
        with pytest.raises(stand_in.Error, match=message):
            wrap(forward)(torch.randn(4, 3))


@pytest.mark.parametrize(
    "make",
    [lambda: NUMBER, lambda: torch.tensor(2.0), lambda: torch.ones(()), lambda: torch.from_numpy(np.ones(3, "f"))],
    ids=["0-dim, made before", "0-dim, from a number", "0-dim, filled", "from NumPy"],
)
def test_a_cpu_tensor_is_no_operand(stand_in, wrap, make):
    with pytest.raises(stand_in.Error, match="aten::mul was given a CPU tensor"):
        wrap(lambda self, x: stand_in.identity_loss(self.layer(x * make()), "mean"))(torch.ones(4, 3))


def test_numbers_and_0_dim_tensors_on_the_device_are_operands(stand_in, wrap):
    def forward(self, x):
        return stand_in.identity_loss(self.layer(x), "mean"), 2 * x.sum() * torch.tensor(5.0, device=x.device)

    assert wrap(forward)(torch.ones(4, 3))[1] == 120


def test_zero_sized_inputs_and_buffers_are_refused(stand_in, wrap):
    with pytest.raises(stand_in.Error, match=r"zero-sized.*\(4, 0\)"):
        wrap()(torch.ones(4, 3), torch.ones(4, 0, dtype=torch.long))
    executor = wrap()
    executor.model.layer.register_buffer("nothing", torch.ones(0))
    with pytest.raises(stand_in.Error, match=r"zero-sized.*\(0,\)"):
        executor(torch.ones(4, 3))


def test_gelu_and_its_gradient_are_the_tanh_form(stand_in, wrap):
    def forward(self, x):
        y = F.gelu(x + self.layer.bias - self.layer.bias.detach(), approximate="none")
        return stand_in.identity_loss(y, "sum"), y

    executor, x = wrap(forward), torch.linspace(-4, 0, 9, requires_grad=True)
    expected = x / 2 * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    torch.testing.assert_close(executor(x.detach())[1], expected)
    (slopes,) = torch.autograd.grad(expected.sum(), x)
    torch.testing.assert_close(executor.weights["layer.bias"].grad[0], slopes.sum())


def test_bad_calls_are_refused(stand_in, wrap):
    executor, x = wrap(), torch.randn(4, 3)

    def refused(message, call, *arguments, **settings):
        with pytest.raises((stand_in.Error, RuntimeError, AttributeError), match=message):
            call(*arguments, **settings)

    refused("not compiled", executor.copyWeightsToHost)
    refused("not compiled", executor.copyWeightsToDevice)
    refused("already wrapped", stand_in.trainingModel, executor.model, None, executor.optimizer)
    refused("frozen", executor.options.deviceIterations, 2)
    refused("tuple", wrap, betas=[0.8, 0.99])
    refused("amsgrad", wrap, amsgrad=True)
    executor(x, 1)
    for inputs in ((x[:2], 1), (x.half(), 1), (x, 2)):
        refused("inputs differ", executor, *inputs)
    refused("already attached", executor.attachToDevice)
    executor.detachFromDevice()
    refused("not attached", executor.detachFromDevice)
    torchs = torch.optim.AdamW(executor.model.parameters())
    refused("not the state of an IPU", executor.optimizer.load_state_dict, torchs.state_dict())
    executor.optimizer.param_groups[0]["eps"] = 1.0
    refused("compiled in", executor.setOptimizer, executor.optimizer)
    refused("does not split", wrap(options=stand_in.Options().deviceIterations(3)), x)
    refused("power of two", wrap(options=stand_in.Options().replicationFactor(3)), x[:3])
    refused("only compile", wrap(options=stand_in.Options().useOfflineIpuTarget(2)), x)
    refused("no executable cache", wrap(options=stand_in.Options().useIpuModel(True).enableExecutableCaching("c")), x)
    refused("does not replicate", wrap(options=stand_in.Options().useIpuModel(True).replicationFactor(2)), x)
    refused("at least 3", stand_in.Options().check, 2)
