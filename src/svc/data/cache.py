"""Prepared recordings on disk: one folder for each, named by a hash of its bytes and the settings."""

from __future__ import annotations

import errno
import hashlib
import io
import json
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Iterable, NamedTuple

import numpy as np

from svc.config import Config
from svc.dsp.bandwidth import bandwidth_share
from svc.errors import UserError
from svc.features.preprocessors import preprocessor_for
from svc.utils import files

VERSION = 7  # part of every key: raise it when the layout, or anything that is computed for it, changes

PITCH_ROWS = 5

_FULL_SCALE = 2.0  # headroom, since levelling can lift peaks past 1


class CacheError(UserError):
    """A prepared recording was deleted or changed while it was in use."""

    def __init__(self, folder: Path) -> None:
        super().__init__(f"{folder} was deleted or changed while in use. Run the command again.")


class Arrays(NamedTuple):
    """A clip as it is stored."""

    audio: np.ndarray  # [frames * hop], int16
    content: np.ndarray  # [content frames, width], float16; each augmented copy adds as many columns
    pitch: np.ndarray  # [PITCH_ROWS, frames]: f0 with its gaps filled, voicing, rms, and the expression as measured


def pack(audio: np.ndarray, content: np.ndarray, pitch: np.ndarray) -> Arrays:
    samples = np.clip(np.round(audio * (32767 / _FULL_SCALE)), -32767, 32767).astype(np.int16)
    return Arrays(samples, content.astype(np.float16), pitch.astype(np.float32))


def unpack_audio(stored: np.ndarray) -> np.ndarray:
    return stored * np.float32(_FULL_SCALE / 32767)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _checksum(paths: Iterable[Path], frames: int) -> int:
    total = zlib.crc32(str(frames).encode())
    for path in paths:
        total = zlib.crc32(path.read_bytes(), total)
    return total


@dataclass(frozen=True)
class Clip:
    """One piece of a prepared recording."""

    folder: Path
    index: int
    frames: int
    identity: str  # depends on the audio alone, not on its name or the settings
    checksum: int
    bandwidth: float  # as a share of the band

    def paths(self) -> list[Path]:
        return [_array_path(self.folder, self.index, name) for name in Arrays._fields]

    def is_whole(self) -> bool:
        return _checksum(self.paths(), self.frames) == self.checksum

    def open(self) -> Arrays:
        """Map the arrays into memory, so that a corpus of any size costs only what is read."""
        try:
            if self._whole_stamps != list(map(_stamp, paths := self.paths())):
                raise CacheError(self.folder)
            return Arrays(*(np.asarray(np.load(path, "r")) for path in paths))
        except (OSError, ValueError, EOFError) as error:
            if getattr(error, "errno", None) == errno.ENOMEM:
                raise
            raise CacheError(self.folder) from None

    @property
    def tokens(self) -> int:
        return 0

    def batch_content(self, stored: np.ndarray, frames: np.ndarray, tokens: int, config: Config) -> np.ndarray:
        """Return this clip's row of `Batch.content`: the encoder's features at `frames`."""
        return preprocessor_for(config).content_at(stored, frames, self.frames)

    @cached_property
    def _whole_stamps(self) -> list[tuple[int, int]] | None:
        """The files' sizes and times, if they were whole when first opened. After that, these show any change."""
        stamps = list(map(_stamp, self.paths()))
        return stamps if self.is_whole() else None


@dataclass(frozen=True)
class Utterance(Clip):
    """A whole recording, and what is said in it."""

    source: Path
    symbols: tuple[str, ...]
    durations: tuple[int, ...]  # of each of `ids` in frames, if it was aligned
    text: str = ""
    ids: tuple[int, ...] = ()

    @property
    def tokens(self) -> int:
        return len(self.ids)


class TextUtterance(Utterance):
    """An utterance whose content is its text, for a prior that reads that."""

    def batch_content(self, stored: np.ndarray, frames: np.ndarray, tokens: int, config: Config) -> np.ndarray:
        """Return each token's id, its duration and a 1, padded with zeros to `[tokens, 3]`."""
        content = np.zeros((max(tokens, self.tokens), 3), np.int64)
        content[: self.tokens, 0] = self.ids
        content[: len(self.durations), 1] = self.durations
        content[: self.tokens, 2] = 1
        return content


def _array_path(folder: Path, index: int, name: str) -> Path:
    return folder / f"{index}.{name}.npy"


class FeatureCache:
    """Stores the clips of recordings. `settings` holds everything besides the audio that they depend on."""

    def __init__(self, settings: dict[str, object]) -> None:
        key = hashlib.sha256(json.dumps([VERSION, settings], sort_keys=True).encode()).hexdigest()
        self.folder = files.cache_folder() / "features" / key[:16]

    @classmethod
    def for_clip(cls, clip: Clip) -> FeatureCache:
        """Open this machine's cache for the settings of a clip, which may come from another machine."""
        cache = cls({})
        cache.folder = cache.folder.with_name(clip.folder.parent.name)
        return cache

    def find(self, digest: str) -> list[Clip] | None:
        """Return the recording's clips, or None if they are missing or damaged."""
        folder = self.folder / digest[:32]
        try:
            entries = enumerate(json.loads((folder / "clips.json").read_text("utf-8"))["clips"])
            clips = [Clip(folder, index, identity=f"{digest}/{index}", **entry) for index, entry in entries]
            return clips if all(clip.is_whole() for clip in clips) else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def store(self, digest: str, clips: Iterable[Arrays]) -> list[Clip]:
        try:
            self._write(digest, clips)
        except files.WriteError as error:
            if self.find(digest) is None:  # or else another process has just stored the same
                raise files.WriteError(f"{error} SVC_CACHE_DIR names the place for prepared recordings.") from None
        if (stored := self.find(digest)) is None:
            raise CacheError(self.folder)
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
                frames = arrays.pitch.shape[1]
                bandwidth = bandwidth_share(arrays.audio)
                entries.append({"frames": frames, "checksum": _checksum(paths, frames), "bandwidth": bandwidth})
            (partial / "clips.json").write_text(json.dumps({"version": VERSION, "clips": entries}), "utf-8")
            if self.find(digest) is None:  # a whole one may be in use by another training
                files.remove(folder)
