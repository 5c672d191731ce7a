"""Tells songs from lone voices, and finds their stems."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Callable

from svc.audio.reading import AudioFile, Section
from svc.errors import AudioError, option
from svc.features.tags import Tags, tag
from svc.models.tagger import SAMPLE_RATE
from svc.songs.separator import Separator
from svc.songs.stems import Separated, Stems, given_stems


class Songs:
    """The tagger decides, and where it is unsure, what the separator finds. `separate` overrules both."""

    def __init__(
        self, separate: bool | None, separator: Separator, backing: AudioFile | None, say: Callable[[str], None]
    ) -> None:
        self._separate, self._separator, self.backing, self._say = separate, separator, backing, say
        self._heard: dict[Path, Tags] = {}
        self._is_song: dict[Path, bool] = {}
        self._last: dict[Path, Separated] = {}
        # What decides a cover's stems, besides the song. A separator with no key may never do the same twice.
        self.origin = backing.path if backing else (separator.key or os.urandom(16), bool(separate))

    def stems_of(self, file: AudioFile, section: Section | None) -> Stems | None:
        """Give the stems of a file, or of what is around a section of it. None for a lone voice."""
        part = file.around(section) if section else file
        if self.backing:
            if self._separate is None and self._tags(file).surely_has_band:
                raise AudioError(
                    f"{file.path} has accompaniment already. Leave out {option('backing')}; "
                    f"or if it is one voice alone, add {option('separate', False)}."
                )
            heard = tag(part.at(SAMPLE_RATE)) if section else self._tags(file)
            return given_stems(part, self.backing.around(section) if section else self.backing, heard)
        if not self._is_mix(file):
            return None
        if section:
            return Separated(part, tag(part.at(SAMPLE_RATE)), self._separator, bool(self._separate)).stems()
        return self._separated(file).stems()

    def is_readable_solo(self, file: AudioFile) -> bool:
        try:
            return not (self.backing or self._is_mix(file))
        except AudioError:  # converting it will say so
            return False

    def _is_mix(self, file: AudioFile) -> bool:
        if self._separate is not None:
            return self._separate
        if (heard := self._tags(file)).surely_has_band or not heard.may_have_band:
            return heard.surely_has_band
        if file.path not in self._is_song:
            self._is_song[file.path] = self._separated(file).has_band()
            if not self._is_song[file.path]:
                self._say(
                    f"{file.path} has sound besides the voice, but the separator found no band in it. "
                    f"To keep that sound, add {option('separate', True)}."
                )
        return self._is_song[file.path]

    def _separated(self, file: AudioFile) -> Separated:
        if file.path not in self._last:
            self._last = {file.path: Separated(file, self._tags(file), self._separator, bool(self._separate))}
        return self._last[file.path]

    def _tags(self, file: AudioFile) -> Tags:
        if file.path not in self._heard:
            self._heard[file.path] = tag(file.at(SAMPLE_RATE))
        return self._heard[file.path]
