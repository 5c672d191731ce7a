"""Times the phones of a recording by a trained voice's own alignment search."""

from __future__ import annotations

import itertools
import unicodedata

import numpy as np
import torch
from torch import Tensor

from svc.checkpoint.model_file import Voice
from svc.data.alignments import Alignment
from svc.data.batches import Batch, Example, Window, collate
from svc.data.cache import Utterance
from svc.dsp.level import WORKING_RMS
from svc.models.spectra import Spectra
from svc.models.text_vits import CascadeTtsVits, EndToEndTtsVits
from svc.text.symbols import BLANK, is_boundary, is_sound, is_stress, tokens
from svc.text.timing import Interval

_PAUSE_RMS = WORKING_RMS / 16  # 24 dB down
_SHORTEST_PAUSE = 0.04  # seconds


class Aligner:
    """Aligns recordings with their text. `voice` has a reader, or a prior of kind text and its posterior encoder."""

    def __init__(self, voice: Voice, device: torch.device | str = "cpu") -> None:
        assert isinstance(voice.generator, (EndToEndTtsVits, CascadeTtsVits))
        self.info = voice.info
        self.generator = voice.generator.to(device).eval()
        self.device = device
        self.spectra = Spectra(voice.info.config).to(device)

    def __call__(self, clip: Utterance, speaker: int, seconds: float) -> Alignment:
        """Time a clip's phones and words. `seconds` is the recording's exact length."""
        config = self.info.config
        batch = collate([Window(Example(clip, speaker), 0, clip.frames, range(1))], config)
        batch = Batch(*(field.to(self.device) for field in batch))
        with torch.inference_mode():
            durations = self._durations(clip, batch)[0].cpu().numpy()
        spelled = [token for token in tokens(clip.symbols, blanks=True) for _ in self.info.symbol_ids[token]]
        quiet = clip.open().pitch[2] < _PAUSE_RMS
        words = phones_by_word(spelled, durations, quiet, config.audio.frame_rate)
        words = [[phone._replace(end=min(phone.end, seconds)) for phone in word] for word in words]
        written = [word.strip("".join(filter(is_boundary, word))) for word in clip.text.split()]
        if len(written := list(filter(None, written))) != len(words):  # espeak-ng joined some, or read out a number
            written = ["".join(phone.label for phone in word) for word in words]
        spans = [Interval(word[0].start, word[-1].end, label) for word, label in zip(words, written)]
        return Alignment(seconds, [phone for word in words for phone in word], spans)

    def _durations(self, clip: Utterance, batch: Batch) -> Tensor:
        generator, content = self.generator, batch.content.transpose(1, 2)
        if isinstance(generator, CascadeTtsVits):
            ids = torch.tensor([clip.ids], device=self.device)
            text = generator.reader.encode(ids, content.new_zeros(1, 2, clip.tokens))
            return generator.reader.align(text, content, generator.bottleneck)
        inputs = content, self.spectra.posterior_input(batch.audio), batch.controls()
        return generator.align(*inputs, generator.speaker(batch.speaker), batch.mask[:, None], noise=0)[1].durations


def phones_by_word(
    spelled: list[str], durations: np.ndarray, quiet: np.ndarray, frame_rate: float
) -> list[list[Interval]]:
    """Group tokens into timed phones, and those into words.

    A phone is a sound with its marks. Two phones share the frames between them, except a `quiet` stretch between words.
    """
    edges = np.r_[0, np.cumsum(durations)]
    labels: list[str] = []
    spans: list[list[int]] = []
    new_word: list[bool] = []
    stress, apart = "", True
    for token, start, end in zip(spelled, edges, edges[1:]):
        if is_stress(token):
            stress += token
        elif is_boundary(token):
            apart = True
        elif is_sound(token):
            labels.append(stress + token)
            spans.append([start, end])
            new_word.append(apart)
            stress, apart = "", False
        elif token != BLANK and not apart:
            labels[-1] += token
            spans[-1][1] = end

    for number, (before, after) in enumerate(zip([[0, 0], *spans], [*spans, [edges[-1]] * 2])):
        start, end = before[1], after[0]
        cut = start if number == 0 else end if number == len(spans) else (start + end) // 2
        silent = start + np.flatnonzero(quiet[start:end]) if [*new_word, True][number] else np.zeros(0, int)
        before[1], after[0] = (silent[0], silent[-1] + 1) if len(silent) >= _SHORTEST_PAUSE * frame_rate else (cut, cut)
    phones = [
        Interval(float(start / frame_rate), float(end / frame_rate), unicodedata.normalize("NFC", label))
        for label, (start, end) in zip(labels, spans)
    ]
    words = itertools.groupby(zip(itertools.accumulate(map(int, new_word)), phones), key=lambda pair: pair[0])
    return [[phone for _, phone in word] for _, word in words]
