"""Runs a separator over a song of any length, and caches the vocals."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Iterator

import numpy as np

from svc.audio.decoding import digest_file
from svc.audio.reading import AudioFile
from svc.audio.spool import Spool
from svc.dsp.chunks import Chunk, chunks, join
from svc.errors import AudioError
from svc.songs.separator import Separator
from svc.utils import files
from svc.utils.progress import Stage

_VERSION = 2
_CHUNK_SECONDS, _CONTEXT_SECONDS, _FADE_SECONDS = 60, 3, 1
_CACHE_BYTES = 2 << 30  # about 25 songs


def separated_vocals(song: AudioFile, separator: Separator) -> Spool:
    """Return the vocals in the shape of `song.stereo()`."""
    if separator.key is None:
        return Spool.of(_separated(song, separator))
    key = hashlib.sha256(
        ascii([_VERSION, separator.key, digest_file(song.path), song.seconds_read]).encode()
    ).hexdigest()
    entry = files.cache_folder() / "vocals" / key[:32]
    if not (path := _intact(entry)):
        with files.workspace(entry) as folder:
            with open(folder / "new", "wb") as file:
                file.writelines(block.tobytes() for block in _separated(song, separator))
            path = _named_by_checksum(entry, folder / "new")
            files.move_together([(folder / "new", path)], folder)
    spool = Spool(open(path, "rb"), next(song.stereo()).shape[1])  # noqa: SIM115
    _keep_newest(path)
    return spool


def _named_by_checksum(entry: Path, vocals: Path) -> Path:
    return entry.with_suffix(f".{digest_file(vocals)[:16]}.f32")


def _intact(entry: Path) -> Path | None:
    """Find an entry's file, unless it is damaged, and so no longer has the checksum in its name."""
    for path in entry.parent.glob(f"{entry.name}.*.f32"):
        with suppress(AudioError):
            if path == _named_by_checksum(entry, path):
                return path
    return None


def _separated(song: AudioFile, separator: Separator) -> Iterator[np.ndarray]:
    rate = song.own_rate

    def vocals(chunk: Chunk) -> Chunk:
        return chunk._replace(samples=separator(chunk.samples, rate))

    pieces = chunks(song.stereo(), 1, _CHUNK_SECONDS * rate, _CONTEXT_SECONDS * rate)
    with Stage(f"Separating {song.path.name}", song.samples_at(rate)) as stage:
        yield from stage.through(join(map(vocals, pieces), 1, _FADE_SECONDS * rate), len)


def _keep_newest(used: Path) -> None:
    """Delete the vocals that were used longest ago, beyond the cache's size. Another process may be doing the same."""
    with suppress(OSError):
        os.utime(used)
        total = 0
        for path in sorted(used.parent.glob("*.f32"), key=os.path.getmtime, reverse=True):
            total += path.stat().st_size
            if total > _CACHE_BYTES and path != used:
                path.unlink()
