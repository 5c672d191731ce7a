"""Converts recordings into files. `convert` tells the whole story."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, Callable, NamedTuple, Sequence

from svc.api import arguments
from svc.api.arguments import PathLike, as_path
from svc.api.takes import Job
from svc.api.voices import LoadedVoice, loaded
from svc.audio.marks import job_checksum
from svc.audio.reading import AudioFile, Section
from svc.audio.takes import BAND, VOCAL
from svc.audio.writing import check_output_format, rate_for
from svc.errors import AudioError, UserError, option, printable
from svc.inference.output_paths import Planned, plan_conversions
from svc.inference.shifts import Transpose
from svc.inference.speakers import blend_of
from svc.inference.tuning import Tuning
from svc.scores.opening import is_score
from svc.songs.detection import Songs
from svc.songs.separator import Separator, SeparatorName
from svc.utils import memory
from svc.utils.progress import Cancel, OnProgress, each_of, reporting

_LONGEST_CHUNK_SECONDS = 60.0  # attention takes memory by the square of the length


class Converted(NamedTuple):
    source: Path
    output: Path
    semitones: float


class Conversions(NamedTuple):
    files: list[Converted]
    failed: list[str]  # a sentence for each recording that could not be converted


def convert(
    source: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    *,
    model: PathLike | LoadedVoice | None = None,
    speaker: str | int | None = None,
    transpose: Transpose | None = None,
    seed: int = 0,
    tuning: Tuning | None = None,
    separate: bool | None = None,
    separator: SeparatorName = None,
    backing: PathLike | None = None,
    stems: bool = False,
    start: float | str | None = None,
    end: float | str | None = None,
    rate: int | None = None,
    bits: int | None = None,
    max_chunk_seconds: float = 10,
    overwrite: bool = False,
    say: Callable[[str], None] = print,
    on_file: Callable[[Converted], None] | None = None,
    progress: OnProgress = None,
    cancel: Cancel = None,
    **loading: Any,
) -> Conversions:
    """Convert recordings and folders of them, as `svc infer` does. `loading` is passed to `load_voice`.

    A song with its band becomes a cover. `say` is given each line of news, and `on_file` each written result.
    """
    transpose, seed = None if transpose is None else arguments.transpose(transpose), arguments.seed(seed)
    arguments.within(max_chunk_seconds=(max_chunk_seconds, 0, float("inf")))
    chunk_seconds = min(max_chunk_seconds or _LONGEST_CHUNK_SECONDS, _LONGEST_CHUNK_SECONDS)
    bits = arguments.bits(bits)
    rate = None if rate is None else arguments.sample_rate(rate, "rate")
    given = [as_path(each, "source") for each in (source if isinstance(source, (list, tuple)) else [source])]
    if not (recordings := [each for each in given if each]):
        raise UserError(f"Give a recording or a folder as {option('source')}.")
    if score := next(filter(is_score, recordings), None):
        raise UserError(
            f"{score} is a score, which is sung and not converted. Give it alone, or in Python to svc.sing."
        )
    place, band = as_path(output, "output"), as_path(backing, "backing")
    section = _section(start, end)
    arguments.tuning(tuning)
    names = [VOCAL, BAND, *(tuning or Tuning()).added_lines] if stems else []

    def tell(line: str) -> None:
        say(printable(line))

    with reporting(progress, cancel):
        # Every output is checked before the work. The default names are known only once the voice is.
        pairs = plan_conversions(recordings, place, overwrite or place is None, False, names, band)
        if band:
            _check_backing(band, pairs, bool(separate or separator))
        voice = loaded(model, loading)
        voice.require_converting(recordings[0])
        pairs = plan_conversions(recordings, place, overwrite, voice.info.config.family.keeps_suffix, names, band)
        files = [AudioFile(pair.source, voice.sample_rate) for pair in pairs]
        for pair, file in zip(pairs, files):
            path = pair.destination.path
            check_output_format(path, rate or rate_for(path, voice.sample_rate), file.seconds(), bits, videos=True)
        notes = list(voice.notes)
        speaker = voice.choose_speaker(speaker, notes.append)
        for note in notes:
            tell(note)

        renderer = voice.renderer(speaker, tuning, seed)
        analyser = voice.analyser(renderer)
        over = AudioFile(band, voice.sample_rate) if band else None
        songs = Songs(separate, Separator(separator, voice.device), over, tell)
        controls = replace(renderer.tuning, clusters=None), analyser.retrieval, seed, chunk_seconds, bits or 24, section
        checksum = job_checksum(voice.checksum, blend_of(voice.info, speaker).shares, *controls)
        job = Job(analyser, renderer, songs, chunk_seconds, section, rate, bits, stems, tell, checksum)
        common = None
        if transpose == "octave" and len(files) > 1:  # or the lines of one song could move apart
            common = job.common_octave(filter(songs.is_readable_solo, each_of("Choosing the octave", files)))
            if any(map(songs.is_readable_solo, files)):
                tell(f"Moving every file by {common:+.0f} semitones.")

        done = Conversions([], [])
        advice = f"Use shorter chunks, as in: {option('max_chunk_seconds', max(1, int(chunk_seconds // 2)))}"
        for pair, file in zip(pairs, files):
            try:
                with memory.reported(f"converting {pair.source}", advice):
                    semitones = job.write(pair, file, transpose, common)
            except AudioError as error:
                done.failed.append(str(error))
                continue
            done.files.append(Converted(pair.source, pair.destination.path, semitones))
            if on_file:
                on_file(done.files[-1])
        return done


def _section(start: float | str | None, end: float | str | None) -> Section | None:
    first, last = arguments.seconds(start, "start"), arguments.seconds(end, "end")
    if last is not None and last <= (first or 0):
        raise UserError(f"{option('end', end)} is not after the start. Give a later time.")
    return Section(first or 0.0, last or float("inf")) if first or last else None


def _check_backing(band: Path, pairs: list[Planned], separating: bool) -> None:
    name = option("backing")
    if not band.exists() or band.is_dir():
        raise UserError(f"{band} is not a file. Give {name} the song's instruments, as one audio file.")
    if separating:
        raise UserError(f"With {name}, the recording is the vocal alone, and is not separated. Leave out one of them.")
    if any(pair.source.samefile(band) for pair in pairs):
        raise UserError(f"{band} is both the vocal and {name}. Give the vocal alone as the recording.")
