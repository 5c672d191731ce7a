"""Which files to convert and where each goes, checked before any work starts."""

from __future__ import annotations

import itertools
import os
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from svc.audio.writing import Purpose, check_audio_output, check_output_format, is_writable, purpose_of
from svc.data.corpus import RESULT_MARK, audio_files, folder_name
from svc.errors import UserError, option
from svc.utils.files import real_path


class FilePair(NamedTuple):
    source: Path
    output: Path


def plan_conversions(source: Path, output: Path | None, overwrite: bool, keep_suffix: bool = False) -> list[FilePair]:
    """Pair each recording with its output.

    By default `song.mp3` goes to `song.out.wav` beside it, and `songs/` to `songs.out/`.
    With `keep_suffix`, it goes to `song.out.mp3`.
    """
    if source.is_dir():
        beside = Path(os.path.abspath(source)).parent / (folder_name(source) + RESULT_MARK)
        pairs = _folder_pairs(source, output or beside)
    elif not source.exists():
        raise UserError(f"{source} does not exist. Give an audio file or a folder of them.")
    elif output is not None and (output.is_dir() or not output.suffix):
        pairs = [FilePair(source, output / f"{source.stem}.wav")]
    else:
        suffix = source.suffix if keep_suffix and is_writable(source) else ".wav"
        pairs = [FilePair(source, output or source.with_name(source.stem + RESULT_MARK + suffix))]
    return _checked(pairs, overwrite)


def plan_speech(text_file: Path | None, output: Path | None, overwrite: bool) -> Path:
    """By default `story.txt` goes to `story.out.wav` beside it, and other text to `speech.out.wav`."""
    named = text_file or Path("speech")
    if output is not None and (output.is_dir() or not output.suffix):
        output = output / f"{named.stem}.wav"
    return _checked([FilePair(named, output or named.parent / f"{named.stem}{RESULT_MARK}.wav")], overwrite)[0].output


def _checked(pairs: list[FilePair], overwrite: bool) -> list[FilePair]:
    sources = {_identity(pair.source) for pair in pairs if pair.source.exists()}
    for pair in pairs:
        check_output_format(pair.output)
        if pair.output.exists() and _identity(pair.output) in sources:
            advice = f"Choose another {option('output')}" + ", or delete it if it is an old result" * (len(pairs) > 1)
            raise UserError(f"{pair.output} is an input, and would be overwritten. {advice}.")
        check_audio_output(pair.output, Purpose.RESULT, overwrite)
    return pairs


def _folder_pairs(source: Path, output: Path) -> list[FilePair]:
    files = audio_files(source)
    if _is_inside(output, source):  # earlier results are not inputs
        files = [path for path in files if not (_is_inside(path, output) and purpose_of(path) is Purpose.RESULT)]
    if not files:
        raise UserError(f"{source} holds no audio. Give a folder of WAV, FLAC, Ogg, MP3, AIFF or M4A files.")
    stems = Counter(str(path.with_suffix("")).casefold() for path in files)
    pairs, taken = [], {str(path.with_suffix("")).casefold() for path in files}
    for path in files:
        name = path.with_suffix("")
        if stems[str(name).casefold()] > 1:  # a.flac and a.mp3 become a.flac.wav and a.mp3.wav
            names = (Path(f"{path}{f'.{number}' if number > 1 else ''}") for number in itertools.count(1))
            name = next(each for each in names if str(each).casefold() not in taken)
            taken.add(str(name).casefold())
        pairs.append(FilePair(path, output / f"{name.relative_to(source)}.wav"))
    return pairs


def _is_inside(path: Path, folder: Path) -> bool:
    return real_path(folder) in real_path(path).parents


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
