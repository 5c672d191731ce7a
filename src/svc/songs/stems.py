"""A song as its vocal and its band, from a separator or from two files."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, Iterator

import numpy as np

from svc.audio.mixdown import plan_mixdown
from svc.audio.reading import AudioFile
from svc.audio.spool import Spool
from svc.dsp.chunks import regrouped
from svc.dsp.level import following, widened
from svc.dsp.resample import resampled
from svc.errors import Unusable, option
from svc.features.tags import PART_SECONDS, Tags, tag
from svc.models.tagger import SAMPLE_RATE
from svc.songs.presence import is_instrumental, sung_parts
from svc.songs.separation import separated_vocals
from svc.songs.separator import Separator, Unavailable

Blocks = Callable[[], Iterator[np.ndarray]]  # reads `[samples, 1 or 2]` again

_SILENT = 3e-3  # of a given vocal's loudest part
_FAINTEST_BAND = 0.08  # of the vocal's level


class Mono:
    """Blocks mixed down and resampled, as those of an `AudioFile` are."""

    def __init__(self, blocks: Blocks, rate: int, sample_rate: int) -> None:
        self._blocks, self._rate, self._sample_rate = blocks, rate, sample_rate
        self.mixdown = plan_mixdown(blocks(), rate)

    def __iter__(self) -> Iterator[np.ndarray]:
        return resampled((self.mixdown(block) for block in self._blocks()), self._rate, self._sample_rate)


@dataclass(frozen=True)
class Stems:
    rate: int
    samples: int  # of the longer one
    vocal: Blocks
    band: Blocks
    tags: Tags  # of the vocal
    sung: np.ndarray  # marks the parts, of `PART_SECONDS`, in which the vocal sounds


def given_stems(vocal: AudioFile, backing: AudioFile, tags: Tags) -> Stems:
    """Pair a vocal, of which `tags` are the tags, with its band."""
    rate = backing.own_rate
    samples = max(each.samples_at(rate) for each in (vocal, backing))
    sung = widened(np.pad(tags.rms > _SILENT * tags.rms.max(), (0, 2)), 1)
    return Stems(rate, samples, lambda: vocal.stereo(rate), backing.stereo, tags, sung)


class Separated:
    """What a separator makes of a recording, of which `heard` are the tags.

    `forced` is whether the user asked for separating, and None where there is no such option to advise.
    """

    def __init__(self, song: AudioFile, heard: Tags, separator: Separator, forced: bool | None = False) -> None:
        self._song, self._heard, self._forced = song, heard, forced
        self._rate, self._samples = song.own_rate, song.samples_at(song.own_rate)
        try:
            self._vocals: Spool = separated_vocals(song, separator)
        except Unavailable as error:
            finding = heard.finding if heard.may_have_band else "cannot be separated"
            alone = f" If it is one voice alone, add {option('separate', False)}." * (forced is False)
            raise Unusable(f"{song.path} {finding}.{alone} {' '.join(str(error).splitlines())}") from None
        self._tags = self._tagged(iter(self._vocals))

    def has_band(self) -> bool:
        """Whether the separator left music behind, and not just noise or traces of the voice."""
        rest = self._tagged(self._without(iter(self._vocals)))
        is_music = rest.may_have_band or self._heard.has_band
        return is_music and np.linalg.norm(rest.rms) > _FAINTEST_BAND * np.linalg.norm(self._tags.rms)

    def stems(self) -> Stems:
        """The two add up to the song. Where nobody sings, whatever the separator took is left in the band."""
        sung = sung_parts(self._tags, self._heard, bool(self._forced))
        if self._song.is_excerpt and not sung.any():
            raise Unusable(f"Nobody sings in that section of {self._song.path}. Choose another {option('start')}.")
        if not sung.any() or (is_instrumental(sung) and not self._forced and not self._song.is_excerpt):
            advice = f", or add {option('separate', True)} if this has one" * (self._forced is False)
            raise Unusable(
                f"{self._song.path} is an instrumental: no voice was found. Give a song with a vocal{advice}."
            )

        def vocal() -> Iterator[np.ndarray]:
            return following(regrouped(self._vocals, self._samples), sung, self._rate * PART_SECONDS)

        return Stems(self._rate, self._samples, vocal, lambda: self._without(vocal()), self._tags, sung)

    def _without(self, vocal: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        return map(np.subtract, regrouped(self._song.stereo(), self._samples), regrouped(vocal, self._samples))

    def _tagged(self, blocks: Iterator[np.ndarray]) -> Tags:
        return tag(resampled(map(self._song.stereo_to_mono, blocks), self._rate, SAMPLE_RATE))
