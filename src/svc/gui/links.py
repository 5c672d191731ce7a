"""The files that the page may fetch. Each has an address that cannot be guessed, and no other file has any."""

from __future__ import annotations

import hmac
import secrets
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import soundfile

from svc.audio.reading import AudioFile
from svc.audio.writing import write_audio

_PLAYED_AS_IT_IS = {"WAV": ("PCM_16", "PCM_24", "FLOAT"), "FLAC": ("PCM_16", "PCM_24"), "MP3": ("MPEG_LAYER_III",)}
_HIGHEST_RATE = 96_000


class Shown(NamedTuple):
    path: Path
    is_foreign: bool  # audio in any format, which a browser may not play


class Links:
    """`scratch` is a folder for playable copies."""

    def __init__(self, scratch: Path) -> None:
        self._shown: dict[str, Shown] = {}
        self._secret = secrets.token_bytes(32)
        self._scratch, self._decoding = scratch, threading.Lock()

    def to(self, path: Path, is_foreign: bool = False) -> str | None:
        """Let the page fetch a file, if it is there. One that has changed gets a new address."""
        try:
            state = path, path.stat().st_mtime_ns, is_foreign
        except OSError:
            return None
        token = hmac.new(self._secret, ascii(state).encode(), "sha256").hexdigest()
        self._shown[token] = Shown(path, is_foreign)
        return f"/files/{token}"

    def file(self, token: str) -> Path | None:
        shown = self._shown.get(token)
        if shown is None or not shown.path.is_file():
            return None
        return self.playable(shown.path, token) if shown.is_foreign else shown.path

    def playable(self, path: Path, key: str) -> Path:
        """Give the file itself if every browser plays it, and otherwise a decoded copy."""
        with suppress(soundfile.LibsndfileError), open(path, "rb") as file:
            found = soundfile.info(file)
            is_usual = found.channels <= 2 and found.samplerate <= _HIGHEST_RATE
            if is_usual and found.subtype in _PLAYED_AS_IT_IS.get(found.format, ()):
                return path
        with self._decoding:
            if not (copy := self._scratch / f"{key}.wav").exists():
                rate = min(AudioFile(path, 0).own_rate, _HIGHEST_RATE)
                write_audio(copy, (block.clip(-1, 1) for block in AudioFile(path, rate).stereo(rate)), rate, None, 16)
        return copy
