"""Finds the files of a pretrained model, in a local folder or on the Hugging Face hub."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Sequence
from urllib.parse import unquote

from svc.errors import UserError


def model_file(model: str, names: Sequence[str]) -> Path:
    """The first of `names` that the model has. A file downloaded before needs no network."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        for name in names:
            if (folder / name).is_file():
                return folder / name
        raise UserError(f"{folder} has no {' or '.join(names)}. Give a folder in Hugging Face's format.")
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model):
        raise UserError(f"{model} is neither a folder nor a hub name like owner/model. Check the path.")

    import huggingface_hub as hub

    for name in names:
        cached = hub.try_to_load_from_cache(model, name)
        if isinstance(cached, str):
            return Path(cached)
    causes = []
    for name in names:
        try:
            return Path(hub.hf_hub_download(model, name))
        except Exception as error:  # the hub client's HTTP library, and so its errors, vary by release
            causes.append(_cause(error))
    raise UserError(
        f"Could not download {names[0]} of {model}: {causes[0]}\n"
        "Check the name and your connection, or download the model elsewhere and give its folder instead."
    )


def is_downloaded(model: str) -> bool:
    """Whether this machine has fetched the model of that hub name before."""
    import huggingface_hub as hub

    return isinstance(hub.try_to_load_from_cache(model, "config.json"), str)


def repository_files(repository: str) -> list[str]:
    """With no connection, those that were downloaded before."""
    import huggingface_hub as hub

    try:
        return sorted(hub.list_repo_files(repository))
    except Exception as error:
        with suppress(Exception):
            folder = Path(hub.constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}")
            snapshot = folder / "snapshots" / (folder / "refs" / "main").read_text()
            if names := sorted(path.relative_to(snapshot).as_posix() for path in snapshot.rglob("*") if path.is_file()):
                return names
        raise UserError(f"Could not list {repository} on huggingface.co: {_cause(error)}") from None


class HubFile(NamedTuple):
    repository: str
    name: str
    is_dataset: bool = False
    revision: str = "main"

    @staticmethod
    def parse(text: str) -> HubFile | None:
        """From a link to the file, or from `owner/repository/file`."""
        if match := re.fullmatch(
            r"https://huggingface\.co/(datasets/)?([^/]+/[^/]+)/(?:resolve|blob)/([^/]+)/([^?]+)(\?.*)?", text
        ):
            return HubFile(match[2], unquote(match[4]), bool(match[1]), unquote(match[3]))
        if "://" in text:
            raise UserError(f"{text} is not a file on huggingface.co. Download it, and give its path.")
        match = re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*)/(.+\.(pth|safetensors|onnx))", text)
        return HubFile(match[1], match[2]) if match and not Path(text.partition("/")[0]).exists() else None

    def __str__(self) -> str:
        return f"{self.repository}/{self.name}"

    def download(self) -> Path:
        """The hub's client checks the status and the size, and keeps no partial file."""
        import huggingface_hub as hub

        where: dict[str, Any] = {"repo_type": "dataset" if self.is_dataset else None, "revision": self.revision}
        try:
            cached = hub.try_to_load_from_cache(self.repository, self.name, **where)
            return Path(cached if isinstance(cached, str) else hub.hf_hub_download(self.repository, self.name, **where))
        except Exception as error:
            raise UserError(f"Could not download {self}: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
