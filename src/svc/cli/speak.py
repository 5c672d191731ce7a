"""`svc infer` with a text."""

from __future__ import annotations

import sys
from pathlib import Path

from svc.cli.boundary import echo, import_torch
from svc.errors import UserError
from svc.utils import memory
from svc.utils.text_files import decode_text, read_bytes, read_stream

STANDARD_INPUT = Path("-")
_SLOW_LETTERS_PER_SECOND = 10


def speak(
    text: str | None,
    text_file: Path,
    model: Path | None,
    config: Path | None,
    output: Path | None,
    overwrite: bool,
    speaker: str | None,
    seed: int,
    device: str,
    noise_scale: float | None,
    speed: float,
    duration_noise: float | None,
    sentence_pause: float | None,
    language: str | None,
    normalize: bool,
    precision: str | None = "32",
    compile: bool | None = None,
) -> None:
    """`text_file` is read if there is no `text`."""
    from svc.inference.jobs import plan_speech

    output = plan_speech(None if text_file == STANDARD_INPUT else text_file, output, overwrite)
    data = b""  # which code page it may be in depends on the voice
    if text is None and text_file == STANDARD_INPUT:
        data = read_stream(sys.stdin.buffer, "Standard input")
        if not data.strip():
            raise UserError("There is nothing to do. Give a recording, --text, --text-file, or text on standard input.")
    elif text is None:
        data = read_bytes(text_file)
    import_torch()

    from svc.api.voices import load_voice
    from svc.audio.writing import Purpose, check_output_format, write_audio
    from svc.text.symbols import named
    from svc.utils.progress import Stage

    voice = load_voice(model, config=config, device=device, precision=precision, compile=bool(compile))
    voice.require_speaking()
    number, settings = voice.info.speaker_number(speaker), voice.info.config
    if text is None:
        name = "Standard input" if text_file == STANDARD_INPUT else text_file
        text = decode_text(data, name, language or settings.text.spoken)
    check_output_format(output, settings.audio.sample_rate, len(text) / _SLOW_LETTERS_PER_SECOND / speed)
    memory.keep_freed_memory()
    synthesiser = voice.synthesiser()
    passage = synthesiser.read(text, language)
    if passage.lacking:
        echo(f"Warning: left out, since the voice lacks them: {named(passage.lacking)}.", err=True)
    delivery = synthesiser.delivery(speed, noise_scale, duration_noise)
    sentences = synthesiser.speak(passage, number, delivery, seed, sentence_pause, normalize)
    with Stage("Speaking", len(passage.sentences)) as bar:
        write_audio(output, bar.through(sentences), settings.audio.sample_rate, Purpose.RESULT)
    echo(str(output))
