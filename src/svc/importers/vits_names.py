"""Translates the tensor names of the original VITS, which Piper, so-vits-svc and RVC build on, into ours."""

from __future__ import annotations

import re
from typing import Callable, Collection, Mapping, Match, Sequence, Tuple, Union

from torch import Tensor, nn

from svc.utils import torch_compat

Rule = Tuple[str, Union[str, Callable[[Match[str]], str]]]

_PROJECTIONS = {"q": "query", "k": "key", "v": "value", "o": "output"}
_RULES: list[Rule] = [
    (r"\.parametrizations\.weight\.original0$", ".weight_g"),
    (r"\.parametrizations\.weight\.original1$", ".weight_v"),
    (r"^dec\.m_source\.l_linear\.", "dec.harmonic_mix."),
    (r"^dec\.noise_convs\.", "dec.sources."),
    (r"\.gamma$", ".weight"),
    (r"\.beta$", ".bias"),
    (r"^emb_g\.", "speaker_table."),
    (r"^enc_p\.", "prior."),
    (r"\.attn_layers\.(\d+)", r".layers.\1.attention"),
    (r"\.norm_layers_1\.(\d+)", r".layers.\1.attention_norm"),
    (r"\.norm_layers_2\.(\d+)", r".layers.\1.feed_forward_norm"),
    (r"\.ffn_layers\.", ".layers."),
    (r"\.conv_([qkvo])\.", lambda m: f".{_PROJECTIONS[m[1]]}."),
    (r"\.emb_rel_([kv])$", lambda m: f".{_PROJECTIONS[m[1]]}_offsets"),
    (r"\.conv_1\.", ".expand."),
    (r"\.conv_2\.", ".project."),
    (r"^enc_q\.", "posterior.network."),
    (r"^flow\.flows\.(\d*[02468])\.", lambda m: f"flow.shifts.{int(m[1]) // 2}."),  # a flip follows each coupling
    (r"\.enc\.in_layers\.", ".gated."),
    (r"\.enc\.res_skip_layers\.", ".mixes."),
    (r"\.(enc\.cond_layer|cond)\.", ".speaker."),
    (r"^discriminators\.(\d+)\.convs\.", r"parts.\1.layers."),
    (r"^discriminators\.(\d+)\.conv_post\.", r"parts.\1.score."),
    (r"\.(pre|conv_pre)\.", ".input."),
    (r"\.(post|proj|conv_post)\.", ".output."),
    (r"^dec\.ups\.(\d+)", r"dec.stages.\1.upsample"),
    (r"\.convs1?\.", ".dilated."),
    (r"\.convs2\.", ".plain."),
    (r"^dec\.", "decoder."),
]


def our_names(theirs: Collection[str], own_rules: Sequence[Rule]) -> dict[str, str]:
    """Map each of their names to ours, in the order given.

    A format's own rules come first, and each rule works on the result of those before.
    """

    def count(prefix: str) -> int:
        return len({name.split(".")[2] for name in theirs if name.startswith(prefix)})

    def block(match: Match[str]) -> str:
        per_stage = max(1, count("dec.resblocks.") // max(1, count("dec.ups.")))  # they number across all stages
        return "decoder.stages.{}.blocks.{}".format(*divmod(int(match[1]), per_stage))

    names = {name: name for name in theirs}
    for pattern, replacement in [*own_rules, *_RULES, (r"^decoder\.resblocks\.(\d+)", block)]:
        names = {name: re.sub(pattern, replacement, ours) for name, ours in names.items()}
    return names


def our_shape(our_name: str, tensor: Tensor) -> Tensor:
    """Drop the head axis of relative position tables, and widen the float16 of compressed files."""
    return (tensor.squeeze(0) if our_name.endswith("_offsets") else tensor).float()


def misfit(weights: Mapping[str, Tensor], names: Mapping[str, str], build: Callable[[], nn.Module]) -> str | None:
    """Say how the tensors differ from a network's, by their `names`. The posterior may be absent altogether."""
    with torch_compat.without_initial_weights():
        wanted = {name: tuple(value.shape) for name, value in build().state_dict().items()}
    if not any(name.startswith("posterior.") for name in weights):
        wanted = {name: shape for name, shape in wanted.items() if not name.startswith("posterior.")}
    found = {name: tuple(value.shape) for name, value in weights.items()}
    if not (misfits := [name for name in {**found, **wanted} if found.get(name) != wanted.get(name)]):
        return None
    name = misfits[0]
    label = {ours: theirs for theirs, ours in names.items()}.get(name, name)
    has, needs = (list(shapes[name]) if name in shapes else "absent" for shapes in (found, wanted))
    return f"in {len(misfits)} tensors: {label} is {has} in the file, but {needs}"
