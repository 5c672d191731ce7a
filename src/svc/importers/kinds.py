"""Says what a file is, when it is not the kind that was asked for. Nothing is unpickled to find out."""

from __future__ import annotations

import re
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from safetensors import SafetensorError, safe_open

from svc.checkpoint.model_file import SPEAKER_TABLE
from svc.errors import UserError, option
from svc.importers.pickles import PICKLE_SUFFIXES

_SEARCHED_BYTES = 1 << 20


class _Kind(NamedTuple):
    name: str
    advice: str = ""  # if it is given as a model
    any_advice: str = ""  # whatever it is given as
    use: str = ""  # what svc opens it as
    suffixes: tuple[str, ...] = ()  # the names under which it does


_BESIDE_A_VOICE = "Use it beside a voice, as in `svc infer song.wav -m VOICE -k FILE`."
_VOICE = _Kind("a voice", use="model", suffixes=(".safetensors",))
_ONNX = _Kind("an ONNX model", use="model", suffixes=(".onnx",))
_CLUSTERS = _Kind("a cluster file", _BESIDE_A_VOICE, use="clusters", suffixes=(".safetensors",))
_CONFIG = _Kind("a config file", "Give the run folder or G_*.pth that it belongs to, as in `svc infer -m G -c CONFIG`.")
_ARCHIVE = _Kind("an archive", any_advice="Unpack it, and give the file in it.")
_RVC_MODEL = _Kind("an RVC model")
_RVC_INDEX = _Kind("an RVC feature index", "Give the .pth that came with it; svc then finds the index.")

_BY_START = {
    rb"version https://git-lfs": _Kind(
        "a Git LFS pointer", any_advice="Run `git lfs pull`, or download the file itself."
    ),
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|head)": _Kind(
        "a saved web page", any_advice="Download the file with the page's download button."
    ),
    rb"RIFF|RF64|riff|fLaC|OggS|ID3|FORM|caff|\.snd|#!AMR|\x1aE\xdf\xa3|....ftyp|\xff[\xe2-\xfb]": _Kind(
        "a recording",
        "To make a voice of it, give it to `svc train`.",
    ),
    rb"\x1f\x8b\x08|Rar!|7z\xbc\xaf": _ARCHIVE,
    rb"I[wx](Fl|F2|FI|PQ)": _RVC_INDEX,
}
# A pickle holds its keys and the names of its classes as plain text.
_BY_PICKLED_TEXT = {
    b"enc_p.f0_emb.weight": _Kind("a so-vits-svc model", use="model", suffixes=PICKLE_SUFFIXES),
    b"cluster_centers_": _Kind("a k-means file", _BESIDE_A_VOICE, use="clusters", suffixes=PICKLE_SUFFIXES),
    b"model_g.enc_p.": _Kind(
        "a Piper training checkpoint", "Give the voice's .onnx, which svc can also fine-tune. Piper exports it."
    ),
    b"enc_p.emb_phone.": _RVC_MODEL,
    b"faiss": _Kind("so-vits-svc's feature index", "Give the G_*.pth that came with it; svc does not use that index."),
}


def require_kind(path: Path, use: Literal["model", "clusters"], unless: str = "") -> None:
    """Raise if the file is plainly something else, `unless` it is of that kind.

    One that is missing or damaged is left to its reader.
    """
    try:
        kind = _kind_of(path) if path.is_file() else None
    except OSError:
        return
    if kind is None or kind.name == unless:
        return
    if kind.use != use and use == "model":
        usual = "Give a run folder, an exported voice, an RVC .zip or .pth, a so-vits-svc G_*.pth or a Piper .onnx."
        raise UserError(f"{path} is {kind.name}, not an svc model. {kind.any_advice or kind.advice or usual}")
    if kind.use != use:
        usual = f"Give {option('clusters')} the file that `svc train-cluster` makes, or so-vits-svc's kmeans.pt."
        raise UserError(f"{path} is {kind.name}, not a cluster file. {kind.any_advice or usual}")
    if _reader(path.suffix.lower(), use) != _reader(kind.suffixes[0], use):
        raise UserError(f"{path} is {kind.name} under another kind's name. End the name with {kind.suffixes[0]}.")


def is_rvc_model(path: Path) -> bool:
    with suppress(OSError):
        return path.is_file() and _kind_of(path) is _RVC_MODEL
    return False


def is_rvc_index(path: Path) -> bool:
    with suppress(OSError):
        return path.suffix.lower() == ".index" or (path.is_file() and _kind_of(path) is _RVC_INDEX)
    return False


def _reader(suffix: str, use: str) -> str:
    """Name the format that a file with that suffix is opened as."""
    if use == "clusters":
        return "safetensors" if suffix == ".safetensors" else "pickle"
    return "pickle" if suffix in PICKLE_SUFFIXES else "onnx" if suffix == ".onnx" else "safetensors"


def _kind_of(path: Path) -> _Kind | None:
    with path.open("rb") as file:
        start = file.read(_SEARCHED_BYTES)
    if start[4:9] == b"\0\0\0\0{":  # first, since the length before this could spell any other kind's mark
        return _safetensors_kind(path)
    if start.startswith(b"PK"):
        return _zip_kind(path)
    if re.match(rb"\x80[\x02-\x05]", start):
        return _pickle_kind(path, start)
    by_name = {".json": _CONFIG, ".yaml": _CONFIG, ".yml": _CONFIG, ".onnx": _ONNX}.get(path.suffix.lower())
    return next((kind for mark, kind in _BY_START.items() if re.match(mark, start, re.DOTALL)), by_name)


def _safetensors_kind(path: Path) -> _Kind | None:
    try:
        with safe_open(str(path), "np") as file:
            metadata, names = file.metadata() or {}, file.keys()
    except SafetensorError:
        return None
    if "svc" in metadata or f"generator.{SPEAKER_TABLE}" in names:
        return _VOICE
    return _CLUSTERS if "svc_clusters" in metadata else _Kind("another program's safetensors file")


def _zip_kind(path: Path) -> _Kind | None:
    """Tell a torch file, which is a zip archive with a data.pkl in it, from any other archive."""
    try:
        with zipfile.ZipFile(path) as archive:
            name = next((name for name in archive.namelist() if name.endswith("/data.pkl")), None)
            if name is None:
                return _ARCHIVE
            with archive.open(name) as file:
                return _pickle_kind(path, file.read(_SEARCHED_BYTES))
    except Exception:  # a damaged archive can raise nearly anything
        return _ARCHIVE if path.suffix.lower() == ".zip" else None


def _pickle_kind(path: Path, start: bytes) -> _Kind | None:
    """Recognise a pickle by its text. An unknown .pth or .pt is left to its reader, which has its own message."""
    other = None if path.suffix.lower() in PICKLE_SUFFIXES else _Kind("another program's pickle")
    return next((kind for text, kind in _BY_PICKLED_TEXT.items() if text in start), other)
