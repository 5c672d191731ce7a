"""Finds so-vits-svc's `G_*.pth` and `D_*.pth`, and opens them as our models."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, Callable, Sequence

import torch
from torch import Tensor, nn

from svc import limits
from svc.checkpoint.model_file import SPEAKER_TABLE, ImportedModel, Speaker, VoiceInfo
from svc.checkpoint.runs import Run, folder_id
from svc.config import Config, apply_settings, load_config
from svc.errors import UserError, option
from svc.importers.base import Importer, ModelFiles, OpenOptions
from svc.importers.kinds import is_rvc_model, require_kind
from svc.importers.pickles import PICKLE_SUFFIXES, read_pickle, require_safe_torch
from svc.importers.so_vits.config_json import DEFAULT_PATH, ConfigJson, content_settings
from svc.importers.vits_names import Rule, misfit, our_names, our_shape
from svc.models.build import build_discriminator
from svc.utils.files import real_path
from svc.utils.hub import HubFile

DEFAULT_FOLDER = Path("logs/44k")

_VARIANTS = {
    "depth_conv": "use_depthwise_conv",
    "flow.wn.": "flow_share_parameter",
    ".snakes.": "vocoder_name = nsf-snake-hifigan",
    "flow.flows.0.enc.self_attn_layers": "use_transformer_flow",
}
_NOT_TRAINED = ("dec.updown_filter",)
_NAME_RULES: list[Rule] = [
    (r"^pre\.", "prior.input."),
    (r"^emb_uv\.", "prior.voicing."),
    (r"^emb_vol\.", "prior.loudness."),
    (r"^enc_p\.f0_emb\.", "prior.pitch."),
    (r"^enc_p\.enc_\.", "prior."),
    (r"^f0_decoder\.decoder\.self_attn_layers\.(\d+)", r"pitch_predictor.layers.\1.attention"),
    (r"^f0_decoder\.decoder\.norm_layers_0\.(\d+)", r"pitch_predictor.layers.\1.attention_norm"),
    (r"^f0_decoder\.decoder\.norm_layers_1\.(\d+)", r"pitch_predictor.layers.\1.feed_forward_norm"),
    (r"^f0_decoder\.prenet\.", "pitch_predictor.input."),
    (r"^f0_decoder\.f0_prenet\.", "pitch_predictor.contour."),
    (r"^f0_decoder\.(decoder\.)?", "pitch_predictor."),
    (r"^dec\.subband_conv_post\.", "dec.output."),
    (r"^dec\.multistream_conv_post\.", "dec.learned_merge."),
]


class SoVitsImporter(Importer):
    name = "so-vits-svc"
    suffixes = PICKLE_SUFFIXES

    def load(self, files: ModelFiles, options: OpenOptions) -> ImportedModel:
        path = files.path
        config = options.config or files.companions.get("config")
        network = _Network(path, "G")
        if options.trainable or (options.info_only and not network.has_speakers()):
            model = _open_for_training(network, config, files, options)
        else:
            model = _open_for_inference(network, config, files, options)
        if files.on_hub and config and not options.config and config.parent != path.parent:
            model.notes = [f"Using {config} as the config.", *model.notes]  # which might be another voice's
        if path in generators(path.parent).values() and partner(path):  # a project's checkpoint
            run_id = folder_id(path.parent, [speaker.name for speaker in model.info.speakers])
            model.info = replace(model.info, run_id=run_id)
        return model

    def resolve(self, name: Path) -> Path:
        """Take a folder to mean its last G file, unless it has checkpoints of ours."""
        found = generators(name)
        return found[max(found)] if found and not (Run(name).is_trained() or is_rvc_model(found[max(found)])) else name

    def companion_names(self, model: PurePosixPath, trainable: bool) -> dict[str, list[PurePosixPath]]:
        """Look beside the file, then in each folder above it, as the fork and upstream lay them out."""
        places = [model.with_suffix(".json"), model.with_name("config.json")]
        inner = [f"{model.stem}.json", f"{model.parent.name or '44k'}/config.json", "44k/config.json", "config.json"]
        for folder in model.parents:
            places += [*(folder / "configs" / each for each in inner), folder / "config.json"]
        discriminator = model.with_name(_partner_name(model.name))
        return {
            "config": list(dict.fromkeys(places)),
            "discriminator": [discriminator] if trainable and discriminator != model else [],
        }

    def local_companions(self, path: Path, trainable: bool) -> dict[str, Path]:
        found = {"config": _find_config(path), "discriminator": partner(path) if trainable else None}
        return {role: each for role, each in found.items() if each}

    def models_among(self, names: Sequence[str]) -> list[str]:
        """Pick the last G file of each folder, or else every .pth that is not a D file."""
        matches = filter(None, (re.fullmatch(r"(.*/)?G_(\d+)\.pth", name) for name in names))
        last = {match[1]: match[0] for match in sorted(matches, key=lambda match: (int(match[2]), match[1] or ""))}
        others = [name for name in names if name.endswith(".pth") and not re.search(r"(?<![A-Za-z])D_\d+\.pth$", name)]
        return list(last.values()) or others

    def before_download(self, file: HubFile) -> None:
        require_safe_torch(file)

    def download_advice(self) -> str:
        return (
            "To start from these weights, get the G and D files another way, put them in one folder and give "
            f"{option('init_from')} the G file. To start from nothing, which takes far longer, give "
            f"{option('init_from', 'none')}."
        )


class _Network:
    """One file's tensors under our names."""

    def __init__(self, path: Path, letter: str) -> None:
        require_kind(path, "model")
        self.path = path
        stored = read_pickle(path)
        weights = stored.get("model") if isinstance(stored, dict) else None
        if not isinstance(weights, dict) or not all(
            isinstance(k, str) and isinstance(v, Tensor) for k, v in weights.items()
        ):
            weights = {}
        is_d = any(name.startswith("discriminators.") for name in weights)
        if letter == "G" and is_d:
            raise UserError(f"{path} is a discriminator, which cannot sing. Give the G file beside it.")
        if not (is_d if letter == "D" else {"pre.weight", "enc_p.f0_emb.weight"} <= weights.keys()):
            raise UserError(f"{path} is not a {letter} file of so-vits-svc 4. Diffusion models are not supported.")
        for mark, variant in _VARIANTS.items():
            if any(mark in name for name in weights):
                raise UserError(
                    f"{path} was trained with {variant}, a variant that svc does not support. "
                    "Use this model with the program that trained it."
                )
        if sum(weight.numel() for weight in weights.values()) > limits.WEIGHTS:
            raise UserError(f"{path} declares over {limits.WEIGHTS // 10**6} million weights. Get another copy.")
        self.names = our_names([name for name in weights if name not in _NOT_TRAINED], _NAME_RULES)
        self.weights = {ours: our_shape(ours, weights[theirs]) for theirs, ours in self.names.items()}
        if letter == "G" and SPEAKER_TABLE not in self.weights:  # published base weights have it taken out
            reader = self.weights.get("flow.shifts.0.speaker.weight_v")
            if reader is None:
                raise UserError(f"{path} has neither a speaker table nor a flow. Get another copy.")
            self.weights[SPEAKER_TABLE] = torch.zeros(0, reader.shape[1])
        self.epoch: int = stored["iteration"] if isinstance(stored.get("iteration"), int) else 0
        self._optimizer: Any = stored.get("optimizer")

    def has_speakers(self) -> bool:
        return len(self.weights[SPEAKER_TABLE]) > 0

    def moments(self) -> dict[str, Tensor]:
        """Translate AdamW's state, which they index by each parameter's place. It is empty unless all of it fits."""
        names = list(self.weights)
        found = {}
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
        """Raise unless the tensors have the network's shapes. The posterior may be absent, as in compressed files."""
        if problem := misfit(self.weights, self.names, build):
            raise UserError(
                f"{self.path} does not fit {origin} {problem} by the config. "
                "Give the config.json that it was trained with."
            )


def generators(folder: Path) -> dict[int, Path]:
    """Find the `G_<n>.pth` files in a folder, by n."""
    return {int(match[1]): path for path in folder.glob("G_*.pth") if (match := re.fullmatch(r"G_(\d+)", path.stem))}


def partner(generator: Path) -> Path | None:
    """Find the D file that goes with a G file."""
    path = generator.with_name(_partner_name(generator.name))
    return path if path != generator and path.is_file() else None


def _partner_name(name: str) -> str:
    return re.sub(r"(?<![A-Za-z])G(?=[_.][^/]*$)", "D", name, count=1)


def _find_config(generator: Path) -> Path | None:
    """Find the config that belongs to a model: beside it, or its project's."""
    beside = [generator.with_suffix(".json"), generator.with_name("config.json")]
    in_project = real_path(generator.parent) == real_path(DEFAULT_FOLDER)
    places = [DEFAULT_PATH, *beside] if in_project else beside
    logs = real_path(generator.parent).parent
    if logs.name == DEFAULT_FOLDER.parent.name and real_path(logs.parent) != real_path(Path()):  # another project
        places += [logs.parent / DEFAULT_PATH, logs.parent / "configs" / "config.json"]
    return next((path for path in places if path.is_file()), None)


def _info(network: _Network, config: Config, names: list[str]) -> VoiceInfo:
    """Describe a G file, and cut its speaker table down to the rows in `names`."""
    network.weights[SPEAKER_TABLE] = network.weights[SPEAKER_TABLE][: len(names)]
    speakers = [Speaker(name, None, None, None) for name in names]
    return VoiceInfo(config, speakers, network.weights["prior.input.weight"].shape[1], "")


def _checked_info(network: _Network, settings: ConfigJson) -> VoiceInfo:
    """Describe a G file that must have a voice in it, and fit its config exactly."""
    if not network.has_speakers():
        raise UserError(f"{network.path} holds base weights, with no voice in them. Train one with `svc train`.")
    info = _info(network, settings.config(), settings.speaker_names())
    network.require_fit(replace(info, content_width=settings.model.ssl_dim).build, settings.path)
    return info


def _open_for_inference(
    network: _Network, config: Path | None, files: ModelFiles, options: OpenOptions
) -> ImportedModel:
    """Open a G file for converting. A local one with no config is tried with that of the project here."""
    path = files.path
    notes = []
    if config is None:
        flag = option("config")
        if files.on_hub:
            problem = f"{files.on_hub} came with no config.json. Give its config with {flag}."
            raise UserError("\n".join([*files.notes, problem]))
        if not DEFAULT_PATH.is_file():
            raise UserError(
                f"{path} has no config.json beside it, and there is no {DEFAULT_PATH}. Give one with {flag}."
            )
        notes.append(f"{path} has no config.json beside it. Using {DEFAULT_PATH}; give another with {flag}.")
    settings = ConfigJson(config or DEFAULT_PATH)
    if options.info_only:
        info = _info(network, settings.config(), settings.speaker_names())
    else:
        info = _checked_info(network, settings)
    return ImportedModel(path, info, {"generator": network.weights}, [*notes, *settings.notes])


def open_pair(path: Path, settings: ConfigJson) -> ImportedModel:
    """Open a G, its D and their optimisers as a checkpoint at step 0, to continue their training."""
    networks = {
        "generator": _Network(path, "G"),
        "discriminator": _Network(path.with_name(_partner_name(path.name)), "D"),
    }
    moments = {name: network.moments() for name, network in networks.items()}
    info = _checked_info(networks["generator"], settings)
    networks["discriminator"].require_fit(lambda: build_discriminator(info.config), settings.path)
    groups = {name: network.weights for name, network in networks.items()}
    groups["adamw"] = {
        f"{network}.{name}": value[: len(info.speakers)] if name.startswith(f"{SPEAKER_TABLE}.exp") else value
        for network, named in moments.items()
        for name, value in named.items()
        if all(moments.values())
    }
    epoch = networks["generator"].epoch
    training = {"progress": {}, "data": str(real_path(settings.path)), "scaler": {}, "first_epoch": epoch}
    return ImportedModel(path, info, groups, [f"Continuing from {path} and its D. They are only read."], training)


def _open_for_training(
    network: _Network, config_path: Path | None, files: ModelFiles, options: OpenOptions
) -> ImportedModel:
    """Open a G file, with its D if there is one, to start a new run from.

    Without a config, the file is taken to be shaped like the recipe, as published base weights are. Either way the file
    decides the width of the speaker vector and of the content, which the configs in circulation often have wrong.
    """
    path = files.path
    recipe = options.recipe if options.recipe and options.recipe.family.has_config_json else None
    if files.on_hub and recipe and not options.config and not network.has_speakers():
        config_path = None  # a repository's config says little of its base weights
    settings = ConfigJson(config_path) if config_path else None
    config = settings.config() if settings else recipe or load_config("sing-44k")
    # The speakers that a project lists are not those of the base weights that it starts from.
    is_base = path.name == "G_0.pth" and not options.config
    names = settings.speaker_names() if settings and not is_base else ["0"]
    notes = []
    if not settings and network.has_speakers():
        notes.append(f"{path} has no config.json beside it, so only its first speaker is used.")
    elif not settings and options.info_only:
        notes.append(f"{path} has no config.json beside it, so the settings of the sing-44k preset are assumed.")
    info = _info(network, config, names[: len(network.weights[SPEAKER_TABLE])])
    widths = [f"model.speaker_channels={network.weights[SPEAKER_TABLE].shape[1]}"]
    if (info.content_width == 256) != config.content.projection:
        widths += [f"content.{key}={value}" for key, value in content_settings(info.content_width).items()]
    info = replace(info, config=apply_settings(config, widths))
    groups = {"generator": network.weights}
    if discriminator := files.companions.get("discriminator"):
        groups["discriminator"] = _Network(discriminator, "D").weights
    return ImportedModel(path, info, groups, notes)
