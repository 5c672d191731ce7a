"""Downloads a voice from the Hugging Face hub, with the files that belong to it."""

from __future__ import annotations

import re
from pathlib import Path, PurePosixPath
from typing import Callable, NamedTuple, Sequence

from svc.checkpoint.runs import RUNS_FOLDER
from svc.errors import UserError
from svc.importers.piper import voices as piper
from svc.importers.so_vits import checkpoints
from svc.importers.so_vits.pickles import PICKLE_SUFFIXES, require_safe_torch
from svc.utils.hub import HubError, HubFile, NoSuchFile, repository_files

_REPOSITORY = re.compile(r"(https://huggingface\.co/)?(\w[\w.-]*/\w[\w.-]*)(?:/tree/main)?")
_GENERATOR = re.compile(r"(.*/)?G_(\d+)\.pth")
_DISCRIMINATOR = re.compile(r"(?<![A-Za-z])D_\d+\.pth$")
_MOST_LISTED = 10


class VoiceFiles(NamedTuple):
    """A model's files on this machine. Another program's voice has its settings and its D in files of their own."""

    path: Path
    settings: Path | None = None
    discriminator: Path | None = None
    on_hub: HubFile | None = None
    notes: Sequence[str] = ()


def fetch_voice(model: Path, trainable: bool = False) -> VoiceFiles | None:
    """Download what `model` names, unless it is a path here. So is all that starts with a folder that exists.

    `trainable` adds a G file's D. If the hub cannot supply the voice, the copy downloaded last is used.
    """
    file = _named_by(model)
    if file is None:
        return None
    copies = _copies(file, trainable)
    try:
        if copies:
            file._replace(name=next(iter(copies))).require_answer()
        return _download(file, trainable)
    except HubError as error:
        if not copies:
            raise UserError(str(error) if file.name else f"{file.repository} does not exist here. {error}") from None
        copy = copies[_only(file.repository, list(copies))]
        note = f"{str(error).splitlines()[0]} Using the copy that was downloaded before."
        return copy._replace(notes=[note])


def _named_by(model: Path) -> HubFile | None:
    """For a whole repository, the file's name is empty."""
    if model.exists():
        return None
    if len(model.parts) < 2:
        return None if piper.local_voice(model) else piper.hub_file(model.name)
    if Path(model.parts[0]).exists() or Path(model.parts[0]) == RUNS_FOLDER:
        return None
    text = re.sub(r"^(https?):/+", r"\1://", model.as_posix())  # a Path has dropped the second slash
    if match := _REPOSITORY.fullmatch(text):
        return None if model.suffix in (".safetensors", ".onnx", ".json", *PICKLE_SUFFIXES) else HubFile(match[2], "")
    file = HubFile.parse(text)
    return file._replace(name=re.sub(r"\.onnx\.json$", ".onnx", file.name)) if file else None


def _voices(names: list[str]) -> list[str]:
    """Ours come first. Of a so-vits-svc folder's checkpoints, only the last counts."""
    numbered = sorted((int(match[2]), match[1] or "", match[0]) for match in map(_GENERATOR.fullmatch, names) if match)
    kinds = [[name for name in names if name.endswith(suffix)] for suffix in (".safetensors", ".onnx")]
    kinds.append(list({folder: name for _, folder, name in numbered}.values()))
    kinds.append([name for name in names if name.endswith(".pth") and not _DISCRIMINATOR.search(name)])
    return next(filter(None, kinds), [])


def _only(repository: str, voices: list[str]) -> str:
    if not voices:
        raise UserError(
            f"{repository} holds no .safetensors, .onnx or .pth file. Give a repository with a voice in it."
        )
    if len(voices) > 1:
        listed = [f"{repository}/{name}" for name in voices[:_MOST_LISTED]]
        raise UserError("\n  ".join([f"{repository} holds {len(voices)} voices. Choose one, such as:", *listed]))
    return voices[0]


def _download(file: HubFile, trainable: bool) -> VoiceFiles:
    def optional(name: str) -> Path | None:
        try:
            return file._replace(name=name).download()
        except NoSuchFile:
            return None

    file = file._replace(name=file.name or _only(file.repository, _voices(repository_files(file.repository))))
    if file.name.endswith(PICKLE_SUFFIXES):
        require_safe_torch(file)
    if file.repository == piper.REPOSITORY and file.name.endswith(".onnx"):  # each is of no use without its JSON
        card = file._replace(name=f"{file.name}.json").download()
        return VoiceFiles(file.download(), card, on_hub=file)
    return _with_companions(file, file.download(), optional, trainable)


def _copies(file: HubFile, trainable: bool) -> dict[str, VoiceFiles]:
    """The voices of the last download that `file` can mean, by name."""
    found = [copies for folder in file.snapshots() if (copies := _copies_in(folder, file, trainable))]
    # A refresh that was cut short leaves weights without their settings.
    return max(found, key=lambda copies: all(map(_is_complete, copies.values())), default={})


def _is_complete(files: VoiceFiles) -> bool:
    return files.settings is not None or files.path.suffix == ".safetensors"


def _copies_in(folder: Path, file: HubFile, trainable: bool) -> dict[str, VoiceFiles]:
    held = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}
    names = [name for name in ([file.name] if file.name else _voices(list(held))) if name in held]
    return {name: _with_companions(file._replace(name=name), held[name], held.get, trainable) for name in names}


def _with_companions(file: HubFile, path: Path, get: Callable[[str], Path | None], trainable: bool) -> VoiceFiles:
    """`get` gives another file of the repository, if there is one of that name."""
    name = PurePosixPath(file.name)
    if name.suffix == ".onnx":
        return VoiceFiles(path, get(f"{name}.json"), on_hub=file)
    if name.suffix not in PICKLE_SUFFIXES:
        return VoiceFiles(path, on_hub=file)
    settings = next(filter(None, (get(str(place)) for place in _config_places(name))), None)
    partner = checkpoints.partner_name(file.name)
    return VoiceFiles(path, settings, get(partner) if trainable and partner != file.name else None, file)


def _config_places(generator: PurePosixPath) -> list[PurePosixPath]:
    """Beside the file, then in each folder above it, as the fork and upstream lay them out."""
    places = [generator.with_suffix(".json"), generator.with_name("config.json")]
    inner = [
        f"{generator.stem}.json",
        f"{generator.parent.name or '44k'}/config.json",
        "44k/config.json",
        "config.json",
    ]
    for folder in generator.parents:
        places += [*(folder / "configs" / each for each in inner), folder / "config.json"]
    return list(dict.fromkeys(places))
