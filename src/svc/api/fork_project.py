"""`svc train` in a so-vits-svc-fork project."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Sequence

from svc.checkpoint.model_file import Speaker
from svc.checkpoint.runs import Run
from svc.errors import UserError
from svc.importers.opening import open_start
from svc.importers.so_vits import checkpoints, project
from svc.importers.so_vits.config_json import DEFAULT_PATH, ConfigJson
from svc.training.origin import Origin
from svc.training.setup import Setup, resolve


def project_config(data: Path | None, run: Path | None, source: str | None) -> Path | None:
    """The config.json that this call means, if it means one."""
    if source is not None and source.lower().endswith(".json"):
        if data is not None:
            raise UserError(f"{source} names its own file lists, so {data} would not be used. Leave out one of them.")
        return Path(source)
    if data is not None or source is not None:
        return None
    folder = run or checkpoints.DEFAULT_FOLDER
    latest, copy = Run(folder).latest(), folder / "config.json"  # where both programs keep a copy
    if latest is not None and latest.training is not None:
        stored = Path(latest.training["data"])
        if stored.suffix.lower() != ".json":
            return None
        if stored.is_file() and not (DEFAULT_PATH.is_file() and stored.parts[-3:] == DEFAULT_PATH.parts):
            if not Origin.stored_in(latest.training).shares_recordings_with(project.listed_corpus(ConfigJson(stored))):
                raise UserError(
                    f"{folder} was trained on other recordings than {stored} lists. To use them, give it with -c."
                )
            return stored
    return next((path for path in (DEFAULT_PATH, copy) if path.is_file()), None)


def require_no_models_in(run: Run) -> None:
    """A new run's checkpoints would hide them from `svc infer`."""
    if checkpoints.generators(run.folder):
        raise UserError(
            f"{run.folder} holds a so-vits-svc model. To continue it, give -c its config.json and no DATA. "
            "For a new voice, choose another -m."
        )


def project_setup(path: Path, folder: Path | None, settings: Sequence[str], init_from: str | None) -> Setup:
    """config.json is read on every call, so edits to it take effect as they do in the fork."""
    json, run = ConfigJson(path), Run(folder or checkpoints.DEFAULT_FOLDER)
    corpus, ours, notes = project.listed_corpus(json), run.latest(), list(json.notes)
    epoch, earlier = Origin.stored_in(ours.training).first_epoch if ours and ours.training else 0, None
    if ours is None and init_from is None and (found := checkpoints.generators(run.folder)):
        pairs = [number for number, generator in found.items() if number and checkpoints.partner(generator)]
        if pairs and not json.model.use_spectral_norm:
            earlier, epoch = checkpoints.open_pair(found[max(pairs)], json), checkpoints.read_epoch(found[max(pairs)])
            if max(found) > max(pairs):
                notes.append(f"{found[max(found)]} has no D beside it, so it is passed over.")
        else:
            init_from = str(found[max(found)])
        if epoch >= json.train.epochs and not any(setting.startswith("train.max_") for setting in settings):
            raise UserError(f"{path} asks for {json.train.epochs} epochs, and {epoch} are done. Raise train.epochs.")
    config = project.training_config(json, corpus, epoch)
    if isinstance(json.train.batch_size, str):
        notes.append(f"{path}: svc does not search for a batch size, and uses {config.train.batch_size}.")
    setup = resolve(path, run.folder, config, settings, init_from, open_start, earlier)
    speakers = [Speaker(name, None, None, None) for name in json.speaker_names()] if json.rows else []
    origin = replace(setup.origin, first_epoch=epoch)
    return replace(setup, origin=origin, corpus=corpus, speakers=speakers, notes=[*notes, *setup.notes])
