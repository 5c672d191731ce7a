"""Has a reader say a song's words slowly, and finds each syllable in that speech."""

from __future__ import annotations

from typing import Any, Iterator, NamedTuple, cast

import numpy as np
import soxr
import torch

from svc.checkpoint.model_file import Voice
from svc.inference.features import Features
from svc.inference.recording import Analyser, Replay
from svc.inference.speakers import blend_of
from svc.models.text_vits import TtsVits
from svc.models.types import SynthesisOptions
from svc.scores.song import Sentence
from svc.text.symbols import is_stress, tokens
from svc.utils import memory
from svc.utils.parallel import parallel_map
from svc.utils.progress import each_of

_VOWEL_SPEED, _CONSONANT_SPEED = 0.6, 0.75
_NOISE, _DURATION_NOISE = 0.333, 0.2
_BREATH_SECONDS, _PAUSE_SECONDS = 0.3, 0.1
_BREATH_LEVEL = 0.03  # of the speech's
_BREATH_HZ, _BREATH_GAINS = (
    (0, 300, 700, 1100, 1600, 2200, 2800, 4000, 8000),
    (0, 0.1, 0.7, 0.5, 1, 0.4, 0.6, 0.2, 0.02),
)
_VOWEL_LEVEL = 0.3  # of its loudest frame
_RISE_FRAMES = 2.0  # before that, in which it is heard to start
_SOUNDING_LEVEL = 0.02


class Said(NamedTuple):
    """Where a syllable is in the reading, in frames."""

    first: float
    vowel: float
    coda: float
    stop: float
    turns: bool  # whether its vowel is a diphthong
    breath: tuple[float, float] | None  # before it, if it starts a sentence


class Reading(NamedTuple):
    features: Features
    syllables: list[Said]


def read_song(sentences: list[Sentence], reader: Voice, analyser: Analyser, seed: int, parallel: bool) -> Reading:
    audio, said = analyser.config.audio, []

    def spoken(number: int) -> tuple[np.ndarray, np.ndarray]:
        samples, edges = _spoken(sentences[number], reader, np.random.SeedSequence([seed, number]))
        return soxr.resample(samples, reader.info.config.audio.sample_rate, audio.sample_rate), edges

    def blocks() -> Iterator[np.ndarray]:
        seconds, random = 0.0, np.random.default_rng(seed)
        pause = np.zeros(round(_PAUSE_SECONDS * audio.sample_rate), np.float32)
        readings = (parallel_map if parallel else map)(spoken, range(len(sentences)))
        for number, (samples, edges) in enumerate(each_of("Reading the words", readings, len(sentences))):
            before = np.r_[pause, _breath(random, audio.sample_rate) * samples.std(), pause]
            start, end = ((seconds + _PAUSE_SECONDS + each) * audio.frame_rate for each in (0, _BREATH_SECONDS))
            frames = (seconds + len(before) / audio.sample_rate + edges) * audio.frame_rate
            for place, each in enumerate(sentences[number].syllables):
                first, vowel, coda, stop = frames[list(each[:4])].tolist()
                said.append(Said(first, vowel, coda, stop, each.turns, None if place else (start, end)))
            seconds += (len(before) + len(samples)) / audio.sample_rate
            yield np.r_[before, samples]
        yield pause

    features = analyser._replace(pad_seconds=0.0, steadies=False).features(Replay(blocks()), name="the reading")
    return Reading(features, _by_ear(said, features))


def _spoken(sentence: Sentence, reader: Voice, seed: np.random.SeedSequence) -> tuple[np.ndarray, np.ndarray]:
    """Say a sentence. Also returns the seconds at which each of its symbols starts, and at which the last one ends."""
    info, generator = reader.info, cast(TtsVits, reader.generator)
    symbols, blanks = [*sentence.symbols, *info.symbols.speakable(".")[0]], info.config.searches_alignment
    counts = [len(info.symbol_ids[each]) for each in tokens(symbols, blanks)]
    places = (1 + blanks) * np.arange(1, len(sentence.symbols) + 2)  # of each symbol among the tokens
    speeds = np.full(len(counts), _CONSONANT_SPEED, np.float32)
    for each in sentence.syllables:
        speeds[places[each.vowel] - blanks : places[each.coda]] = _VOWEL_SPEED
    with torch.inference_mode():
        ids = torch.tensor([info.symbols.encode(symbols, blanks)], device=generator.device)
        speed: Any = torch.from_numpy(speeds.repeat(counts) * info.config.infer.speed).to(ids.device)
        speaker = blend_of(info, info.config.infer.speaker or 0).vector(generator.text_speaker, generator.device)
        options = SynthesisOptions(speed, min(info.config.infer.noise_scale, _NOISE), _DURATION_NOISE)
        random = torch.Generator().manual_seed(int(seed.generate_state(1)[0]))
        spoken = generator.speak(ids, speaker, info.config.audio.hop, options, random)
    memory.return_freed()
    samples, durations = (each[0].cpu().numpy() for each in (spoken.waveform, spoken.durations))
    starts = np.r_[0, durations.cumsum()][np.r_[0, np.cumsum(counts)]] / durations.sum()
    edges = (starts[places] + starts[places - blanks]) / 2  # two symbols share the blank between them
    for each in sentence.syllables:  # a stress mark's time is its vowel's
        if each.vowel > each.first and is_stress(symbols[each.vowel - 1]):
            edges[each.vowel] = edges[each.vowel - 1]
    edges[0], edges[-1] = 0, 1
    return samples, edges * len(samples) / info.config.audio.sample_rate


def _breath(random: np.random.Generator, rate: int) -> np.ndarray:
    length = round(_BREATH_SECONDS * rate)
    shape = np.interp(np.fft.rfftfreq(length, 1 / rate), _BREATH_HZ, _BREATH_GAINS, right=0)
    noise = np.fft.irfft(np.fft.rfft(random.standard_normal(length)) * shape, length)
    return (noise * np.hanning(length) * _BREATH_LEVEL / noise.std()).astype(np.float32)


def _by_ear(syllables: list[Said], features: Features) -> list[Said]:
    """A reader's own timing is rough. Keep each vowel to its loud and voiced frames, and leave out silence."""
    found, rms = [], features.rms
    for each in syllables:
        frames = np.arange(int(each.vowel), max(int(each.vowel) + 1, round(each.coda)))
        level = rms[frames] * (0.1 + features.voiced[frames])
        loud = frames[level >= _VOWEL_LEVEL * level.max()]
        whole = np.arange(int(each.first), max(round(each.stop), frames[-1] + 1))
        sounding = whole[rms[whole] >= _SOUNDING_LEVEL * rms[loud].max()]
        first = max(each.first, sounding[0] - 1) if each.breath else each.first
        vowel, coda = max(first, loud[0] - _RISE_FRAMES), loud[-1] + 1
        found.append(
            each._replace(first=first, vowel=vowel, coda=coda, stop=max(coda, min(each.stop, sounding[-1] + 3)))
        )
    return found
