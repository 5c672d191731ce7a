"""Content features from one layer of a pretrained Whisper, wav2vec2 or HuBERT model."""

from __future__ import annotations

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from svc.config.schema import ContentConfig
from svc.errors import UserError
from svc.features import wav2vec2, whisper
from svc.features.feature_extractor import FeatureExtractor
from svc.features.wav2vec2 import import_torchaudio as import_torchaudio
from svc.utils import devices, memory, torch_compat
from svc.utils.files import real_path
from svc.utils.hub import model_file
from svc.utils.text_files import read_json

SAMPLE_RATE = 16000
FRAME_RATE = 50.0

_HOP, _FIELD = wav2vec2.HOP, 400  # samples between frames, and samples that one frame sees
_PROJECTION = ("final_proj.weight", "final_proj.bias")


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
        self.is_whisper = isinstance(self._settings, whisper.Shape)
        self._weights = (whisper.renamed if self.is_whisper else wav2vec2.renamed)(weights, layer)
        self._projection = {name: weights[name].float() for name in _PROJECTION if projection and name in weights}
        if projection and len(self._projection) < len(_PROJECTION):
            raise UserError(f"{model} has no final_proj, which content.projection needs. Use ContentVec.")
        self.width: int = len(self._projection[_PROJECTION[0]]) if projection else _width(self._settings)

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
        """16 kHz audio to `[frames, width]`, frame `i` centred on the middle of the `i`th 20 ms.

        Whisper hears the level as it is. The others get it standardised.
        """
        frames = max(2, -(-len(samples) // _HOP))
        margin = (_FIELD - _HOP) // 2
        standard = (samples - samples.mean()) / (1 if self.is_whisper else np.sqrt(samples.var() + 1e-7))
        padded = np.pad(standard.astype(np.float32), (margin, frames * _HOP + margin - len(samples)))
        return self.hidden_states(torch.from_numpy(padded)).cpu().numpy()

    def hidden_states(self, waveform: Tensor) -> Tensor:
        """The layer's output, `[frames, width]`, for `[samples]` exactly as given."""
        network, waveform = self.network, F.pad(waveform, (0, max(0, _FIELD - len(waveform))))
        with torch.inference_mode():
            if self.is_whisper:
                x, layers = network.front(network.log_mel(waveform.to(self.device))), network.in_windows
            else:
                x, layers = self.front(waveform.to(self.device), self.front.moments(waveform)), self._transformed
            with devices.autocast(self.precision, self.device):
                x = layers(x)
            x = self.projected(x)
        memory.return_freed()
        return x

    def _transformed(self, x: Tensor) -> Tensor:
        return self.network.encoder.extract_features(x)[-1][0]

    def projected(self, states: Tensor) -> Tensor:
        """The features, from the output of the last layer in use."""
        weights = [self._projection[name].to(self.device) for name in _PROJECTION if self._projection]
        return F.linear(states.float(), *weights) if weights else states.float()

    @cached_property
    def front(self) -> FeatureExtractor:
        """Of a wav2vec2 or HuBERT model."""
        return FeatureExtractor(self.network.feature_extractor.conv_layers, devices.number_type(self.precision))

    @cached_property
    def network(self) -> Any:
        settings = self._settings
        try:
            if isinstance(settings, whisper.Shape):
                network = whisper.build(settings, self._weights)
            else:
                network = wav2vec2.build(settings, self._weights)
        except (KeyError, RuntimeError) as error:
            cause = str(error).strip().splitlines()[-1].strip()[:200]
            raise UserError(
                f"The weights of {self.model} do not fit its config.json ({cause}). Download it again."
            ) from None
        for layer in network.modules():
            if isinstance(layer, nn.Linear):  # or autocast would convert them at every call
                layer.to(devices.number_type(self.precision))
        return network.to(self.device).eval()


def encoder_width(content: ContentConfig) -> int:
    """The width of the features, without fetching the weights. A projection is taken to be ContentVec's."""
    width = _width(_read_settings(content.encoder, content.layer))
    return 256 if content.projection else width


def load_encoder(
    content: ContentConfig, device: torch.device | str = "cpu", model: str | None = None, precision: str = "32"
) -> ContentEncoder:
    """`model` replaces the one that the settings name."""
    return ContentEncoder(model or content.encoder, content.layer, device, content.projection, precision)


def _read_settings(model: str, layer: int) -> dict[str, Any] | whisper.Shape:
    path = model_file(model, ["config.json"])
    try:
        config = read_json(path, if_wrong="Download it again.")
        if (family := config["model_type"]) not in ("whisper", *wav2vec2.FAMILIES):
            raise UserError(f"{model} is a {family} model. Set content.encoder to a Whisper, wav2vec2 or HuBERT one.")
        if layer > (layers := config["encoder_layers" if family == "whisper" else "num_hidden_layers"]):
            raise UserError(f"content.layer is {layer}, but {model} has {layers} layers. Lower it.")
        return whisper.shape_in(config, layer) if family == "whisper" else wav2vec2.settings_in(config, layer, model)
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path} is not a content encoder's config ({error!r}). Download it again.") from None


def _width(settings: dict[str, Any] | whisper.Shape) -> int:
    return settings.width if isinstance(settings, whisper.Shape) else settings["encoder_embed_dim"]


def _read_weights(path: Path) -> dict[str, Tensor]:
    if path.suffix == ".bin" and not torch_compat.unpickles_safely():
        raise UserError(
            f"{path} is a pickle, which torch before 2.6 cannot open safely. "
            "Convert it to model.safetensors on a newer torch and give that folder instead."
        )
    try:
        return torch.load(path, "cpu", weights_only=True) if path.suffix == ".bin" else load_file(path)
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise UserError(f"{path} is damaged ({type(error).__name__}). Delete it and download it again.") from None
