"""Writing files so that a crash leaves the old one or the new one, never part of either."""

from __future__ import annotations

import codecs
import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from svc.errors import UserError

PARTIAL_SUFFIX = ".partial"


def _flush(path: Path) -> None:
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        with open(file, "r+b") as handle:
            os.fsync(handle.fileno())


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    elif path.exists():
        path.unlink()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a hidden path to write a file or a flat folder at; it takes `path`'s place once it is whole."""
    partial = path.with_name(f".{path.name[:40]}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            _flush(partial)
            os.replace(partial, path)
        finally:
            remove(partial)
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror or error}. Free some space or choose another place."
        ) from None


def decode_text(data: bytes, name: object) -> str:
    """UTF-8, or UTF-16 with a byte-order mark as Praat and Windows write it. Lines end in a line feed."""
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        return data.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{name}, line {line}: this is not UTF-8 text. Save it as UTF-8.") from None


def read_text(path: Path) -> str:
    try:
        return decode_text(path.read_bytes(), path)
    except OSError as error:
        raise UserError(f"{path} cannot be opened: {error.strerror}. Check the path.") from None


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, "utf-8")


def cache_folder() -> Path:
    """Where prepared recordings are kept, for every run to share."""
    if os.environ.get("SVC_CACHE_DIR"):
        return Path(os.environ["SVC_CACHE_DIR"])
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "svc"
