"""Speaks a text into a file. `Narrator.speech` tells how the text becomes sound."""

from __future__ import annotations

import itertools
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Callable, NamedTuple

from svc.api import arguments
from svc.api.arguments import PathLike, as_path
from svc.api.voices import LoadedVoice, loaded
from svc.audio.marks import Mark, Purpose, job_checksum, read_mark
from svc.audio.takes import Destination
from svc.audio.writing import check_output_format
from svc.errors import UserError, option, printable
from svc.inference.output_paths import plan_chapters, plan_speech
from svc.inference.shifts import Transpose
from svc.inference.speakers import blend_of
from svc.inference.speaking.narrator import Narrator, NothingToSay
from svc.inference.speaking.passage import SpeechOptions
from svc.text.documents.blocks import Block
from svc.text.documents.opening import is_book, open_document, read_source
from svc.utils import memory
from svc.utils.progress import Cancel, OnProgress, reporting

_SLOW_LETTERS_PER_SECOND = 10


def speak(
    text: str | bytes | None = None,
    output: PathLike | None = None,
    *,
    text_file: PathLike | None = None,
    model: PathLike | LoadedVoice | None = None,
    speaker: str | int | None = None,
    reader: PathLike | LoadedVoice | None = None,
    transpose: Transpose | None = None,
    overwrite: bool = False,
    say: Callable[[str], None] = print,
    progress: OnProgress = None,
    cancel: Cancel = None,
    **more: Any,
) -> Path:
    """Speak `text`, or what `text_file` holds, as `svc infer --text` does. Returns the file, or a book's folder.

    Bytes are read as a file's are. `more` is the fields of `SpeechOptions`, and `load_voice`'s arguments.
    """
    options = arguments.speech_options({x.name: more.pop(x.name) for x in fields(SpeechOptions) if x.name in more})
    file, place = as_path(text_file, "text_file"), as_path(output, "output")
    if (text is None) == (file is None):
        raise UserError(f"Give one of {option('text')} and {option('text_file')}.")

    def tell(line: str) -> None:
        say(printable(line))

    with reporting(progress, cancel):
        memory.keep_few_plans()
        given = read_source(file) if file else text or ""
        targets = [] if is_book(given) else [plan_speech(file, place, overwrite)]
        voice = loaded(model, more)
        speaker = voice.choose_speaker(speaker, say)
        narrator, voices, notes, retrieval = voice.narration(speaker, options, reader, transpose)
        document = open_document(given, narrator.settings.spoken, options.raw_text, file)
        narrator.check(document, file or "The text")
        targets = targets or plan_chapters(file, [chapter.title for chapter in document.chapters], place, overwrite)
        settings = blend_of(voice.info, speaker).shares, replace(options, lexicon=None, clusters=None), transpose
        sound, takes = ([each.checksum for each in voices], retrieval, settings), []
        for (_, blocks), target in zip(document.chapters, targets):
            check_output_format(target.path, voice.sample_rate, _seconds(blocks, options))
            takes.append(_Take(blocks, target, job_checksum(narrator.respelled(blocks), sound)))
        for note in (*(note for each in voices for note in each.notes), *notes, *document.notes):
            tell(note)

        memory.keep_freed_memory()
        if document.is_book:
            return _write_book(takes, narrator, tell, file or "the book")
        return takes[0].write(narrator, tell)


class _Take(NamedTuple):
    """A text, or a book's chapter, and its file."""

    blocks: list[Block]
    target: Destination
    job: str

    def write(self, narrator: Narrator, say: Callable[[str], None], chapter: str = "") -> Path:
        speech = narrator.speech(self.blocks, chapter or "Speaking")
        for note in speech.left_out:
            say(f"{chapter or 'Warning'}: {note}")
        self.target.write(speech.blocks, narrator.sample_rate, self.job, say)
        for note in speech.late_notes():
            say(f"Warning: {note}")
        return self.target.path


def _write_book(takes: list[_Take], narrator: Narrator, say: Callable[[str], None], name: object) -> Path:
    """Write the chapters that are not there yet."""
    missing = [read_mark(take.target.path) != Mark(Purpose.RESULT, take.job) for take in takes]
    if not all(missing):
        say(f"{missing.count(False)} of the {len(takes)} chapters are there already.")
    for number, take in itertools.compress(enumerate(takes, 1), missing):
        chapter = f"Chapter {number} of {len(takes)}"
        try:
            take.write(narrator, say, chapter)
        except NothingToSay as error:
            say(f"{chapter}: {error}")
    if not any(take.target.path.exists() for take in takes):
        raise UserError(f"There is nothing to speak in {name}. Its pages may be pictures.")
    return takes[0].target.path.parent


def _seconds(blocks: list[Block], options: SpeechOptions) -> float:
    """Estimate, generously, how long the speech lasts."""
    spoken = sum(len(block.text) for block in blocks) / _SLOW_LETTERS_PER_SECOND / options.speed
    return max([spoken, *(block.cue.end for block in blocks if block.cue)])
