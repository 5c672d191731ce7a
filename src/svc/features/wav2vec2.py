"""wav2vec2 and HuBERT models in Hugging Face's format, as torchaudio's networks."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from torch import Tensor

from svc.errors import UserError
from svc.utils import torch_compat

FAMILIES = ("wav2vec2", "hubert")
HOP = 320

_POSITION = "encoder.transformer.pos_conv_embed.conv."


def import_torchaudio() -> Any:
    """Beside a torch that it was not built for, its libraries fail to load."""
    try:
        import torchaudio
    except (ImportError, OSError, RuntimeError) as error:
        raise UserError(f"torchaudio cannot be loaded ({error}). Run `svc doctor` for the repair.") from None
    return torchaudio


def settings_in(config: dict[str, Any], layer: int, model: str) -> dict[str, Any]:
    """torchaudio's arguments for a Hugging Face config, cut off after `layer`."""
    if np.prod(config["conv_stride"]) != HOP:
        raise UserError(f"{model} does not give 50 frames a second. Choose another content.encoder.")
    dropouts = ("projection_dropout", "attention_dropout", "ff_interm_dropout", "dropout", "layer_drop")
    return {
        "extractor_mode": f"{config['feat_extract_norm']}_norm",
        "extractor_conv_layer_config": list(zip(config["conv_dim"], config["conv_kernel"], config["conv_stride"])),
        "extractor_conv_bias": config["conv_bias"],
        "encoder_embed_dim": config["hidden_size"],
        "encoder_pos_conv_kernel": config["num_conv_pos_embeddings"],
        "encoder_pos_conv_groups": config["num_conv_pos_embedding_groups"],
        "encoder_num_layers": layer,
        "encoder_num_heads": config["num_attention_heads"],
        "encoder_ff_interm_features": config["intermediate_size"],
        "encoder_layer_norm_first": config["do_stable_layer_norm"],
        "aux_num_out": None,
        **{f"encoder_{name}": 0.0 for name in dropouts},
    }


def build(settings: dict[str, Any], weights: dict[str, Tensor]) -> Any:
    """Weights that do not fit raise KeyError or RuntimeError."""
    wav2vec2_model = import_torchaudio().models.wav2vec2_model
    with warnings.catch_warnings(), torch_compat.without_initial_weights():
        warnings.simplefilter("ignore")
        network = wav2vec2_model(**settings)
    position, weights = network.encoder.transformer.pos_conv_embed.conv, dict(weights)
    for ours, theirs in zip(("weight_g", "weight_v"), torch_compat.weight_norm_keys(position)):
        weights[_POSITION + theirs] = weights.pop(_POSITION + ours)
    torch_compat.load_weights(network, weights)
    return network


def renamed(weights: dict[str, Tensor], layers: int) -> dict[str, Tensor]:
    """Hugging Face's names to torchaudio's, leaving out task heads and the layers past the one in use."""
    kept = {}
    for name, weight in weights.items():
        parts = name.split(".")
        parts = parts[1:] if parts[0] in FAMILIES else parts
        if parts[:2] == ["encoder", "layers"] and int(parts[2]) >= layers:
            continue
        prefix = {
            "feature_extractor": "feature_extractor",
            "feature_projection": "encoder.feature_projection",
            "encoder": "encoder.transformer",
        }.get(parts[0])
        if prefix:
            name = ".".join([prefix, *parts[1:]]).replace("parametrizations.weight.original0", "weight_g")
            kept[name.replace("parametrizations.weight.original1", "weight_v")] = weight
    return kept
