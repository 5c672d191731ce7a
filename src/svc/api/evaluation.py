"""Scores a voice, and writes the page and the JSON."""

from __future__ import annotations

import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from svc.api import arguments
from svc.api.recordings import NoRecordings, run_recordings
from svc.api.voices import LoadedVoice
from svc.checkpoint.model_file import StoredModel
from svc.checkpoint.runs import run_of
from svc.data.corpus import Corpus
from svc.data.prepare import prepare
from svc.data.prepare_speech import prepare_speech
from svc.errors import UserError
from svc.evaluation.judges import DEFAULT_LISTENER, Judges
from svc.evaluation.page import page
from svc.evaluation.report import MARK, Evaluation
from svc.evaluation.scores import ClipMetrics, Scorer, Trial
from svc.evaluation.takes import Reader, Recordings, Take
from svc.evaluation.trend import HELD_OUT, judge_trend, read_curves
from svc.importers.opening import open_model
from svc.inference.convert import Transpose
from svc.utils import devices, files
from svc.utils.progress import Stage

_NONE = Recordings([], [])


def evaluate(
    model: str | os.PathLike[str] | None = None,
    data: str | os.PathLike[str] | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
    recordings: str | os.PathLike[str] | None = None,
    speaker: str | int | None = None,
    transpose: Transpose | None = None,
    clips: int = 20,
    language: str | None = None,
    listener: str = DEFAULT_LISTENER,
    config: str | os.PathLike[str] | None = None,
    device: str = "auto",
    encoder: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> Evaluation:
    """The arguments are as those of `svc eval`, but nothing is written without an `output`."""
    arguments.paths(model=model, data=data, output=output, recordings=recordings, config=config, encoder=encoder)
    devices.choose_device(device)  # before a download
    opened = open_model(Path(model) if model else None, Path(config) if config else None)
    sources, own, written = (Path(place) if place else None for place in (data, recordings, output))
    return evaluate_model(
        opened, sources, own, written, speaker, transpose, clips, language, listener, device, encoder, overwrite
    )


def default_output(model: StoredModel) -> Path:
    run = run_of(model.path)
    return run.folder / "eval.html" if run else Path(f"{model.path.stem}.eval.html")


def evaluate_model(
    model: StoredModel,
    data: Path | None,
    recordings: Path | None,
    output: Path | None,
    speaker: str | int | None,
    transpose: Transpose | None,
    clips: int,
    language: str | None,
    listener: str,
    device: str,
    encoder: str | os.PathLike[str] | None,
    overwrite: bool,
) -> Evaluation:
    arguments.within(clips=(clips, 1, 1000))
    voice = LoadedVoice(model, device, None, os.fspath(encoder) if encoder else None, False)
    if transpose is not None:
        voice.require_converting("with -t")
        arguments.transpose(transpose)
    chosen = voice.speakers[voice.info.speaker_number(speaker)] if data or recordings or speaker is not None else None
    if output is not None:
        _check_output(output, overwrite)
    reader = Reader(voice.sample_rate, clips, language or voice.info.config.text.spoken)
    sources = reader.sources(data, voice.reads_text) if data else None
    own = {str(chosen): reader.recordings(recordings)} if recordings else {}
    try:
        trained_on = None if own else run_recordings(model)
    except NoRecordings as lack:
        if sources is None:
            raise UserError(
                f"{lack} Give a folder of sources as DATA, and the speaker's own with --recordings."
            ) from None
        trained_on = None
        reader.notes.append(f"{lack} For similarity and the real recordings' scores, give them with --recordings.")
    judges = Judges(listener, language)
    own = _held_out(*trained_on, voice, reader, chosen) if trained_on else own

    takes = {str(chosen): sources} if sources else {name: each.scored for name, each in own.items()}
    takes = {name: [take for take in each if take.text or not voice.reads_text] for name, each in takes.items()}
    if not any(takes.values()):
        kind = "transcribed clips" if voice.reads_text else "clips"
        raise UserError(f"There are no held-out {kind} for {model.path}. Give a folder of recordings as DATA.")
    if transpose is None:
        transpose = _usual_transpose(voice, chosen) if sources else 0
    trials, real = _judged(voice, judges, takes, own, transpose, bool(sources))

    notes = reader.notes
    if untranscribed := sum(trial.take.text is None for trial in trials):
        notes.append(
            f"{untranscribed} of the clips have no transcript, so what is heard in the source counts as right."
        )
    languages = Counter(hearing.language for hearing in [*(trial.source for trial in trials), *(real or ())])
    if len(languages) > 1:
        heard = ", ".join(f"{count} for {code}" for code, count in languages.most_common())
        notes.append(f"Of the clips, Whisper took {heard}. A wrong guess inflates the word errors: give --language.")
    progress: dict[str, Any] = model.training["progress"] if model.training else {}
    run, step = run_of(model.path), progress.get("step")
    curves = read_curves(run.tensorboard, step) if run and step else {}
    verdict = judge_trend(curves.get(HELD_OUT), progress.get("adversarial_since"))
    places = [path for path in (data, recordings, model.path) if path]
    done = Evaluation(model.path, step, voice.sample_rate, trials, real, curves, verdict, notes, reader.failed, places)
    if output is not None:
        files.write_text(output, page(done))
        files.write_text(output.with_suffix(".json"), done.json())
    return done


def _check_output(output: Path, overwrite: bool) -> None:
    def is_own(path: Path) -> bool:
        with open(path, "rb") as file:
            return re.match(rf'<!doctype html><!-- {MARK} -->|{{\s*"{MARK}":'.encode(), file.read(100)) is not None

    if output.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"Cannot write the page as {output}: end the name with .html.")
    for path in (output, output.with_suffix(".json")):
        files.check_output(path, "an earlier result of svc eval", is_own, overwrite)


def _held_out(
    place: Path, corpus: Corpus, voice: LoadedVoice, reader: Reader, chosen: str | None
) -> dict[str, Recordings]:
    """The run's own split, made again from the cache."""
    if len(voice.speakers) == len(corpus.speakers) == 1:  # named after a folder, which may have been renamed
        corpus = corpus._replace(speakers={voice.speakers[0]: corpus.files()})
    wanted = [chosen] if chosen else voice.speakers
    corpus = corpus._replace(speakers={name: paths for name, paths in corpus.speakers.items() if name in wanted})
    if not corpus.speakers:
        reader.notes.append(f"{place.name} has no recordings of {', '.join(wanted)}. Give them with --recordings.")
        return {}
    if voice.reads_text:
        prepared = prepare_speech(corpus, voice.info.config, voice.info.symbols)[0]
    else:
        prepared = prepare(corpus, voice.info.config, voice.converter().encoder)
    return reader.held_out(corpus, prepared, place)


def _usual_transpose(voice: LoadedVoice, speaker: str | None) -> Transpose:
    """Into the voice's range, where that is known."""
    return "auto" if voice.info.speakers[voice.info.speaker_number(speaker)].median_hz else 0


def _judged(
    voice: LoadedVoice,
    judges: Judges,
    takes: dict[str, list[Take]],
    own: dict[str, Recordings],
    transpose: Transpose,
    with_real: bool,
) -> tuple[list[Trial], list[ClipMetrics] | None]:
    trials, real = [], []
    total = sum(2 * len(each) + with_real * len(own.get(name, _NONE).scored) for name, each in takes.items())
    with Stage("Scoring", total) as stage:
        for name, each in takes.items():
            recorded = own.get(name, _NONE)
            scorer = Scorer(judges, voice.sample_rate, recorded.references)
            for take in each:
                trials.append(_trial(voice, scorer, take, name, transpose))
                stage.advance(2)
            for take in recorded.scored if with_real else ():
                real.append(scorer.hear(take))
                stage.advance()
    return trials, real if with_real else None


def _trial(voice: LoadedVoice, scorer: Scorer, take: Take, speaker: str, transpose: Transpose) -> Trial:
    if voice.reads_text:
        made, semitones = voice.speak(str(take.text), speaker=speaker).samples, None
    else:
        conversion = voice.converter().convert([take.samples], speaker, transpose)
        made, semitones = np.concatenate(list(conversion.blocks)), conversion.semitones
    if not np.isfinite(made).all():
        raise UserError(f"{voice.path} gave NaN for {take.name}. Use an earlier checkpoint.")
    return scorer.trial(take, speaker, made, semitones)
