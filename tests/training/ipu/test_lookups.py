"""What stands in for a gather with an expanded index selects the same values."""

import pytest
import torch

from svc.training.objective import _crop


@pytest.mark.parametrize("items, channels", [(3, 5), (1, 5), (3, 1)])
@pytest.mark.parametrize("channels_last", [False, True])
def test_a_crop_has_the_values_and_gradients_of_slices(items, channels, channels_last):
    random = torch.Generator().manual_seed(0)
    x = torch.randn(items, channels, 11, generator=random)
    x = (x.mT.contiguous().mT if channels_last else x).requires_grad_()
    starts = [7, 0, 3][:items]
    expected = torch.stack([item[:, start : start + 4] for item, start in zip(x, starts)])
    found = _crop(x, torch.tensor(starts).unsqueeze(1) + torch.arange(4))
    assert torch.equal(found, expected)
    direction = torch.randn(found.shape, generator=random)
    assert torch.equal(*(torch.autograd.grad(result, x, direction)[0] for result in (found, expected)))
