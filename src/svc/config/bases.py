"""The base models in the package. `svc:base-N` is weights/base-N.safetensors, whose header states its settings.

To ship another, add its file and name it in configs/sing-fast.yaml. Earlier ones stay: users' files name them.
"""

from __future__ import annotations

import json
import os
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from safetensors import safe_open

from svc.config.schema import Config
from svc.config.shape import VOICE_SHAPE, Change, shape_change

FOLDER = Path(__file__).parents[1] / "weights"
BASE_MODEL = "svc:base"  # as a model's name, the newest
FIRST_BASE = "svc:base-1"


class Base(NamedTuple):
    name: str
    path: Path
    config: Config  # its shape, and the recipe for fine-tuning that it shipped with
    encoder_fingerprint: str

    @property
    def mean_path(self) -> Path:
        """Where the mean content of many voices is, if this model has one."""
        return self.path.with_name(f"mean-of-{self.path.name}")

    def misfit(self, config: Config) -> str:
        """Name the first setting that the weights do not fit, if any. An encoder in a folder may be theirs, moved."""
        change, encoder = shape_change(self.config, config, VOICE_SHAPE), config.content.encoder
        if encoder != self.config.content.encoder and not os.path.isdir(os.path.expanduser(encoder)):
            change = Change("content.encoder", self.config.content.encoder, encoder)
        return f"{change}, but the base model has {change.old}" if change else ""


def bases() -> dict[str, Base]:
    """By name, the newest first."""
    paths = sorted(FOLDER.glob("base-*.safetensors"), key=lambda path: -int(path.stem.partition("-")[2]))
    return {base.name: base for base in map(_read, paths)}


@lru_cache(maxsize=None)
def _read(path: Path) -> Base:
    with safe_open(str(path), "np") as file:
        header = json.loads(file.metadata()["svc"])
    return Base(f"svc:{path.stem}", path, Config.model_validate(header["config"]), header["encoder_fingerprint"])


def base_named_in(config: Config) -> Base | None:
    """The one that `train.init_from` names. Settings with no version there were written for the first."""
    name = config.train.init_from
    return bases().get(FIRST_BASE if name == BASE_MODEL else name or "")


def base_fitting(config: Config, preferred: Base | None = None) -> Base | None:
    """The base model that has the config's shape. Of several, the `preferred` or else the newest."""
    return next((base for base in (preferred, *bases().values()) if base and not base.misfit(config)), None)
