"""Finds the model and its index among the files that people share: in a folder, a zip or a hub repository."""

from __future__ import annotations

import re
import zipfile
import zlib
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Iterator, NamedTuple, Sequence

from svc import limits
from svc.errors import UserError

_MOST_ENTRIES = 1000
_EPOCH = re.compile(r"_(?:e(\d+)_s\d+|(\d+)e_\d+s)(?:_best_epoch)?$")
_INDEX_MARKS = re.compile(r"^.*IVF\d+_Flat_nprobe_\d+_?|^added_|_v[12]$")


class Member(NamedTuple):
    """A file, or an `entry` of a zip. An entry is never written anywhere, so its name can do no harm."""

    path: Path
    entry: str = ""

    def __str__(self) -> str:
        return f"{self.entry} in {self.path}" if self.entry else str(self.path)

    @contextmanager
    def open(self, most_bytes: int) -> Iterator[tuple[IO[bytes], int]]:
        """Give the open file, and its size."""
        try:
            with ExitStack() as stack:
                archive = stack.enter_context(_zip(self.path)) if self.entry else None
                size = archive.getinfo(self.entry).file_size if archive else self.path.stat().st_size
                if size > most_bytes:
                    raise UserError(f"{self} is over the limit of {most_bytes >> 20:,} MB. Check that it is a voice's.")
                yield stack.enter_context(archive.open(self.entry) if archive else self.path.open("rb")), size
        except (zipfile.BadZipFile, zlib.error, EOFError):
            raise UserError(f"{self} is damaged. Download it again.") from None
        except OSError as error:
            raise UserError(f"Cannot read {self}: {error.strerror or 'it is damaged'}. Check the file.") from None


class Package(NamedTuple):
    model: Member
    feature_index: Member | None
    configs: dict[str, Member]  # the JSON files beside the model, by name
    notes: list[str]


def _zip(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise UserError(f"{path} is cut short, or is not a zip. Download it again.") from None


def in_zip(path: Path) -> Package:
    """Tell a zip's entries by their first bytes."""
    models, indexes = [], []
    with _zip(path) as archive:
        entries = [x for x in archive.infolist() if x.file_size and not re.search(r"(^|/)(__MACOSX/|\._)", x.filename)]
        if len(entries) > _MOST_ENTRIES:  # such as a whole training folder
            entries = [each for each in entries if each.filename.endswith((".pth", ".index", ".json"))][:_MOST_ENTRIES]
        for entry in entries:
            try:
                with archive.open(entry) as file:
                    start = file.read(400)
            except (NotImplementedError, RuntimeError):
                raise UserError(
                    f"{path} has a password, or a rare compression. Unpack it, and give the .pth."
                ) from None
            except (zipfile.BadZipFile, zlib.error, EOFError, OSError):
                raise UserError(f"{entry.filename} in {path} is damaged. Download it again.") from None
            is_torch = start.startswith(b"PK") and b"/data.pkl" in start
            models += [entry.filename] * (is_torch or entry.filename.lower().endswith(".pth"))
            indexes += [entry.filename] * (
                start.startswith((b"Iw", b"Ix")) or entry.filename.lower().endswith(".index")
            )
    if not (voices := voices_among(models)):
        raise UserError(f"{path} is an archive with no .pth in it. Unpack it, and give the voice's file.")
    model, notes = only_voice(voices, path, "Unpack it, and give one of them")
    index, more = index_for(model, voices, indexes)
    folder = PurePosixPath(model).parent
    configs = {x.name: Member(path, e.filename) for e in entries if (x := PurePosixPath(e.filename)).parent == folder}
    return Package(Member(path, model), Member(path, index) if index else None, configs, notes + more)


def beside(model: Path) -> Package:
    """Look in the model's folder, and for one in RVC's own assets/weights/ also in its folder under logs/."""
    voices = voices_among([path.name for path in model.parent.glob("*.pth")])
    found = [path.name for path in model.parent.iterdir() if path.suffix.lower() == ".index"]
    logs = model.absolute().parent.parent.parent / "logs" / _voice_name(model.name, lower=False)
    if not found and model.absolute().parent.name == "weights" and logs.is_dir():
        voices, found = [model.name], [str(path) for path in logs.glob("*.index")]
    index, notes = index_for(model.name, voices, sorted(found))
    configs = {path.name: Member(path) for path in model.parent.glob("*.json")}
    return Package(Member(model), Member(model.parent / index) if index else None, configs, notes)


def voices_among(models: Sequence[str]) -> list[str]:
    """Leave out discriminators, and training checkpoints if there is anything else."""
    generators = [name for name in models if not re.search(r"(^|/)(f0)?D_?\d+k?\.pth$", name)]
    return sorted([name for name in generators if not re.search(r"(^|/)G_\d+\.pth$", name)] or generators)


def only_voice(voices: Sequence[str], place: object, advice: str) -> tuple[str, list[str]]:
    """Choose the last epoch of the one voice that there is. Also returns a note, if there was a choice."""
    if len({_voice_name(name) for name in voices}) > 1:
        listed = ", ".join(voices[: limits.LISTED])
        raise UserError(f"{place} holds several voices. {advice}: {listed}")
    last = max(voices, key=_epoch)
    return last, [f"Using {last}, the last of the {len(voices)} saves in {place}."] * (len(voices) > 1)


def index_for(model: str, voices: Sequence[str], indexes: Sequence[str]) -> tuple[str | None, list[str]]:
    """Choose the index that is named for the model, or else the only one if there is no other voice to own it."""
    filled = [name for name in indexes if not PurePosixPath(name).name.startswith("trained_")]
    named = [name for name in filled if _voice_name(name) == _voice_name(model)]
    folder = PurePosixPath(model).parent
    named = [name for name in named if PurePosixPath(name).parent == folder] or named
    if len(named) == 1:
        return named[0], []
    if len(filled) == 1 and len({_voice_name(name) for name in (model, *voices)}) == 1:
        return filled[0], [f"Using the index {filled[0]}."]
    if filled:
        return None, [f"It is not clear which index belongs to {model}: {', '.join(filled[: limits.LISTED])}."]
    return None, [f"{name} holds no vectors; the useful index begins with added_." for name in indexes[:1]]


def _stem(name: str) -> str:
    return PurePosixPath(name.replace("\\", "/")).stem


def _voice_name(name: str, lower: bool = True) -> str:
    stem = re.sub(r"^G_\d+$", "G", _INDEX_MARKS.sub("", _EPOCH.sub("", _stem(name))))
    return stem.lower() if lower else stem


def _epoch(name: str) -> float:
    """The save with no number is the final one."""
    found = _EPOCH.search(_stem(name)) or re.fullmatch(r"G_(\d+)", _stem(name))
    return int(next(filter(None, found.groups()))) if found else float("inf")
