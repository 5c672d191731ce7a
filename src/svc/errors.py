"""Errors that are the user's to fix, and so are shown without a traceback."""

from __future__ import annotations

import difflib
import re
from typing import Iterable

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class UserError(Exception):
    """Names the file or key, the cause and the next step."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class AudioError(UserError):
    """One audio file cannot be used. Work on a folder goes on without it."""


def printable(text: str) -> str:
    """With whatever a terminal would obey, or show in another order, spelled out: names may come from anyone."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def nearest(word: str, choices: Iterable[str]) -> str:
    """The choice spelled most like `word`, however unlike it is."""
    return difflib.get_close_matches(word, list(choices), n=1, cutoff=0.0)[0]
