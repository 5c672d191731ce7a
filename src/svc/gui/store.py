"""What the page keeps in svc-gui/: uploads, takes, exports and reports. Nothing there is replaced or deleted."""

from __future__ import annotations

import itertools
import json
import shutil
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterable, Iterator, NamedTuple

from svc.audio.decoding import digest_file
from svc.utils import files

HOME = Path("svc-gui")

_RECORD = "take.json"


class Take(NamedTuple):
    title: str
    settings: str
    command: str
    results: list[str]  # the paths of the result, and then of any stems
    source: str | None  # the recording's path
    text: str | None
    notes: list[str]


@contextmanager
def new_folder(kind: str) -> Iterator[Path]:
    """Make the next numbered folder of a kind. If the work fails, it is removed."""
    for number in itertools.count(max(_numbers(kind), default=0) + 1):
        with suppress(FileExistsError):
            (folder := HOME / kind / str(number)).mkdir(parents=True)
            break
    try:
        yield folder
    except BaseException:
        files.remove(folder)
        raise


def _numbers(kind: str) -> list[int]:
    return sorted(int(path.name) for path in (HOME / kind).glob("*") if path.name.isascii() and path.name.isdigit())


def kept(upload: str) -> Path:
    """Copy an upload to where a command can name it later. The same file is kept once."""
    path = HOME / "sources" / digest_file(Path(upload))[:8] / Path(upload).name
    if not path.exists():
        with files.atomic(path) as partial:
            shutil.copyfile(upload, partial)
    return path


def gather(uploads: Iterable[str], folder: Path) -> Path:
    """Copy uploads into one folder. Those with the same name get a number."""
    folder.mkdir(parents=True, exist_ok=True)
    for upload in map(Path, uploads):
        stem = upload.stem.lstrip(".")
        names = (folder / f"{stem}{f'-{number}' * (number > 1)}{upload.suffix}" for number in itertools.count(1))
        shutil.copyfile(upload, next(name for name in names if not name.exists()))
    return folder


def record(folder: Path, take: Take) -> None:
    files.write_text(folder / _RECORD, json.dumps(take._asdict(), indent=2))


def takes() -> Iterator[tuple[int, Take]]:
    """The newest first, with their numbers."""
    for number in reversed(_numbers("takes")):
        with suppress(OSError, ValueError, TypeError):  # it is being made, or was spoilt
            yield number, Take(**json.loads((HOME / "takes" / str(number) / _RECORD).read_bytes()))
