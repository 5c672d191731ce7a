"""Opens any model that a user can name, in any format, on this machine or on the hub."""

from __future__ import annotations

import os
from pathlib import Path

from svc.checkpoint.model_file import DamagedFile, ModelFile, StoredModel
from svc.checkpoint.runs import begun_runs, choose_folder
from svc.config import Config
from svc.errors import UserError, option
from svc.importers.base import ModelFiles, OpenOptions
from svc.importers.hub import fetch_model, hub_file
from svc.importers.registry import IMPORTERS, importer_for
from svc.importers.so_vits import checkpoints


def open_model(
    model: str | os.PathLike[str] | None,
    config: Path | None = None,
    trainable: bool = False,
    recipe: Config | None = None,
    info_only: bool = False,
) -> StoredModel:
    """Open a run, a model file, a hub name or a link. None means the only run under logs/.

    `config` is for a format that keeps its settings in a file of their own. `trainable` opens the model to start a
    training from: base weights are accepted, and discriminators are included. `recipe` is that training's config,
    which supplies the settings that another program's files lack. With `info_only` no network is built, and the
    tensors may be absent.
    """
    name = Path(model) if model else default_model(config)
    try:
        files = locate(name, trainable)
    except UserError as error:
        if trainable and (advice := importer_for(name).download_advice()):
            raise UserError(f"{error}\n{advice}") from None
        raise
    opened = importer_for(files.path).load(files, OpenOptions(config, trainable, recipe, info_only))
    if trainable and not opened.info.config.family.is_trainable:
        raise UserError(f"{opened.path} is an RVC voice, which svc cannot train further. Train a new voice instead.")
    opened.notes = [*files.notes, *opened.notes]
    if opened.info.config.family.expects_index and not opened.read_index:
        opened.notes.append(f"No index was found for {name}, so it has none unless {option('clusters')} gives one.")
    return opened


def locate(name: Path, trainable: bool = False) -> ModelFiles:
    """Find the files that a model's name means, and download them if they are on the hub."""
    for importer in IMPORTERS:
        name = importer.resolve(name)
    if file := hub_file(name):
        return fetch_model(file, trainable)
    return ModelFiles(name, importer_for(name).local_companions(name, trainable))


def default_model(config: Path | None = None) -> Path:
    """Find the only run under logs/, counting so-vits-svc-fork's logs/44k. Giving a `config` selects that one."""
    folders = {run.folder for run in begun_runs()}
    if checkpoints.generators(checkpoints.DEFAULT_FOLDER):
        folders.add(checkpoints.DEFAULT_FOLDER)
    if config and checkpoints.DEFAULT_FOLDER in folders:
        return checkpoints.DEFAULT_FOLDER
    return choose_folder(sorted(folders))


def stored_at(path: Path) -> ModelFile | None:
    """Open the model file that writing to `path` would replace, if there is one."""
    try:
        return ModelFile(path) if path.is_file() else None
    except DamagedFile:
        return None
