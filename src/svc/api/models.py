"""Opens whichever kind of model a user names: ours, so-vits-svc's or Piper's."""

from __future__ import annotations

from pathlib import Path

from svc.api.hub_voices import fetch_voice
from svc.compat.piper import voices as piper
from svc.compat.so_vits import checkpoints
from svc.config import Config
from svc.errors import UserError
from svc.features.hub import HubFile
from svc.inference.exporting import onnx_file
from svc.runs import Run, choose_folder, find_model, trained_runs
from svc.voice import DamagedFile, Model, ModelFile

_PICKLES = (".pth", ".pt")


def generator_file(model: Path) -> Path | None:
    """The so-vits-svc file that `model` means, if any. In a folder, our checkpoints come first."""
    if model.suffix.lower() in _PICKLES and not model.is_dir():
        return model
    found = {} if Run(model).is_trained() else checkpoints.generators(model)
    return found[max(found)] if found else None


def default_model(config: Path | None = None, option: str = "-m") -> Path:
    """The only run under logs/, the fork's logs/44k included. A `config` means that one."""
    folders, forks = {run.folder for run in trained_runs()}, checkpoints.DEFAULT_FOLDER
    if checkpoints.generators(forks):
        folders.add(forks)
    return forks if config and forks in folders else choose_folder(sorted(folders), option)


def open_model(model: Path | None, config: Path | None = None) -> Model:
    model = model or default_model(config)
    model = fetch_voice(model) or model
    if path := piper.find_voice(model):
        return _open_onnx(path, card_path=config)
    if path := generator_file(model):
        return checkpoints.open_voice(path, config)
    found = find_model(model)
    if config is not None and found.info.config.analysis.convention != "so-vits":
        raise UserError(f"{found.path} holds its own settings; -c is for a so-vits-svc model. Leave it out.")
    if config is not None and not config.is_file():
        raise UserError(f"{config} does not exist. Leave out -c, since {found.path} holds its own settings.")
    if config is not None or checkpoints.generators(model):
        found.notes = [f"Using {found.path}, with the settings in it. For a G_*.pth, give the file with -m."]
    return found


def _open_onnx(path: Path, target: Config | None = None, card_path: Path | None = None) -> Model:
    if not onnx_file.is_ours(path):
        return piper.open_voice(path, target, card_path)
    opened = onnx_file.open_onnx(path)
    if card_path is not None:
        opened.notes = [f"Using {path}, with the settings in it instead of {card_path}."]
    return opened


def stored_at(path: Path) -> ModelFile | None:
    """The model file that writing to `path` would replace."""
    try:
        return ModelFile(path) if path.is_file() else None
    except DamagedFile:
        return None


def open_start(name: str, target: Config | None) -> Model:
    """What `--init-from` or `train.init_from` names: a path, or else a file on the hub."""
    hub_file = None if Path(name).exists() else HubFile.parse(name)
    if hub_file is not None and hub_file.name.endswith(".onnx"):
        return _open_onnx(piper.download(hub_file), target)
    if hub_file is None and (onnx := piper.find_voice(Path(name))):
        return _open_onnx(onnx, target)
    if hub_file is None:
        path = generator_file(Path(name))
        return checkpoints.open_start(path, target) if path else find_model(Path(name))
    try:
        if hub_file.name.endswith(_PICKLES):
            return checkpoints.open_start(hub_file, target)
        return find_model(hub_file.download())
    except UserError as error:
        raise UserError(
            f"{error}\nTo start from these weights, get the G and D files another way, put them in one folder and "
            "give --init-from the G file. To start from nothing, which takes far longer, give --init-from none."
        ) from None
