"""Prepared recordings on disk: one folder for each, named by a hash of its bytes and the settings."""

from __future__ import annotations

import hashlib
import io
import json
import mmap
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Iterable, NamedTuple

import numpy as np

from svc import files
from svc.data.decoding import require_regular
from svc.errors import AudioError

VERSION = 3  # part of every key: raise it when the layout, or anything that is computed for it, changes

_FULL_SCALE = 2.0  # headroom, since levelling can lift peaks past 1


class Arrays(NamedTuple):
    """A clip as it is stored."""

    audio: np.ndarray  # [frames * hop], int16
    content: np.ndarray  # [content frames, width], float16
    pitch: np.ndarray  # [3, frames]: f0 with its gaps filled, voicing, rms


def pack(audio: np.ndarray, content: np.ndarray, pitch: np.ndarray) -> Arrays:
    samples = np.clip(np.round(audio * (32767 / _FULL_SCALE)), -32767, 32767).astype(np.int16)
    return Arrays(samples, content.astype(np.float16), pitch.astype(np.float32))


def unpack_audio(stored: np.ndarray) -> np.ndarray:
    return stored * np.float32(_FULL_SCALE / 32767)


class _Layout(NamedTuple):
    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype
    offset: int
    strides: tuple[int, ...]

    def map(self) -> np.ndarray:
        with open(self.path, "rb", 0) as file:
            pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return np.ndarray(self.shape, self.dtype, pages, self.offset, self.strides)


@dataclass(frozen=True)
class Clip:
    """One piece of a prepared recording."""

    folder: Path
    index: int
    frames: int
    identity: str  # depends on the audio alone, not on its name or the settings

    def paths(self) -> list[Path]:
        return [_array_path(self.folder, self.index, name) for name in Arrays._fields]

    def open(self) -> Arrays:
        """Memory maps, so that a corpus of any size costs only what is read."""
        return Arrays(*(layout.map() for layout in self._layouts))

    @cached_property
    def _layouts(self) -> list[_Layout]:
        """Reading these anew would be most of the time that a batch takes."""
        arrays = (np.load(path, "r") for path in self.paths())
        return [_Layout(each.filename, each.shape, each.dtype, each.offset, each.strides) for each in arrays]


@dataclass(frozen=True)
class Utterance(Clip):
    """A whole recording, and what is said in it."""

    source: Path
    symbols: tuple[str, ...]
    durations: tuple[int, ...]  # of each of `ids` in frames, if it was aligned
    text: str = ""
    ids: tuple[int, ...] = ()

    def script(self, tokens: int = 0) -> np.ndarray:
        """`[tokens, 3]`, as a batch holds it."""
        script = np.zeros((max(tokens, len(self.ids)), 3), np.int64)
        script[: len(self.ids), 0], script[: len(self.durations), 1] = self.ids, self.durations
        script[: len(self.ids), 2] = 1
        return script


def _array_path(folder: Path, index: int, name: str) -> Path:
    return folder / f"{index}.{name}.npy"


def digest_file(path: Path) -> str:
    digest = hashlib.sha256()
    try:
        require_regular(path)
        with open(path, "rb") as handle:
            while block := handle.read(1 << 20):
                digest.update(block)
    except OSError as error:
        raise AudioError(f"{path} cannot be opened: {error.strerror}. Check the file.") from None
    return digest.hexdigest()


class FeatureCache:
    """`settings` holds everything besides the audio that the stored arrays depend on."""

    def __init__(self, settings: dict[str, object]) -> None:
        key = hashlib.sha256(json.dumps([VERSION, settings], sort_keys=True).encode()).hexdigest()
        self.folder = files.cache_folder() / "features" / key[:16]

    @classmethod
    def like_that_of(cls, clip: Clip) -> FeatureCache:
        """This machine's, for the settings of a clip that may be another machine's."""
        cache = cls({})
        cache.folder = cache.folder.with_name(clip.folder.parent.name)
        return cache

    def find(self, digest: str) -> list[Clip] | None:
        """The recording's clips, or None if they are missing or damaged."""
        folder = self.folder / digest[:32]
        try:
            entries = json.loads((folder / "clips.json").read_text("utf-8"))["clips"]
            clips = [Clip(folder, index, entry["frames"], f"{digest}/{index}") for index, entry in enumerate(entries)]
            sizes = [[path.stat().st_size for path in clip.paths()] for clip in clips]
            return clips if sizes == [entry["bytes"] for entry in entries] else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def store(self, digest: str, clips: Iterable[Arrays]) -> list[Clip]:
        try:
            self._write(digest, clips)
        except files.WriteError as error:
            if self.find(digest) is None:  # or else another process has just stored the same
                raise files.WriteError(f"{error} SVC_CACHE_DIR names the place for prepared recordings.") from None
        stored = self.find(digest)
        assert stored is not None
        return stored

    def _write(self, digest: str, clips: Iterable[Arrays]) -> None:
        folder = self.folder / digest[:32]
        with files.atomic(folder) as partial:
            partial.mkdir(exist_ok=True)
            entries = []
            for index, arrays in enumerate(clips):
                paths = [_array_path(partial, index, name) for name in Arrays._fields]
                for path, array in zip(paths, arrays):
                    buffer = io.BytesIO()  # NumPy's own writing does not say why it failed
                    np.save(buffer, array)
                    path.write_bytes(buffer.getbuffer())
                entries.append({"frames": arrays.pitch.shape[1], "bytes": [path.stat().st_size for path in paths]})
            (partial / "clips.json").write_text(json.dumps({"version": VERSION, "clips": entries}), "utf-8")
            if self.find(digest) is None:  # a whole one may be in use by another training
                files.remove(folder)
