"""Their tensor names as ours."""

from __future__ import annotations

import re
from typing import Callable, Match, Union

from torch import Tensor

Rule = Union[str, Callable[[Match[str]], str]]

_CONSTANTS = ("dec.updown_filter",)

# Applied in order, each to the result of those before.
_RULES: list[tuple[str, Rule]] = [
    (r"\.parametrizations\.weight\.original0$", ".weight_g"),
    (r"\.parametrizations\.weight\.original1$", ".weight_v"),
    (r"\.gamma$", ".weight"),
    (r"\.beta$", ".bias"),
    (r"^emb_g\.", "speaker_table."),
    (r"^pre\.", "prior.input."),
    (r"^emb_uv\.", "prior.voicing."),
    (r"^emb_vol\.", "prior.loudness."),
    (r"^enc_p\.f0_emb\.", "prior.pitch."),
    (r"^enc_p\.proj\.", "prior.output."),
    (r"^enc_p\.enc_\.attn_layers\.(\d+)", r"prior.layers.\1.attention"),
    (r"^enc_p\.enc_\.norm_layers_1\.(\d+)", r"prior.layers.\1.attention_norm"),
    (r"^enc_p\.enc_\.norm_layers_2\.(\d+)", r"prior.layers.\1.feed_forward_norm"),
    (r"^enc_p\.enc_\.ffn_layers\.", "prior.layers."),
    (r"^f0_decoder\.decoder\.self_attn_layers\.(\d+)", r"pitch_predictor.layers.\1.attention"),
    (r"^f0_decoder\.decoder\.norm_layers_0\.(\d+)", r"pitch_predictor.layers.\1.attention_norm"),
    (r"^f0_decoder\.decoder\.norm_layers_1\.(\d+)", r"pitch_predictor.layers.\1.feed_forward_norm"),
    (r"^f0_decoder\.decoder\.ffn_layers\.", "pitch_predictor.layers."),
    (r"^f0_decoder\.prenet\.", "pitch_predictor.input."),
    (r"^f0_decoder\.f0_prenet\.", "pitch_predictor.contour."),
    (r"^f0_decoder\.cond\.", "pitch_predictor.speaker."),
    (r"^f0_decoder\.proj\.", "pitch_predictor.output."),
    (r"\.conv_([qkvo])\.", lambda m: {"q": ".query.", "k": ".key.", "v": ".value.", "o": ".output."}[m[1]]),
    (r"\.emb_rel_k$", ".key_offsets"),
    (r"\.emb_rel_v$", ".value_offsets"),
    (r"\.conv_1\.", ".expand."),
    (r"\.conv_2\.", ".project."),
    (r"^enc_q\.", "posterior.network."),
    (r"^flow\.flows\.(\d*[02468])\.", lambda m: f"flow.shifts.{int(m[1]) // 2}."),
    (r"\.enc\.in_layers\.", ".gated."),
    (r"\.enc\.res_skip_layers\.", ".mixes."),
    (r"\.enc\.cond_layer\.", ".speaker."),
    (r"\.(pre|conv_pre)\.", ".input."),
    (r"^discriminators\.(\d+)\.convs\.", r"parts.\1.layers."),
    (r"^discriminators\.(\d+)\.conv_post\.", r"parts.\1.score."),
    (r"\.(post|proj|conv_post|subband_conv_post)\.", ".output."),
    (r"^dec\.m_source\.l_linear\.", "dec.harmonic_mix."),
    (r"^dec\.cond\.", "dec.speaker."),
    (r"^dec\.noise_convs\.", "dec.sources."),
    (r"^dec\.multistream_conv_post\.", "dec.learned_merge."),
    (r"^dec\.ups\.(\d+)", r"dec.stages.\1.upsample"),
    (r"\.convs1?\.", ".dilated."),
    (r"\.convs2\.", ".plain."),
    (r"^dec\.", "decoder."),
]


def our_names(theirs: list[str]) -> dict[str, str]:
    """For each trained tensor of a G or a D, in the order given. A name that no rule knows is kept."""

    def count(prefix: str) -> int:
        return len({name.split(".")[2] for name in theirs if name.startswith(prefix)})

    each = max(1, count("dec.resblocks.") // max(1, count("dec.ups.")))  # they number blocks across all stages
    blocks: Rule = lambda m: "decoder.stages.{}.blocks.{}".format(*divmod(int(m[1]), each))  # noqa: E731
    names = {}
    for name in theirs:
        if name not in _CONSTANTS:
            names[name] = name
            for pattern, replacement in [*_RULES, (r"^decoder\.resblocks\.(\d+)", blocks)]:
                names[name] = re.sub(pattern, replacement, names[name])
    return names


def our_shape(name: str, tensor: Tensor) -> Tensor:
    """`name` is ours. Compressed files are float16."""
    return (tensor.squeeze(0) if name.endswith("_offsets") else tensor).float()
