import pytest
import torch

from svc.models.layers.dropout import Dropout
from svc.models.layers.weight_norm import tune_for_cpu


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_dropout_drops_its_share_of_values_each_on_its_own(share):
    layer, x = Dropout(share), torch.ones(3, 1001, 333).transpose(1, 2).requires_grad_()
    tune_for_cpu(layer)
    output = layer(x)
    dropped = (output == 0).transpose(1, 2).flatten().float()
    assert output.unique().tolist() == pytest.approx([0, 1 / (1 - share)], rel=1e-4)
    for apart in range(4):  # four neighbours share a random number
        assert dropped[apart::4].mean() == pytest.approx(share, abs=0.004)
        assert (dropped[apart + 1 :] * dropped[: -apart - 1]).mean() == pytest.approx(share**2, abs=0.003)
    assert torch.autograd.grad(output.sum(), x)[0].equal(output)
    assert not layer(x).equal(output) and layer.eval()(x).equal(x)
