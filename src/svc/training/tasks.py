"""What differs between training a voice that converts recordings and one that reads text."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Sequence

import torch

from svc.checkpoint.model_file import ImportedModel, StoredModel, VoiceInfo
from svc.config import DEFAULT_PRESET, Config, apply_settings, load_config
from svc.config.bases import BASE_MODEL, base_fitting, base_named_in
from svc.config.load import READING_PRESET, VITS_PRESET, Settings, check_config, with_settings, without_local_paths
from svc.config.shape import SIGNAL, VOICE_SHAPE, listed_changes, shape_change
from svc.data.batches import BatchSampler, Example, SpeechSampler
from svc.data.corpus import Corpus, find_clips
from svc.data.light_speed import find_shards
from svc.data.prepare import prepare
from svc.data.prepare_speech import prepare_speech
from svc.data.prepared import Prepared
from svc.data.speech_corpus import find_speech, require_no_alignments
from svc.errors import UserError, option, setting
from svc.features.encoders import ContentEncoder, encoder_width, load_encoder
from svc.features.encoders.names import stored_encoder
from svc.importers.opening import open_model
from svc.models.text_vits import CascadeTtsVits
from svc.songs.separator import Separator, SeparatorName
from svc.training import adapter, prosody, rebuild
from svc.training.objective import Objective
from svc.training.piper_start import can_read, open_reader, with_reader
from svc.training.stages import StageLoop, TrainingStage
from svc.utils import devices
from svc.utils.files import real_path
from svc.utils.hub import model_file

_BUDGET_AND_DEVICES = {"max_minutes", "max_steps", "accelerator", "devices", "num_nodes", "precision", "compile"}
_USUAL_WIDTH, _USUAL_SYMBOLS = 768, 100


class Tools(NamedTuple):
    """What recordings are prepared with."""

    device: torch.device
    separator: SeparatorName = None
    named_encoder: str | None = None  # by the user, as opposed to a model file


class Start(NamedTuple):
    """How a new run begins."""

    config: Config
    notes: Sequence[str]
    model: StoredModel | None = None  # whose weights it takes
    piper: StoredModel | None = None  # the voice whose text half it takes
    stages: Sequence[TrainingStage] = ()  # that it needs before the main training

    def voice(self) -> VoiceInfo | None:
        """The voice that it goes on from."""
        if self.model and self.piper:
            return replace(self.model.info, config=self.config, symbol_ids=self.piper.info.symbol_ids)
        return self.model.info if self.model else None


class Task(ABC):
    sampler_class = BatchSampler
    lengths_vary = False  # from one batch to the next
    length_setting = "train.window_frames"  # which bounds an example's length
    reads_aloud = True
    speaker_stages: Sequence[TrainingStage] = ()  # that are run again for new speakers or recordings

    def __init__(self, config: Config) -> None:
        self.config = config

    @property
    @abstractmethod
    def preset(self) -> str:
        """The preset that trains such a voice."""

    @abstractmethod
    def start_from(self, model: StoredModel) -> Start:
        """Begin with that model's weights, and take what the config must from it. Raise if they cannot agree."""

    @abstractmethod
    def prepare(self, corpus: Corpus, tools: Tools, earlier: VoiceInfo | None = None) -> tuple[Prepared, VoiceInfo]:
        """Prepare the recordings, and describe the voice, as yet without speakers. It goes on from the `earlier`."""

    def find_corpus(self, data: Path) -> Corpus:
        return find_speech(data, self.config, transcribes=self.config.searches_alignment)

    def fitted_to(self, data: Path) -> Config:
        """Return the config, reading characters if `data` holds shards, which have no text to make phonemes from."""
        return apply_settings(self.config, ["text.symbols=characters"]) if find_shards(data) else self.config

    def recipe_of(self, model: StoredModel, settings: Settings) -> Config:
        """A model's own settings, but not the budget, the devices or the paths of the run that made it."""
        tree = without_local_paths(self.config).model_dump()
        tree["train"].update(load_config(self.preset).train.model_dump(include=_BUDGET_AND_DEVICES))
        tree["ipu"]["split_networks"] = None
        return check_config(with_settings(tree, settings), "this call's settings")

    def start_from_nothing(self, data: Path, reason: str) -> Start:
        config = self.fitted_to(data)
        note = f"Training from nothing{f': {reason}' if reason else ''}."
        return Start(config, [note, *listed_changes("To fit the shards,", self.config, config)])

    def run_stages(  # noqa: B027
        self, loop: StageLoop, objective: Objective, info: VoiceInfo, examples: Sequence[Example]
    ) -> None:
        """Run those of the task's stages that are due."""

    def sampler(self, examples: Sequence[Example], fixed_shape: bool = False) -> BatchSampler:
        return self.sampler_class(examples, self.config, fixed_shape)

    def assumed_width(self) -> tuple[int, list[str]]:
        """The `content_width` of a voice that is not prepared yet. Also returns notes."""
        try:
            model_file(self.config.content.encoder, ["config.json"])
        except UserError as error:
            return _USUAL_WIDTH, [f"Warning: assuming content features {_USUAL_WIDTH} wide. {error}"]
        return encoder_width(self.config.content), []

    def require_clusters(self, model: StoredModel) -> None:
        raise UserError(f"{model.path} reads text, and has no use for clusters. Give a voice that converts.")

    def require_aligner(self, model: StoredModel, further_advice: str = "") -> None:
        raise UserError(
            f"{model.path} cannot align: only a voice of the tts or tts-vits preset has the parts for it. "
            f"Make one first with `svc train DATA -c tts --max-minutes 10`{further_advice}."
        )

    def prepare_to_align(self, corpus: Corpus, tools: Tools, voice: VoiceInfo) -> Prepared:
        return self.prepare(corpus, tools, voice)[0]

    @property
    def has_usual_budget(self) -> bool:
        """Whether `usual_steps` was measured for such a voice."""
        return self.preset in (DEFAULT_PRESET, READING_PRESET)

    def memory_advice(self) -> str:
        train = self.config.train
        if train.batch_size == 1:
            advice = f"train.batch_size is 1 already, so lower {self.length_setting} and train.segment_frames."
        else:
            halved = setting("train.batch_size", train.batch_size // 2)
            advice = f"Lower train.batch_size, as in: {halved} {setting('train.accumulate', train.accumulate * 2)}"
        return f"Checkpoints are unharmed. {advice}"

    def _other_kind(self, start: StoredModel) -> UserError:
        theirs = start.info.config
        return UserError(
            f"{start.path} has a prior of kind {theirs.model.prior.kind}, but this config's is "
            f"{self.config.model.prior.kind}. Use {option('config', task_for(theirs).preset)}, "
            f"or drop {option('init_from')}."
        )

    def _fitted(self, model: StoredModel, config: Config) -> Start:
        return Start(config, [*model.notes, *listed_changes(f"To fit {model.path.name},", self.config, config)], model)


class _ContentTask(Task):
    """The main training learns from a content encoder's features."""

    def start_from(self, model: StoredModel) -> Start:
        theirs, config = model.info.config, self.config
        if not isinstance(task_for(theirs), _ContentTask):
            raise self._other_kind(model)
        shape, advice = VOICE_SHAPE, f"Leave it as it was, or drop {option('init_from')}."
        if theirs.family.loads_in_parts:  # such weights come in two speaker and content widths
            shape, advice = SIGNAL, f"Leave out {option('config')}, or build on the {theirs.family.preset} preset."
            widths = {"model.speaker_channels": theirs.model.speaker_channels}
            if theirs.content.projection != config.content.projection:
                widths.update({"content.layer": theirs.content.layer, "content.projection": theirs.content.projection})
            config = apply_settings(config, widths)
        if change := shape_change(theirs, config, shape):
            raise UserError(f"{change}, but {model.path} was trained with {change.old}. {advice}")
        return self._fitted(model, config)

    def _with_encoder(self, tools: Tools, earlier: VoiceInfo | None) -> tuple[Config, ContentEncoder]:
        name, advice = self.config.content.encoder, partial(setting, "content.encoder")
        if earlier and name != tools.named_encoder:
            name = stored_encoder(name, earlier.encoder_fingerprint, advice)
        precision = devices.choose_precision("auto" if self.config.train.precision != "32" else "32", tools.device)
        encoder = load_encoder(self.config.content, tools.device, name, precision)
        if earlier:
            encoder.require(earlier.encoder_fingerprint, earlier.content_width, advice)
        return apply_settings(self.config, {"content.encoder": encoder.model}), encoder


class ConversionTask(_ContentTask):
    reads_aloud = False

    @property
    def preset(self) -> str:
        return self.config.family.preset

    def find_corpus(self, data: Path) -> Corpus:
        require_no_alignments(self.config, f"only {option('config', 'tts-aligned')} trains on them")
        return find_clips(data)

    def fitted_to(self, data: Path) -> Config:
        return self.config

    def prepare(self, corpus: Corpus, tools: Tools, earlier: VoiceInfo | None = None) -> tuple[Prepared, VoiceInfo]:
        config, encoder = self._with_encoder(tools, earlier)
        prepared = prepare(corpus, config, encoder, Separator(tools.separator, tools.device))
        return prepared, VoiceInfo(config, [], encoder.width, encoder.fingerprint)

    def require_clusters(self, model: StoredModel) -> None:
        pass


class ReadingTask(_ContentTask):
    """Its steps are a conversion's. The transcripts are for the reader, which is trained before them."""

    preset = READING_PRESET
    speaker_stages = prosody.STAGES

    def start_from(self, model: StoredModel) -> Start:
        """Take the model's own reader, or else the config's. A Piper voice becomes the reader of the base model."""
        config = self.config
        if can_read(model, config):
            config = apply_settings(config, {"reader.voice": str(model.path)})
            base = base_fitting(config, base_named_in(config))
            model = open_model(base.name if base else BASE_MODEL)
        start = super().start_from(model)
        if model.info.config.reader:
            return start._replace(config=with_reader(config, model), stages=prosody.STAGES)
        piper, notes = open_reader(config)
        return Start(with_reader(config, piper), [*start.notes, *notes], model, piper, adapter.STAGES + prosody.STAGES)

    def start_from_nothing(self, data: Path, reason: str) -> Start:
        advice = f"Keep the base model's shape, or use {option('config', VITS_PRESET)}."
        raise UserError(f"A voice with a reader cannot start from nothing{f': {reason}' if reason else ''}. {advice}")

    def prepare(self, corpus: Corpus, tools: Tools, earlier: VoiceInfo | None = None) -> tuple[Prepared, VoiceInfo]:
        config, encoder = self._with_encoder(tools, earlier)
        known, separator = earlier.symbols if earlier else None, Separator(tools.separator, tools.device)
        prepared, symbols = prepare_speech(corpus, config, known, not known, separator, encoder)
        return prepared, VoiceInfo(config, [], encoder.width, encoder.fingerprint, symbols.ids)

    def run_stages(self, loop: StageLoop, objective: Objective, info: VoiceInfo, examples: Sequence[Example]) -> None:
        assert isinstance(objective.generator, CascadeTtsVits)
        adapter.train_adapter(loop, objective.generator, info, examples)
        prosody.adapt_prosody(loop, objective.generator, self.config, examples)

    def require_aligner(self, model: StoredModel, further_advice: str = "") -> None:
        pass


class AlignedSpeechTask(Task):
    """The prior reads text, whose timing comes with the recordings."""

    preset = "tts-aligned"
    sampler_class = SpeechSampler
    lengths_vary = True
    length_setting = "data.max_clip_seconds"

    def start_from(self, model: StoredModel) -> Start:
        """Take the voice's networks and symbols. The recipe keeps its language, dropout and `decoder.guided`."""
        theirs, ours = model.info.config, self.config
        if theirs.model.prior.kind != ours.model.prior.kind:
            raise self._other_kind(model)
        shape = theirs.model_dump(include={"audio", "model", "text"})
        shape["text"]["language"] = ours.text.language or theirs.text.language
        if ours.text.language or ours.text.day_first is not None:
            shape["text"]["day_first"] = ours.text.day_first
        shape["model"]["prior"]["dropout"] = ours.model.prior.dropout
        shape["model"]["decoder"] = theirs.model.decoder.with_guide_of(ours.model.decoder).model_dump()
        config = check_config({**ours.model_dump(), **shape}, "the settings, with the shape of the voice to start from")
        rebuilds = config.fine_tuning.rebuild_steps and not model.has_posterior()
        return self._fitted(model, config)._replace(stages=[rebuild.STAGE] if rebuilds else [])

    def prepare(self, corpus: Corpus, tools: Tools, earlier: VoiceInfo | None = None) -> tuple[Prepared, VoiceInfo]:
        config = self.config
        if config.data.alignments:  # so that the run resumes from any folder
            folder = real_path(Path(os.path.expanduser(config.data.alignments)))
            config = apply_settings(config, {"data.alignments": folder})
        known, separator = earlier.symbols if earlier else None, Separator(tools.separator, tools.device)
        prepared, symbols = prepare_speech(corpus, config, known, separator=separator)
        return prepared, VoiceInfo(config, [], symbols.rows, "", symbols.ids)

    def run_stages(self, loop: StageLoop, objective: Objective, info: VoiceInfo, examples: Sequence[Example]) -> None:
        rebuild.rebuild_posteriors(loop, objective, examples)

    def assumed_width(self) -> tuple[int, list[str]]:
        return _USUAL_SYMBOLS, []


class SearchedSpeechTask(AlignedSpeechTask):
    """The prior reads text, and finds its timing as a Piper voice does."""

    preset = VITS_PRESET

    def recipe_of(self, model: StoredModel, settings: Settings) -> Config:
        """Piper's files say nothing about training."""
        is_pipers = isinstance(model, ImportedModel)
        return load_config(self.preset, settings) if is_pipers else super().recipe_of(model, settings)

    def require_aligner(self, model: StoredModel, further_advice: str = "") -> None:
        if not model.has_posterior():
            super().require_aligner(model, ", starting from this voice")

    def prepare_to_align(self, corpus: Corpus, tools: Tools, voice: VoiceInfo) -> Prepared:
        return prepare_speech(corpus, self.config, voice.symbols, learn=False)[0]


_BY_PRIOR: dict[str, type[Task]] = {"text": SearchedSpeechTask, "aligned-text": AlignedSpeechTask}


def task_for(config: Config) -> Task:
    return (ReadingTask if config.reader else _BY_PRIOR.get(config.model.prior.kind, ConversionTask))(config)
