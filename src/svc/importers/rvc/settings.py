"""Translates what an RVC file says of its networks into our settings."""

from __future__ import annotations

import math
from typing import Any, Mapping

from svc.config import Config, load_config
from svc.config.load import check_config
from svc.errors import UserError

# The list that a voice has as its `config`. A training's config.json has most of these under `model`.
_LISTED = (
    "bins segment inter_channels hidden_channels filter_channels n_heads n_layers kernel_size p_dropout resblock "
    "resblock_kernel_sizes resblock_dilation_sizes upsample_rates upsample_initial_channel upsample_kernel_sizes "
    "spk_embed_dim gin_channels sample_rate"
)
_APPLIO = "IAHispano/Applio/Resources/embedders/"
_HUBERTS = "chinese-hubert-base", "japanese-hubert-base", "korean-hubert-base"
_ENCODERS = {
    "contentvec": "lengyue233/content-vec-best",
    **{name: _APPLIO + name for name in ("spin", "spin-v2")},
    **{name: _APPLIO + name.replace("-", "_") for name in _HUBERTS},
}
_FRAME_RATE = 100
_PROJECTED_WIDTH = 256  # of version 1's features


def listed_settings(listed: Any, name: object) -> dict[str, Any]:
    keys = _LISTED.split()
    if not isinstance(listed, (list, tuple)) or len(listed) != len(keys):
        raise UserError(f"{name} has no list of {len(keys)} settings, as RVC's voices do. Get another copy.")
    return dict(zip(keys, listed))


def training_settings(tree: Any, name: object) -> dict[str, Any]:
    try:
        return {**tree["model"], "sample_rate": tree["data"].get("sampling_rate") or tree["data"]["sample_rate"]}
    except (AttributeError, KeyError, TypeError):
        raise UserError(f"{name} is not RVC's config.json. Give the one from the folder of that training.") from None


def config_of(stated: Mapping[str, Any], width: int, has_pitch: bool, embedder: object, name: object) -> Config:
    """`embedder` is the one that Applio names. It takes the last layer for both versions."""
    tree = load_config("sing-44k").model_dump()
    try:
        rate = stated["sample_rate"]
        rate = 1000 * int(rate[:-1]) if isinstance(rate, str) and rate.endswith("k") else rate
        hop, model = math.prod(map(int, stated["upsample_rates"])), _networks(stated, has_pitch)
    except (KeyError, TypeError, ValueError, OverflowError):
        raise UserError(f"The settings of {name} are incomplete or damaged. Get another copy.") from None
    if rate != _FRAME_RATE * hop:
        raise UserError(f"{name} states {rate!r} Hz, but its decoder makes {_FRAME_RATE * hop}. Get another copy.")
    is_projected = width == _PROJECTED_WIDTH
    tree["audio"].update(sample_rate=rate, hop=hop)
    tree["model"].update(model)
    tree["analysis"]["convention"] = "rvc"
    tree["content"].update(
        encoder=_ENCODERS.get(str(embedder or "contentvec"), "custom-embedder"),
        layer=9 if is_projected and not embedder else 12,
        projection=is_projected,
    )
    tree["infer"].update(noise_scale=0.66666, speaker="0")
    tree["train"]["init_from"] = None
    return check_config(tree, f"the settings of {name}")


def _networks(stated: Mapping[str, Any], has_pitch: bool) -> dict[str, Any]:
    depth, channels = 2 if stated["resblock"] == "1" else 1, stated["hidden_channels"]
    return {
        "latent": stated["inter_channels"],
        "speaker_channels": stated["gin_channels"],
        "prior": {
            "kind": "attention",
            "channels": channels,
            "layers": stated["n_layers"],
            "heads": stated["n_heads"],
            "feed_forward_channels": stated["filter_channels"],
            "kernel": stated["kernel_size"],
            "reach": 10,
            "scaled_input": True,
            "pitch": has_pitch,
        },
        "posterior": {"kind": "wavenet", "channels": channels},
        "flow": {"kind": "wavenet", "channels": channels, "layers": 3},
        "decoder": {
            "kind": "hifi-gan",
            "channels": stated["upsample_initial_channel"],
            "upsample_rates": stated["upsample_rates"],
            "upsample_kernels": stated["upsample_kernel_sizes"][: len(stated["upsample_rates"])],  # merging added one
            "block_kernels": stated["resblock_kernel_sizes"],
            "block_dilations": [dilations[: depth + 1] for dilations in stated["resblock_dilation_sizes"]],
            "block_depth": depth,
            "harmonics": has_pitch,
            "single_sine": has_pitch,
        },
    }
