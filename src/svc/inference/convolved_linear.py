"""A linear layer as a convolution. On AMD's CPUs with AVX-512, only torch's convolutions use the widest vectors."""

from __future__ import annotations

from torch import Tensor, nn
from torch.nn import functional as F

from svc.utils.torch_compat import is_exporting

_FEWEST_FRAMES = 100  # a convolution takes longer to start


class ConvolvedLinear(nn.Module):
    """Stands in for `layer`, and shares its weights."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias, self.out_features = layer.weight, layer.bias, layer.out_features

    def forward(self, x: Tensor) -> Tensor:
        if is_exporting() or x.dim() != 3 or x.shape[1] < _FEWEST_FRAMES:
            return F.linear(x, self.weight, self.bias)
        image = x.contiguous().unsqueeze(1).permute(0, 3, 1, 2)  # channels-last
        return F.conv2d(image, self.weight[:, :, None, None], self.bias).permute(0, 2, 3, 1).squeeze(1)
