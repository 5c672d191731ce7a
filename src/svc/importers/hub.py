"""Downloads a model from the Hugging Face hub, with the files that its importer asks for."""

from __future__ import annotations

import re
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import Callable

from svc.checkpoint.runs import RUNS_FOLDER
from svc.errors import UserError
from svc.importers.base import ModelFiles
from svc.importers.registry import IMPORTERS, importer_for
from svc.utils.hub import REPOSITORY_NAME, HubError, HubFile, NoSuchFile, repository_files

_MOST_LISTED = 10


def hub_file(name: Path) -> HubFile | None:
    """Parse a link, `owner/repository/file` or `owner/repository`, for which the file's name is empty.

    A path that exists, or whose first folder does, is never a hub name.
    """
    if len(name.parts) < 2 or Path(name.parts[0]).exists() or Path(name.parts[0]) == RUNS_FOLDER:
        return None
    suffixes = {suffix for importer in IMPORTERS for suffix in importer.suffixes}
    text = re.sub(r"^(https?):/+", r"\1://", name.as_posix())  # a Path has dropped the second slash
    if match := re.fullmatch(rf"(?:https://huggingface\.co/)?({REPOSITORY_NAME})(?:/tree/main)?", text):
        return None if name.suffix in {*suffixes, ".json"} else HubFile(match[1], "")
    if "://" in text:
        return HubFile.from_link(text)
    match = re.fullmatch(rf"({REPOSITORY_NAME})/(.+)", text)
    return HubFile(match[1], match[2]) if match and name.suffix in suffixes else None


def fetch_model(file: HubFile, trainable: bool) -> ModelFiles:
    """Download a model. If the hub cannot supply it, use the copy that was downloaded last."""
    from huggingface_hub import constants

    cached = _cached_models(file, trainable)
    if cached and constants.HF_HUB_OFFLINE:  # the user asked for the copy, so there is nothing to say
        return cached[_only(file.repository, list(cached))]
    try:
        if cached:
            file._replace(name=next(iter(cached))).require_answer()
        return _download(file, trainable)
    except HubError as error:
        if not cached:
            raise UserError(str(error) if file.name else f"{file.repository} does not exist here. {error}") from None
        note = f"{str(error).splitlines()[0]} Using the copy that was downloaded before."
        return cached[_only(file.repository, list(cached))]._replace(notes=[note])


def _models_among(names: list[str]) -> list[str]:
    importers = sorted(IMPORTERS, key=lambda importer: not importer.is_shown_by(names))
    return next(filter(None, (importer.models_among(names) for importer in importers)), [])


def _only(repository: str, models: list[str]) -> str:
    if not models:
        *others, last = dict.fromkeys(importer.suffixes[0] for importer in IMPORTERS)
        raise UserError(
            f"{repository} holds no {', '.join(others)} or {last} file. Give a repository with a voice in it."
        )
    if len(models) > 1:
        listed = [f"{repository}/{name}" for name in models[:_MOST_LISTED]]
        raise UserError("\n  ".join([f"{repository} holds {len(models)} voices. Choose one, such as:", *listed]))
    return models[0]


def _download(file: HubFile, trainable: bool) -> ModelFiles:
    def optional(name: str) -> Path | None:
        try:
            return file._replace(name=name).download()
        except NoSuchFile:
            return None

    listing = lru_cache(maxsize=1)(partial(repository_files, file.repository, file.is_dataset, file.revision))
    file = file._replace(name=file.name or _only(file.repository, _models_among(listing())))
    for importer in IMPORTERS:
        if file.name.endswith(importer.suffixes):
            importer.before_download(file)
    return _with_companions(file, file.download(), optional, listing, trainable)


def _cached_models(file: HubFile, trainable: bool) -> dict[str, ModelFiles]:
    """Find the models that `file` can mean in the last download, by name."""
    snapshots = []
    for folder in file.snapshots():
        held = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}
        names = [name for name in ([file.name] if file.name else _models_among(list(held))) if name in held]
        snapshots.append(
            {
                n: _with_companions(file._replace(name=n), held[n], held.get, partial(list, held), trainable)
                for n in names
            }
        )
    # A refresh that was cut short leaves weights without their config.
    return max(filter(None, snapshots), key=lambda models: all(map(_has_config, models.values())), default={})


def _has_config(files: ModelFiles) -> bool:
    roles = importer_for(files.path).companion_names(PurePosixPath(files.path.name), False)
    return "config" in files.companions or "config" not in roles


def _with_companions(
    file: HubFile, path: Path, get: Callable[[str], Path | None], listing: Callable[[], list[str]], trainable: bool
) -> ModelFiles:
    """Collect a model's other files. `get` gives the repository's file of a name, if there is one."""
    companions = {}
    for role, names in importer_for(path).hub_companions(PurePosixPath(file.name), listing, trainable).items():
        if found := next(filter(None, (get(str(name)) for name in names)), None):
            companions[role] = found
    return ModelFiles(path, companions, file)
