"""Speaks a text into a file. `LoadedVoice.speech` tells how the text becomes sound."""

from __future__ import annotations

from dataclasses import fields
from pathlib import Path
from typing import Any, Callable

from svc.api import arguments
from svc.api.arguments import PathLike, as_path
from svc.api.voices import LoadedVoice, loaded
from svc.audio.marks import job_checksum
from svc.audio.writing import check_output_format
from svc.errors import UserError, option, printable
from svc.inference.output_paths import plan_speech
from svc.inference.shifts import Transpose
from svc.inference.speak import SpeechOptions
from svc.inference.speakers import blend_of
from svc.text.symbols import named
from svc.utils import memory
from svc.utils.progress import Cancel, OnProgress, reporting
from svc.utils.text_files import decode_text, read_bytes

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
    """Speak `text`, or what `text_file` holds, as `svc infer --text` does. Returns the file that it wrote.

    Bytes are decoded as a file's are. `more` is the fields of `SpeechOptions`, and `load_voice`'s arguments.
    """
    options = arguments.speech_options({x.name: more.pop(x.name) for x in fields(SpeechOptions) if x.name in more})
    file = as_path(text_file, "text_file")
    if (text is None) == (file is None):
        raise UserError(f"Give one of {option('text')} and {option('text_file')}.")
    with reporting(progress, cancel):
        target = plan_speech(file, as_path(output, "output"), overwrite)
        given = read_bytes(file) if file else text
        voice = loaded(model, more)
        speaker, rate = voice.choose_speaker(speaker, say), voice.sample_rate
        if not isinstance(given, str):  # which code page it may be in depends on the voice
            given = decode_text(given or b"", file or "The text", options.language or voice.info.config.text.spoken)
        check_output_format(target.path, rate, len(given) / _SLOW_LETTERS_PER_SECOND / options.speed)

        memory.keep_freed_memory()
        speech = voice.speech(given, speaker, options, reader, transpose)
        for note in (note for each in speech.voices for note in each.notes):
            say(printable(note))
        if speech.lacking:
            say(printable(f"Warning: left out, since the voice lacks them: {named(speech.lacking)}."))
        checksums = [each.checksum for each in speech.voices]
        job = job_checksum(given, checksums, blend_of(voice.info, speaker).shares, options, transpose)
        target.write(speech.blocks, rate, job, say)
        return target.path
