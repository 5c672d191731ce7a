"""The folder svc-gui/, in which the page keeps what it makes. Nothing that a user made is replaced or deleted."""

from __future__ import annotations

import itertools
import json
import os
import shutil
import time
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Iterable, Iterator

from svc.api.library import move_whole
from svc.audio.decoding import digest_file
from svc.utils import files

HOME = Path("svc-gui")

_STALE_SECONDS = 24 * 3600


@contextmanager
def new_folder(kind: str) -> Iterator[Path]:
    """Make the next numbered folder of a kind. If the work fails, it is removed.

    A number that is in the trash is not given out again, so that its folder can be put back.
    """
    used = numbers([*HOME.glob(f"{kind}/*"), *HOME.glob(f"trash/*/{HOME}/{kind}/*")])
    for number in itertools.count(max(used, default=0) + 1):
        with suppress(FileExistsError):
            (folder := HOME / kind / str(number)).mkdir(parents=True)
            break
    try:
        yield folder
    except BaseException:
        files.remove(folder)
        raise


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a folder to gather uploads in for the length of a job."""
    with new_folder("checks") as folder:
        yield folder
        files.remove(folder)


def numbers(folders: Iterable[Path]) -> list[int]:
    return sorted(int(path.name) for path in folders if path.name.isascii() and path.name.isdigit())


def newest_first(kind: str) -> list[Path]:
    return [HOME / kind / str(number) for number in reversed(numbers(HOME.glob(f"{kind}/*")))]


def new_trash() -> Path:
    """Name the next folder in the trash. What goes there keeps its path, so that it is plain where it came from."""
    return HOME / "trash" / str(max(numbers(HOME.glob("trash/*")), default=0) + 1)


def discard(paths: Iterable[Path], trash: Path) -> None:
    for path in filter(os.path.lexists, paths):
        move_whole(path, trash / path)


def kept(upload: Path) -> Path:
    """Put an upload where a command can name it later. The same file is kept once."""
    path = HOME / "sources" / digest_file(upload)[:8] / upload.name
    if not path.exists():
        with files.atomic(path) as partial:
            duplicate(upload, partial)
    return path


def duplicate(source: Path, target: Path) -> None:
    """Give a file a second name, which takes no room; or copy it, where the disk cannot do that."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(files.real_path(source), target)
    except OSError:
        shutil.copyfile(source, target)


def gather(uploads: Iterable[Path], folder: Path) -> Path:
    """Put uploads into one folder. Those with the same name get a number."""
    folder.mkdir(parents=True, exist_ok=True)
    for upload in uploads:
        stem = upload.stem.replace(files.KEPT, " kept-")  # which would be passed over in a folder
        names = (folder / f"{stem}{f'-{number}' * (number > 1)}{upload.suffix}" for number in itertools.count(1))
        duplicate(upload, next(name for name in names if not name.exists()))
    return folder


def write_record(path: Path, record: dict[str, Any]) -> None:
    files.write_text(path, json.dumps(record, indent=2))


def read_record(path: Path) -> dict[str, Any]:
    """Read a JSON file, which the caller must not change. One that is absent or spoilt is empty."""
    try:
        state = path.stat()
        return _parsed(path.absolute(), state.st_mtime_ns, state.st_size)
    except (OSError, ValueError, RecursionError):
        return {}


@lru_cache(maxsize=4096)
def _parsed(path: Path, *_: int) -> dict[str, Any]:
    found = json.loads(path.read_bytes())
    return found if isinstance(found, dict) else {}


def sweep() -> None:
    """Delete the day-old copies of uploads, and whatever a killed server was writing then."""
    working = [folder for kind in ("takes", "exports", "samples", "scores") for folder in newest_first(kind)]
    unfinished = [path for folder in working for path in files.leftovers(folder)]
    for path in (*HOME.glob("uploads/*"), *HOME.glob("checks/*"), *unfinished):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _STALE_SECONDS:
                files.remove(path)
                path.parent.rmdir()  # if that is empty now
