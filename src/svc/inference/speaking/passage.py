"""Turns a text's blocks into the lines that a voice says."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Iterable, NamedTuple

import numpy as np

from svc.checkpoint.model_file import VoiceInfo
from svc.text.documents.blocks import Block, Cue, Style
from svc.text.sentences import Phonemiser, split_long_sentence
from svc.text.symbols import is_sound
from svc.utils.progress import check_cancelled

_ELLIPSIS_PAUSE = 0.2  # seconds, beyond a full stop's


@dataclass(frozen=True)
class SpeechOptions:
    """How a text is spoken. None leaves a choice to the voice."""

    speed: float = 1.0  # multiplies the voice's own
    seed: int = 0
    noise_scale: float | None = None
    duration_noise: float | None = None
    sentence_pause: float | None = None  # in seconds
    language: str | None = None
    normalize: bool = False  # raise each sentence to full scale
    raw_text: bool = False  # leave numbers, dates and marks to espeak-ng
    lexicon: str | os.PathLike[str] | None = None  # a file of words, and how each is said
    clusters: str | os.PathLike[str] | None = None  # this and the next two are as in `Tuning`
    cluster_ratio: float | None = None
    protect: float | None = None


class Line(NamedTuple):
    """A sentence, all of a subtitle, or a silence. Its other fields are as in `Block`."""

    sentences: list[np.ndarray]  # as ids
    pause: float = 0.0
    silence: float | None = None
    cue: Cue | None = None
    style: Style = Style()


class Passage(NamedTuple):
    lines: list[Line]
    lacking: list[str]  # the symbols that were left out, since the voice does not have them

    @property
    def has_words(self) -> bool:
        return any(line.sentences for line in self.lines)


def passage_of(blocks: Iterable[Block], phonemiser: Phonemiser, info: VoiceInfo) -> Passage:
    lines, lacking = [], set()
    known, pause, silence, end = info.symbols, 0.0, None, 0.0
    for block in blocks:
        pause, sentences = max(pause, block.pause), []
        silence = silence if block.silence is None else block.silence + (silence or 0)
        for sentence in phonemiser.sentences(block.text):
            check_cancelled()
            for part in split_long_sentence(sentence.symbols):
                symbols, absent = known.speakable(known.split(part))
                lacking.update(absent)
                if any(map(is_sound, symbols)):
                    sentences.append(np.array(known.encode(symbols, info.config.searches_alignment), np.int32))
                    if not block.cue:
                        lines.append(Line(sentences[-1:], pause, silence, style=block.style))
                        pause, silence = 0.0, None
            pause = max(pause, _ELLIPSIS_PAUSE * sentence.trails_off)
        if block.cue:
            lines += [Line(sentences, cue=block.cue)] * bool(sentences)
            end = max(end, block.cue.end)
    if end or silence:  # the last subtitle, or a last break, lasts to its end
        lines.append(Line([], silence=silence, cue=Cue(end, end) if end else None))
    return Passage(lines, sorted(lacking))
