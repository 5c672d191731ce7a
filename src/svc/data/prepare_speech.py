"""Turns transcribed recordings into cached clips, each with its symbols and, if it was aligned, their durations."""

from __future__ import annotations

from dataclasses import asdict, replace
from pathlib import Path
from typing import Iterable, Iterator, cast

import numpy as np

from svc.config import Config
from svc.data.augmentation import with_augmented_copies
from svc.data.cache import PITCH_ROWS, Arrays, Clip, TextUtterance, Utterance, pack
from svc.data.corpus import Corpus, Label, require_short
from svc.data.prepare import SHORTEST_SECONDS, Preparer, content_settings, is_usable, levelled_pitch
from svc.data.prepared import Prepared
from svc.data.speech_corpus import Untranscribed
from svc.errors import Unusable, option, setting
from svc.features.content import Piece, RecordingContent
from svc.features.encoders import ContentEncoder
from svc.features.preprocessors import preprocessor_for
from svc.songs.separator import Separator
from svc.text.espeak import check_language
from svc.text.symbols import Symbols, is_sound, named
from svc.utils.progress import Stage

_NO_CONTENT = np.zeros((1, 1))


def prepare_speech(
    corpus: Corpus,
    config: Config,
    known: Symbols | None = None,
    learn: bool = True,
    separator: Separator | None = None,
    encoder: ContentEncoder | None = None,
) -> tuple[Prepared, Symbols]:
    """Prepare a corpus for a text voice. Every clip of the result is an `Utterance`.

    `known` are the symbols of the voice that training starts from. If it may `learn`, the corpus's are added.
    With an `encoder`, the clips also get their content, for a voice with a reader.
    """
    if config.text.symbols == "espeak":
        check_language(config.text.spoken)
    symbols = known or Symbols()
    preparer = _SpeechPreparer(corpus, config, symbols, learn, separator, encoder)
    prepared = preparer.run()
    training, held_out = cast("list[dict[str, list[Utterance]]]", [prepared.training, prepared.held_out])

    if learn:
        symbols = symbols.including(_symbols_in(training))
        for name, clips in held_out.items():  # a symbol that only held-out clips have could never be learned
            rare = [clip for clip in clips if not set(clip.symbols) <= set(symbols.ids)]
            training[name] += rare
            held_out[name] = [clip for clip in clips if clip not in rare]
        symbols = symbols.including(_symbols_in(training))
    for clips in (*training.values(), *held_out.values()):
        clips[:] = [replace(clip, ids=tuple(symbols.encode(clip.symbols, config.searches_alignment))) for clip in clips]

    if known and (new := set(symbols.ids) - set(known.ids)):
        prepared.notes.append(f"New symbols, to be learned from these recordings: {named(new)}.")
    prepared.notes += _advice(corpus, config, _symbols_in(training))
    if preparer.lacking:
        prepared.notes.append(f"Left out, since the voice lacks them: {named(preparer.lacking)}.")
    return prepared, symbols


def _advice(corpus: Corpus, config: Config, used: set[str]) -> Iterator[str]:
    if corpus.packed and config.text.language is None:
        example = setting("text.language", "vi")
        yield f"This voice will read numbers in English. For another language, give it as in {example}."
    elif config.text.symbols == "characters" and used & set("0123456789"):
        yield f"Warning: numbers cannot be read out in {config.text.spoken}. Spell them, or check text.language."
    if any(isinstance(reader, Untranscribed) for reader in corpus.transcripts.values()):
        yield "Whisper wrote the transcripts. To read or correct them, run `svc transcribe`, and train on its folder."
    if config.searches_alignment and config.data.alignments:
        aligned = option("config", "tts-aligned")
        yield f"This config finds its own alignments, and takes no timing from yours. For that, use {aligned}."


def _symbols_in(split: dict[str, list[Utterance]]) -> set[str]:
    return {symbol for clips in split.values() for clip in clips for symbol in clip.symbols}


class _SpeechPreparer(Preparer):
    """Caches only what depends on the audio, so that correcting a transcript costs no time."""

    def __init__(
        self,
        corpus: Corpus,
        config: Config,
        known: Symbols,
        learn: bool,
        separator: Separator | None,
        encoder: ContentEncoder | None,
    ) -> None:
        settings = {"source_rate": corpus.sample_rate, **config.analysis.model_dump()}
        super().__init__(
            corpus, config, {**settings, **(content_settings(config, encoder) if encoder else {})}, separator
        )
        self.encoder = encoder
        self.known = known
        self.learn = learn
        self.lacking: set[str] = set()

    def excerpts_key(self, path: Path) -> str:
        if not isinstance(reader := self.corpus.transcripts[path], Untranscribed):
            return ""
        self.result.skipped += reader.transcriber.left_out(path)
        if not (kept := reader.transcriber.kept(path)):
            raise Unusable(f"{path} holds no speech that Whisper is sure of.")
        return str([each[:2] for each in kept])

    def compute(self, path: Path, audio: Iterable[np.ndarray], stage: Stage) -> Iterator[Arrays]:
        hop = self.config.audio.hop
        preprocessor = preprocessor_for(self.config)
        for samples in self.corpus.transcripts[path].audio(path, audio, self.config):
            curves = preprocessor.measure([samples])
            if is_usable(curves, self.config):
                gain, pitch = levelled_pitch(curves, preprocessor)
                samples = np.pad((samples - samples.mean()) * gain, (0, -len(samples) % hop))
                yield pack(samples, self._content(samples), pitch)
            else:  # one frame holds its place, so that the clips and their labels stay in step
                yield pack(np.zeros(hop), _NO_CONTENT, np.zeros((PITCH_ROWS, 1)))

    def _content(self, samples: np.ndarray) -> np.ndarray:
        if self.encoder is None:
            return _NO_CONTENT
        (content,) = RecordingContent(self.config, self.encoder, [Piece(samples)])
        return with_augmented_copies(samples, content, self.config, self.encoder)

    def annotate(self, path: Path, clips: list[Clip]) -> list[Clip]:
        utterances: list[Clip] = []
        for clip, label in zip(clips, self.corpus.transcripts[path].labels(path, self.config, self.known)):
            try:
                utterances.append(self._utterance(path, clip, label))
            except Unusable as error:
                self.result.skipped.append(str(error))
        return utterances

    def _utterance(self, path: Path, clip: Clip, label: Label) -> Utterance:
        name, text, symbols, _ = label
        if clip.frames == 1:
            raise Unusable(f"{name} is silent or shorter than {SHORTEST_SECONDS} s.")
        if not self.learn:
            symbols, lacking = self.known.speakable(symbols)
            self.lacking.update(lacking)
        require_short(name, (clip.frames - 1) / self.config.audio.frame_rate, self.config)
        if not any(map(is_sound, symbols)):
            raise Unusable(f"{name} has no words in its transcript.")
        count = len(self.known.including(symbols).encode(symbols, self.config.searches_alignment))
        if count > clip.frames:
            raise Unusable(f"{name} has more symbols ({count}) than frames ({clip.frames}). Check its transcript.")
        durations = () if self.config.searches_alignment else tuple(label.durations(symbols, clip.frames))
        kind = Utterance if self.encoder else TextUtterance
        return kind(**asdict(clip), source=path, text=text, symbols=tuple(symbols), durations=durations)
