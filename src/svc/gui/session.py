"""What all requests share: the jobs, the files that may be fetched, and the voice that is loaded."""

from __future__ import annotations

import secrets
import threading
from pathlib import Path

import svc
from svc.gui.catalogue import stamp
from svc.gui.jobs import Jobs
from svc.gui.links import Links


class Session:
    """`separator` is the command line's, and `scratch` is a folder that lasts as long as the server."""

    def __init__(self, separator: str | None, scratch: Path) -> None:
        self.id = secrets.token_hex(8)  # by which an open tab notices a restart
        self.separator = separator
        self.jobs, self.links = Jobs(), Links(scratch)
        self.lock = threading.Lock()  # held to read the state or to change it, so that no change is seen half made
        self._voice: tuple[object, svc.LoadedVoice] | None = None

    @property
    def separating(self) -> dict[str, str]:
        """The argument for a call that may separate a song."""
        return {"separator": self.separator} if self.separator else {}

    def voice(self, path: Path) -> svc.LoadedVoice:
        """Keep the last voice loaded, until its training saves again."""
        key, held = (path, stamp(path)), self._voice
        if held is None or held[0] != key:
            held = self._voice = None  # so that two are never in memory
            held = self._voice = key, svc.load_voice(path)
        return held[1]

    def release(self, voice: Path) -> None:
        """Prepare to move a voice. The loaded one may have its file open, or have it as a reader."""
        self.jobs.require_unused(voice)
        self._voice = None
