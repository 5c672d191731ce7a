"""Finds the model and its index among the files that people share: in a folder, a zip or a hub repository."""

from __future__ import annotations

import lzma
import re
import zipfile
import zlib
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO, Iterator, NamedTuple, Sequence

from svc import limits
from svc.errors import UserError

_MOST_SNIFFED = 100
_EPOCH = re.compile(r"_(?:e(\d+)_s\d+|(\d+)e(?:_\d+s)?)(?:_best_epoch)?$")
_DAMAGE = zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError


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
        except _DAMAGE:
            raise UserError(f"{self} is damaged, or has a rare compression. Download it again, or unpack it.") from None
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
    with _zip(path) as archive:
        entries = {x.filename.replace("\\", "/"): x for x in archive.infolist() if x.file_size}
        names = [name for name in entries if not re.search(r"(^|/)(__MACOSX/|\._)", name)]

        def of_kind(suffix: str, start: bytes) -> list[str]:
            """Go by the entries' names, and failing that by their first bytes."""
            named = [name for name in names if name.lower().endswith(suffix)]
            return named or [
                x for x in names[:_MOST_SNIFFED] if re.match(start, _start(archive, entries[x]), re.DOTALL)
            ]

        if any(each.flag_bits & 1 for each in entries.values()):
            raise UserError(f"{path} has a password. Unpack it, and give the .pth.")
        models, indexes = of_kind(".pth", rb"PK.*/data\.pkl"), of_kind(".index", rb"I[wx](Fl|F2)")
    if not voices_among(models):
        raise UserError(f"{path} is an archive with no .pth in it. Unpack it, and give the voice's file.")
    members = {name: Member(path, entries[name].filename) for name in names}
    return _chosen(members, models, indexes, path, "Unpack it, and give one of them")


def _start(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    with suppress(*_DAMAGE, OSError), archive.open(entry) as file:
        return file.read(400)
    return b""


def files_in(folder: Path) -> dict[str, Path]:
    """List a folder's files; or if it has no .pth, those of the folders that unpacking a zip made in it."""
    paths = folder.glob("[!.]*" if any(folder.glob("[!.]*.pth")) else "[!._]*/[!.]*")
    return {path.relative_to(folder).as_posix(): path for path in paths if path.suffix in (".pth", ".index", ".json")}


def in_folder(folder: Path) -> Package:
    members = {name: Member(path) for name, path in files_in(folder).items()}
    models, indexes = ([name for name in members if name.endswith(suffix)] for suffix in (".pth", ".index"))
    return _chosen(members, models, indexes, folder, "Give one of them")


def _chosen(members: dict[str, Member], models: list[str], indexes: list[str], place: Path, advice: str) -> Package:
    saves = voices_among(models)
    if len(voices := last_saves(saves)) > 1:
        raise UserError(f"{place} holds several voices. {advice}: {', '.join(voices[: limits.LISTED])}")
    index, notes = index_for(voices[0], voices, indexes)
    notes = [f"Using {voices[0]}, the last of the {len(saves)} saves in {place}."] * (len(saves) > 1) + notes
    configs = {PurePosixPath(name).name: x for name, x in members.items() if _folder(name) == _folder(voices[0])}
    return Package(members[voices[0]], members[index] if index else None, configs, notes)


def beside(model: Path) -> Package:
    """Look in the model's folder, and for one in RVC's own weights/ also in its folder under logs/."""
    voices = voices_among([path.name for path in model.parent.glob("*.pth")])
    folder, above = model.parent, model.absolute().parents
    if above[0].name == "weights" and not any(folder.glob("*.index")):
        logs = (root / "logs" / _EPOCH.sub("", model.stem) for root in list(above)[1:3])
        folder, voices = next(filter(Path.is_dir, logs), folder), []
    index, notes = index_for(model.name, voices, [x.name for x in folder.iterdir() if x.suffix.lower() == ".index"])
    configs = {path.name: Member(path) for path in model.parent.glob("*.json")}
    return Package(Member(model), Member(folder / index) if index else None, configs, notes)


def voices_among(models: Sequence[str]) -> list[str]:
    """Leave out discriminators, and training checkpoints if there is anything else."""
    generators = [name for name in models if not re.search(r"(^|/)(f0)?D_?\d+k?\.pth$", name)]
    return sorted([name for name in generators if not re.search(r"(^|/)G_\d+\.pth$", name)] or generators)


def last_saves(models: Sequence[str]) -> list[str]:
    """Keep the last epoch of each voice."""
    return sorted({(_folder(name), _voice_name(name)): name for name in sorted(models, key=_epoch)}.values())


def index_for(model: str, voices: Sequence[str], indexes: Sequence[str]) -> tuple[str | None, list[str]]:
    """Choose the index that is named for the model, or else the only one if no other of the `voices` could own it.

    Also returns a note for the user, unless the choice is plain.
    """
    own, folder = _voice_name(model), _folder(model)
    others = {_voice_name(name) for name in voices if _folder(name) == folder} - {own}
    elsewhere = {_folder(name) for name in voices} - {folder}
    near = sorted(name for name in indexes if _folder(name) not in elsewhere)
    filled = [name for name in near if not PurePosixPath(name).name.startswith("trained_")]
    named = [name for name in filled if next((x for x in _owners(name) if x in {own, *others}), None) == own]
    if len(named := [name for name in named if _folder(name) == folder] or named) == 1:
        return named[0], []
    if len(filled) == 1 and not others and (not elsewhere or _folder(filled[0]) == folder):
        return filled[0], [f"Using the index {filled[0]}."]
    if filled:
        return None, [f"It is not clear which index belongs to {model}: {', '.join(filled[: limits.LISTED])}."]
    return None, [f"{name} holds no vectors; the useful index begins with added_." for name in near[:1]]


def _folder(name: str) -> PurePosixPath:
    return PurePosixPath(name).parent


def _voice_name(name: str) -> str:
    return re.sub(r"^G_\d+$", "G", _EPOCH.sub("", PurePosixPath(name).stem)).lower()


def _owners(index: str) -> list[str]:
    """List the names of the voices that an index may be named for, likeliest first. RVC adds its version to each."""
    stem = PurePosixPath(index).stem
    name = re.sub(r"^.*IVF\d+_Flat_nprobe_\d+_?|^added_", "", stem).lower()
    names = [re.sub("_v[12]$", "", name), name]
    return names if "nprobe" in stem else names[::-1]


def _epoch(name: str) -> float:
    """The save with no number is the final one."""
    stem = PurePosixPath(name).stem
    found = _EPOCH.search(stem) or re.fullmatch(r"G_(\d+)", stem)
    return int(next(filter(None, found.groups()))) if found else float("inf")
