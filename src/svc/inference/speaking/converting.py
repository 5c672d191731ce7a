"""Converts a reader's utterances into another voice, about a minute at a time."""

from __future__ import annotations

from typing import Iterable, Iterator, Mapping

import numpy as np

from svc.dsp.resample import resampled
from svc.inference.recording import Analyser
from svc.inference.renderer import Renderer
from svc.inference.shifts import Transpose, interval
from svc.inference.speaking.reading import Utterance

_BATCH_SECONDS = 60


def converted(
    utterances: Iterable[Utterance],
    rate: int,
    analyser: Analyser,
    renderers: Mapping[str | None, Renderer],
    transpose: Transpose,
) -> Iterator[Utterance]:
    """Convert from audio at `rate`, with a renderer for each speaker. The first batch settles their transpositions."""
    audio, reader_hz, offset = analyser.config.audio, None, 0
    for batch in _batches(utterances, _BATCH_SECONDS * rate):
        if not any(len(each.samples) for each in batch):
            yield from batch
            continue
        samples = list(resampled((each.samples for each in batch if len(each.samples)), rate, audio.sample_rate))
        features = analyser.features(samples)._replace(offset=offset)
        reader_hz, offset = features.audible_hz() if reader_hz is None else reader_hz, offset + len(features.rms)
        cuts = np.round(np.cumsum([len(each.samples) for each in batch[:-1]]) * audio.sample_rate / rate).astype(int)
        owners = np.searchsorted(cuts, np.arange(len(features.rms)) * audio.hop - features.kept.start, "right")
        styles, results = [each.line.style for each in batch], {}
        higher = 2 ** (np.array([style.semitones for style in styles], np.float32)[owners] / 12)
        for speaker in dict.fromkeys(style.speaker for style in styles):
            renderer, is_theirs = renderers[speaker], np.array([x.speaker == speaker for x in styles])[owners]
            own = features._replace(f0_hz=features.f0_hz * higher, rms=features.rms * is_theirs)
            rendering = renderer.render(own, interval(transpose, reader_hz, renderer.speaker))
            results[speaker] = np.split(np.concatenate(list(rendering.blocks)), cuts)
        for place, each in enumerate(batch):
            yield each._replace(samples=results[each.line.style.speaker][place])


def _batches(utterances: Iterable[Utterance], least_samples: int) -> Iterator[list[Utterance]]:
    batch: list[Utterance] = []
    for utterance in utterances:
        batch.append(utterance)
        if sum(len(each.samples) for each in batch) >= least_samples:
            yield batch
            batch = []
    yield batch
