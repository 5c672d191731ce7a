"""Speaks a text into a file. `Narrator.speech` tells how the text becomes sound."""

from __future__ import annotations

from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Callable

from svc.api import arguments
from svc.api.arguments import PathLike, as_path
from svc.api.voices import LoadedVoice, loaded
from svc.audio.marks import Mark, Purpose, job_checksum, read_mark
from svc.audio.writing import check_output_format
from svc.errors import UserError, option, printable
from svc.inference.output_paths import plan_chapters, plan_speech
from svc.inference.shifts import Transpose
from svc.inference.speakers import blend_of
from svc.inference.speaking.narrator import NothingToSay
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

    def tell(*lines: str, start: str = "") -> None:
        for line in lines:
            say(printable(start + line))

    with reporting(progress, cancel):
        memory.keep_few_plans()
        given = read_source(file) if file else text or ""
        targets = [] if is_book(given) else [plan_speech(file, place, overwrite)]
        voice = loaded(model, more)
        speaker, rate = voice.choose_speaker(speaker, say), voice.sample_rate
        narrator, voices, notes = voice.narration(speaker, options, reader, transpose)
        document = open_document(given, narrator.settings.spoken, options.raw_text, file)
        narrator.check(document, file or "The text")
        chapters = document.chapters
        targets = targets or plan_chapters(file, [chapter.title for chapter in chapters], place, overwrite)
        for chapter, target in zip(chapters, targets):
            check_output_format(target.path, rate, _seconds(chapter.blocks, options))
        tell(*(note for each in voices for note in each.notes), *notes, *document.notes)

        memory.keep_freed_memory()
        settings = blend_of(voice.info, speaker).shares, replace(options, lexicon=None), transpose
        sound = [each.checksum for each in voices], settings
        jobs = [job_checksum(narrator.respelled(chapter.blocks), sound) for chapter in chapters]
        done = [document.is_book and read_mark(x.path) == Mark(Purpose.RESULT, job) for x, job in zip(targets, jobs)]
        if any(done):
            tell(f"{sum(done)} of the {len(done)} chapters are there already.")
        for number, (chapter, target, job, is_done) in enumerate(zip(chapters, targets, jobs, done), 1):
            if is_done:
                continue
            stage = f"Chapter {number} of {len(chapters)}" if document.is_book else "Speaking"
            start = f"{stage}: " if document.is_book else "Warning: "
            try:
                speech = narrator.speech(chapter.blocks, stage)
            except NothingToSay as error:
                if not document.is_book:
                    raise
                tell(str(error), start=start)
                continue
            tell(*speech.left_out, start=start)
            target.write(speech.blocks, rate, job, say)
            tell(*speech.late_notes(), start=start)
        if not document.is_book:
            return targets[0].path
        if not any(target.path.exists() for target in targets):
            raise UserError(f"There is nothing to speak in {file or 'the book'}. Its pages may be pictures.")
        return targets[0].path.parent


def _seconds(blocks: list[Block], options: SpeechOptions) -> float:
    """Estimate, generously, how long the speech lasts."""
    spoken = sum(len(block.text) for block in blocks) / _SLOW_LETTERS_PER_SECOND / options.speed
    return max([spoken, *(block.cue.end for block in blocks if block.cue)])
