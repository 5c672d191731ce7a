"""What the judges make of each clip, and of all together."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Sequence

import numpy as np

from svc.evaluation.judges import SAMPLE_RATE, Judges, for_judges, words_of
from svc.evaluation.takes import Take
from svc.features.tracker import track_pitch

PITCH_RATE = 100  # frames a second
IN_TUNE_CENTS = 50


class Scores(NamedTuple):
    """Each is None if there was nothing to measure it on."""

    word_error_rate: float | None
    pitch_accuracy: float | None  # the share of frames within 50 cents, of those voiced in both
    median_cents: float | None
    similarity: float | None
    naturalness: float | None


class Measure(NamedTuple):
    title: str
    layout: str
    meaning: str

    def shown(self, value: float | None) -> str:
        return "-" if value is None else self.layout.format(value)


MEASURES = {
    "word_error_rate": Measure("Word error rate", "{:.1%}", "Words that Whisper gets wrong. Lower is clearer"),
    "pitch_accuracy": Measure("In tune", "{:.1%}", "Voiced frames within 50 cents of the pitch asked for"),
    "median_cents": Measure("Pitch error, cents", "{:.1f}", "The median. A semitone is 100"),
    "similarity": Measure("Similarity", "{:.3f}", "To the speaker's recordings. Other people score 0.5 to 0.75"),
    "naturalness": Measure("Naturalness", "{:.2f}", "From 1 to 5. Compare it with the real recordings"),
}


@dataclass(frozen=True)
class ClipMetrics:
    """One piece of audio, judged."""

    samples: np.ndarray
    heard: str
    language: str
    words: int  # that should have been heard
    errors: int
    f0_hz: np.ndarray  # 0 where unvoiced
    cents: np.ndarray  # from the pitch asked for, in the frames that are voiced in both
    similarity: float | None
    naturalness: float


class Trial(NamedTuple):
    """A recording, and what the voice made of it or of its text."""

    take: Take
    speaker: str
    semitones: float | None  # None if the voice chose its own pitch
    source: ClipMetrics
    result: ClipMetrics


class Scorer:
    """Judges audio against one speaker, whom `references` define if there are any."""

    def __init__(self, judges: Judges, sample_rate: int, references: Sequence[Take]) -> None:
        self.judges, self.sample_rate, self._centre = judges, sample_rate, None
        if references:
            total = np.sum([judges.embed(for_judges(take.samples, sample_rate)) for take in references], 0)
            self._centre = total / np.linalg.norm(total)

    def hear(self, take: Take) -> ClipMetrics:
        """A recording is in tune with itself. With no transcript, it also says what is heard in it."""
        return self._judged(take.samples, take.text, None, None)

    def trial(self, take: Take, speaker: str, made: np.ndarray, semitones: float | None) -> Trial:
        source = self.hear(take)
        asked_hz = source.f0_hz[:0] if semitones is None else source.f0_hz * 2 ** (semitones / 12)
        text = source.heard if take.text is None else take.text
        return Trial(take, speaker, semitones, source, self._judged(made, text, source.language, asked_hz))

    def _judged(
        self, samples: np.ndarray, text: str | None, language: str | None, asked_hz: np.ndarray | None
    ) -> ClipMetrics:
        judges, narrow = self.judges, for_judges(samples, self.sample_rate)
        heard, language = judges.transcribe(narrow, language)
        said = words_of(heard if text is None else text)
        errors = judges.word_errors(said, words_of(heard))
        f0_hz = track_pitch(narrow, len(narrow) * PITCH_RATE // SAMPLE_RATE, PITCH_RATE)
        cents = cents_between(f0_hz, f0_hz if asked_hz is None else asked_hz)
        similarity = None if self._centre is None else float(judges.embed(narrow) @ self._centre)
        return ClipMetrics(
            samples, heard, language, len(said), errors, f0_hz, cents, similarity, judges.naturalness(narrow)
        )


def cents_between(f0_hz: np.ndarray, asked_hz: np.ndarray) -> np.ndarray:
    f0_hz, asked_hz = f0_hz[: len(asked_hz)], asked_hz[: len(f0_hz)]
    both = (f0_hz > 0) & (asked_hz > 0)
    return np.abs(1200 * np.log2(f0_hz[both] / asked_hz[both]))


def summary(hearings: Sequence[ClipMetrics]) -> Scores:
    """Words and frames are pooled, and the rest averaged over clips."""
    words, cents = sum(each.words for each in hearings), np.concatenate([[], *(each.cents for each in hearings)])
    similarities = [each.similarity for each in hearings if each.similarity is not None]
    return Scores(
        sum(each.errors for each in hearings) / words if words else None,
        float(np.mean(cents < IN_TUNE_CENTS)) if len(cents) else None,
        float(np.median(cents)) if len(cents) else None,
        float(np.mean(similarities)) if similarities else None,
        float(np.mean([each.naturalness for each in hearings])) if hearings else None,
    )
