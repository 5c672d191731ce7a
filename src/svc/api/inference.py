"""Converts recordings, or speaks a text, into files. `convert` and `speak` each tell the whole story."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable, NamedTuple

from svc.api import arguments
from svc.api.arguments import PathLike, as_path
from svc.api.voices import LoadedVoice, load_voice
from svc.audio.reading import AudioFile
from svc.audio.writing import Purpose, check_output_format, write_audio
from svc.errors import AudioError, UserError, option, printable
from svc.inference.convert import Transpose
from svc.inference.output_paths import plan_conversions, plan_speech
from svc.inference.tuning import Tuning
from svc.text.symbols import named
from svc.utils import memory
from svc.utils.progress import Cancel, OnProgress, Stage, each_of, reporting
from svc.utils.text_files import decode_text, read_bytes

_LONGEST_CHUNK_SECONDS = 60.0  # attention takes memory by the square of the length
_SLOW_LETTERS_PER_SECOND = 10


class Converted(NamedTuple):
    source: Path
    output: Path
    semitones: float


class Conversions(NamedTuple):
    files: list[Converted]
    failed: list[str]  # a sentence for each recording that could not be read


def convert(
    source: PathLike,
    output: PathLike | None = None,
    *,
    model: PathLike | LoadedVoice | None = None,
    speaker: str | int | None = None,
    transpose: Transpose = 0,
    seed: int = 0,
    tuning: Tuning | None = None,
    max_chunk_seconds: float = 10,
    overwrite: bool = False,
    say: Callable[[str], None] = print,
    on_file: Callable[[Converted], None] | None = None,
    progress: OnProgress = None,
    cancel: Cancel = None,
    **loading: Any,
) -> Conversions:
    """Convert a recording, or a folder of them, as `svc infer` does. `loading` is passed to `load_voice`.

    `say` is given each line of news, and `on_file` each result as soon as it is written.
    """
    transpose, seed = arguments.transpose(transpose), arguments.seed(seed)
    arguments.within(max_chunk_seconds=(max_chunk_seconds, 0, float("inf")))
    chunk_seconds = min(max_chunk_seconds or _LONGEST_CHUNK_SECONDS, _LONGEST_CHUNK_SECONDS)
    recordings, place = as_path(source, "source"), as_path(output, "output")
    if recordings is None:
        raise UserError(f"Give a recording or a folder as {option('source')}.")
    with reporting(progress, cancel):
        # Every output is checked before the work. The default names are known only once the voice is.
        plan_conversions(recordings, place, overwrite or place is None)
        voice = _loaded(model, loading)
        voice.require_converting(recordings)
        pairs = plan_conversions(recordings, place, overwrite, voice.info.config.family.keeps_suffix)
        files, rate = [AudioFile(pair.source, voice.sample_rate) for pair in pairs], voice.sample_rate
        for pair, file in zip(pairs, files):
            check_output_format(pair.output, rate, file.seconds())
        notes = list(voice.notes)
        number = voice.choose_speaker(speaker, notes.append)
        for note in notes:
            say(printable(note))

        converter = voice.converter(tuning, chunk_seconds)
        if transpose == "octave" and len(files) > 1:  # or the lines of one song could move apart
            transpose = converter.octave_shift(each_of("Choosing the octave", files), number)
            say(f"Moving every file by {transpose:+.0f} semitones.")

        done = Conversions([], [])
        advice = f"Use shorter chunks, as in: {option('max_chunk_seconds', max(1, int(chunk_seconds // 2)))}"
        for pair, file in zip(pairs, files):
            try:
                with memory.reported(f"converting {pair.source}", advice):
                    conversion = converter.convert(file, number, transpose, seed)
                    with Stage(f"Analysing {pair.source.name}", conversion.samples) as stage:
                        for samples in conversion.encoding:
                            stage.advance(samples)
                    with Stage(pair.source.name, conversion.samples) as stage:
                        write_audio(pair.output, stage.through(conversion.blocks, len), rate, Purpose.RESULT)
            except AudioError as error:
                done.failed.append(str(error))
                continue
            done.files.append(Converted(*pair, conversion.semitones))
            if on_file:
                on_file(done.files[-1])
        return done


def speak(
    text: str | bytes | None = None,
    output: PathLike | None = None,
    *,
    text_file: PathLike | None = None,
    model: PathLike | LoadedVoice | None = None,
    speaker: str | int | None = None,
    speed: float = 1,
    seed: int = 0,
    noise_scale: float | None = None,
    duration_noise: float | None = None,
    sentence_pause: float | None = None,
    language: str | None = None,
    normalize: bool = False,
    overwrite: bool = False,
    say: Callable[[str], None] = print,
    progress: OnProgress = None,
    cancel: Cancel = None,
    **loading: Any,
) -> Path:
    """Speak `text`, or what `text_file` holds, as `svc infer --text` does. Returns the file that it wrote.

    Bytes are decoded as a file's are. `loading` is passed to `load_voice`.
    """
    arguments.synthesis_options(speed, noise_scale, duration_noise, sentence_pause)
    file = as_path(text_file, "text_file")
    if (text is None) == (file is None):
        raise UserError(f"Give one of {option('text')} and {option('text_file')}.")
    with reporting(progress, cancel):
        target = plan_speech(file, as_path(output, "output"), overwrite)
        given = read_bytes(file) if file else text
        voice = _loaded(model, loading)
        voice.require_speaking()
        number, rate = voice.info.speaker_number(speaker), voice.sample_rate
        if not isinstance(given, str):  # which code page it may be in depends on the voice
            given = decode_text(given or b"", file or "The text", language or voice.info.config.text.spoken)
        check_output_format(target, rate, len(given) / _SLOW_LETTERS_PER_SECOND / speed)

        memory.keep_freed_memory()
        synthesiser = voice.synthesiser()
        passage = synthesiser.read(given, language)
        for note in voice.notes:
            say(printable(note))
        if passage.lacking:
            say(printable(f"Warning: left out, since the voice lacks them: {named(passage.lacking)}."))
        options = synthesiser.options(speed, noise_scale, duration_noise)
        sentences = synthesiser.speak(passage, number, options, arguments.seed(seed), sentence_pause, normalize)
        with Stage("Speaking", len(passage.sentences)) as stage:
            write_audio(target, stage.through(sentences), rate, Purpose.RESULT)
        return target


def _loaded(model: PathLike | LoadedVoice | None, loading: dict[str, Any]) -> LoadedVoice:
    if not isinstance(model, LoadedVoice):
        return load_voice(model, **loading)
    if loading:
        raise UserError(f"The voice is loaded already, so give {option(min(loading))} to load_voice instead.")
    return model
