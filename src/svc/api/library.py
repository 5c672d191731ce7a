"""The voices under logs/: listing, adding, renaming and removing them."""

from __future__ import annotations

import errno
import os
import re
import shutil
import unicodedata
from pathlib import Path

from svc.api.arguments import PathLike
from svc.api.export import export
from svc.checkpoint.runs import RUNS_FOLDER, Run, begun_runs
from svc.errors import UserError
from svc.importers.so_vits import checkpoints
from svc.utils.progress import Cancel, OnProgress

_SUFFIX = ".safetensors"
_LONGEST_NAME = 60
_DEVICES = re.compile(r"(?i)con|prn|aux|nul|com\d|lpt\d")  # which Windows keeps for itself


def list_voices() -> list[Path]:
    """Everything under logs/ that `load_voice` opens, the newest first."""
    changed = {run.folder: run.newest() or run.folder for run in begun_runs() if run.is_trained()}
    if checkpoints.generators(checkpoints.DEFAULT_FOLDER):
        changed.setdefault(checkpoints.DEFAULT_FOLDER, checkpoints.DEFAULT_FOLDER)
    changed.update({path: path for path in RUNS_FOLDER.glob(f"[!.]*{_SUFFIX}") if path.is_file()})
    return sorted(changed, key=lambda path: os.path.getmtime(changed[path]), reverse=True)


def name_of(voice: Path) -> str:
    return voice.stem if voice.suffix == _SUFFIX and not voice.is_dir() else voice.name


def new_run(name: str, renamed: Path | None = None) -> Path:
    """The place under logs/ for a new voice. A name that could lead anywhere else, or is in use, is refused.

    The voice that is being `renamed` does not count as using its name.
    """
    name = unicodedata.normalize("NFC", name.strip())
    is_plain = all(each in " _-" or unicodedata.category(each)[0] in "LMN" for each in name)
    if not (name[:1].isalnum() and is_plain and len(name) <= _LONGEST_NAME) or _DEVICES.fullmatch(name):
        raise UserError(
            f"{name[:_LONGEST_NAME]!r} cannot name a voice. Use up to {_LONGEST_NAME} letters, digits, spaces, _ and -."
        )
    taken = {path.name.casefold() for path in RUNS_FOLDER.glob("*") if path != renamed}
    if taken & {name.casefold(), name.casefold() + _SUFFIX}:
        raise UserError(f"There is a voice called {name} already. Choose another name.")
    return RUNS_FOLDER / name


def import_voice(
    model: PathLike, name: str, *, config: PathLike | None = None, progress: OnProgress = None, cancel: Cancel = None
) -> Path:
    """Copy any model that `load_voice` opens to logs/NAME.safetensors, and return that path."""
    return export(model, f"{new_run(name)}{_SUFFIX}", config=config, progress=progress, cancel=cancel).files[0]


def rename_voice(voice: Path, name: str) -> Path:
    """Give one of `list_voices` another name, and return its new path."""
    if voice.is_dir() and not Run(voice).is_trained():
        raise UserError(f"{voice} is so-vits-svc's folder, which is found by its name. Export it, and import the copy.")
    target = Path(f"{new_run(name, voice)}{_SUFFIX * voice.is_file()}")
    move_voice(voice, target)
    return target


def move_voice(voice: Path, target: Path) -> None:
    """Move a run or a model file to a free place, unless it is being trained."""
    if Run(voice).is_claimed():
        raise UserError(f"{voice} is being trained. Stop that first.")
    move_whole(voice, target)


def move_whole(path: Path, target: Path) -> None:
    """Move a file or a folder. Where Windows refuses that for an open file, `shutil.move` would delete the rest."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        path.rename(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise UserError(f"Cannot move {path}: {error.strerror}. Close any program that has it open.") from None
        shutil.move(os.fspath(path), target)


def newest_sample(run: Path) -> Path | None:
    """What training last generated from a held-out clip."""
    return min(Run(run).samples.glob("*-converted.wav"), default=None)
