"""A content encoder's transformer layers, laid out for a dozen frames at a time.

So few frames take as long as reading the weights does, which is why 8-bit weights take less than half of the time.
"""

from __future__ import annotations

from typing import Any, Callable
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svc.features.encoder import ContentEncoder
from svc.utils import torch_compat

_MADE: WeakKeyDictionary[ContentEncoder, dict[bool, list[Layer]]] = WeakKeyDictionary()


class Layer:
    """Stands in for one of torchaudio's."""

    def __init__(self, layer: Any, int8: bool) -> None:
        attention, feed_forward = layer.attention, layer.feed_forward
        self.heads, self.norm_first = attention.num_heads, layer.layer_norm_first
        self.norms = layer.layer_norm, layer.final_layer_norm
        self.inputs = _product([attention.q_proj, attention.k_proj, attention.v_proj], int8)
        self.output, self.expand, self.project = (
            _product([each], int8)
            for each in (attention.out_proj, feed_forward.intermediate_dense, feed_forward.output_dense)
        )

    def __call__(self, x: Tensor, earlier: Tensor | None, bias: Tensor) -> tuple[Tensor, Tensor]:
        """`x` is `[frames, width]`. It takes and gives keys and values as `[2, frames, heads, head width]`.

        `bias` is added to the score of each key.
        """
        first, second = self.norms
        parts = self.inputs(first(x) if self.norm_first else x).reshape(len(x), 3, self.heads, -1).transpose(0, 1)
        known = parts[1:].contiguous() if earlier is None else torch.cat([earlier, parts[1:]], 1)
        query, (keys, values) = parts[:1].contiguous().transpose(1, 2), known.transpose(1, 2).split(1)
        heard = F.scaled_dot_product_attention(query, keys, values, bias.expand(len(x), -1))
        x = x + self.output(heard[0].transpose(0, 1).flatten(1))
        if self.norm_first:
            return x + self.project(F.gelu(self.expand(second(x)))), known
        x = first(x)
        return second(x + self.project(F.gelu(self.expand(x)))), known


def layers_of(encoder: ContentEncoder, int8: bool) -> list[Layer]:
    """They take a second to make, so an encoder's streams share them. `int8` is used where torch has it."""
    made, int8 = _MADE.setdefault(encoder, {}), int8 and torch_compat.has_int8_products(encoder.device.type)
    if int8 not in made:
        made[int8] = [Layer(layer, int8) for layer in encoder.network.encoder.transformer.layers]
    return made[int8]


def _product(layers: list[nn.Linear], int8: bool) -> Callable[[Tensor], Tensor]:
    """The layers side by side, on `[frames, inputs]` of float32."""
    weight = torch.cat([layer.weight.detach() for layer in layers]) if len(layers) > 1 else layers[0].weight.detach()
    bias = torch.cat([layer.bias.detach() for layer in layers])
    if int8:
        return torch_compat.int8_product(weight.float(), bias.float())
    # For few rows, this order takes two thirds of the time of the usual one.
    return lambda x: torch.addmm(bias.unsqueeze(1), weight, x.to(weight.dtype).contiguous().T).T.float()
