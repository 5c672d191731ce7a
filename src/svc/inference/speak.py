"""Speaks a text, a sentence at a time."""

from __future__ import annotations

import copy
from typing import Iterator, NamedTuple, cast

import numpy as np
import torch

from svc import limits
from svc.checkpoint.model_file import Voice
from svc.dsp.level import limit_peaks
from svc.errors import UserError
from svc.inference.blends import Shares, blended_generator
from svc.inference.optimise import optimise_for_inference
from svc.inference.pairs import in_pairs
from svc.models.text_vits import SpeakingVits
from svc.models.types import SynthesisOptions
from svc.text.sentences import read_sentences, split_long_sentence
from svc.text.symbols import is_sound, named
from svc.utils import memory


class Passage(NamedTuple):
    """A text, ready to be spoken."""

    sentences: list[list[int]]  # as ids
    lacking: list[str]  # the symbols that were left out, since the voice does not have them


class Synthesiser:
    """Speaks with one voice: `read` turns text into ids, and `speak` turns those into audio."""

    def __init__(
        self, voice: Voice, device: torch.device | str = "cpu", precision: str = "32", compile: bool = False
    ) -> None:
        if not isinstance(voice.generator, SpeakingVits):
            raise UserError("This voice converts recordings, and cannot read text. Train one with `svc train -c tts`.")
        self.config = voice.info.config
        self.symbols = voice.info.symbols
        self.device = torch.device(device)
        self.generator = cast(SpeakingVits, optimise_for_inference(voice.generator, self.device, precision, compile))
        self._paired = self.device.type == "cpu" and not compile

    def blended(self, shares: Shares) -> Synthesiser:
        """Make a synthesiser whose only speaker is a blend of this one's."""
        twin = copy.copy(self)
        twin.generator = blended_generator(self.generator, shares)
        return twin

    def read(self, text: str, language: str | None = None, raw: bool = False) -> Passage:
        """Split a text into sentences of symbol ids. `language` replaces the voice's own."""
        if len(text) > limits.SPOKEN_CHARACTERS:
            raise UserError(f"The text has over {limits.SPOKEN_CHARACTERS:,} characters. Speak it in parts.")
        settings = self.config.text.model_copy(update={"language": language, "day_first": None} if language else {})
        sentences, lacking = [], []
        for sentence in read_sentences(text, settings, raw):
            for part in split_long_sentence(sentence):
                symbols, absent = self.symbols.speakable(self.symbols.split(part))
                lacking += absent
                if any(map(is_sound, symbols)):
                    sentences.append(self.symbols.encode(symbols, self.config.searches_alignment))
        if not sentences:
            cause = f"The voice lacks all of its symbols: {named(lacking)}" if lacking else "It holds no words"
            raise UserError(f"There is nothing to speak in the text. {cause}. Give some words in {settings.spoken}.")
        return Passage(sentences, sorted(set(lacking)))

    def options(
        self, speed: float = 1, noise_scale: float | None = None, duration_noise: float | None = None
    ) -> SynthesisOptions:
        """Fill in the voice's own settings where none is given. `speed` multiplies the voice's own."""
        own = self.config.infer
        noise_scale = own.noise_scale if noise_scale is None else noise_scale
        duration_noise = own.duration_noise if duration_noise is None else duration_noise
        return SynthesisOptions(own.speed * speed, noise_scale, duration_noise)

    def speak(
        self,
        passage: Passage,
        speaker: int = 0,
        options: SynthesisOptions | None = None,
        seed: int = 0,
        pause_seconds: float | None = None,
        normalize: bool = False,
    ) -> Iterator[np.ndarray]:
        """Yield each sentence, with the pause before it. Its noise depends only on the seed and its index."""
        audio = self.config.audio
        options = options or self.options()
        pause = self.config.infer.sentence_pause / options.speed if pause_seconds is None else pause_seconds
        number = torch.tensor([speaker], device=self.device)

        def sentence(index: int) -> np.ndarray:
            random = torch.Generator().manual_seed(int(np.random.SeedSequence([seed, index]).generate_state(1)[0]))
            with torch.inference_mode():
                ids = torch.tensor([passage.sentences[index]], device=self.device)
                spoken = self.generator.speak(ids, number, audio.hop, options, random)
            memory.return_freed()
            samples = spoken.waveform[0].cpu().numpy()
            samples = limit_peaks(samples / max(np.abs(samples).max(), 1e-4) if normalize else samples, audio.hop)
            return np.pad(samples, (round(pause * audio.sample_rate) if index else 0, 0))

        yield from (in_pairs if self._paired else map)(sentence, range(len(passage.sentences)))
