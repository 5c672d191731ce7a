"""Content features from one layer of a pretrained wav2vec2 or HuBERT model."""

from __future__ import annotations

import hashlib
import warnings
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from svc import memory, runtime, stack
from svc.config.schema import Content
from svc.errors import UserError
from svc.features.front import Front
from svc.features.hub import model_file
from svc.files import real_path
from svc.text_files import read_json

SAMPLE_RATE = 16000
FRAME_RATE = 50.0

_FAMILIES = ("wav2vec2", "hubert")
_HOP, _FIELD = 320, 400  # samples between frames, and samples that one frame sees
_PROJECTION = ("final_proj.weight", "final_proj.bias")
_POSITION = "encoder.transformer.pos_conv_embed.conv."


class ContentEncoder:
    """`model` is a hub name or a folder; `layer` counts transformer layers from 1.

    `projection` passes that layer through the model's `final_proj`, as ContentVec's 256-wide features are.
    """

    def __init__(
        self,
        model: str,
        layer: int,
        device: torch.device | str = "cpu",
        projection: bool = False,
        precision: str = "32",
    ) -> None:
        folder = Path(model).expanduser()
        self.model = str(real_path(folder)) if folder.is_dir() else model  # valid from any working folder
        self.device, self.precision = torch.device(device), precision
        self._settings = _read_settings(model, layer)
        weights = _read_weights(model_file(model, ["model.safetensors", "pytorch_model.bin"]))
        self._weights = _renamed(weights, layer)
        self._projection = {name: weights[name].float() for name in _PROJECTION if projection and name in weights}
        if projection and len(self._projection) < len(_PROJECTION):
            raise UserError(f"{model} has no final_proj, which content.projection needs. Use ContentVec.")
        self.width: int = len(self._projection[_PROJECTION[0]]) if projection else self._settings["encoder_embed_dim"]

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the weights in use, whatever their file format or place."""
        digest = hashlib.sha256()
        for name, weight in sorted({**self._weights, **self._projection}.items()):
            digest.update(name.encode() + weight.flatten()[:256].float().numpy().tobytes())
        return digest.hexdigest()[:16]

    def require(self, fingerprint: str, option: str, width: int | None = None) -> None:
        """Refuse to stand in for another encoder. `option` is how the user can name the right one.

        An imported voice has an empty fingerprint, so only its width can be checked.
        """
        if fingerprint not in ("", self.fingerprint) or width not in (None, self.width):
            raise UserError(
                f"{self.model} is not the content encoder that this voice was trained with. "
                f"Give that one with {option}."
            )

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """16 kHz audio to `[frames, width]`, frame `i` centred on the middle of the `i`th 20 ms."""
        frames = max(2, -(-len(samples) // _HOP))
        margin = (_FIELD - _HOP) // 2
        standard = (samples - samples.mean()) / np.sqrt(samples.var() + 1e-7)
        padded = np.pad(standard.astype(np.float32), (margin, frames * _HOP + margin - len(samples)))
        return self.hidden_states(torch.from_numpy(padded)).cpu().numpy()

    def hidden_states(self, waveform: Tensor) -> Tensor:
        """The layer's output, `[frames, width]`, for `[samples]` exactly as given."""
        front, waveform = self.front, F.pad(waveform, (0, max(0, _FIELD - len(waveform))))
        with torch.inference_mode():
            x = front(waveform.to(self.device), front.moments(waveform))
            with runtime.autocast(self.precision, self.device):
                x = self.network.encoder.extract_features(x)[-1][0]
            x = self.projected(x)
        memory.return_freed()
        return x

    def projected(self, states: Tensor) -> Tensor:
        """The features, from the output of the last layer in use."""
        weights = [self._projection[name].to(self.device) for name in _PROJECTION if self._projection]
        return F.linear(states.float(), *weights) if weights else states.float()

    @cached_property
    def front(self) -> Front:
        return Front(self.network.feature_extractor.conv_layers, runtime.number_type(self.precision))

    @cached_property
    def network(self) -> Any:
        wav2vec2_model = import_torchaudio().models.wav2vec2_model
        with warnings.catch_warnings(), stack.without_initial_weights():
            warnings.simplefilter("ignore")
            network = wav2vec2_model(**self._settings)
        position = network.encoder.transformer.pos_conv_embed.conv
        weights = dict(self._weights)
        try:
            for ours, theirs in zip(("weight_g", "weight_v"), stack.weight_norm_keys(position)):
                weights[_POSITION + theirs] = weights.pop(_POSITION + ours)
            stack.load_weights(network, weights)
        except (KeyError, RuntimeError) as error:
            cause = str(error).strip().splitlines()[-1].strip()[:200]
            raise UserError(
                f"The weights of {self.model} do not fit its config.json ({cause}). Download it again."
            ) from None
        for layer in network.encoder.modules():
            if isinstance(layer, nn.Linear):  # or autocast would convert them at every call
                layer.to(runtime.number_type(self.precision))
        return network.to(self.device).eval()


def import_torchaudio() -> Any:
    """Beside a torch that it was not built for, its libraries fail to load."""
    try:
        import torchaudio
    except (ImportError, OSError, RuntimeError) as error:
        raise UserError(f"torchaudio cannot be loaded ({error}). Run `svc doctor` for the repair.") from None
    return torchaudio


def encoder_width(content: Content) -> int:
    """The width of the features, without fetching the weights. A projection is taken to be ContentVec's."""
    width = _read_settings(content.encoder, content.layer)["encoder_embed_dim"]
    return 256 if content.projection else width


def load_encoder(
    content: Content, device: torch.device | str = "cpu", model: str | None = None, precision: str = "32"
) -> ContentEncoder:
    """`model` replaces the one that the settings name."""
    return ContentEncoder(model or content.encoder, content.layer, device, content.projection, precision)


def _read_settings(model: str, layer: int) -> dict[str, Any]:
    """torchaudio's arguments for a Hugging Face config, cut off after `layer`."""
    path = model_file(model, ["config.json"])
    try:
        config = read_json(path, if_wrong="Download it again.")
        if config["model_type"] not in _FAMILIES:
            raise UserError(
                f"{model} is a {config['model_type']} model. Set content.encoder to a wav2vec2 or HuBERT one."
            )
        if layer > config["num_hidden_layers"]:
            raise UserError(
                f"content.layer is {layer}, but {model} has {config['num_hidden_layers']} layers. Lower it."
            )
        if np.prod(config["conv_stride"]) != _HOP:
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
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path} is not a wav2vec2 or HuBERT config ({error!r}). Download it again.") from None


def _read_weights(path: Path) -> dict[str, Tensor]:
    if path.suffix == ".bin" and not stack.unpickles_safely():
        raise UserError(
            f"{path} is a pickle, which torch before 2.6 cannot open safely. "
            "Convert it to model.safetensors on a newer torch and give that folder instead."
        )
    try:
        return torch.load(path, "cpu", weights_only=True) if path.suffix == ".bin" else load_file(path)
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise UserError(f"{path} is damaged ({type(error).__name__}). Delete it and download it again.") from None


def _renamed(weights: dict[str, Tensor], layers: int) -> dict[str, Tensor]:
    """Hugging Face's names to torchaudio's, leaving out task heads and the layers past the one in use."""
    renamed = {}
    for name, weight in weights.items():
        parts = name.split(".")
        parts = parts[1:] if parts[0] in _FAMILIES else parts
        if parts[:2] == ["encoder", "layers"] and int(parts[2]) >= layers:
            continue
        prefix = {
            "feature_extractor": "feature_extractor",
            "feature_projection": "encoder.feature_projection",
            "encoder": "encoder.transformer",
        }.get(parts[0])
        if prefix:
            name = ".".join([prefix, *parts[1:]]).replace("parametrizations.weight.original0", "weight_g")
            renamed[name.replace("parametrizations.weight.original1", "weight_v")] = weight
    return renamed
