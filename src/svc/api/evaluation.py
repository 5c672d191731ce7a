"""Scores a voice, and writes the page and the JSON."""

from __future__ import annotations

import os
import re
from collections import Counter
from pathlib import Path
from typing import Any, Literal

import numpy as np

from svc.api import arguments
from svc.api.recordings import NoRecordings, run_recordings
from svc.api.voices import LoadedVoice
from svc.checkpoint.runs import run_of
from svc.data.corpus import Corpus
from svc.data.prepare import Prepared, prepare
from svc.data.prepare_speech import prepare_speech
from svc.errors import UserError, option
from svc.evaluation.metrics import DEFAULT_LISTENER, ClipMetrics, MetricModels, ScoredSample, Scorer
from svc.evaluation.page import page
from svc.evaluation.report import HELD_OUT, MARK, Evaluation, find_trend, read_curves
from svc.evaluation.samples import Sample, SampleReader, SpeakerSamples
from svc.importers.opening import open_model
from svc.inference.convert import Transpose
from svc.utils import devices, files
from svc.utils.progress import Cancel, OnProgress, Stage, reporting

_NO_SAMPLES = SpeakerSamples([], [])


def evaluate(
    model: str | os.PathLike[str] | None = None,
    data: str | os.PathLike[str] | None = None,
    *,
    output: str | os.PathLike[str] | Literal[True] | None = None,
    recordings: str | os.PathLike[str] | None = None,
    speaker: str | int | None = None,
    transpose: Transpose | None = None,
    clips: int = 20,
    language: str | None = None,
    listener: str | None = None,
    config: str | os.PathLike[str] | None = None,
    device: str = "auto",
    encoder: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: OnProgress = None,
    cancel: Cancel = None,
) -> Evaluation:
    """Score a voice on the recordings in `data`, or else on the clips that its run held out.

    The arguments are those of `svc eval`. Nothing is written without an `output`; True chooses the command's place.
    """
    arguments.paths(model=model, data=data, recordings=recordings, config=config, encoder=encoder)
    arguments.paths(output=None if output is True else output)
    arguments.within(clips=(clips, 1, 1000))
    devices.choose_device(device)  # before a download
    with reporting(progress, cancel):
        # Open the voice, and refuse what is wrong before any long work.
        stored = open_model(Path(model) if model else None, Path(config) if config else None)
        voice = LoadedVoice(stored, device, None, os.fspath(encoder) if encoder else None, False)
        task = (_Speaking if voice.reads_text else _Converting)(voice, transpose, bool(data))
        has_one_speaker = data or recordings or speaker is not None
        chosen = voice.speakers[voice.info.speaker_number(speaker)] if has_one_speaker else None
        written = _output_files(output, stored.path, overwrite) if output else []

        # Read the sources, and the speaker's own recordings.
        reader = SampleReader(voice.sample_rate, clips, language or voice.info.config.text.spoken)
        sources = reader.sources(Path(data), task.needs_text) if data else None
        own = {str(chosen): reader.recordings(Path(recordings))} if recordings else {}
        try:
            trained_on = None if own else run_recordings(stored)
        except NoRecordings as lack:
            advice = f"the speaker's own with {option('recordings')}."
            if sources is None:
                raise UserError(f"{lack} Give a folder of sources as {option('data')}, and {advice}") from None
            reader.notes.append(f"{lack} For similarity and the real recordings' scores, give {advice}")
            trained_on = None
        models = MetricModels(listener or DEFAULT_LISTENER, language)
        if trained_on:
            own = _held_out(*trained_on, task, reader, chosen)
        inputs = {str(chosen): sources} if sources else {name: each.scored for name, each in own.items()}
        inputs = {name: [each for each in given if each.text or not task.needs_text] for name, given in inputs.items()}
        if not any(inputs.values()):
            kind = "transcribed clips" if task.needs_text else "clips"
            raise UserError(f"There are no held-out {kind} for {voice.path}. Give recordings as {option('data')}.")

        scored, real = _score(task, models, inputs, own, bool(sources))

    # Add what the training curves say, and write the report.
    state: dict[str, Any] = stored.training["progress"] if stored.training else {}
    run = run_of(stored.path)
    step = state.get("step")
    curves = read_curves(run.tensorboard, step) if run and step else {}
    evaluation = Evaluation(
        model=stored.path,
        step=step,
        sample_rate=voice.sample_rate,
        clips=scored,
        recordings=real if sources else None,
        curves=curves,
        verdict=find_trend(curves.get(HELD_OUT), state.get("adversarial_since")),
        notes=[*reader.notes, *_transcription_notes(scored, real)],
        failed=reader.failed,
        places=[Path(place) for place in (data, recordings, stored.path) if place],
        model_notes=voice.notes,
        files=written,
    )
    if written:
        files.write_text(written[0], page(evaluation))
        files.write_text(written[1], evaluation.json())
    return evaluation


class _Converting:
    """What scoring does with a voice that converts recordings."""

    needs_text = False

    def __init__(self, voice: LoadedVoice, transpose: Transpose | None, has_sources: bool) -> None:
        if transpose is not None:
            voice.require_converting(f"with {option('transpose')}")
            arguments.transpose(transpose)
        self.voice = voice
        self.transpose = transpose
        self.has_sources = has_sources

    def prepare(self, corpus: Corpus) -> Prepared:
        return prepare(corpus, self.voice.info.config, self.voice.converter().encoder)

    def generate(self, sample: Sample, speaker: str) -> tuple[np.ndarray, float | None]:
        """Return the audio and its transposition. By default, sources move into the voice's range if that is known."""
        info, transpose = self.voice.info, self.transpose
        if transpose is None:
            transpose = "auto" if self.has_sources and info.speakers[info.speaker_number(speaker)].median_hz else 0
        conversion = self.voice.converter().convert([sample.audio], speaker, transpose)
        return np.concatenate(list(conversion.blocks)), conversion.semitones


class _Speaking(_Converting):
    """The same for a voice that reads text, and so chooses its own pitch."""

    needs_text = True

    def prepare(self, corpus: Corpus) -> Prepared:
        return prepare_speech(corpus, self.voice.info.config, self.voice.info.symbols)[0]

    def generate(self, sample: Sample, speaker: str) -> tuple[np.ndarray, float | None]:
        return self.voice.speak(str(sample.text), speaker=speaker).samples, None


def _output_files(output: str | os.PathLike[str] | Literal[True], model: Path, overwrite: bool) -> list[Path]:
    """Choose the paths of the page and the JSON, and check that they can be written."""

    def is_own(path: Path) -> bool:
        with open(path, "rb") as file:
            return re.match(rf'<!doctype html><!-- {MARK} -->|{{\s*"{MARK}":'.encode(), file.read(100)) is not None

    if output is True:
        run = run_of(model)
        output = run.folder / "eval.html" if run else f"{model.stem}.eval.html"
    if Path(output).suffix.lower() not in (".html", ".htm"):
        raise UserError(f"Cannot write the page as {output}: end the name with .html.")
    paths = [Path(output), Path(output).with_suffix(".json")]
    for path in paths:
        files.check_output(path, "an earlier result of svc eval", is_own, overwrite)
    return paths


def _held_out(
    place: Path, corpus: Corpus, task: _Converting, reader: SampleReader, chosen: str | None
) -> dict[str, SpeakerSamples]:
    """Rebuild the run's own split from the cache."""
    speakers = task.voice.speakers
    if len(speakers) == len(corpus.speakers) == 1:  # named after a folder, which may have been renamed
        corpus = corpus._replace(speakers={speakers[0]: corpus.files()})
    wanted = [chosen] if chosen else speakers
    corpus = corpus._replace(speakers={name: paths for name, paths in corpus.speakers.items() if name in wanted})
    if not corpus.speakers:
        advice = f"Give them with {option('recordings')}."
        reader.notes.append(f"{place.name} has no recordings of {', '.join(wanted)}. {advice}")
        return {}
    return reader.held_out(corpus, task.prepare(corpus), place)


def _score(
    task: _Converting,
    models: MetricModels,
    inputs: dict[str, list[Sample]],
    own: dict[str, SpeakerSamples],
    with_real: bool,
) -> tuple[list[ScoredSample], list[ClipMetrics]]:
    """Generate and score each speaker's `inputs`, and score their own recordings too if `with_real`."""
    scored, real = [], []
    total = sum(2 * len(each) + with_real * len(own.get(name, _NO_SAMPLES).scored) for name, each in inputs.items())
    with Stage("Scoring", total) as stage:
        for speaker, samples in inputs.items():
            recorded = own.get(speaker, _NO_SAMPLES)
            scorer = Scorer(models, task.voice.sample_rate, recorded.references)
            for sample in stage.through(samples, lambda _: 2):
                generated, semitones = task.generate(sample, speaker)
                if not np.isfinite(generated).all():
                    raise UserError(f"{task.voice.path} gave NaN for {sample.name}. Use an earlier checkpoint.")
                scored.append(scorer.compare(sample, speaker, generated, semitones))
            if with_real:
                real += [scorer.measure(sample.audio, sample.text) for sample in stage.through(recorded.scored)]
    return scored, real


def _transcription_notes(scored: list[ScoredSample], real: list[ClipMetrics]) -> list[str]:
    notes = []
    if missing := sum(clip.sample.text is None for clip in scored):
        notes.append(f"{missing} of the clips have no transcript, so what is heard in the source counts as right.")
    languages = Counter(metrics.language for metrics in [*(clip.source for clip in scored), *real])
    if len(languages) > 1:
        counts = ", ".join(f"{count} for {code}" for code, count in languages.most_common())
        advice = f"A wrong guess inflates the word errors: give {option('language')}."
        notes.append(f"Of the clips, Whisper took {counts}. {advice}")
    return notes
