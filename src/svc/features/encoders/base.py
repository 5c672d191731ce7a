"""The protocol of a content encoder, and the loading that all families share."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from svc.errors import UserError
from svc.features.encoders.names import Advice, encoder_option
from svc.utils import devices, memory, torch_compat
from svc.utils.files import real_path
from svc.utils.hub import model_file

_PROJECTION = ("final_proj.weight", "final_proj.bias")


class EncoderStream(Protocol):
    """Encodes audio as it arrives. The newest frames stay open: they are computed again once more has followed.

    `copy.copy` must give an independent stream, so `push` replaces its state and never changes it in place.
    """

    first_open: int  # the number of the first frame that the next `push` returns

    def push(self, samples: np.ndarray, sounding: bool, gain: float = 1.0) -> tuple[int, np.ndarray]:
        """Return a frame's number, and `[frames, width]` from there to the newest.

        `sounding` is false in a pause, and `gain` would bring the samples to the working level.
        """

    def prime(self, samples: np.ndarray) -> np.ndarray:
        """Give the first frames a past, whose frames get negative numbers. Returns the mean features of `samples`."""


class ContentEncoder(ABC):
    """Callers use `encode`, `stream`, `width` and `frame_rate`. A family implements the abstract methods.

    `projection` passes the features through the model's `final_proj`, as ContentVec's 256-wide features are.
    """

    sample_rate = 16000
    hop = 320  # samples between frames
    field = 400  # samples that one frame sees

    layers_key: str  # of the number of layers, in config.json
    width_key: str  # of the width, in what `read_settings` returns
    revised_seconds: float  # how far before a block a stream's frames should stay open

    def __init__(
        self,
        model: str,
        layer: int,
        settings: dict[str, Any],
        device: torch.device | str,
        projection: bool,
        precision: str,
    ) -> None:
        folder = Path(model).expanduser()
        self.model = str(real_path(folder)) if folder.is_dir() else model  # valid from any working folder
        self.device = torch.device(device)
        self.precision = precision
        self.frame_rate = self.sample_rate / self.hop
        self._settings = settings
        weights = _read_weights(model_file(model, ["model.safetensors", "pytorch_model.bin"]))
        self._weights = self.select_weights(weights, layer)
        self._projection = {name: weights[name].float() for name in _PROJECTION if projection and name in weights}
        if projection and len(self._projection) < len(_PROJECTION):
            raise UserError(f"{model} has no final_proj, which content.projection needs. Use ContentVec.")
        self.width: int = len(self._projection[_PROJECTION[0]]) if projection else settings[self.width_key]

    @staticmethod
    @abstractmethod
    def read_settings(config: dict[str, Any], layer: int, model: str) -> dict[str, Any]:
        """Turn a config.json into what `build` needs for the first `layer` layers."""

    @abstractmethod
    def select_weights(self, weights: dict[str, Tensor], layer: int) -> dict[str, Tensor]:
        """Keep the weights in use, under the network's names. The fingerprint depends on those names."""

    @abstractmethod
    def build(self, settings: dict[str, Any], weights: dict[str, Tensor]) -> nn.Module:
        """Build the network. Weights that do not fit raise KeyError or RuntimeError."""

    @abstractmethod
    def forward(self, waveform: Tensor) -> Tensor:
        """Run the network: `[samples]` to `[frames, width]`."""

    @abstractmethod
    def stream(self, open_frames: int, standardise: bool, int8: bool = False) -> EncoderStream:
        """Start a stream that matches `encode` if `standardise`, else `hidden_states`. `int8` is a request."""

    def standardise(self, samples: np.ndarray) -> np.ndarray:
        return samples - samples.mean()

    def encode(self, samples: np.ndarray) -> np.ndarray:
        """Encode audio at `sample_rate` as `[frames, width]`. Frame `i` is centred on the middle of the `i`th hop."""
        frames = max(2, -(-len(samples) // self.hop))
        margin = (self.field - self.hop) // 2
        padding = margin, frames * self.hop + margin - len(samples)
        padded = np.pad(self.standardise(samples).astype(np.float32), padding)
        return self.hidden_states(torch.from_numpy(padded)).cpu().numpy()

    def hidden_states(self, waveform: Tensor) -> Tensor:
        """Encode `[samples]` exactly as given, with no standardising or centring."""
        _ = self.network  # built outside inference mode, so that its weights stay ordinary tensors
        waveform = F.pad(waveform, (0, max(0, self.field - len(waveform))))
        with torch.inference_mode():
            features = self.project(self.forward(waveform.to(self.device)))
        memory.return_freed()
        return features

    def project(self, states: Tensor) -> Tensor:
        """Turn the last layer's output into the features."""
        weights = [weight.to(self.device) for weight in self._projection.values()]
        return F.linear(states.float(), *weights) if weights else states.float()

    @cached_property
    def network(self) -> Any:
        try:
            network = self.build(self._settings, self._weights)
        except (KeyError, RuntimeError) as error:
            cause = str(error).strip().splitlines()[-1].strip()[:200]
            raise UserError(
                f"The weights of {self.model} do not fit its config.json ({cause}). Download it again."
            ) from None
        for layer in network.modules():
            if isinstance(layer, nn.Linear):  # or autocast would convert them at every call
                layer.to(devices.number_type(self.precision))
        return network.to(self.device).eval()

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the weights in use, whatever their file format or place."""
        digest = hashlib.sha256()
        for name, weight in sorted({**self._weights, **self._projection}.items()):
            digest.update(name.encode() + weight.flatten()[:256].float().numpy().tobytes())
        return digest.hexdigest()[:16]

    def require(self, fingerprint: str, width: int | None = None, advice: Advice = encoder_option) -> None:
        """Raise unless this is the encoder that a voice was trained with.

        An imported voice has an empty fingerprint, so only its width can be checked.
        """
        if fingerprint not in ("", self.fingerprint) or width not in (None, self.width):
            raise UserError(
                f"{self.model} is not the content encoder that this voice was trained with. "
                f"Give that one with {advice('FOLDER')}."
            )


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
