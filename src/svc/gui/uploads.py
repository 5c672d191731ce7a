"""Receives the browser's files. A form names one by its id, so no request can name any other file."""

from __future__ import annotations

import hashlib
import os
import re
import secrets
import unicodedata
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from svc.audio.decoding import decode, digest_file
from svc.audio.reading import AUDIO_SUFFIXES, AudioFile
from svc.audio.writing import write_audio
from svc.errors import UserError
from svc.gui import store
from svc.importers.kinds import require_kind
from svc.importers.registry import IMPORTERS
from svc.scores.opening import is_score, read_part
from svc.text.documents.opening import read_source
from svc.utils import files

MODEL_SUFFIXES = {suffix for importer in IMPORTERS for suffix in importer.suffixes}

_FOLDER = store.HOME / "uploads"
_ARCHIVES = ".zip", ".rar", ".7z", ".gz", ".tar"
_UNFIT = re.compile(r'[\\/:*?"<>|\x00-\x1f\ud800-\udfff]|^(?=(?i:con|prn|aux|nul|com\d|lpt\d) *(\.|$))')
_LONGEST_STEM, _LONGEST_SUFFIX = 150, 20  # in bytes


@contextmanager
def arriving(name: str) -> Iterator[Path]:
    """Yield the place to write a file at. It is gone afterwards, unless it was accepted."""
    folder = _FOLDER / f".{secrets.token_hex(8)}"
    folder.mkdir(parents=True)
    try:
        yield folder / safe_name(name)
    finally:
        files.remove(folder)


def safe_name(name: str) -> str:
    """Change only what a file's name cannot have on some system."""
    stem, suffix = os.path.splitext(_UNFIT.sub("_", unicodedata.normalize("NFC", name).strip(". ")) or "file")
    parts = (stem, _LONGEST_STEM), (suffix, _LONGEST_SUFFIX)
    return "".join(part.encode()[:most].decode(errors="ignore") for part, most in parts)


def accept(path: Path, holds: str, is_recorded: bool = False) -> Path:
    """Check that a file which has arrived is of the kind that its box `holds`, and keep it. Its folder is its id."""
    try:
        path = _CHECKS[holds](path) if holds else path
        path = _as_wav(path) if is_recorded else path
    except UserError as error:
        raise UserError(str(error).replace(f"{path.parent}{os.sep}", "")) from None
    folder = _FOLDER / hashlib.sha256(f"{path.name} {digest_file(path)}".encode()).hexdigest()[:16]
    folder.mkdir(exist_ok=True)
    if not (folder / path.name).exists():
        path.replace(folder / path.name)
    os.utime(folder)
    if is_recorded:  # the user has no other copy
        store.kept(folder / path.name)
    return folder / path.name


def find(upload_id: str) -> Path:
    if re.fullmatch(r"[0-9a-f]{16}", upload_id) and (path := next((_FOLDER / upload_id).glob("*"), None)):
        return path
    raise UserError("A file that you added is no longer here. Take it out of its box, and add it again.")


def _audio(path: Path) -> Path:
    """Sound is told by its content. It gets a suffix if it needs one, since a folder's other files are passed over."""
    if path.suffix.lower() in _ARCHIVES:
        raise UserError(f"{path} is an archive. Unpack it, and drop its folder. If it is a voice, import it in Voices.")
    with decode(path):
        pass
    return path if path.suffix.lower() in AUDIO_SUFFIXES else path.replace(path.with_name(f"{path.name}.wav"))


def _score(path: Path) -> Path:
    if not is_score(path):
        read_part(path)  # for its error
    return path


def _text(path: Path) -> Path:
    read_source(path)
    return path


def _model(path: Path) -> Path:
    if path.suffix.lower() not in {*MODEL_SUFFIXES, ".json", ".index"}:
        require_kind(path, "model")
        raise UserError(f"{path} is no part of a model. Give a file that ends in {', '.join(sorted(MODEL_SUFFIXES))}.")
    return path


_CHECKS = {"audio": _audio, "score": _score, "text": _text, "model": _model}


def _as_wav(path: Path) -> Path:
    """A browser records in a format that few audio programs open."""
    rate = AudioFile(path, 0).own_rate
    write_audio(path.with_suffix(".wav"), AudioFile(path, rate), rate, None)
    return path.with_suffix(".wav")
