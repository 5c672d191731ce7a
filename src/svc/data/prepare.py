"""Turns a folder of recordings into cached clips, and says what became of each file."""

from __future__ import annotations

import hashlib
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Iterator

import numpy as np

from svc.audio.reading import AudioFile
from svc.config import Config
from svc.data.cache import Arrays, Clip, FeatureCache, digest_file, pack
from svc.data.corpus import Corpus
from svc.dsp.chunks import quiet_cuts, split
from svc.dsp.level import SILENT_RMS, WORKING_RMS
from svc.errors import AudioError, UserError
from svc.features.analysis import Curves
from svc.features.content import Piece, RecordingContent
from svc.features.encoders import ContentEncoder
from svc.features.preprocessors import Preprocessor, preprocessor_for
from svc.utils import memory
from svc.utils.progress import Stage, check_cancelled

ENOUGH_MINUTES = 5

_SHORTEST_SECONDS = 0.3
_PAUSE_RMS = WORKING_RMS / 100  # a piece that never rises above this is a pause, and teaches nothing


class Unusable(AudioError):
    """A sound file that there is no use for. It is skipped, which is no failure."""


@dataclass
class Prepared:
    """A corpus ready to train on. Both splits map speaker names to clips."""

    frame_rate: float
    training: dict[str, list[Clip]] = field(default_factory=dict)
    held_out: dict[str, list[Clip]] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)  # sound files that there was no use for
    failed: list[str] = field(default_factory=list)  # files that could not be read
    reused: int = 0
    computed: int = 0
    notes: list[str] = field(default_factory=list)

    def report(self) -> str:
        lines = [f"Recordings: {self.computed} prepared, {self.reused} from the cache."]
        warnings = []
        for name, clips in self.training.items():
            held = self.held_out[name]
            minutes = sum(clip.frames for clip in clips + held) / self.frame_rate / 60
            lines.append(f"  {name}: {minutes:.1f} minutes in {len(clips + held)} clips, {len(held)} held out")
            if minutes < ENOUGH_MINUTES:
                warnings.append(
                    f"Warning: {name} has under {ENOUGH_MINUTES} minutes of audio, so expect a rough voice. "
                    "Record 10 to 20 minutes if you can."
                )
        return "\n".join(lines + self.problems() + warnings)

    def problems(self) -> list[str]:
        lines = []
        for title, reasons in (("Skipped", self.skipped), ("Failed", self.failed)):
            if reasons:
                lines += [f"{title} ({len(reasons)}):", *(f"  {reason}" for reason in reasons)]
        return lines + self.notes


def prepare(corpus: Corpus, config: Config, encoder: ContentEncoder) -> Prepared:
    """Files that cannot be used are listed in the result; only a corpus with nothing usable is an error."""
    audio = config.audio
    cache = FeatureCache(
        {
            "sample_rate": audio.sample_rate,
            "hop": audio.hop,
            "clip_seconds": config.data.max_clip_seconds,
            "analysis": config.analysis.model_dump(),
            "centring": config.content.centring,
            "encoder": encoder.fingerprint,
        }
    )
    return gather(corpus, config, cache, lambda path, stage: _pieces(path, config, encoder, stage))


def gather(
    corpus: Corpus,
    config: Config,
    cache: FeatureCache,
    compute: Callable[[Path, Stage], Iterator[Arrays]],
    finish: Callable[[Path, list[Clip]], list[Clip]] = lambda _, clips: clips,
) -> Prepared:
    """`compute` makes what the cache lacks of a file, and `finish` adds what is never cached."""
    audio = config.audio
    preprocessor_for(config).require_tracker()
    result = Prepared(audio.frame_rate, skipped=list(corpus.skipped))
    seconds = {path: AudioFile(path, audio.sample_rate).seconds() for path in corpus.files()}
    guard = memory.reported("preparing", "Lower data.max_clip_seconds. What was prepared is kept.")
    with guard, Stage("Preparing", sum(seconds.values())) as stage:
        for name, paths in corpus.speakers.items():
            clips: list[Clip] = []
            set_aside: list[Clip] = []
            seen: dict[str, Path] = {}
            for path in paths:
                check_cancelled()
                done = stage.done + seconds[path]
                try:
                    digest = digest_file(path)
                    if seen.setdefault(digest, path) != path:
                        result.skipped.append(f"{path} is a copy of {seen[digest]}.")
                        continue
                    if (found := cache.find(digest)) is not None:
                        result.reused += 1
                    else:
                        found = cache.store(digest, compute(path, stage))
                        result.computed += 1
                    if not found:
                        short = seconds[path] < _SHORTEST_SECONDS
                        result.skipped.append(
                            f"{path} is {f'shorter than {_SHORTEST_SECONDS} s' if short else 'silent'}."
                        )
                    (set_aside if path in corpus.held_out else clips).extend(finish(path, found))
                except Unusable as error:
                    result.skipped.append(str(error))
                except AudioError as error:
                    result.failed.append(str(error))
                finally:
                    stage.show(done)
            if clips and set_aside:
                result.training[name], result.held_out[name] = clips, set_aside
            elif clips or set_aside:
                result.training[name], result.held_out[name] = hold_out(clips + set_aside, config.data.held_out_share)
    if not result.training:
        raise UserError("\n  ".join(["None of the recordings can be used:", *result.failed, *result.skipped]))
    return result


def is_usable(curves: Curves, config: Config) -> bool:
    return curves.samples >= _SHORTEST_SECONDS * config.audio.sample_rate and curves.rms.max() > SILENT_RMS


def levelled_pitch(curves: Curves, preprocessor: Preprocessor) -> tuple[float, np.ndarray]:
    """The gain that levels a recording, and its `Arrays.pitch` at that level."""
    gain = preprocessor.training_gain(curves)
    return gain, np.stack([preprocessor.fill_gaps(curves.f0_hz), curves.f0_hz > 0, curves.loudness * gain])


def _pieces(path: Path, config: Config, encoder: ContentEncoder, stage: Stage) -> Iterator[Arrays]:
    rate, hop = config.audio.sample_rate, config.audio.hop
    file, preprocessor = AudioFile(path, rate), preprocessor_for(config, device=encoder.device)
    curves = preprocessor.measure(file)
    if not is_usable(curves, config):
        return
    gain, pitch = levelled_pitch(curves, preprocessor)
    cuts = quiet_cuts(curves.rms, round(config.data.max_clip_seconds * config.audio.frame_rate))

    def pieces() -> Iterator[Piece]:
        for start, stop, samples in zip(cuts, cuts[1:], split(file, cuts, hop)):
            if pitch[2, start:stop].max() > _PAUSE_RMS:
                yield Piece(start, (samples - samples.mean()) * gain)

    def seconds(piece: Piece) -> float:
        return len(piece.samples) / rate / (2 if config.content.centring else 1)

    with closing(RecordingContent(config, encoder, stage.through(pieces(), seconds))) as content:
        for piece in stage.through(pieces(), seconds):
            yield pack(piece.samples, content(piece), pitch[:, piece.start :][:, : len(piece.samples) // hop])


def hold_out(clips: list[Clip], share: float) -> tuple[list[Clip], list[Clip]]:
    """Split into (training, held out) by a hash of each clip's audio, so added files move no others.

    The exception is a corpus so small that the hash leaves a side empty: then the lowest hash is held out.
    """
    draws = {clip: int(hashlib.sha256(clip.identity.encode()).hexdigest()[:8], 16) / 16**8 for clip in clips}
    ordered = sorted(clips, key=draws.__getitem__)
    count = sum(draw < share for draw in draws.values())
    count = min(max(count, 1 if share else 0), len(clips) - 1)
    return ordered[count:], ordered[:count]
