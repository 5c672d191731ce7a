"""A recording as a source of features."""

from __future__ import annotations

from functools import partial
from typing import Callable, Iterable, Iterator, NamedTuple

import numpy as np

from svc.audio.spool import Spool
from svc.config import Config
from svc.dsp.chunks import chunks
from svc.dsp.level import smooth_rms
from svc.dsp.resample import resampled
from svc.features.clusters import Retrieval
from svc.features.content import Piece, RecordingContent
from svc.features.encoders import ContentEncoder
from svc.features.expression import Habit
from svc.features.preprocessors import Preprocessor
from svc.features.singers import find_singers
from svc.features.steadying import band_levels, steadied
from svc.inference.features import Features, SecondLine, Span
from svc.models import tagger
from svc.utils.progress import Stage

_CONTEXT_SECONDS = 0.8
_SHORTEST_CHUNK_SECONDS = 0.1


class Analyser(NamedTuple):
    """How a voice hears audio, recorded or live. Audio is blocks of mono float32 at the voice's sample rate."""

    config: Config
    encoder: ContentEncoder
    preprocessor: Preprocessor
    retrieval: Retrieval | None = None
    pad_seconds: float = 0.0  # around a recording
    usual_mean: np.ndarray | None = None  # of the content, to take the place of a recording's own
    steadies: bool = False  # whether a recording's held notes get steady content

    def curves(self, audio: Iterable[np.ndarray]) -> Features:
        """Measure a recording's pitch and level. The result has no content."""
        measured = self.preprocessor.measure(self._padded(audio), second_line=True)
        gain = self.preprocessor.converting_gain(measured)
        sung = measured.expression, measured.f0_hz > 0, measured.rms * gain
        return Features(
            spans=(),
            f0_hz=self.preprocessor.fill_gaps(measured.f0_hz),
            voiced=measured.f0_hz > 0,
            loudness=smooth_rms(measured.loudness, self.config.model.loudness_frames) * gain,
            rms=measured.rms,
            expression=Habit().heard(*sung).distances(*sung),
            gain=gain,
            kept=slice(self._padding, measured.samples - self._padding),
            flutter=measured.flutter,
            second=SecondLine(*measured.second),
        )

    def features(self, audio: Iterable[np.ndarray], chunk_seconds: float = 10.0, name: str = "") -> Features:
        """Analyse a recording, which is read twice. With a `name`, its progress is shown."""
        features, hop = self.curves(audio), self.config.audio.hop
        seconds = max(chunk_seconds, _SHORTEST_CHUNK_SECONDS), _CONTEXT_SECONDS
        frames, context = (max(1, round(each * self.config.audio.frame_rate)) for each in seconds)
        places = []

        def pieces(stage: Stage) -> Iterator[Piece]:
            for chunk in chunks(self._padded(audio), hop, frames, context):
                levels = band_levels(chunk.samples, self.config.audio.sample_rate, hop) if self.steadies else None
                places.append(_Place(chunk.first, chunk.start, chunk.stop, len(chunk.samples) // hop, levels))
                own = slice((chunk.start - chunk.first) * hop, (chunk.stop - chunk.first) * hop)
                yield Piece(chunk.samples * np.float32(features.gain), own)
                stage.advance(chunk.stop - chunk.start)

        with Stage(name and f"Analysing {name}", len(features.rms)) as stage:
            content = RecordingContent(self.config, self.encoder, pieces(stage), self.usual_mean)
        return features._replace(spans=_StoredSpans(self, content, places, features.voiced))

    def with_singers(self, features: Features, audio: Iterable[np.ndarray]) -> Features:
        """Find out who sings when in the recording that has those features."""

        def heard() -> Iterator[np.ndarray]:
            return resampled(self._padded(audio), self.config.audio.sample_rate, tagger.SAMPLE_RATE)

        f0_hz = features.f0_hz * features.audible()
        return features._replace(singers=find_singers(heard, f0_hz, features.rms, self.config.audio.frame_rate))

    def retrieved(
        self, content: np.ndarray, voiced: np.ndarray, at_frames: Callable[[np.ndarray], np.ndarray] = np.asarray
    ) -> np.ndarray:
        """Blend in the clusters or the index, if any. `at_frames` brings `content` to the frame rate of `voiced`."""
        own, retrieval = at_frames(content), self.retrieval
        return retrieval.protected(own, at_frames(retrieval.blend(content)), voiced) if retrieval else own

    @property
    def _padding(self) -> int:
        return int(self.pad_seconds * self.config.audio.sample_rate)

    def _padded(self, audio: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        return self.preprocessor.padded(audio, self._padding)


class Replay:
    """Keeps audio that comes only once in a temporary file, so that it can be analysed as a recording."""

    def __init__(self, audio: Iterable[np.ndarray]) -> None:
        self._spool = Spool.of(block[:, None] for block in audio if len(block))

    def __iter__(self) -> Iterator[np.ndarray]:
        return (block[:, 0] for block in self._spool)


class _Place(NamedTuple):
    first: int  # this and the next two are as in `Span`
    start: int
    stop: int
    frames: int
    levels: np.ndarray | None  # to steady its content by


class _StoredSpans:
    """Reads a recording's content back from its temporary file, at the voice's frame rate."""

    def __init__(self, analyser: Analyser, content: RecordingContent, places: list[_Place], voiced: np.ndarray) -> None:
        self._analyser, self._content, self._places, self._voiced = analyser, content, places, voiced

    def __iter__(self) -> Iterator[Span]:
        for rows, (first, start, stop, frames, levels) in zip(self._content, self._places):
            at_frames = partial(self._analyser.preprocessor.content_at, frames=np.arange(frames), total=frames)
            content = self._analyser.retrieved(rows, self._voiced[first:][:frames], at_frames)
            if levels is not None:
                content = steadied(content, levels, self._voiced[first:][:frames])
            yield Span(content, first, start, stop)
