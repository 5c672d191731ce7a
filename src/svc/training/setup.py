"""Decides which run, recordings and settings a call to train means, before any work starts.

A run's settings are these layers, of which later ones win:

| | A new run | A resumed run |
|---|---|---|
| 1 | The config: a preset, or a file on top of one. With only a starting model, that model's | The run's config.yaml |
| 2 | | What was edited in the config since the last call |
| 3 | This call's settings and flags | This call's settings and flags |
| 4 | The starting model's shape: its audio, content and network settings | Nothing: a change of shape is refused |

sing-fast and tts take their shape from a base model. Where there is none to start from, sing-small and tts-vits stand
in for them: `_choose_base` decides that before any layer is applied.

A run that has no checkpoint yet is new, but takes layers 1 and 2 of a resumed one if its config.yaml was edited.
If that cannot be told, and the config says something else, the call is refused.
"""

from __future__ import annotations

import math
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Sequence

from svc.checkpoint.model_file import Speaker, StoredModel, VoiceInfo
from svc.checkpoint.runs import RUNS_FOLDER, Run, begun_runs, choose_folder
from svc.config import DEFAULT_PRESET, Config, apply_settings, load_config
from svc.config.bases import BASE_MODEL, Base, base_fitting, base_named_in, bases
from svc.config.load import (
    VITS_PRESET,
    BaseChoice,
    Source,
    Tree,
    check_config,
    preset_naming,
    read_source,
    read_tree,
    with_edits,
    with_settings,
)
from svc.config.parts import USUAL_VOICE
from svc.config.shape import RUN_SHAPE, VOICE_SHAPE, changes, listed_changes, shape_change
from svc.data.corpus import Corpus, find_corpus, voice_name
from svc.errors import UserError, option
from svc.features.encoders import load_encoder
from svc.importers.opening import open_model
from svc.training.fork_project import find_project, open_project, require_no_models_in
from svc.training.origin import FirstCall, Origin, is_project
from svc.training.piper_start import can_read, lacks_reader, usual_start
from svc.training.tasks import Start, task_for
from svc.utils import shell
from svc.utils.files import real_path
from svc.utils.text_files import read_text

DEFAULT_DATA = Path("dataset_raw")
# A run keeps these, whatever the preset's have become.
_KEPT_BY_RUNS = {"content": ("encoder", "layer"), "train": ("init_from",), "ipu": ("split_networks",)}


@dataclass(frozen=True)
class Request:
    """The arguments of the call. `config` is a preset's name or a file."""

    data: Path | None = None
    run: Path | None = None
    config: str | None = None
    settings: Tree = field(default_factory=dict)
    init_from: str | None = None

    def sets(self, key: str) -> bool:
        """Whether the settings hold that key of the `train` section."""
        return isinstance(train := self.settings.get("train"), dict) and key in train


@dataclass(frozen=True)
class Setup:
    run: Run
    data: Path
    origin: Origin
    config: Config
    notes: Sequence[str]
    resume: StoredModel | None = None
    start: Start | None = None  # of a new run
    new_time_budget: bool = True  # false when a resumed run should use up what is left of its old one
    first_call: FirstCall | None = None
    edited: bool = False  # whether a new run's settings come from its edited config.yaml
    named_encoder: str | None = None  # by the call, as opposed to a model file
    corpus: Corpus | None = None  # if it is not simply what `data` holds
    speakers: Sequence[Speaker] = ()  # whose numbers are already given out

    def earlier_voice(self) -> VoiceInfo | None:
        """The voice that training goes on from."""
        return self.resume.info if self.resume else self.start.voice() if self.start else None

    def write_config(self, config: Config) -> None:
        self.run.write_config(config)
        if self.first_call:
            unedited = None if self.edited else read_text(self.run.config)
            self.first_call.model_copy(update={"unedited": unedited}).write(self.run)


def resolve(request: Request) -> Setup:
    if (path := find_project(request.data, request.run, request.config)) is None:
        setup = _resolve_in(_choose_run(request), request, read_source(request.config) if request.config else None)
        if setup.resume is None:
            require_no_models_in(setup.run)
        return setup
    has_budget = request.sets("max_steps") or request.sets("max_minutes")
    project = open_project(path, request.run, request.init_from, has_budget)
    request = Request(path, project.run.folder, None, request.settings, project.init_from)
    setup = _resolve_in(project.run, request, Source(str(path), None, [project.config.model_dump()]), project.pair)
    setup.origin.first_epoch = project.epoch
    return replace(setup, notes=[*project.notes, *setup.notes], corpus=project.corpus, speakers=project.speakers)


def _choose_run(request: Request) -> Run:
    if request.run is not None:
        return Run(request.run)
    if request.data is None and not DEFAULT_DATA.exists() and (runs := begun_runs()):
        return Run(choose_folder([run.folder for run in runs], "run"))
    return Run(RUNS_FOLDER / voice_name(request.data or DEFAULT_DATA))


def _resolve_in(run: Run, request: Request, source: Source | None, imported: StoredModel | None = None) -> Setup:
    """`source` is the call's config, if it gives one. `imported` is resumed if the run has no checkpoint of its own."""
    latest = run.resume_point()
    if latest is None and run.config.exists() and not run.is_ours():
        raise UserError(f"{run.config} is not a run's, and would be replaced. Choose another {option('run')}.")
    resume = latest or imported
    setup = _resumed_run(run, resume, request, source) if resume else _new_run(run, request, source)
    named = (source or read_source(DEFAULT_PRESET)).tree(base_fitting(setup.config))
    return replace(setup, named_encoder=with_settings(named, request.settings).get("content", {}).get("encoder"))


def _resumed_run(run: Run, resume: StoredModel, request: Request, source: Source | None) -> Setup:
    if resume.training is None:
        advice = f"Start a new run with {option('init_from', str(resume.path))}."
        raise UserError(f"{resume.path} holds no training state. {advice}")
    stored, origin = resume.info.config, Origin.model_validate(resume.training)
    own = read_tree(run.config, stored.model_dump()) if run.config.exists() else stored.model_dump()
    given = origin.source
    if source:
        first = origin.source or own
        kept = {section: {key: first[section].get(key) for key in keys} for section, keys in _KEPT_BY_RUNS.items()}
        given = source.tree(_base_of(resume.info) if kept["train"]["init_from"] else None, kept)
    named = [str(run.config), request.config, "this call's settings" * bool(request.settings)]
    config = with_edits(own, origin.source or {}, given or {}, request.settings, " with ".join(filter(None, named)))

    data = request.data or Path(origin.data)
    is_comparable = data.exists() and not is_project(data) and config.model.prior.kind == stored.model.prior.kind
    if is_comparable and not (request.data and request.run):
        _require_same_recordings(run, origin, data, config)
    config = task_for(config).fitted_to(data)
    if change := shape_change(stored, config, RUN_SHAPE):
        advice = f"Leave it as it was, or start a new run with another {option('run')}."
        raise UserError(f"{change}, but {run.folder} was trained with {change.old}. {advice}")

    if (config.train.max_steps or math.inf) <= resume.state().first_step:
        # That budget had run out before the newest recordings came, so the same command goes on with theirs.
        config = apply_settings(config, {"train": stored.train.model_dump(include={"max_steps", "max_minutes"})})

    notes = [f"{run.folder} has already started, so {option('init_from')} is not used again."] * bool(request.init_from)
    notes += [*resume.notes, *(listed_changes("Changed since the last call:", stored, config) if origin.source else [])]
    new_time_budget = request.sets("max_minutes") or config.train.max_minutes != stored.train.max_minutes
    origin = origin.model_copy(update={"data": str(real_path(data)), "source": given})
    return Setup(run, data, origin, config, notes, resume=resume, new_time_budget=new_time_budget)


def _require_same_recordings(run: Run, origin: Origin, data: Path, config: Config) -> None:
    elsewhere = os.path.exists(origin.data) and real_path(data) != real_path(Path(origin.data))
    if elsewhere or not origin.shares_recordings_with(task_for(config).find_corpus(data)):
        raise UserError(
            f"{run.folder} was trained on other recordings than those in {data}. Name a new run with {option('run')}, "
            f"or go on with these: `svc train {shell.quote(data)}` with {option('run', str(run.folder))}"
        )


def _new_run(run: Run, request: Request, source: Source | None) -> Setup:
    data, first = request.data or DEFAULT_DATA, FirstCall.of(run)
    edited = first.is_edited(run)
    init_from = request.init_from or (first.init_from if edited else None)

    # Layers 1 to 3.
    model, given, reason = None, first.source, ""
    notes: list[str] = []
    last_notes: list[str] = []
    has_own_recipe = init_from not in (None, "none", BASE_MODEL, next(iter(bases())))  # the preset is the newest base's
    if source is None and has_own_recipe and not edited:
        model, notes = _open_start(str(init_from), None, request, data)
        task = task_for(model.info.config)
        recipe = task.recipe_of(model, request.settings)
        given = read_source(task.preset).tree(_base_of(model.info))  # so that naming its preset later changes nothing
    else:
        if source or not edited:
            source = source or read_source(DEFAULT_PRESET)
            choice = _choose_base(source, request, init_from, data)
            given, last_notes = source.tree(choice.base), source.notes(choice)
            reason = "" if init_from else choice.reason
        if edited:
            recipe, notes = _edited_recipe(run, first, given, request)
        else:
            assert source is not None
            recipe = source.config(choice.base, request.settings)
        if not init_from and (misfit := _why_not_inherited(task_for(recipe).fitted_to(data))):
            recipe, reason = apply_settings(recipe, {"train.init_from": None}), misfit
        if (name := init_from or _named_start(recipe)) not in (None, "none"):
            model, more_notes = _open_start(str(name), recipe, request, data)
            notes += more_notes

    # Layer 4.
    start = task_for(recipe).start_from(model) if model else task_for(recipe).start_from_nothing(data, reason)
    if model and task_for(start.config).fitted_to(data) != start.config:
        advice = f"Drop {option('init_from')}."
        raise UserError(f"{model.path} reads espeak-ng's phonemes, which the shards do not hold. {advice}")

    if init_from and os.path.exists(init_from):
        init_from = str(real_path(Path(init_from)))
    origin, call = Origin(data=str(real_path(data)), source=given), FirstCall(source=given, init_from=init_from)
    notes += [*start.notes, *last_notes]
    return Setup(run, data, origin, start.config, notes, start=start, first_call=call, edited=edited)


def _choose_base(source: Source, request: Request, init_from: str | None, data: Path) -> BaseChoice:
    """Decide which base model gives a new run its shape. That takes more than the settings alone can tell."""
    choice = BaseChoice(None) if init_from == "none" else source.choose_base(request.settings)
    if choice.base is None:
        return choice
    recipe = source.config(choice.base, request.settings)
    if not init_from and (misfit := _why_not_inherited(task_for(recipe).fitted_to(data))):
        return BaseChoice(None, misfit)
    if not init_from and lacks_reader(recipe):
        return BaseChoice(None, f"svc knows no open reader for {recipe.text.spoken}")
    model, _ = _open_start(init_from or str(_named_start(recipe)), recipe, request, data)
    if recipe.reader and can_read(model, recipe):
        return choice
    if base := base_fitting(model.info.config, bases().get(model.info.base)):
        return source.choose_base(request.settings, only=base)
    return BaseChoice(None, f"{model.path.name} does not have the base model's shape")


def _base_of(voice: VoiceInfo) -> Base | None:
    return bases().get(voice.base) or base_fitting(voice.config)


def _named_start(recipe: Config) -> str | None:
    return base.name if (base := base_named_in(recipe)) else recipe.train.init_from


def _open_start(name: str, recipe: Config | None, request: Request, data: Path) -> tuple[StoredModel, list[str]]:
    """Open the model to start from. Also returns notes."""
    notes: list[str] = []
    if name == USUAL_VOICE:
        name, *notes = usual_start(recipe or load_config(VITS_PRESET, request.settings))
    # Look for the recordings first, since a mistyped folder would waste a download.
    if recipe and not is_project(data):
        task_for(recipe).find_corpus(data)
    elif not data.exists():
        find_corpus(data)
    return open_model(name, trainable=True, recipe=recipe), notes


def _edited_recipe(run: Run, first: FirstCall, given: Tree | None, request: Request) -> tuple[Config, list[str]]:
    """The run's config.yaml, with what this call changes since the `first`. Also returns notes on that."""
    own = read_tree(run.config, first.source)
    recipe = with_edits(own, first.source or given or {}, given or {}, request.settings, str(run.config))
    is_unknown = first.source is None  # as when the run's checkpoints were deleted
    if is_unknown and request.config and (changed := changes(load_config(request.config, request.settings), recipe)):
        raise UserError(
            f"{run.config} differs from {request.config}: its {changed[0]}. Delete that file to start "
            f"afresh, or leave out {option('config')} to use it."
        )
    notes = [f"Using the settings in {run.config}. To start without them, delete that file."]
    with suppress(UserError):  # the call may mend what is wrong with it
        notes += listed_changes("This call changes them:", check_config(own, ""), recipe)
    return recipe, notes


def _why_not_inherited(recipe: Config) -> str:
    """Say why a preset's starting model cannot be used, if the config has changed the preset's shape."""
    if base := base_named_in(recipe):
        encoder, theirs = recipe.content.encoder, base.config.content.encoder
        if (misfit := base.misfit(recipe)) or encoder == theirs:
            return misfit
        is_a_copy = load_encoder(recipe.content).fingerprint == base.encoder_fingerprint
        return "" if is_a_copy else f"{encoder} is not the base model's content encoder, {theirs}"
    start = recipe.train.init_from
    if start is None or recipe.family.loads_in_parts or (preset := preset_naming(start)) is None:
        return ""
    decoder = recipe.model.decoder.with_guide_of(preset.model.decoder)  # which is added, and so may be left out
    change = shape_change(preset, apply_settings(recipe, {"model.decoder": decoder.model_dump()}), VOICE_SHAPE)
    return f"{change}, but the preset's starting model has {change.old}" if change else ""
