"""Finds the voice in a Hugging Face repository."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path, PurePosixPath

from svc.errors import UserError
from svc.features.hub import HubFile, repository_files
from svc.runs import RUNS_FOLDER

_REPOSITORY = re.compile(r"(https://huggingface\.co/)?(\w[\w.-]*/\w[\w.-]*)(?:/tree/main)?")
_GENERATOR = re.compile(r"(.*/)?G_(\d+)\.pth")
_MOST_LISTED = 10


def fetch_voice(model: Path) -> Path | None:
    """Downloads what `model` names, unless it is a path here. So is all that starts with a folder that exists."""
    text = re.sub(r"^(https?):/+", r"\1://", model.as_posix())  # a Path has dropped the second slash
    if model.exists() or len(model.parts) < 2 or Path(model.parts[0]).exists() or Path(model.parts[0]) == RUNS_FOLDER:
        return None
    match = _REPOSITORY.fullmatch(text)
    if match and model.suffix in (".safetensors", ".onnx", ".pth", ".pt", ".json"):
        return None
    if match is None:
        file = HubFile.parse(text)
        return _with_settings(file, []) if file else None
    try:
        names = repository_files(match[2])
    except UserError as error:
        raise UserError(
            f"{text} does not exist here. {error}\nCheck the path, or the name and your connection."
        ) from None
    return _with_settings(HubFile(match[2], _the_voice(match[2], names)), names)


def _the_voice(repository: str, names: list[str]) -> str:
    """Ours come first. Of a so-vits-svc folder's checkpoints, only the last counts."""
    numbered = sorted((int(match[2]), match[1] or "", match[0]) for match in map(_GENERATOR.fullmatch, names) if match)
    kinds = [[name for name in names if name.endswith(suffix)] for suffix in (".safetensors", ".onnx")]
    kinds += [list({folder: name for _, folder, name in numbered}.values()), [n for n in names if n.endswith(".pth")]]
    found = next(filter(None, kinds), [])
    if not found:
        raise UserError(
            f"{repository} holds no .safetensors, .onnx or .pth file. Give a repository with a voice in it."
        )
    if len(found) > 1:
        listed = [f"{repository}/{name}" for name in found[:_MOST_LISTED]]
        raise UserError("\n  -m ".join([f"{repository} holds {len(found)} voices. Choose one, such as:", *listed]))
    return found[0]


def _with_settings(file: HubFile, names: list[str]) -> Path:
    """Another program's voice has its settings in a second file. If that is absent, opening the voice says so."""
    path, name = file.download(), PurePosixPath(file.name)
    beside = {".onnx": [f"{name}.json"], ".pth": [str(name.with_suffix(".json")), str(name.with_name("config.json"))]}
    for other in beside.get(name.suffix, []):
        if other in names or not names:
            with suppress(UserError):
                file._replace(name=other).download()
                break
    return path
