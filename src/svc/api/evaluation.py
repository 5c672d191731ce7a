"""Scores a voice, and writes the page and the JSON."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from svc.api import arguments
from svc.api.recordings import NoRecordings, run_recordings
from svc.api.voices import LoadedVoice, TextVoice, voice_of
from svc.checkpoint.runs import run_of
from svc.config.schema import DEFAULT_LISTENER
from svc.data.corpus import Corpus
from svc.data.prepare import prepare
from svc.data.prepare_speech import prepare_speech
from svc.data.prepared import Prepared
from svc.dsp.notes import is_sung
from svc.errors import UserError, option
from svc.evaluation.metrics import (
    OTHER_LISTENER,
    PITCH_RATE,
    ClipMetrics,
    MetricModels,
    ScoredSample,
    Scorer,
    pitch_of,
    resample_for_metrics,
)
from svc.evaluation.report import Evaluation, read_curves
from svc.evaluation.samples import Sample, SampleReader, SpeakerSamples
from svc.evaluation.saving import ReportFiles
from svc.evaluation.verdict import FEWEST_CLIPS, Standing, verdict
from svc.importers.opening import open_model
from svc.inference.shifts import Transpose
from svc.training.schedule import usual_steps
from svc.training.tasks import task_for
from svc.utils import devices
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
        voice = voice_of(stored, device, encoder=encoder)
        task = {LoadedVoice: _Converting, TextVoice: _Speaking}[type(voice)](voice, transpose, bool(data))
        has_one_speaker = data or recordings or speaker is not None
        chosen = voice.speakers[voice.info.speaker_number(speaker)] if has_one_speaker else None
        report = _report_files(output, voice, chosen, overwrite) if output else None

        # Read the sources, and the speaker's own recordings.
        reader = SampleReader(voice.sample_rate, clips, language or voice.info.config.text.spoken)
        sources = reader.sources(Path(data), task.needs_text) if data else None
        own = {str(chosen): reader.recordings(Path(recordings))} if recordings else {}
        try:
            trained_on = None if own else run_recordings(stored)
        except NoRecordings as lack:
            advice = f"the speaker's own with {option('recordings')}."
            if sources is None:
                raise UserError(f"{lack} Give other recordings as {option('data')}, and {advice}") from None
            reader.notes.append(f"{lack} For similarity and the real recordings' scores, give {advice}")
            trained_on = None
        own_encoder = None if task.needs_text else voice.info.config.content.encoder
        models = MetricModels(_listener(listener, own_encoder, reader.notes), language)
        usual = None
        if trained_on:
            own, seconds = _held_out(*trained_on, task, reader, chosen)
            if seconds and task_for(voice.info.config).has_usual_budget and stored.training:
                usual = usual_steps(seconds, stored.state().fine_tuning, voice.info.config.train.quick_budget)
        if sources:
            own = {name: each.topped_up(FEWEST_CLIPS) for name, each in own.items()}
        inputs = {str(chosen): sources} if sources else {name: each.scored for name, each in own.items()}
        inputs = {name: [each for each in given if each.text or not task.needs_text] for name, given in inputs.items()}
        if not any(inputs.values()):
            kind = "transcribed clips" if task.needs_text else "clips"
            raise UserError(f"There are no held-out {kind} for {voice.path}. Give recordings as {option('data')}.")

        scored, real = _score(task, models, inputs, own, bool(sources))

    # Add what the training curves say, and write the report.
    run = run_of(stored.path)
    step = stored.steps if stored.training else None
    curves = read_curves(run.tensorboard, step) if run and step else {}
    standing, earlier = Standing(voice.info.run_id, step, usual), report and report.earlier()
    evaluation = Evaluation(
        model=stored.path,
        run_id=voice.info.run_id,
        checksum=voice.checksum,
        step=step,
        sample_rate=voice.sample_rate,
        clips=scored,
        recordings=real if sources else None,
        curves=curves,
        verdict=verdict(scored, real if sources else [clip.source for clip in scored], standing, earlier),
        notes=[*reader.notes, *_transcription_notes(scored, real)],
        failed=reader.failed,
        places=[Path(place) for place in (data, recordings, stored.path) if place],
        model_notes=voice.notes,
        files=report.paths if report else [],
    )
    return replace(evaluation, model_notes=[*voice.notes, *report.write(evaluation)]) if report else evaluation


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
        return prepare(corpus, self.voice.info.config, self.voice.encoder)

    def generate(self, sample: Sample, speaker: str) -> tuple[np.ndarray, float | None]:
        """Return the audio and its transposition. By default, sources move into range, and songs stay in key."""
        renderer, transpose = self.voice.renderer(speaker), self.transpose
        if transpose is None and self.has_sources and renderer.speaker.median_hz:
            f0_hz = pitch_of(resample_for_metrics(sample.audio, self.voice.sample_rate))
            transpose = "octave" if is_sung(f0_hz, PITCH_RATE) else "auto"
        blocks, semitones = renderer.render(self.voice.analyser(renderer).features([sample.audio]), transpose or 0)
        return np.concatenate(list(blocks)), semitones


class _Speaking(_Converting):
    """The same for a voice that reads text, and so chooses its own pitch."""

    needs_text = True

    def prepare(self, corpus: Corpus) -> Prepared:
        return prepare_speech(corpus, self.voice.info.config, self.voice.info.symbols)[0]

    def generate(self, sample: Sample, speaker: str) -> tuple[np.ndarray, float | None]:
        return self.voice.speak(str(sample.text), speaker=speaker).samples, None


def _listener(named: str | None, encoder: str | None, notes: list[str]) -> str:
    """Choose a Whisper other than the voice's content encoder, which would hear what it had put in."""
    if named and named == encoder:
        notes.append(f"{named} is also the voice's content encoder, so it may hear fewer errors than others would.")
    return named or (OTHER_LISTENER if encoder == DEFAULT_LISTENER else DEFAULT_LISTENER)


def _report_files(
    output: arguments.PathLike | Literal[True], voice: LoadedVoice, chosen: str | None, overwrite: bool
) -> ReportFiles:
    """Choose the place of the page and the JSON, and check that they can be written."""
    run = run_of(voice.path)
    usual = run.folder / "eval.html" if run else Path(f"{voice.path.stem}.eval.html")
    path, speakers = usual if output is True else Path(output), [chosen] if chosen else voice.speakers
    report = ReportFiles(path, output is not True, voice.info.run_id, voice.checksum, speakers)
    report.check(overwrite)
    return report


def _held_out(
    place: Path, corpus: Corpus, task: _Converting, reader: SampleReader, chosen: str | None
) -> tuple[dict[str, SpeakerSamples], float | None]:
    """Rebuild the run's own split from the cache. Also returns the seconds trained on, if no speaker is left out."""
    speakers = task.voice.speakers
    if len(speakers) == len(corpus.speakers) == 1:  # named after a folder, which may have been renamed
        corpus = corpus._replace(speakers={speakers[0]: corpus.files()})
    wanted = [chosen] if chosen else speakers
    corpus = corpus._replace(speakers={name: paths for name, paths in corpus.speakers.items() if name in wanted})
    if not corpus.speakers:
        advice = f"Give them with {option('recordings')}."
        reader.notes.append(f"{place.name} has no recordings of {', '.join(wanted)}. {advice}")
        return {}, None
    prepared = task.prepare(corpus)
    return reader.held_out(corpus, prepared, place), prepared.seconds() if wanted == speakers else None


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
        lacking = f"{missing} of the clips {'have' if missing > 1 else 'has'} no transcript"
        notes.append(f"{lacking}, so the words heard in the source count as right.")
    languages = Counter(metrics.language for metrics in [*(clip.source for clip in scored), *real])
    if len(languages) > 1:
        counts = ", ".join(f"{count} for {code}" for code, count in languages.most_common())
        advice = f"A wrong guess inflates the word errors: give {option('language')}."
        notes.append(f"Of the clips, Whisper took {counts}. {advice}")
    return notes
