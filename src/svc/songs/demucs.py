"""The default separator: Demucs, through its own package."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import soxr
import torch
from safetensors import safe_open

from svc.config.yaml_file import read_yaml
from svc.dsp.chunks import padded
from svc.errors import UserError
from svc.utils.extras import import_extra
from svc.utils.hub import model_file
from svc.utils.progress import check_cancelled

REPOSITORY = "adefossez/HTDemucs"

# Demucs calls whatever a file names as its class.
_NETWORKS = "demucs.htdemucs.HTDemucs", "demucs.hdemucs.HDemucs", "demucs.demucs.Demucs"


class Demucs:
    """`weights` is the hub's repository, or a folder like it: a YAML file and the safetensors files it lists."""

    def __init__(self, weights: str, device: torch.device) -> None:
        self._apply, loading = (
            import_extra(f"demucs.{name}", "songs", "Separating a song") for name in ("apply", "hf")
        )
        self._device = device
        own = sorted(path.name for path in Path(weights).expanduser().glob("*.yaml"))
        listing = model_file(weights, own[:1] or ["htdemucs.yaml"])
        try:
            bag = read_yaml(listing)
            with torch.random.fork_rng([]):  # new layers draw random weights
                models = [_load(model_file(weights, [f"{name}.safetensors"]), loading) for name in bag["models"]]
            self._model = self._apply.BagOfModels(models, bag.get("weights"), bag.get("segment")).eval()
            self._vocals = self._model.sources.index("vocals")
        except UserError:
            raise
        except Exception as error:  # the package checks nothing, so its errors are of any kind
            cause = f"{type(error).__name__}: {error}".partition("\n")[0]
            raise UserError(f"{weights} holds no Demucs model with vocals ({cause}). Download it again.") from None

    def __call__(self, mix: np.ndarray, rate: int) -> np.ndarray:
        model = self._model
        heard = torch.from_numpy(soxr.resample(mix, rate, model.samplerate)).T.expand(model.audio_channels, -1)
        if not heard.shape[1] or not (scale := heard.mean(0).std(unbiased=False)):
            return np.zeros_like(mix)
        standard = ((heard - heard.mean()) / scale).unsqueeze(0)
        with torch.no_grad():  # with no shifts, which are random, the same song always gives the same vocal
            stems = self._apply.apply_model(
                model, standard, shifts=0, device=self._device, callback=lambda _: check_cancelled()
            )
        vocals = stems[0, self._vocals].cpu() * scale
        vocals = vocals if mix.shape[1] == 2 else vocals.mean(0, keepdim=True)
        return padded(soxr.resample(vocals.T.contiguous().numpy(), model.samplerate, rate), len(mix))[: len(mix)]


def _load(path: Path, loading: Any) -> Any:
    with safe_open(str(path), "pt") as file:
        header = file.metadata() or {}
    if header.get("klass") not in _NETWORKS or "structure" in header:
        raise UserError(f"{path} is not one of Demucs's networks, or is quantised. Use the files of {REPOSITORY}.")
    return loading.load_safetensors_model(path)
