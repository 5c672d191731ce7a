"""What an importer is. To support another format, subclass `Importer` in a new module and list it in registry.py."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path, PurePosixPath
from typing import Callable, Mapping, NamedTuple, Sequence

from svc.checkpoint.model_file import StoredModel
from svc.config import Config
from svc.utils.hub import HubFile


class ModelFiles(NamedTuple):
    """A model's files on this machine."""

    path: Path
    companions: Mapping[str, Path]  # those that were found, by role, such as "config"
    on_hub: HubFile | None = None
    notes: Sequence[str] = ()


class OpenOptions(NamedTuple):
    """How a model is to be opened. These are the arguments of `open_model`."""

    config: Path | None = None
    trainable: bool = False
    recipe: Config | None = None
    info_only: bool = False  # the weights will not be used, so build no network for them


class Importer(ABC):
    """Reads one format. Only `name`, `suffixes` and `load` have no default."""

    name: str  # as `svc info` shows it
    suffixes: tuple[str, ...]  # the usual one first

    def matches(self, path: Path) -> bool:
        """Say whether a local path is in this format. It may not exist.

        An importer that goes by the suffix alone, as this does, should call `kinds.require_kind` in `load`.
        """
        return path.suffix.lower() in self.suffixes and not path.is_dir()

    @abstractmethod
    def load(self, files: ModelFiles, options: OpenOptions) -> StoredModel:
        """Translate the files into our settings and our names for weights."""

    def resolve(self, name: Path) -> Path:
        """Turn a short way of naming a model, such as its folder, into the file's path or link."""
        return name

    def companion_names(self, model: PurePosixPath, trainable: bool) -> Mapping[str, Sequence[PurePosixPath]]:
        """List where each file that goes with a model may be, by role. The first that exists is used."""
        return {}

    def hub_companions(
        self, model: PurePosixPath, listing: Callable[[], Sequence[str]], trainable: bool
    ) -> Mapping[str, Sequence[PurePosixPath]]:
        """The same for a hub repository. `listing` gives its files, for those whose names cannot be known."""
        return self.companion_names(model, trainable)

    def local_companions(self, path: Path, trainable: bool) -> Mapping[str, Path]:
        """Find the files that go with a model which does not come from the hub."""
        roles = self.companion_names(PurePosixPath(path.name), trainable)
        found = {role: [name for name in names if (path.parent / name).is_file()] for role, names in roles.items()}
        return {role: path.parent / names[0] for role, names in found.items() if names}

    def is_shown_by(self, names: Sequence[str]) -> bool:
        """Say whether a hub repository has a file that only this format has, so that its models come first."""
        return False

    def models_among(self, names: Sequence[str]) -> list[str]:
        """Pick the models out of a hub repository's files."""
        return [name for name in names if name.endswith(self.suffixes)]

    def before_download(self, file: HubFile) -> None:  # noqa: B027
        """Raise if a file with one of `suffixes` would be downloaded in vain."""

    def download_advice(self) -> str:
        """Say what else to do when a model to train from cannot be downloaded."""
        return ""
