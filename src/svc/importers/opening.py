"""Opens whichever kind of model a user names: ours, so-vits-svc's or Piper's."""

from __future__ import annotations

from pathlib import Path

from svc.checkpoint.model_file import DamagedFile, ModelFile, StoredModel
from svc.checkpoint.runs import Run, choose_folder, find_model, trained_runs
from svc.config import Config
from svc.errors import UserError
from svc.exporters import onnx_file
from svc.importers.hub import VoiceFiles, fetch_voice
from svc.importers.kinds import require_kind
from svc.importers.piper import voices as piper
from svc.importers.so_vits import checkpoints
from svc.importers.so_vits.pickles import PICKLE_SUFFIXES


def generator_file(model: Path) -> Path | None:
    """The so-vits-svc file that `model` means, if any. In a folder, our checkpoints come first."""
    if model.suffix.lower() in PICKLE_SUFFIXES and not model.is_dir():
        return model
    found = {} if Run(model).is_trained() else checkpoints.generators(model)
    return found[max(found)] if found else None


def default_model(config: Path | None = None, option: str = "-m") -> Path:
    """The only run under logs/, the fork's logs/44k included. A `config` means that one."""
    folders, forks = {run.folder for run in trained_runs()}, checkpoints.DEFAULT_FOLDER
    if checkpoints.generators(forks):
        folders.add(forks)
    return forks if config and forks in folders else choose_folder(sorted(folders), option)


def locate(model: Path, trainable: bool = False) -> VoiceFiles:
    """The files that any name of a model means, downloaded if need be. `trainable` also downloads a G file's D."""
    files = fetch_voice(model, trainable)
    if files is None and (path := generator_file(model)):
        files = VoiceFiles(path, checkpoints.find_config(path), checkpoints.partner(path))
    files = files or VoiceFiles(piper.local_voice(model) or model)
    require_kind(Run(files.path).newest() or files.path, "model")
    return files


def open_model(model: Path | None, config: Path | None = None, trainable: bool = False) -> StoredModel:
    """What `-m` names. `trainable` opens it as `--init-from` would."""
    return _open(locate(model or default_model(config), trainable), config, None, trainable)


def open_start(name: str, target: Config | None) -> StoredModel:
    """What `--init-from` or `train.init_from` names."""
    try:
        files = locate(Path(name), trainable=True)
    except UserError as error:
        if Path(name).exists() or not name.endswith(PICKLE_SUFFIXES):
            raise
        raise UserError(
            f"{error}\nTo start from these weights, get the G and D files another way, put them in one folder and "
            "give --init-from the G file. To start from nothing, which takes far longer, give --init-from none."
        ) from None
    return _open(files, None, target, trainable=True)


def _open(files: VoiceFiles, config: Path | None, target: Config | None, trainable: bool) -> StoredModel:
    path, settings = files.path, config or files.settings
    opened: StoredModel
    if onnx_file.is_ours(path) and piper.local_voice(path):
        opened = onnx_file.open_onnx(path)
        opened.notes = [f"Using {path}, with the settings in it instead of {config}."] if config else []
    elif piper.local_voice(path):
        opened = piper.open_voice(path, target, settings)
    elif not generator_file(path):
        opened = _open_ours(path, config, trainable)
    elif trainable:
        opened = checkpoints.open_start(
            path, files.discriminator, target, settings, "user" if config else "hub" if files.on_hub else "disk"
        )
    elif settings is None and files.on_hub:
        raise UserError("\n".join([*files.notes, f"{files.on_hub} came with no config.json. Give its config with -c."]))
    else:
        opened = checkpoints.open_voice(path, settings)
    chosen = [f"Using {files.settings} as the config."] if config is None and _is_elsewhere(files) else []
    opened.notes = [*files.notes, *chosen, *opened.notes]
    return opened


def _is_elsewhere(files: VoiceFiles) -> bool:
    """Whether a voice from the hub has its config in another folder, where it might be another voice's."""
    return bool(files.on_hub and files.settings and files.settings.parent != files.path.parent)


def _open_ours(model: Path, config: Path | None, trainable: bool) -> StoredModel:
    found = find_model(model)
    if config is not None and found.info.config.analysis.convention != "so-vits":
        raise UserError(f"{found.path} holds its own settings; -c is for a so-vits-svc model. Leave it out.")
    if config is not None and not config.is_file():
        raise UserError(f"{config} does not exist. Leave out -c, since {found.path} holds its own settings.")
    if config is not None or (checkpoints.generators(model) and not trainable):
        found.notes = [f"Using {found.path}, with the settings in it. For a G_*.pth, give the file with -m."]
    return found


def stored_at(path: Path) -> ModelFile | None:
    """The model file that writing to `path` would replace."""
    try:
        return ModelFile(path) if path.is_file() else None
    except DamagedFile:
        return None
