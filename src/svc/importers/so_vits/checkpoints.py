"""`G_*.pth` and `D_*.pth` as our models."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Callable, Literal

import torch
from torch import Tensor, nn

from svc import limits
from svc.checkpoint.model_file import SPEAKER_TABLE, ImportedModel, Speaker, VoiceInfo
from svc.config import Config, apply_settings, load_config
from svc.errors import UserError
from svc.importers.kinds import require_kind
from svc.importers.so_vits.config_json import DEFAULT_PATH, ConfigJson, content_settings
from svc.importers.so_vits.names import our_names, our_shape
from svc.importers.so_vits.pickles import read_pickle
from svc.models.build import build_discriminator
from svc.utils import torch_compat
from svc.utils.files import real_path

DEFAULT_FOLDER = Path("logs/44k")

_VARIANTS = {
    "depth_conv": "use_depthwise_conv",
    "flow.wn.": "flow_share_parameter",
    ".snakes.": "vocoder_name = nsf-snake-hifigan",
    "flow.flows.0.enc.self_attn_layers": "use_transformer_flow",
}


class _Network:
    """One file's tensors under our names."""

    def __init__(self, path: Path, letter: str) -> None:
        require_kind(path, "model")
        self.path, stored = path, read_pickle(path)
        weights = stored.get("model") if isinstance(stored, dict) else None
        if not isinstance(weights, dict) or not all(
            isinstance(k, str) and isinstance(v, Tensor) for k, v in weights.items()
        ):
            weights = {}
        is_d = any(name.startswith("discriminators.") for name in weights)
        if letter == "G" and is_d:
            raise UserError(f"{path} is a discriminator, which cannot sing. Give the G file beside it.")
        if not (is_d if letter == "D" else {"pre.weight", "enc_p.f0_emb.weight"} <= weights.keys()):
            raise UserError(
                f"{path} is not a {letter} file of so-vits-svc 4. RVC and diffusion models are not supported."
            )
        for mark, variant in _VARIANTS.items():
            if any(mark in name for name in weights):
                raise UserError(
                    f"{path} was trained with {variant}, a variant that svc does not support. "
                    "Use this model with the program that trained it."
                )
        if sum(weight.numel() for weight in weights.values()) > limits.WEIGHTS:
            raise UserError(f"{path} declares over {limits.WEIGHTS // 10**6} million weights. Get another copy.")
        self.names = our_names(list(weights))
        self.weights = {ours: our_shape(ours, weights[theirs]) for theirs, ours in self.names.items()}
        if letter == "G" and SPEAKER_TABLE not in self.weights:  # published base weights have it taken out
            reader = self.weights.get("flow.shifts.0.speaker.weight_v")
            if reader is None:
                raise UserError(f"{path} has neither a speaker table nor a flow. Get another copy.")
            self.weights[SPEAKER_TABLE] = torch.zeros(0, reader.shape[1])
        self.epoch: int = stored["iteration"] if isinstance(stored.get("iteration"), int) else 0
        self._optimizer: Any = stored.get("optimizer")

    def moments(self) -> dict[str, Tensor]:
        """AdamW's state, which they index by each parameter's place. Empty unless all of it fits."""
        names, found = list(self.weights), {}
        try:
            for place, state in self._optimizer["state"].items():
                name = names[place]
                found[f"{name}.step"] = torch.tensor(float(state["step"]))
                for key in ("exp_avg", "exp_avg_sq"):
                    found[f"{name}.{key}"] = our_shape(name, state[key])
                    if found[f"{name}.{key}"].shape != self.weights[name].shape:
                        return {}
        except (AttributeError, IndexError, KeyError, TypeError):
            return {}
        return found

    def require_fit(self, build: Callable[[], nn.Module], origin: Path) -> None:
        """Only the posterior encoder may be absent, as it is from compressed files."""
        with torch_compat.without_initial_weights():
            wanted = {name: tuple(value.shape) for name, value in build().state_dict().items()}
        if not any(name.startswith("posterior.") for name in self.weights):
            wanted = {name: shape for name, shape in wanted.items() if not name.startswith("posterior.")}
        found = {name: tuple(value.shape) for name, value in self.weights.items()}
        misfits = [name for name in {**found, **wanted} if found.get(name) != wanted.get(name)]
        if misfits:
            name = misfits[0]
            label = {ours: theirs for theirs, ours in self.names.items()}.get(name, name)
            has, needs = (list(shapes[name]) if name in shapes else "absent" for shapes in (found, wanted))
            raise UserError(
                f"{self.path} does not fit {origin} in {len(misfits)} tensors: {label} is {has} in the file, but "
                f"{needs} by the config. Give the config.json that it was trained with."
            )


def generators(folder: Path) -> dict[int, Path]:
    """The `G_<n>.pth` files in a folder, by n."""
    return {int(match[1]): path for path in folder.glob("G_*.pth") if (match := re.fullmatch(r"G_(\d+)", path.stem))}


def partner(generator: Path) -> Path | None:
    """The D file that goes with a G file."""
    path = generator.with_name(partner_name(generator.name))
    return path if path != generator and path.is_file() else None


def partner_name(name: str) -> str:
    return re.sub(r"(?<![A-Za-z])G(?=[_.][^/]*$)", "D", name, count=1)


def find_config(generator: Path) -> Path | None:
    """The config that belongs to a model: beside it, or its project's."""
    beside = [generator.with_suffix(".json"), generator.with_name("config.json")]
    in_project = real_path(generator.parent) == real_path(DEFAULT_FOLDER)
    places = [DEFAULT_PATH, *beside] if in_project else beside
    logs = real_path(generator.parent).parent
    if logs.name == DEFAULT_FOLDER.parent.name and real_path(logs.parent) != real_path(Path()):  # another project
        places += [logs.parent / DEFAULT_PATH, logs.parent / "configs" / "config.json"]
    return next((path for path in places if path.is_file()), None)


def read_epoch(generator: Path) -> int:
    return _Network(generator, "G").epoch


def _info(network: _Network, config: Config, names: list[str]) -> VoiceInfo:
    """Keeps only the table's rows that have a speaker."""
    network.weights[SPEAKER_TABLE] = network.weights[SPEAKER_TABLE][: len(names)]
    speakers = [Speaker(name, None, None, None) for name in names]
    return VoiceInfo(config, speakers, network.weights["prior.input.weight"].shape[1], "")


def _fitted(network: _Network, settings: ConfigJson) -> VoiceInfo:
    if not len(network.weights[SPEAKER_TABLE]):
        raise UserError(f"{network.path} holds base weights, with no voice in them. Train one with `svc train`.")
    info = _info(network, settings.config(), settings.speaker_names())
    as_configured = VoiceInfo(info.config, info.speakers, settings.model.ssl_dim, "")
    network.require_fit(as_configured.build, settings.path)
    return info


def open_voice(path: Path, config_path: Path | None) -> ImportedModel:
    """For converting: the file must fit its config exactly. With none, that of the project here is tried."""
    network, notes = _Network(path, "G"), []
    if config_path is None:
        if not DEFAULT_PATH.is_file():
            raise UserError(f"{path} has no config.json beside it, and there is no {DEFAULT_PATH}. Give one with -c.")
        notes.append(f"{path} has no config.json beside it. Using {DEFAULT_PATH}; give another with -c.")
    settings = ConfigJson(config_path or DEFAULT_PATH)
    return ImportedModel(path, _fitted(network, settings), {"generator": network.weights}, [*notes, *settings.notes])


def open_pair(path: Path, settings: ConfigJson) -> ImportedModel:
    """For continuing: a G, its D and their optimisers, as a checkpoint at step 0."""
    networks = {
        "generator": _Network(path, "G"),
        "discriminator": _Network(path.with_name(partner_name(path.name)), "D"),
    }
    moments = {name: network.moments() for name, network in networks.items()}
    info = _fitted(networks["generator"], settings)
    networks["discriminator"].require_fit(lambda: build_discriminator(info.config), settings.path)
    groups = {name: network.weights for name, network in networks.items()}
    groups["adamw"] = {
        f"{network}.{name}": value[: len(info.speakers)] if name.startswith(f"{SPEAKER_TABLE}.exp") else value
        for network, named in moments.items()
        for name, value in named.items()
        if all(moments.values())
    }
    training = {"progress": {}, "data": str(real_path(settings.path)), "scaler": {}}
    return ImportedModel(path, info, groups, [f"Continuing from {path} and its D. They are only read."], training)


def open_start(
    path: Path,
    discriminator: Path | None,
    target: Config | None,
    config_path: Path | None,
    config_from: Literal["user", "disk", "hub"],
) -> ImportedModel:
    """For a new run: a G, with its D if there is one.

    Without a config, the file is taken to be shaped like `target`, as published base weights are. Either way the file
    decides the width of the speaker vector and of the content, which the configs in circulation often have wrong.
    """
    network, notes = _Network(path, "G"), []
    target = target if target and target.analysis.convention == "so-vits" else None
    has_speakers = len(network.weights[SPEAKER_TABLE]) > 0
    if config_from == "hub" and target and not has_speakers:  # a repository's config says little of its base weights
        config_path = None
    if config_path is not None:
        settings = ConfigJson(config_path)
        # The speakers that a project lists are not those of the base weights that it starts from.
        is_base = path.name == "G_0.pth" and config_from != "user"
        config, names = settings.config(), ["0"] if is_base else settings.speaker_names()
    else:
        config, names = target or load_config("sing-44k"), ["0"]
        if has_speakers:
            notes.append(f"{path} has no config.json beside it, so only its first speaker is used.")
    info = _info(network, config, names[: len(network.weights[SPEAKER_TABLE])])
    widths = [f"model.speaker_channels={network.weights[SPEAKER_TABLE].shape[1]}"]
    if (info.content_width == 256) != config.content.projection:
        widths += [f"content.{key}={value}" for key, value in content_settings(info.content_width).items()]
    info = VoiceInfo(apply_settings(config, widths), info.speakers, info.content_width, "")
    groups = {"generator": network.weights}
    if discriminator is not None:
        groups["discriminator"] = _Network(discriminator, "D").weights
    return ImportedModel(path, info, groups, notes)
