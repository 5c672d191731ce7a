"""Reads documents aloud, and says what it could not read as written."""

from __future__ import annotations

from pathlib import Path
from typing import Callable, Iterable, Iterator, NamedTuple, Sequence

import numpy as np

from svc import limits
from svc.checkpoint.model_file import Voice, VoiceInfo
from svc.errors import UserError, option
from svc.inference.speakers import Blend, blend_of
from svc.inference.speaking.passage import Passage, SpeechOptions, passage_of
from svc.inference.speaking.reading import Reading, Utterance
from svc.inference.speaking.timeline import laid_out
from svc.text.documents.blocks import Block, Document
from svc.text.documents.opening import require_short
from svc.text.lexicon import read_lexicon
from svc.text.sentences import Phonemiser
from svc.text.symbols import named

_LEAST_OVERRUN = 0.05  # seconds


class Converter(NamedTuple):
    """The voice that a reader's speech is converted into."""

    info: VoiceInfo
    convert: Callable[[Iterable[Utterance], set[str | None]], Iterator[Utterance]]  # it is told their speakers


class Speech(NamedTuple):
    blocks: Iterator[np.ndarray]  # computed as they are read
    left_out: list[str]  # a message for each kind of thing that is not said
    overruns: list[Utterance]  # the subtitles that do not fit, without their audio. It fills as the blocks are read

    def late_notes(self) -> list[str]:
        if not self.overruns:
            return []
        times = [f"{_clock(each.line.cue.start)} ({each.overrun:.1f} s)" for each in self.overruns if each.line.cue]
        return [f"These cues run over, even when said faster: {', '.join(times)}. Shorten their words."]


class Narrator:
    """A voice that reads text, and perhaps a `converter` after it."""

    def __init__(
        self,
        reader: Voice,
        speaker: str | int | None,
        options: SpeechOptions,
        is_parallel: bool,
        converter: Converter | None = None,
    ) -> None:
        self._reader, self._speaker, self._options = reader, speaker, options
        self._is_parallel, self._converter = is_parallel, converter
        self.sample_rate = (converter or reader).info.config.audio.sample_rate
        self.settings = reader.info.config.text
        if options.language:
            self.settings = self.settings.model_copy(update={"language": options.language, "day_first": None})
        self._lexicon = read_lexicon(Path(options.lexicon), self.settings.spoken) if options.lexicon else None

    def check(self, document: Document, name: object) -> None:
        """Refuse, before any of it is spoken, a document that cannot be."""
        for chapter in document.chapters:
            require_short(
                sum(len(block.text) for block in chapter.blocks), f"A chapter of {name}" if document.is_book else name
            )
        self._phonemiser().require_readable((block.text for block in document.blocks), name, option("language"))
        info = (self._converter or self._reader).info
        for speaker in {block.style.speaker for block in document.blocks} - {None}:
            try:
                blend_of(info, speaker)
            except UserError as error:
                raise UserError(f"{name} has a <voice> that names no speaker of this voice. {error}") from None

    def respelled(self, blocks: Sequence[Block]) -> list[Block]:
        """Apply the lexicon. Only what it changes in a chapter makes that another take."""
        return [block._replace(text=self._phonemiser().with_lexicon(block.text)) for block in blocks]

    def speech(self, blocks: Sequence[Block], stage: str = "Speaking") -> Speech:
        """Prepare to speak. If there are no words that can be said, this raises `NothingToSay`."""
        phonemiser = self._phonemiser()
        passage = passage_of(blocks, phonemiser, self._reader.info)
        left_out = _left_out(passage, phonemiser)
        if not passage.has_words:
            cause = " ".join(left_out) or "It holds no words."
            raise NothingToSay(
                f"There is nothing to speak in the text. {cause} Give some words in {self.settings.spoken}."
            )
        names, converter = {line.style.speaker for line in passage.lines}, self._converter
        blends: dict[str | None, Blend] = {
            name: blend_of(self._reader.info, self._speaker if converter or name is None else name) for name in names
        }
        reading = Reading(self._reader, blends, self._options, shifts_pitch=converter is None)
        utterances = reading.utterances(passage.lines, self._is_parallel, stage)
        if converter:
            utterances = converter.convert(utterances, names)
        overruns: list[Utterance] = []

        def watched() -> Iterator[Utterance]:
            for each in utterances:
                overruns.extend([each._replace(samples=np.zeros(0))] * (each.overrun >= _LEAST_OVERRUN))
                yield each

        return Speech(laid_out(watched(), self.sample_rate), left_out, overruns)

    def _phonemiser(self) -> Phonemiser:
        return Phonemiser(self.settings, self._lexicon, self._options.raw_text)


class NothingToSay(UserError):
    """A text, or a book's chapter, has no words that the voice can say."""


def _left_out(passage: Passage, phonemiser: Phonemiser) -> list[str]:
    language = phonemiser.settings.spoken
    kinds = {
        f"since the language {language} cannot read them": _listed(phonemiser.foreign),
        "since they are pictures, or signs with no word": _listed(phonemiser.unsaid),
        "since the voice lacks them": named(passage.lacking),
    }
    return [f"Left out, {cause}: {things}." for cause, things in kinds.items() if things]


def _listed(things: Iterable[str]) -> str:
    every = [each[:40] for each in things]
    more = len(every) - limits.LISTED
    return ", ".join(every[: limits.LISTED]) + f", and {more} more" * (more > 0)


def _clock(seconds: float) -> str:
    return f"{seconds // 3600:02.0f}:{seconds // 60 % 60:02.0f}:{seconds % 60:06.3f}"
