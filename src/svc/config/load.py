"""Combines a preset, the files that extend it, and single settings into one checked `Config`."""

from __future__ import annotations

import itertools
import json
import os
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any, Dict, Mapping, NamedTuple, Sequence, Union

import yaml
from pydantic import ValidationError

from svc import limits
from svc.config.bases import Base, base_named_in, bases
from svc.config.problems import describe
from svc.config.schema import CONFIG_VERSION, DEFAULT_LISTENER, Config
from svc.config.yaml_file import parse_yaml, read_yaml
from svc.errors import UserError, nearest, option
from svc.utils.files import real_path

DEFAULT_PRESET = "sing-fast"
PATIENT_PRESET, SMALL_PRESET = "sing-patient", "sing-small"
READING_PRESET, VITS_PRESET = "tts", "tts-vits"

# The presets that fine-tune a base model, and those that take their place where there is none to start from.
_STAND_INS = {DEFAULT_PRESET: SMALL_PRESET, READING_PRESET: VITS_PRESET}
SHAPE_SECTIONS = ("content", "audio", "model", "discriminator")
_BUDGETS = ("max_minutes", "max_steps")

Tree = Dict[str, Any]
Settings = Union[Mapping[str, Any], Sequence[str]]


def presets() -> dict[str, Path]:
    """The shipped presets by name. A wheel holds them beside this file; a checkout, in configs/."""
    here = real_path(Path(__file__)).parent
    folder = here / "presets" if (here / "presets").is_dir() else here.parents[2] / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def preset_text(name: str) -> str:
    """A preset with its comments, as a file for a user to edit."""
    if name not in presets():
        raise UserError(f"{name} is not a preset. Choose one of: {', '.join(presets())}.")
    return presets()[name].read_text("utf-8")


class BaseChoice(NamedTuple):
    """The base model that gives a config its shape. With none, another preset stands in, perhaps for a `reason`."""

    base: Base | None
    reason: str = ""


class Source(NamedTuple):
    """A preset or a file as it is written: the preset at its root, and what the files on top of that say, in order."""

    name: str
    preset: str | None  # sing-fast, tts or sing-small; None if it extends nothing
    layers: Sequence[Tree]

    def choose_base(self, settings: Settings = (), only: Base | None = None) -> BaseChoice:
        """Find the newest base model that the settings allow, and whose shape they leave as it is."""
        reasons = []
        for base in ([only] if only else bases().values()) if self.preset in _STAND_INS else ():
            with suppress(UserError):  # the settings may be valid with another shape; if not, that reports them
                config = self.config(base, settings)
                if config.train.init_from in (None, "none"):
                    break
                if only or base_named_in(config) in (None, base):
                    reasons.append(base.misfit(config))
                    if not reasons[-1]:
                        return BaseChoice(base)
        return BaseChoice(None, *reasons[:1])

    def tree(self, base: Base | None, defaults: Tree | None = None) -> Tree:
        """Every setting, unchecked. `defaults` go over those of sing-fast and sing-small, and under all others."""
        base = base if self.preset in _STAND_INS else None
        root = {} if self.preset is None else _fine_tuning(base) if base else _from_nothing()
        text = ([PATIENT_PRESET, READING_PRESET] if base else [VITS_PRESET]) if self.preset == READING_PRESET else []
        return reduce(_layer, [defaults or {}, *map(_preset, text), *self.layers], root)

    def config(self, base: Base | None, settings: Settings = ()) -> Config:
        origin = f"{self.name} with this call's settings" if settings else self.name
        return check_config(with_settings(self.tree(base), settings), origin)

    def notes(self, choice: BaseChoice) -> list[str]:
        """Tell the user if another preset stands in."""
        if choice.base or self.preset not in _STAND_INS:
            return []
        reason = choice.reason or "this voice does not start from the base model"
        return [f"The {_STAND_INS[self.preset]} preset stands in for {self.preset}: {reason}."]


def _fine_tuning(base: Base) -> Tree:
    """The default preset with the shape of `base`. The preset is tuned for one, so any other brings its own recipe."""
    usual, own = _preset(DEFAULT_PRESET), base.config.model_dump(exclude_defaults=True)
    if usual["train"]["init_from"] != base.name:
        return {**own, "ipu": usual["ipu"]}
    return {**usual, **{section: own[section] for section in SHAPE_SECTIONS}}


def _from_nothing() -> Tree:
    return reduce(_layer, map(_preset, (DEFAULT_PRESET, PATIENT_PRESET, SMALL_PRESET)))


def _preset(name: str) -> Tree:
    return _read_file(presets()[name])[0]


def read_source(name: str | Path) -> Source:
    """Read a preset by its name, or a YAML file, and whatever that extends."""
    roots = {real_path(presets()[preset]): preset for preset in (*_STAND_INS, SMALL_PRESET)}
    path = _locate(str(name), Path())
    seen: list[Path] = []
    layers: list[Tree] = []
    while (real := real_path(path)) not in roots:
        if real in seen:
            raise UserError(f"{path} extends itself, directly or through other files. Extend a preset instead.")
        if len(seen) >= limits.NESTING:
            raise UserError(f"{seen[0]} extends over {limits.NESTING} files in a row. Join some of them.")
        tree, parent = _read_file(path)
        seen.append(real)
        layers.insert(0, tree)
        if parent is None:
            break
        path = _locate(str(parent or DEFAULT_PRESET), path.parent)
    return Source(str(name), roots.get(real), layers)


def read_tree(name: str | Path, defaults: Tree | None = None) -> Tree:
    source = read_source(name)
    return source.tree(source.choose_base().base, defaults)


def load_config(name: str | Path = DEFAULT_PRESET, settings: Settings = ()) -> Config:
    """Load a preset by its name, or a YAML file, and apply `settings` on top."""
    source = read_source(name)
    return source.config(source.choose_base(settings).base, settings)


def apply_settings(config: Config, settings: Settings) -> Config:
    return check_config(with_settings(config.model_dump(), settings), "this call's settings")


def with_edits(base: Tree, before: Tree, after: Tree, settings: Settings, origin: str) -> Config:
    """`base`, changed where `after` differs from `before`, and then by `settings`."""
    return check_config(with_settings(_layer(base, _edits(before, after)), settings), origin)


def _edits(before: Tree, after: Tree) -> Tree:
    edits = {key: value for key, value in after.items() if key not in before or before[key] != value}
    for key, value in edits.items():
        if isinstance(value, dict) and isinstance(old := before.get(key), dict) and not _other_kind(old, value):
            edits[key] = _edits(old, value)
    if edits.keys() & _BUDGETS:
        edits.update({budget: after.get(budget) for budget in _BUDGETS})
    return edits


def without_local_paths(config: Config) -> Config:
    """Clear the folders and files that a run used. The encoder is left to the caller."""
    cache = config.ipu.executable_cache and "auto"
    local = ["data.alignments", *["train.init_from"] * (not base_named_in(config))]
    usual = {"ipu.executable_cache": cache, "data.listener": DEFAULT_LISTENER}
    if config.reader:
        usual["reader.voice"] = os.path.basename(config.reader.voice)
    return apply_settings(config, {**dict.fromkeys(local), **usual})


def with_encoder(config: Config, encoder: str) -> Config:
    return config.model_copy(update={"content": config.content.model_copy(update={"encoder": encoder})})


def dump_config(config: Config) -> str:
    """YAML that states every value, and so means the same whatever later presets say."""
    return yaml.safe_dump({"version": CONFIG_VERSION, "extends": None, **config.model_dump()}, sort_keys=False)


def check_config(tree: Tree, origin: str) -> Config:
    try:
        return Config.model_validate(tree).with_ipus_chosen()
    except ValidationError as error:
        raise UserError("\n  ".join([f"In {origin}:", *describe(error)])) from None


def preset_naming(start: str) -> Config | None:
    """The preset whose own file names `start` as the model to start from."""
    for name in presets():
        if _preset(name).get("train", {}).get("init_from") == start:
            return load_config(name)
    return None


def _locate(source: str, beside: Path) -> Path:
    if source in presets():
        return presets()[source]
    path = beside / os.path.expanduser(source)
    if not os.path.isfile(path):  # which, unlike Path's, never raises
        raise UserError(
            f"{path} is neither a file nor a preset. The nearest preset is {nearest(source, presets())}; "
            f"the presets are {', '.join(presets())}."
        )
    return path


def _read_file(path: Path) -> tuple[Tree, Any]:
    """A file's own settings, and what it extends."""
    tree = read_yaml(path)
    tree = {} if tree is None else tree
    if not isinstance(tree, dict):
        raise UserError(f"{path} should hold settings, one `key: value` to a line. Start from `svc init`.")
    if (version := tree.pop("version", CONFIG_VERSION)) != CONFIG_VERSION:
        raise UserError(f"{path} has version {version!r}, but this svc reads version {CONFIG_VERSION}. Upgrade svc.")
    return tree, tree.pop("extends", "")


def settings_tree(*groups: Settings) -> Tree:
    """Nest settings that are given by dotted keys: as a mapping, or as texts of the form `KEY=VALUE`."""
    tree: Tree = {}
    pairs = (each.items() if isinstance(each, Mapping) else map(_parsed, each) for each in groups)
    for key, value in itertools.chain.from_iterable(pairs):
        value = json.loads(json.dumps(value, default=str))  # tuples and paths, as YAML would give them
        for part in reversed(key.split(".")):
            value = {part: value}
        tree = _merge(tree, value)
    return tree


def _parsed(text: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    origin = option("settings", text)
    if not equals or not all(key.split(".")) or key.count(".") >= limits.NESTING:
        raise UserError(f"{origin}: write KEY=VALUE, as in train.batch_size=8")
    return key, parse_yaml(value, origin, key.rpartition(".")[2])


def with_settings(base: Tree, settings: Settings) -> Tree:
    return _layer(base, settings_tree(settings))


def _layer(base: Tree, changes: Tree) -> Tree:
    """`changes` on top of `base`."""
    # A heading whose lines were all deleted reads as null, and changes nothing.
    changes = {key: value for key, value in changes.items() if value is not None or key not in base}
    if isinstance(train := changes.get("train"), dict):
        if any(train.get(budget) is not None for budget in _BUDGETS):
            # Whoever asks for 100,000 steps does not also want a preset's 45 minutes.
            train = {**dict.fromkeys(_BUDGETS), **train}
        if train.get("precision") == 32:
            train = {**train, "precision": "32"}
        changes["train"] = train
    return _merge(base, changes)


def _merge(base: Tree, changes: Tree) -> Tree:
    merged = dict(base)
    for key, value in changes.items():
        old = merged.get(key)
        # A part of another kind has other settings, so it starts afresh.
        if isinstance(old, dict) and isinstance(value, dict) and not _other_kind(old, value):
            value = _merge(old, value)
        merged[key] = value
    return merged


def _other_kind(old: Tree, new: Tree) -> bool:
    return "kind" in old and "kind" in new and old["kind"] != new["kind"]
