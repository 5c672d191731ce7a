"""Turns transcribed recordings into cached clips, each with its symbols and, if it was aligned, their durations."""

from __future__ import annotations

from dataclasses import asdict, replace
from pathlib import Path
from typing import Iterator, Sequence

import numpy as np
import soxr

from svc import limits
from svc.audio.reading import AudioFile
from svc.config import Config
from svc.data.alignments import Alignment, read_alignment
from svc.data.cache import Arrays, Clip, FeatureCache, Utterance, pack
from svc.data.corpus import Corpus
from svc.data.prepare import Prepared, Unusable, gather, is_usable, levelled_pitch
from svc.errors import AudioError, UserError
from svc.features.preprocessors import preprocessor_for
from svc.text.espeak import check_language
from svc.text.sentences import read_sentences
from svc.text.symbols import Symbols, is_sound, named, tokens
from svc.text.timing import PAUSES, time_tokens
from svc.utils.progress import Stage
from svc.utils.text_files import read_text

_LEAST_AGREEMENT = 0.4  # an alignment of another sentence usually reaches about 0.3
_LENGTH_TOLERANCE = 0.25  # seconds


def prepare_speech(
    corpus: Corpus, config: Config, known: Symbols | None = None, learn: bool = True
) -> tuple[Prepared, Symbols]:
    """`known` are the symbols of the voice that training starts from. If it may `learn`, the corpus's are added."""
    if config.text.symbols == "espeak":
        check_language(config.text.spoken)
    reader = _Reader(corpus, config, known or Symbols(), learn)
    source = {"shard_rate": corpus.shards.sample_rate} if corpus.shards else {}
    cache = FeatureCache(
        {**config.audio.model_dump(include={"sample_rate", "hop"}), **source, **config.analysis.model_dump()}
    )
    prepared = gather(corpus, config, cache, reader.arrays, reader.utterances)
    prepared.skipped += reader.skipped

    symbols = reader.symbols
    if learn:
        symbols = symbols.including(_symbols_in(prepared.training))
        for name, held in prepared.held_out.items():  # a symbol that only they hold could never be learned
            rare = [clip for clip in held if not _symbols_in({name: [clip]}) <= set(symbols.ids)]
            prepared.training[name] += rare
            prepared.held_out[name] = [clip for clip in held if clip not in rare]
        symbols = symbols.including(_symbols_in(prepared.training))
    if known and (new := set(symbols.ids) - set(known.ids)):
        prepared.notes.append(f"New symbols, to be learned from these recordings: {named(new)}.")
    prepared.notes += _advice(corpus, config, _symbols_in(prepared.training))
    if reader.lacking:
        prepared.notes.append(f"Left out, since the voice lacks them: {named(reader.lacking)}.")
    for split in (prepared.training, prepared.held_out):
        for name, clips in split.items():
            split[name] = [
                replace(clip, ids=tuple(symbols.encode(clip.symbols, config.searches_alignment)))
                for clip in clips
                if isinstance(clip, Utterance)
            ]
    return prepared, symbols


def _advice(corpus: Corpus, config: Config, used: set[str]) -> Iterator[str]:
    if corpus.shards and config.text.language is None:
        yield "This voice will read numbers in English. For another language, give it as in --set text.language=vi."
    elif config.text.symbols == "characters" and used & set("0123456789"):
        yield f"Warning: numbers cannot be read out in {config.text.spoken}. Spell them, or check text.language."
    if config.searches_alignment and config.data.alignments:
        yield "This config finds its own alignments, and takes no timing from yours. For that, use -c tts-aligned."


def _symbols_in(split: dict[str, list[Clip]]) -> set[str]:
    return {each for clips in split.values() for clip in clips if isinstance(clip, Utterance) for each in clip.symbols}


def analyse(samples: np.ndarray, config: Config) -> Arrays | None:
    """A whole recording, levelled and padded to whole frames, with no content; None if it is too short or silent."""
    preprocessor = preprocessor_for(config)
    curves = preprocessor.measure([samples])
    if not is_usable(curves, config):
        return None
    gain, pitch = levelled_pitch(curves, preprocessor)
    levelled = np.pad((samples - samples.mean()) * gain, (0, -len(samples) % config.audio.hop))
    return pack(levelled, np.zeros((1, 1)), pitch)


class _Reader:
    """The cache holds only what depends on the audio, so correcting a transcript costs no time."""

    def __init__(self, corpus: Corpus, config: Config, symbols: Symbols, learn: bool) -> None:
        self.corpus, self.config, self.symbols, self.learn = corpus, config, symbols, learn
        self.skipped: list[str] = []
        self.lacking: set[str] = set()

    def arrays(self, path: Path, _: Stage) -> Iterator[Arrays]:
        audio, shards = self.config.audio, self.corpus.shards
        if shards is None:
            file = AudioFile(path, audio.sample_rate)
            self._require_short(path, file.seconds())
            if arrays := analyse(np.concatenate(list(file)), self.config):
                yield arrays
            return
        for number, (samples, phones, ends) in enumerate(shards.records(path), 1):
            arrays = analyse(soxr.resample(samples, shards.sample_rate, audio.sample_rate), self.config)
            arrays = arrays or pack(np.zeros(audio.hop), np.zeros(1), np.zeros((3, 1)))  # one frame, to be reported
            yield arrays._replace(content=np.stack([phones, ends, np.full(len(ends), number)], 1))

    def utterances(self, path: Path, clips: list[Clip]) -> list[Clip]:
        if self.corpus.shards is None:
            try:
                return [self._from_transcript(path, clip) for clip in clips]
            except UserError as error:
                raise error if isinstance(error, AudioError) else AudioError(str(error)) from None
        found: list[Clip] = []
        for clip in clips:
            try:
                found.append(self._from_shard(path, clip))
            except Unusable as error:
                self.skipped.append(str(error))
        return found

    def _from_transcript(self, path: Path, clip: Clip) -> Utterance:
        text, timed = self.corpus.transcripts[path]
        language, is_needed = self.config.text.spoken, text is None or not self.config.searches_alignment
        alignment = read_alignment(timed, language) if timed and is_needed else None
        if isinstance(text, Path):
            text = read_text(text, language)
        elif text is None:
            assert alignment is not None
            text = " ".join(word.label for word in alignment.words if word.label.lower() not in PAUSES)
        if len(text) > limits.TRANSCRIPT_CHARACTERS:
            raise Unusable(f"{path} has a transcript of over {limits.TRANSCRIPT_CHARACTERS} characters. Check it.")
        try:
            symbols = self.symbols.split(" ".join(each.strip() for each in read_sentences(text, self.config.text)))
        except UserError as error:
            raise AudioError(f"The transcript of {path}: {error}") from None
        if not self.learn:
            symbols, lacking = self.symbols.speakable(symbols)
            self.lacking.update(lacking)
        self._require_fit(path, clip, symbols)
        durations: tuple[int, ...] = ()
        if alignment and not self.config.searches_alignment:
            durations = self._timed(symbols, alignment, clip, f"{timed} does not fit {path}")
        return Utterance(**asdict(clip), source=path, text=text, symbols=tuple(symbols), durations=durations)

    def _timed(self, symbols: list[str], alignment: Alignment, clip: Clip, misfit: str) -> tuple[int, ...]:
        seconds = clip.frames / self.config.audio.frame_rate
        if abs(alignment.seconds - seconds) > _LENGTH_TOLERANCE:
            raise Unusable(f"{misfit}: it covers {alignment.seconds:.1f} s, not {seconds:.1f}. Align it again.")
        timing = time_tokens(tokens(symbols, blanks=False), alignment.phones, alignment.words)
        if timing.agreement < _LEAST_AGREEMENT:
            raise Unusable(f"{misfit}: its phones are not those of the transcript. Check that, and text.language.")
        return tuple(map(int, self._frames(timing.ends, clip)))

    def _frames(self, ends: np.ndarray, clip: Clip) -> np.ndarray:
        """Ends are rounded down, not durations, so no error adds up. The last token takes what is left."""
        edges = np.floor(ends * self.config.audio.frame_rate + 1e-3).clip(0, clip.frames)
        return np.diff(np.r_[0, edges[:-1], clip.frames])

    def _from_shard(self, path: Path, clip: Clip) -> Utterance:
        shards = self.corpus.shards
        assert shards is not None
        phones, ends, numbers = clip.open().content.T
        if not 0 <= phones.min() <= phones.max() < len(shards.phone_set):
            raise AudioError(f"{path} holds phones that phone_set.json does not list. Use the one it was written with.")
        name = f"{path}, record {int(numbers[0])},"
        if clip.frames == 1:
            raise Unusable(f"{name} is silent or too short.")
        spelled, durations = shards.tokens(phones.astype(int), self._frames(ends, clip))
        self._require_fit(name, clip, spelled[1:-1])
        timed = () if self.config.searches_alignment else tuple(durations)
        return Utterance(**asdict(clip), source=path, symbols=tuple(spelled[1:-1]), durations=timed)

    def _require_short(self, name: object, seconds: float) -> None:
        if seconds > self.config.data.max_clip_seconds:
            raise Unusable(f"{name} lasts {seconds:.1f} s. Split it and its text, or raise data.max_clip_seconds.")

    def _require_fit(self, name: object, clip: Clip, symbols: Sequence[str]) -> None:
        self._require_short(name, (clip.frames - 1) / self.config.audio.frame_rate)
        if not any(map(is_sound, symbols)):
            raise Unusable(f"{name} has no words in its transcript.")
        count = len(self.symbols.including(symbols).encode(symbols, self.config.searches_alignment))
        if count > clip.frames:
            raise Unusable(f"{name} has more symbols ({count}) than frames ({clip.frames}). Check its transcript.")
