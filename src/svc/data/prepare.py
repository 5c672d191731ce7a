"""Turns a folder of recordings into cached clips, and says what became of each file."""

from __future__ import annotations

import hashlib
import uuid
from abc import ABC, abstractmethod
from contextlib import closing
from itertools import compress
from pathlib import Path
from typing import Iterable, Iterator

import numpy as np

from svc.audio.decoding import digest_file
from svc.audio.reading import AudioFile
from svc.config import Config
from svc.config.bases import base_fitting
from svc.data.augmentation import with_augmented_copies
from svc.data.cache import Arrays, Clip, FeatureCache, pack
from svc.data.corpus import Corpus
from svc.data.prepared import ENOUGH_SECONDS_FROM_BASE, Prepared
from svc.data.screening import Findings, other_people, screen
from svc.dsp.chunks import quiet_cuts, split
from svc.dsp.level import SILENT_RMS, WORKING_RMS
from svc.errors import AudioError, Unusable, UserError, option
from svc.features.analysis import Curves
from svc.features.content import Piece, RecordingContent
from svc.features.encoders import ContentEncoder
from svc.features.preprocessors import Preprocessor, preprocessor_for
from svc.features.tags import tag
from svc.models import tagger
from svc.songs.separator import Separator
from svc.songs.stems import Mono, Separated
from svc.utils import memory
from svc.utils.progress import Stage, check_cancelled

SHORTEST_SECONDS = 0.3
_PAUSE_RMS = WORKING_RMS / 100  # a piece that never rises above this is a pause, and teaches nothing


def prepare(corpus: Corpus, config: Config, encoder: ContentEncoder, separator: Separator | None = None) -> Prepared:
    """Cut recordings into clips, and cache their audio, pitch and content features.

    Files that cannot be used are listed in the result. Only a corpus with nothing usable is an error.
    """
    return _ConversionPreparer(corpus, config, encoder, separator).run()


class Preparer(ABC):
    """Takes each file of a corpus through the cache, and splits each speaker's clips for training and validation."""

    def __init__(
        self, corpus: Corpus, config: Config, cache_settings: dict[str, object], separator: Separator | None
    ) -> None:
        self.corpus = corpus
        self.config = config
        self.separator = separator or Separator()
        settings = {"sample_rate": config.audio.sample_rate, "hop": config.audio.hop, **cache_settings}
        settings["expression"] = config.model.expression
        self.cache = FeatureCache(settings)
        self.vocals_cache = FeatureCache({**settings, "separator": self.separator.key or uuid.uuid4().hex})
        self.result = Prepared(config.audio, base_fitting(config) is not None, skipped=list(corpus.skipped))

    @abstractmethod
    def compute(self, path: Path, audio: Iterable[np.ndarray], stage: Stage) -> Iterator[Arrays]:
        """Yield the clips of a file that is not in the cache. `audio` is its sound, or its vocal if it is a song."""

    def annotate(self, path: Path, clips: list[Clip]) -> list[Clip]:
        """Add to a file's clips whatever is not cached."""
        return clips

    def excerpts_key(self, path: Path) -> str:
        """Tell which parts of a file are used, if they are chosen for being a voice alone; otherwise an empty text."""
        return ""

    def run(self) -> Prepared:
        result = self.result
        preprocessor_for(self.config).require_tracker()
        seconds = {path: AudioFile(path, self.config.audio.sample_rate).seconds() for path in self.corpus.files()}
        guard = memory.reported("preparing", "Lower data.max_clip_seconds. What was prepared is kept.")
        with guard, Stage("Preparing", sum(seconds.values())) as stage:
            for name, paths in self.corpus.speakers.items():
                training: list[Clip] = []
                held_out: list[Clip] = []
                seen: dict[str, Path] = {}
                solos: dict[Path, Findings] = {}
                for path in paths:
                    check_cancelled()
                    done = stage.done + seconds[path]
                    try:
                        clips = self._clips(path, seconds[path], seen, solos, stage)
                        (held_out if path in self.corpus.held_out else training).extend(clips)
                    except Unusable as error:
                        result.skipped.append(str(error))
                    except AudioError as error:
                        result.failed.append(str(error))
                    stage.show(done)
                for path in other_people(solos):
                    result.suspect[path].append(f"sounds unlike the rest of {name}, and may be another person")
                if not (training and held_out):
                    clips = training + held_out
                    frames = sum(clip.frames for clip in clips)
                    needs_all = result.suits_base and frames < ENOUGH_SECONDS_FROM_BASE * result.audio.frame_rate
                    training, held_out = hold_out(clips, 0 if needs_all else self.config.data.held_out_share)
                if training:
                    result.training[name], result.held_out[name] = training, held_out
        if not result.training:
            raise UserError("\n  ".join(["None of the recordings can be used:", *result.failed, *result.skipped]))
        return result

    def _clips(
        self, path: Path, seconds: float, seen: dict[str, Path], solos: dict[Path, Findings], stage: Stage
    ) -> list[Clip]:
        """Prepare one file. `seen` gains its digest, and `solos` what was heard in it, if that is a voice alone."""
        digest = digest_file(path)
        if seen.setdefault(digest, path) != path:
            raise Unusable(f"{path} is a copy of {seen[digest]}.")
        file = AudioFile(path, self.config.audio.sample_rate)
        findings = None if self.corpus.packed else screen(file, digest)
        if findings and (findings.is_silent or seconds < SHORTEST_SECONDS):  # which is reported below
            findings = None
        separate = self.config.data.separate
        if excerpts := self.excerpts_key(path):
            digest, separate = hashlib.sha256(f"{digest} {excerpts}".encode()).hexdigest(), False
            findings = findings and findings._replace(has_band=False, may_have_band=False)
        is_song = findings is not None and (findings.has_band if separate is None else separate)
        if findings and not (is_song or findings.has_voice or separate is False):
            raise Unusable(f"{path} has no voice in it. To use every file as it is, add {option('separate', False)}.")

        cache = self.vocals_cache if is_song else self.cache
        if (clips := cache.find(digest)) is not None:
            self.result.reused += 1
        else:
            clips = cache.store(digest, self.compute(path, self._vocal(file) if is_song else file, stage))
            self.result.computed += 1
        if not clips:
            cause = f"shorter than {SHORTEST_SECONDS} s" if seconds < SHORTEST_SECONDS else "silent"
            raise Unusable(f"{path} is {cause}.")
        clips = self.annotate(path, clips)
        if is_song:
            self.result.suspect[path] = ["has accompaniment, so its vocal was separated"]
        elif findings and clips:
            solos[path] = findings
            self.result.suspect[path] = list(findings.faults())
        return clips

    def _vocal(self, song: AudioFile) -> Iterable[np.ndarray]:
        heard = tag(song.at(tagger.SAMPLE_RATE))
        stems = Separated(song, heard, self.separator, bool(self.config.data.separate)).stems()
        return Mono(stems.vocal, stems.rate, song.sample_rate)


class _ConversionPreparer(Preparer):
    def __init__(self, corpus: Corpus, config: Config, encoder: ContentEncoder, separator: Separator | None) -> None:
        settings = {"clip_seconds": config.data.max_clip_seconds, "analysis": config.analysis.model_dump()}
        super().__init__(corpus, config, {**settings, **content_settings(config, encoder)}, separator)
        self.encoder = encoder

    def compute(self, path: Path, audio: Iterable[np.ndarray], stage: Stage) -> Iterator[Arrays]:
        config, encoder = self.config, self.encoder
        rate, hop = config.audio.sample_rate, config.audio.hop
        preprocessor = preprocessor_for(config, device=encoder.device)
        curves = preprocessor.measure(audio)
        if not is_usable(curves, config):
            return
        gain, pitch = levelled_pitch(curves, preprocessor)
        cuts = quiet_cuts(curves.rms, round(config.data.max_clip_seconds * config.audio.frame_rate))
        is_used = [pitch[2, start:stop].max() > _PAUSE_RMS for start, stop in zip(cuts, cuts[1:])]

        def pieces() -> Iterator[Piece]:
            for samples in compress(split(audio, cuts, hop), is_used):
                yield Piece((samples - samples.mean()) * gain)
                stage.advance(len(samples) / rate / 2)  # each is read twice

        with closing(RecordingContent(config, encoder, pieces())) as contents:
            for (samples, _), content, start in zip(pieces(), contents, compress(cuts, is_used)):
                own = pitch[:, start:][:, : len(samples) // hop]
                yield pack(samples, with_augmented_copies(samples, content, config, encoder), own)


def content_settings(config: Config, encoder: ContentEncoder) -> dict[str, object]:
    """What a clip's cached content depends on."""
    return {"centring": config.content.centring, "encoder": encoder.fingerprint, "disguises": config.data.disguises}


def is_usable(curves: Curves, config: Config) -> bool:
    return curves.samples >= SHORTEST_SECONDS * config.audio.sample_rate and curves.rms.max() > SILENT_RMS


def levelled_pitch(curves: Curves, preprocessor: Preprocessor) -> tuple[float, np.ndarray]:
    """Return the gain that levels a recording, and its `Arrays.pitch` at that level."""
    gain = preprocessor.training_gain(curves)
    f0_hz = preprocessor.fill_gaps(curves.f0_hz)
    return gain, np.stack([f0_hz, curves.f0_hz > 0, curves.loudness * gain, *curves.expression])


def hold_out(clips: list[Clip], share: float) -> tuple[list[Clip], list[Clip]]:
    """Split into (training, held out) by a hash of each clip's audio, so added files move no others.

    The exception is a corpus so small that the hash leaves a side empty: then the lowest hash is held out.
    """
    draws = {clip: int(hashlib.sha256(clip.identity.encode()).hexdigest()[:8], 16) / 16**8 for clip in clips}
    ordered = sorted(clips, key=draws.__getitem__)
    count = sum(draw < share for draw in draws.values())
    count = min(max(count, 1 if share else 0), len(clips) - 1)
    return ordered[count:], ordered[:count]
