"""Finds the recordings in a folder and who is heard in each. The folder is only ever read."""

from __future__ import annotations

import os
import re
from pathlib import Path
from types import MappingProxyType
from typing import Collection, Mapping, NamedTuple

from svc.audio.reading import AUDIO_SUFFIXES
from svc.audio.writing import Purpose, purpose_of
from svc.data.light_speed import Shards
from svc.errors import UserError
from svc.utils.files import real_path

PLAIN_FOLDERS = ("wavs", "wav")  # as in LJSpeech: they name no speaker
_SYSTEM_FOLDERS = ("__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir", "lost+found")
RESULT_MARK = ".out"  # `svc infer` names its results song.out.wav and songs.out/


class Transcript(NamedTuple):
    text: str | Path | None  # the words, or the file that holds them; None for those of the alignment
    alignment: Path | None


class Corpus(NamedTuple):
    speakers: dict[str, list[Path]]
    skipped: list[str]  # a sentence for each audio file that is nobody's
    held_out: frozenset[Path] = frozenset()  # the user's own choice, among `speakers`
    transcripts: Mapping[Path, Transcript] = MappingProxyType({})
    shards: Shards | None = None  # if the files are those, instead of recordings

    def files(self) -> list[Path]:
        return [path for paths in self.speakers.values() for path in paths]


def audio_files(folder: Path) -> list[Path]:
    return [path for path in all_files(folder) if path.suffix.lower() in AUDIO_SUFFIXES]


def find_recordings(folder: Path) -> tuple[list[Path], list[str]]:
    """The audio files that svc's voices did not make, and a sentence for each one that they did.

    A folder of nothing but conversions was made on purpose, and counts.
    """
    purposes = {path: purpose_of(path) for path in audio_files(folder)}
    skipped = {}
    for path, purpose in purposes.items():
        if any(name.endswith(RESULT_MARK) for name in path.relative_to(folder).with_suffix("").parts):
            skipped[path] = f"{path} is named like a result of `svc infer`. To train on it, drop {RESULT_MARK}."
        elif purpose is Purpose.SAMPLE:
            skipped[path] = f"{path} is a sample that a training wrote."
    results = [path for path, purpose in purposes.items() if purpose is Purpose.RESULT and path not in skipped]
    if len(results) + len(skipped) < len(purposes):
        skipped.update({path: f"{path} was made by svc, and is no recording." for path in results})
    return [path for path in purposes if path not in skipped], list(skipped.values())


def all_files(folder: Path) -> list[Path]:
    """Every file under `folder`, in a fixed order.

    Hidden names are ignored, and so are run folders inside it, whose samples are not recordings. A folder counts
    once, at its own place rather than at a link to it, and a link back up is not followed.
    """

    def refuse(error: OSError) -> None:
        raise UserError(f"Cannot list {error.filename}: {error.strerror}. Check its permissions.")

    found: list[Path] = []
    seen: set[Path] = set()
    starts, top = [folder], real_path(folder)
    for start in starts:  # links join the end of this list
        for parent, folders, names in os.walk(start, onerror=refuse):
            here = Path(parent)
            is_run = bool(seen) and "config.yaml" in names and "checkpoints" in folders
            if is_run or (real := real_path(here)) in seen or real in top.parents:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _SYSTEM_FOLDERS)
            starts += [here / name for name in folders if (here / name).is_symlink()]
            found += [here / name for name in names if not name.startswith(".")]
    return sorted(found, key=lambda path: (path.parent.parts, path.name))


def find_corpus(folder: Path, plain_folders: Collection[str] = PLAIN_FOLDERS) -> Corpus:
    """One voice's recordings, a folder per speaker, or one voice's `plain_folders`."""
    if not folder.is_dir():
        problem = "is a file" if folder.exists() else "does not exist"
        raise UserError(f"{folder} {problem}. Give a folder of recordings, as in: svc train my_voice/")
    speakers: dict[str, list[Path]] = {}
    loose: list[Path] = []
    files, skipped = find_recordings(folder)
    for path in files:
        *subfolders, _ = path.relative_to(folder).parts
        (speakers.setdefault(_printable(subfolders[0]), []) if subfolders else loose).append(path)
    if not files:
        advice = f"{folder} holds no audio to train on. Put WAV, FLAC, Ogg, MP3, AIFF or M4A recordings in it."
        raise UserError("\n  ".join([advice, *skipped[:3]]))
    if all(name in plain_folders for name in speakers):
        return Corpus({folder_name(folder): files}, skipped)
    if 2 * len(loose) > len(files):
        raise UserError(
            f"{folder} holds {len(loose)} recordings of its own, and others in {', '.join(speakers)}. "
            "For one voice, move those folders out. For several, give each a folder."
        )
    return Corpus(speakers, skipped + [f"{path} is in no speaker's folder. Move it into one." for path in loose])


def folder_name(folder: Path) -> str:
    """The name that a user knows the folder by, even when it was given as `.`."""
    return _printable(Path(os.path.abspath(folder)).name) or "voice"


def _printable(name: str) -> str:
    """An archive from another system can leave bytes in a name that are not text. They become %E9 and so on."""
    return re.sub("[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", name)
