"""Decides which run, data and settings a call to `svc train` means, before any work starts."""

from __future__ import annotations

import os
import shlex
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Callable, Iterator, Optional, Sequence

from svc.checkpoint.model_file import ImportedModel, Speaker, StoredModel
from svc.checkpoint.runs import RUNS_FOLDER, Run, find_model, only_run, trained_runs
from svc.config import DEFAULT_PRESET, Config, apply_settings, load_config
from svc.config.load import check_config, read_tree, with_edits, with_settings, without_local_paths
from svc.data.corpus import Corpus, find_corpus, folder_name
from svc.data.speech_corpus import find_data, fit_to_data
from svc.errors import UserError
from svc.training.first_call import FirstCall
from svc.training.origin import Origin
from svc.utils.files import real_path

DEFAULT_DATA = Path("dataset_raw")

# What weights depend on. An encoder may move, so it is compared by its fingerprint instead of its name.
_SIGNAL_KEYS = ("analysis.convention", "content.centring", "audio.sample_rate", "audio.hop")
_VOICE_KEYS = (*_SIGNAL_KEYS, "audio.", "content.layer", "content.projection", "text.symbols", "model.")
_RUN_KEYS = (*_VOICE_KEYS, "text.", "discriminator.")
_OF_THE_CALL = ("max_minutes", "max_steps", "accelerator", "devices", "num_nodes", "precision", "compile")

OpenStart = Callable[[str, Optional[Config]], StoredModel]


@dataclass(frozen=True)
class Setup:
    run: Run
    data: Path
    origin: Origin
    config: Config
    resume: StoredModel | None
    init_from: StoredModel | None
    new_time_budget: bool  # false when a resumed run should use up what is left of its old one
    notes: Sequence[str] = ()
    corpus: Corpus | None = None  # if it is not simply what `data` holds
    speakers: Sequence[Speaker] = ()  # whose numbers are already given out
    reset_optimizer: bool = False
    first_call: FirstCall | None = None  # for a new run
    edited: bool = False  # whether a new run's settings come from its edited config.yaml
    asked_encoder: str | None = None  # the one that this call names, as opposed to a model file


def resolve(
    data: Path | None,
    run_folder: Path | None,
    source: str | Config | None,
    settings: Sequence[str],
    init_from: str | Path | None,
    open_start: OpenStart = lambda name, _: find_model(Path(name)),
    earlier: StoredModel | None = None,
) -> Setup:
    """`source` is `-c`, `settings` are `KEY=VALUE`, and the first five are as on the command line.

    `open_start` opens the model that a new run starts from, given the run's config if one was chosen.
    `earlier` is resumed if the run has no checkpoint of its own.
    """
    if run_folder is not None:
        run = Run(run_folder)
    elif data is None and not DEFAULT_DATA.exists() and trained_runs():
        run = only_run()
    else:
        run = Run(RUNS_FOLDER / folder_name(data or DEFAULT_DATA))
    latest = run.latest()
    if latest is None and run.config.exists() and not run.is_ours():
        raise UserError(f"{run.config} was not written by svc train, and would be replaced. Choose another -m.")
    resume = latest or earlier
    if resume is None:
        setup = _unsaved_run(run, data or DEFAULT_DATA, source, settings, init_from, open_start)
    else:
        setup = _resumed_run(run, resume, data, source, settings, insisted=None not in (data, run_folder))
    asked = with_settings(read_tree(source or DEFAULT_PRESET), settings).get("content", {}).get("encoder")
    return replace(setup, asked_encoder=asked)


def _unsaved_run(
    run: Run,
    data: Path,
    source: str | Config | None,
    settings: Sequence[str],
    init_from: str | Path | None,
    open_start: OpenStart,
) -> Setup:
    """An earlier call may have ended before its first checkpoint. If its config.yaml was edited since, that stands."""
    first = FirstCall.of(run)
    if edited := first.is_edited(run):
        given = first.source if source is None else read_tree(source)
        init_from, own = init_from or first.init_from, read_tree(run.config, first.source)
        config = with_edits(own, first.source or given or {}, given or {}, settings, str(run.config))
        setup = _new_run(run, data, config, [], init_from, open_start)
        note = f"Using the settings in {run.config}. To start without them, delete that file."
        with suppress(UserError):  # the flags may mend what is wrong with it
            if changed := _differences(check_config(own, ""), config):
                note += f" This call changes them: {', '.join(changed)}."
        setup = replace(setup, origin=replace(setup.origin, source=given), notes=[note, *setup.notes])
    else:
        setup = _new_run(run, data, source, settings, init_from, open_start)
    start = str(real_path(Path(init_from)) if os.path.exists(init_from) else init_from) if init_from else None
    call = FirstCall(source=setup.origin.source, init_from=start)
    return replace(setup, first_call=call, edited=edited)


def _resumed_run(
    run: Run,
    resume: StoredModel,
    data: Path | None,
    source: str | Config | None,
    settings: Sequence[str],
    insisted: bool,
) -> Setup:
    """The run's own settings stand, except where `source` was edited since the last call, or a flag differs."""
    if resume.training is None:
        raise UserError(f"{resume.path} holds no training state. Start a new run with --init-from {resume.path}.")
    stored, origin = resume.info.config, Origin.stored_in(resume.training)
    data, before = data or Path(origin.data), Path(origin.data)
    own = read_tree(run.config if run.config.exists() else stored, stored.model_dump())
    # A run keeps its encoder, whatever the preset's has become.
    encoder = {key: (origin.source or own)["content"][key] for key in ("encoder", "layer")}
    given = origin.source if source is None else read_tree(source, {"content": encoder})
    named = [str(run.config), *([source] if isinstance(source, str) else []), *(["the flags"] if settings else [])]
    config = with_edits(own, origin.source or {}, given or {}, settings, " with ".join(named))
    elsewhere = before.exists() and real_path(data) != real_path(before)
    same_task = config.model.prior.kind == stored.model.prior.kind
    if (
        not insisted
        and data.is_dir()
        and same_task
        and (elsewhere or not origin.shares_recordings_with(find_data(data, config)))
    ):
        raise UserError(
            f"{run.folder} was trained on other recordings than those in {data}. Name a new run with -m, "
            f"or go on with these: svc train {shlex.quote(str(data))} -m {shlex.quote(str(run.folder))}"
        )
    config = fit_to_data(config, data)
    _require_same(stored, config, _RUN_KEYS, run.folder, "Leave it as it was, or start a new run with another -m.")
    asked = any(setting.partition("=")[0].strip() == "train.max_minutes" for setting in settings)
    new_time_budget = asked or config.train.max_minutes != stored.train.max_minutes
    changed = _differences(stored, config) if origin.source else []
    notes = [*resume.notes, *([f"Changed since the last call: {', '.join(changed)}."] if changed else [])]
    origin = replace(origin, data=str(real_path(data)), source=given)
    return Setup(run, data, origin, config, resume, None, new_time_budget, notes)


def _configured(source: str | Path | Config, settings: Sequence[str]) -> Config:
    return apply_settings(source, settings) if isinstance(source, Config) else load_config(source, settings)


def _new_run(
    run: Run,
    data: Path,
    source: str | Config | None,
    settings: Sequence[str],
    init_from: str | Path | None,
    open_start: OpenStart,
) -> Setup:
    inherits = source is None and init_from not in (None, "none")
    chosen = None if inherits else _configured(source or DEFAULT_PRESET, settings)
    name = init_from if chosen is None else init_from or chosen.train.init_from
    origin = Origin(str(real_path(data)), read_tree(source or DEFAULT_PRESET))
    if chosen is not None and name in (None, "none"):
        config = fit_to_data(chosen, data)
        notes = [f"To fit the shards, {change}." for change in _differences(chosen, config)]
        return Setup(run, data, origin, config, None, None, True, notes)
    # Before a download, which a mistyped folder would waste.
    if chosen is not None and not isinstance(source, Config):
        find_data(data, chosen)
    elif not data.is_dir() and chosen is None:
        find_corpus(data)
    start = open_start(str(name), chosen)
    theirs = start.info.config
    if chosen is None and theirs.reads_text:  # so that naming this preset later changes nothing
        origin = replace(origin, source=read_tree(_nearest_preset(theirs)))
    if chosen is None and theirs.searches_alignment and isinstance(start, ImportedModel):
        chosen = load_config("tts", settings)  # Piper's files say nothing about training
    elif chosen is None:
        # The model's own shape and losses, but not the budget or the device of the run that made it.
        fresh = load_config(_nearest_preset(theirs)).train
        kept = {key: getattr(fresh, key) for key in _OF_THE_CALL}
        own = without_local_paths(theirs)
        chosen = apply_settings(own.model_copy(update={"train": own.train.model_copy(update=kept)}), settings)
    config = _fitted_to(start, chosen, data)
    changed = _differences(chosen, config)
    notes = [f"To fit {start.path.name}, {' and '.join(changed)}."] if changed else []
    return Setup(run, data, origin, config, None, start, True, [*start.notes, *notes])


def _fitted_to(start: StoredModel, chosen: Config, data: Path) -> Config:
    """`chosen` with what it must take from the model that it starts from; an error if they cannot agree."""
    theirs = start.info.config
    config = _with_widths_of(theirs, chosen)
    if theirs.reads_text and theirs.model.prior.kind == chosen.model.prior.kind:
        config = _with_shape_of(theirs, chosen)
        if fit_to_data(config, data) != config:
            raise UserError(f"{start.path} reads espeak-ng's phonemes, which the shards do not hold. Drop --init-from.")
    elif theirs.reads_text or chosen.reads_text:
        raise UserError(
            f"{start.path} has a prior of kind {theirs.model.prior.kind}, but this config's is "
            f"{chosen.model.prior.kind}. Use -c {_nearest_preset(theirs)}, or drop --init-from."
        )
    elif theirs.analysis.convention == "so-vits":  # base weights, of which `take_weights` uses the parts that fit
        _require_same(theirs, chosen, _SIGNAL_KEYS, start.path, "Leave out -c, or build on the sing-44k preset.")
    else:
        _require_same(theirs, chosen, _VOICE_KEYS, start.path, "Leave it as it was, or drop --init-from.")
    return config


def _nearest_preset(config: Config) -> str:
    if config.reads_text:
        return "tts" if config.searches_alignment else "tts-aligned"
    return "sing-44k" if config.analysis.convention == "so-vits" else DEFAULT_PRESET


def _with_shape_of(theirs: Config, config: Config) -> Config:
    """A text voice brings its own networks and symbols. It may be taught another language, and be guided."""
    ours, tree = config.model_dump(), theirs.model_dump(include={"audio", "model", "text"})
    tree["text"]["language"] = config.text.language or theirs.text.language
    tree["model"]["prior"]["dropout"] = ours["model"]["prior"]["dropout"]
    if tree["model"]["decoder"].get("harmonics") is False:
        tree["model"]["decoder"]["guided"] |= ours["model"]["decoder"].get("guided", False)
    return check_config({**ours, **tree}, "the settings, with the shape of the voice to start from")


def _with_widths_of(theirs: Config, config: Config) -> Config:
    """so-vits-svc's weights come with either of two speaker and content widths, which presets cannot know."""
    if theirs.analysis.convention != "so-vits":
        return config
    changes = [f"model.speaker_channels={theirs.model.speaker_channels}"]
    if theirs.content.projection != config.content.projection:
        changes += [f"content.layer={theirs.content.layer}", f"content.projection={theirs.content.projection}"]
    return apply_settings(config, changes)


def _require_same(old: Config, new: Config, prefixes: tuple[str, ...], where: Path, advice: str) -> None:
    for key, before, value in _changes(old, new):
        if key.startswith(prefixes) and not key.endswith(".dropout"):
            raise UserError(f"{key} is {value}, but {where} was trained with {before}. {advice}")


def _differences(old: Config, new: Config) -> list[str]:
    return [f"{key} is {'null' if value is None else value}" for key, _, value in _changes(old, new)]


def _changes(old: Config, new: Config) -> list[tuple[str, Any, Any]]:
    """Each key of `new` that differs, with its old and its new value."""
    before = dict(_flatten(old.model_dump()))
    return [(key, before.get(key), value) for key, value in _flatten(new.model_dump()) if value != before.get(key)]


def _flatten(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
