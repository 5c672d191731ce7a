"""A voice that is ready to convert, speak or stream. Each is a source of features, and then the same renderer."""

from __future__ import annotations

import os
import warnings
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, NamedTuple, Sequence

import numpy as np

from svc import limits
from svc.api import arguments
from svc.api.arguments import PathLike
from svc.api.clips import open_voice
from svc.api.retrieval import retrieval_for
from svc.audio import synthetic
from svc.audio.marks import job_checksum
from svc.audio.mixdown import plan_mixdown
from svc.checkpoint.model_file import TRAINING_ONLY, StoredModel, Voice, checksum
from svc.config.bases import bases
from svc.config.load import with_encoder, without_local_paths
from svc.config.schema import language_family
from svc.dsp.chunks import regrouped
from svc.dsp.resample import resampled
from svc.errors import UserError, option
from svc.exporters.graphs import graph_inputs
from svc.features.clusters import Retrieval
from svc.features.content import usual_mean_of
from svc.features.encoders import ContentEncoder, load_encoder
from svc.features.encoders.names import stored_encoder
from svc.features.feature_index import FeatureIndex
from svc.features.preprocessors import preprocessor_for
from svc.features.tags import tag
from svc.importers.piper.defaults import CATALOGUE, reader_for
from svc.inference.features import Features
from svc.inference.live.source import LiveSource
from svc.inference.live.stream import LiveTranspose, Stream
from svc.inference.live.timing import Timing
from svc.inference.optimise import optimise_for_inference
from svc.inference.recording import Analyser
from svc.inference.renderer import Renderer
from svc.inference.shifts import Transpose, no_range_advice
from svc.inference.singing.reading import read_song
from svc.inference.singing.source import sung_features
from svc.inference.speakers import blend_of
from svc.inference.speaking.converting import converted
from svc.inference.speaking.narrator import Converter, Narrator
from svc.inference.speaking.passage import SpeechOptions
from svc.inference.speaking.reading import Utterance
from svc.inference.tuning import Tuning
from svc.models import tagger
from svc.scores.fitting import with_text
from svc.scores.opening import read_part
from svc.scores.song import song_of
from svc.scores.syllables import Pronouncer
from svc.text.documents.opening import open_document
from svc.text.espeak import check_language
from svc.text.lexicon import read_lexicon
from svc.text.symbols import named
from svc.utils import devices
from svc.utils.progress import reporting

_READER_NOISE = 0.333  # more only slurs the words, since the sound is replaced


class Audio(NamedTuple):
    """In the order that `soundfile` reads and writes."""

    samples: np.ndarray  # mono float32
    sample_rate: int


class Narration(NamedTuple):
    narrator: Narrator
    voices: list[LoadedVoice]  # whose speech it is: the reader, and then any that converts
    notes: Sequence[str] = ()
    retrieval: Retrieval | None = None


class Performance(NamedTuple):
    features: Features
    lacking: list[str]  # the symbols that were left out, since the reader does not have them
    voices: list[LoadedVoice]  # as in `Narration`


def load_voice(
    model: PathLike | None = None,
    *,
    config: PathLike | None = None,
    device: str = "auto",
    precision: str | None = None,
    encoder: PathLike | None = None,
    compile: bool = False,
) -> LoadedVoice:
    """Open a voice: a run, an export, a clip, another program's voice, or the name of one on the hub."""
    arguments.paths(model=model, config=config, encoder=encoder)
    devices.choose_device(device)  # before a download
    opened = open_voice(Path(model) if model else None, Path(config) if config else None, device)
    return voice_of(opened, device, precision, encoder, compile)


def voice_of(
    model: StoredModel,
    device: str = "auto",
    precision: str | None = None,
    encoder: PathLike | None = None,
    compile: bool = False,
) -> LoadedVoice:
    kind = TextVoice if model.info.config.reads_text else LoadedVoice
    return kind(model, device, precision or kind.usual_precision, os.fspath(encoder) if encoder else None, compile)


def loaded(model: PathLike | LoadedVoice | None, loading: dict[str, Any]) -> LoadedVoice:
    if not isinstance(model, LoadedVoice):
        return load_voice(model, **loading)
    if loading:
        raise UserError(f"The voice is loaded already, so give {option(min(loading))} to load_voice instead.")
    return model


def _identity(model: StoredModel, encoder: str | None) -> object:
    """All that decides how a voice sounds, which is the same in a checkpoint and in its export."""
    info = model.info
    weights = {name: x for name, x in model.tensors("generator").items() if not name.startswith(TRAINING_ONLY)}
    heard_by = "" if info.encoder_fingerprint else encoder or info.config.content.encoder
    config = with_encoder(without_local_paths(info.config), heard_by)
    return checksum(weights), config.model_dump(), info.speakers, info.encoder_fingerprint, dict(info.symbol_ids)


class LoadedVoice:
    """A voice whose networks are built on first use, and kept. `notes` are what a user should know about its file."""

    reads_text = False
    usual_precision = "auto"

    def __init__(self, model: StoredModel, device: str, precision: str, encoder: str | None, compile: bool) -> None:
        self.path, self.info, self.notes = model.path, model.info, list(model.notes)
        self.speakers: list[str] = [speaker.name for speaker in self.info.speakers]
        self.sample_rate: int = self.info.config.audio.sample_rate
        self.device, self._encoder_name, self._compile = devices.choose_device(device), encoder, compile
        precision = arguments.one_of("precision", str(precision), devices.PRECISIONS)
        self._precision, self._int8 = devices.choose_precision(precision, self.device), precision == "auto"
        self.checksum = job_checksum(_identity(model, encoder), self.device.type, self._precision)  # of how it sounds
        self._readers: dict[str, LoadedVoice] = {}  # the last one, by name
        self._model, self._read_index = model, model.read_index

    @property
    def is_parallel(self) -> bool:
        """Whether its networks may run on several sentences at once."""
        return self.device.type == "cpu" and not self._compile

    @cached_property
    def networks(self) -> Voice:
        generator = optimise_for_inference(self._model.voice().generator, self.device, self._precision, self._compile)
        del self._model  # it may hold a whole checkpoint
        return Voice(self.info, generator)

    @cached_property
    def encoder(self) -> ContentEncoder:
        content, fingerprint = self.info.config.content, self.info.encoder_fingerprint
        name = self._encoder_name or stored_encoder(content.encoder, fingerprint)
        encoder = load_encoder(content, self.device, name, self._precision)
        encoder.require(fingerprint, self.info.content_width)
        return encoder

    @cached_property
    def _index(self) -> FeatureIndex | None:
        return self._read_index() if self._read_index else None

    def convert(
        self,
        samples: np.ndarray,
        sample_rate: int,
        *,
        speaker: str | int | None = None,
        transpose: Transpose = 0,
        seed: int = 0,
        tuning: Tuning | None = None,
        check: bool = True,
    ) -> Audio:
        """Convert one voice, as `[samples]` or `[samples, channels]`. The result lasts as long, at the voice's rate.

        A song with its band is refused, unless `check` is false.
        """
        audio, transpose = self._mono(samples, sample_rate), arguments.transpose(transpose)
        renderer = self.renderer(speaker, tuning, seed)
        if check and (heard := tag(resampled(audio, self.sample_rate, tagger.SAMPLE_RATE))).may_have_band:
            raise UserError(
                f"samples {heard.finding}. Save it, and make a cover with svc.convert; "
                "or if it is one voice alone, add check=False."
            )
        analyser = self.analyser(renderer)
        features = analyser.features(audio)
        features = analyser.with_singers(features, audio) if isinstance(transpose, str) else features
        return Audio(np.concatenate(list(renderer.render(features, transpose).blocks)), self.sample_rate)

    def stream(
        self,
        sample_rate: int | None = None,
        *,
        speaker: str | int | None = None,
        transpose: LiveTranspose = 0,
        seed: int = 0,
        tuning: Tuning | None = None,
        timing: Timing | None = None,
    ) -> Stream:
        """Start converting live sound at `sample_rate`, by default the voice's. A voice can have several streams."""
        rate, transpose = arguments.sample_rate(sample_rate or self.sample_rate), arguments.transpose(transpose)
        renderer = self.renderer(speaker, tuning, seed)
        source = LiveSource(self.analyser(renderer), self.networks, timing or Timing(), self._int8)
        return Stream(source, renderer, rate, transpose)

    def speak(
        self,
        text: str,
        *,
        speaker: str | int | None = None,
        reader: PathLike | LoadedVoice | None = None,
        transpose: Transpose | None = None,
        **options: Any,
    ) -> Audio:
        """Read a text aloud. `options` are the fields of `SpeechOptions`. What is not read as written causes a warning.

        For a voice that converts, the `reader` speaks first.
        """
        checked = arguments.speech_options(options)
        with reporting(lambda _: None, None):
            narrator = self.narration(speaker, checked, reader, transpose).narrator
            document = open_document(text, narrator.settings.spoken, checked.raw_text)
            narrator.check(document, "The text")
            speech = narrator.speech(document.blocks)
            audio = Audio(np.concatenate(list(speech.blocks)), self.sample_rate)
        for note in (*document.notes, *speech.left_out, *speech.late_notes()):
            warnings.warn(note, stacklevel=2)
        return audio

    def narration(
        self,
        speaker: str | int | None,
        options: SpeechOptions,
        reader: PathLike | LoadedVoice | None = None,
        transpose: Transpose | None = None,
    ) -> Narration:
        """Set up a reader to say texts, and this voice to convert what it says."""
        median_hz = blend_of(self.info, speaker).speaker.median_hz
        first = self._reader(reader, options.language, median_hz)
        theirs, language = first.info.config, options.language
        if language and language_family(language) == theirs.text.family:  # it knows its own accent best
            language = None
        plainly = replace(options, noise_scale=min(theirs.infer.noise_scale, _READER_NOISE), language=language)

        # An imported voice's range is unknown, but it may predict its own pitch.
        predicts = transpose is None and not median_hz and self.networks.generator.pitch_predictor is not None
        moved: Transpose = "auto" if transpose is None and median_hz else arguments.transpose(transpose)
        tuning = Tuning(noise_scale=options.noise_scale, predict_pitch=predicts)
        tuning = replace(
            tuning, clusters=options.clusters, cluster_ratio=options.cluster_ratio, protect=options.protect
        )
        analyser = self.analyser(self.renderer(speaker, tuning, options.seed))

        def convert(utterances: Iterable[Utterance], names: set[str | None]) -> Iterator[Utterance]:
            renderers = {x: self.renderer(speaker if x is None else x, tuning, options.seed) for x in names}
            return converted(utterances, first.sample_rate, analyser, renderers, moved)

        is_unplaced = transpose is None and not median_hz and not predicts and self.info.config.takes_pitch
        notes = [f"The reader's pitch is kept. {no_range_advice()}"] * is_unplaced
        converter = Converter(self.info, convert)
        narrator = Narrator(first.networks, theirs.infer.speaker or 0, plainly, first.is_parallel, converter)
        return Narration(narrator, [first, self], notes, analyser.retrieval)

    def sing(
        self,
        score: PathLike,
        *,
        speaker: str | int | None = None,
        text: str | None = None,
        track: str | int | None = None,
        vibrato: float = 1.0,
        language: str | None = None,
        lexicon: PathLike | None = None,
        reader: PathLike | LoadedVoice | None = None,
        transpose: Transpose = 0,
        seed: int = 0,
        tuning: Tuning | None = None,
    ) -> Audio:
        """Sing a score's lyrics, or `text` to its melody. Lacking symbols are left out, with a warning."""
        arguments.paths(score=score)
        renderer, transpose = self.renderer(speaker, tuning, seed), arguments.transpose(transpose)
        with reporting(lambda _: None, None):
            sung = self.performance(Path(score), renderer, text, track, vibrato, language, lexicon, reader)
            features, lacking, _ = sung
            if lacking:
                warnings.warn(f"Left out, since the reader lacks them: {named(lacking)}.", stacklevel=2)
            return Audio(np.concatenate(list(renderer.render(features, transpose).blocks)), self.sample_rate)

    def performance(
        self,
        score: Path,
        renderer: Renderer,
        text: str | None,
        track: str | int | None,
        vibrato: float,
        language: str | None,
        lexicon: PathLike | None,
        reader: PathLike | LoadedVoice | None,
    ) -> Performance:
        """Have a reader say a score's words, and stretch them to its notes."""
        arguments.within(vibrato=(vibrato, 0, limits.VIBRATO))
        renderer.require_pitch("a score")
        part = read_part(score, track, language or self.info.config.text.spoken)
        reader = self._reader(reader, language, renderer.speaker.median_hz)
        settings = reader.info.config.text
        if language and language_family(language) != settings.family:  # or it knows its own accent best
            settings = settings.model_copy(update={"language": language, "day_first": None})
        listed = read_lexicon(file, settings.spoken) if (file := arguments.as_path(lexicon, "lexicon")) else None
        pronounce = Pronouncer(settings, reader.info.symbols, listed)
        part = part if text is None else with_text(part, text, pronounce)
        song = song_of(part, pronounce)
        reading = read_song(song.sentences, reader.networks, self.analyser(renderer), renderer.seed, reader.is_parallel)
        features = sung_features(song, part, reading, self.info.config, vibrato, renderer.seed)
        return Performance(features, sorted(pronounce.lacking), [reader, self])

    def onnx_inputs(
        self,
        samples: np.ndarray,
        sample_rate: int,
        *,
        speaker: str | int | None = None,
        transpose: Transpose = 0,
        seed: int = 0,
    ) -> dict[str, np.ndarray]:
        """Compute the inputs with which this voice's ONNX graph converts a recording in one piece."""
        audio, transpose = self._mono(samples, sample_rate), arguments.transpose(transpose)
        renderer = self.renderer(speaker, Tuning(pad_seconds=0), seed)
        features = renderer.arrange(self.analyser(renderer).features(audio)._replace(second=None), transpose).lead
        return graph_inputs(features, renderer, self.info.speaker_number(speaker))

    def sample(self, speaker: str | int | None) -> Audio:
        """Give an example of how the voice sounds."""
        transpose: Transpose = "octave" if blend_of(self.info, speaker).speaker.median_hz else 0
        tune = synthetic.sing(synthetic.BARITONE, 5, 0)
        return self.convert(tune, synthetic.SAMPLE_RATE, speaker=speaker, transpose=transpose)

    def choose_speaker(self, speaker: str | int | None, say: Callable[[str], None]) -> str | int | None:
        """Check a speaker or a blend. Scripts for some programs count on the first being taken if none is named."""
        if speaker is None and len(self.speakers) > 1 and self.info.config.family.assumes_first_speaker:
            # Rows that svc has trained come before others, and rows with no name come last.
            rows = enumerate(self.info.speakers)
            speaker = min((each.median_hz is None, each.name == str(row), row, each.name) for row, each in rows)[-1]
            say(f"Using the first speaker, {speaker}. Choose another with {option('speaker')}.")
        blend_of(self.info, speaker)
        return speaker

    def require_converting(self, what: object = "audio") -> None:
        """Refuse, before any work, if this voice cannot convert `what`."""

    def renderer(self, speaker: str | int | None = None, tuning: Tuning | None = None, seed: int = 0) -> Renderer:
        self.require_converting()
        arguments.tuning(tuning)
        blend, seed = blend_of(self.info, speaker), arguments.seed(seed)
        return Renderer(self.networks, blend, tuning or Tuning(), seed)

    def analyser(self, renderer: Renderer) -> Analyser:
        """Make what hears audio for that renderer, with its tuning's tracker and its speaker's clusters."""
        tuning = renderer.tuning
        preprocessor = preprocessor_for(self.info.config, tuning.tracker, self.device)
        preprocessor.require_tracker()
        retrieval = retrieval_for(tuning, self.info, renderer.speaker, lambda: self._index, lambda: self.encoder)
        pad_seconds = preprocessor.pad_seconds if tuning.pad_seconds is None else tuning.pad_seconds
        base = bases().get(self.info.base)
        mean = usual_mean_of(base) if base and not retrieval else None  # clusters are of features less their own mean
        return Analyser(self.info.config, self.encoder, preprocessor, retrieval, pad_seconds, mean, bool(base))

    def _reader(self, name: PathLike | LoadedVoice | None, language: str | None, hz: float | None) -> LoadedVoice:
        """Load the voice that is named, or else the usual reader for that language and pitch."""
        if name is None:
            language = language or self.info.config.text.spoken
            if (usual := reader_for(language, hz)) is None:
                check_language(language)
                raise UserError(f"svc knows no open reader for {language}. Give {option('reader')} one of {CATALOGUE}.")
            name = usual.name
        if not isinstance(name, LoadedVoice):
            arguments.paths(reader=name)
            if (key := os.fspath(name)) not in self._readers:
                self._readers = {key: load_voice(name, device=str(self.device))}
            name = self._readers[key]
        if not isinstance(name, TextVoice):
            raise UserError(f"{name.path} cannot read text. Give {option('reader')} a Piper voice or a tts run.")
        return name

    def _mono(self, samples: np.ndarray, sample_rate: int) -> list[np.ndarray]:
        """Mix down and resample an array, as a file would be."""
        channels, rate = arguments.channels(samples), arguments.sample_rate(sample_rate)
        mono = plan_mixdown([channels], rate)(channels)
        return list(resampled(regrouped([mono], len(mono)), rate, self.sample_rate))


class TextVoice(LoadedVoice):
    """A voice whose own networks go from text to audio, as one graph that Piper can run too."""

    reads_text = True
    usual_precision = "32"

    def narration(
        self,
        speaker: str | int | None,
        options: SpeechOptions,
        reader: PathLike | LoadedVoice | None = None,
        transpose: Transpose | None = None,
    ) -> Narration:
        blending = {name: getattr(options, name) for name in ("clusters", "cluster_ratio", "protect")}
        if given := [
            name for name, x in {"reader": reader, "transpose": transpose, **blending}.items() if x is not None
        ]:
            extra = option(given[0])
            raise UserError(f"{self.path} reads text by itself, and {extra} is for converting. Leave it out.")
        blend_of(self.info, speaker)
        return Narration(Narrator(self.networks, speaker, options, self.is_parallel), [self])

    def sample(self, speaker: str | int | None) -> Audio:
        return self.speak("This is how I sound. 1, 2, 3.", speaker=speaker)

    def require_converting(self, what: object = "audio") -> None:
        raise UserError(f"{self.path} reads text, and cannot convert {what}. Give it a text to speak.")
