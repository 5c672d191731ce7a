"""Which files to convert and where each goes, checked before any work starts."""

from __future__ import annotations

import itertools
import os
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple, Sequence

from svc.audio.marks import Purpose, purpose_of
from svc.audio.takes import Destination, is_kept_take, unnumbered, with_stems
from svc.audio.writing import is_writable
from svc.data.corpus import RESULT_MARK, audio_files, folder_name
from svc.errors import UserError, option
from svc.utils.files import real_path

_LONGEST_TITLE = 50  # characters, in the name of a chapter's file


class FilePair(NamedTuple):
    source: Path
    output: Path


class Planned(NamedTuple):
    source: Path
    destination: Destination


def plan_conversions(
    sources: Sequence[Path],
    output: Path | None,
    overwrite: bool,
    keep_suffix: bool = False,
    stems: Sequence[str] = (),
    backing: Path | None = None,
    videos: bool = True,
) -> list[Planned]:
    """Pair each recording with its output.

    By default `song.mp3` goes to `song.out.wav` beside it, and `songs/` to `songs.out/`.
    With `keep_suffix`, it goes to `song.out.mp3`. The `stems` are checked too, and `backing` is another input.
    """
    if missing := [source for source in sources if not source.exists()]:
        raise UserError(f"{missing[0]} does not exist. Give an audio file or a folder of them.")
    sources = list({_identity(source): source for source in sources}.values())
    if len(sources) > 1:
        if output is not None and not _is_folder(output):
            raise UserError(f"{option('output', str(output))} is one file, for several recordings. Give a folder.")
        sources = _without_own_results(sources)
    pairs, loose = [], [source for source in sources if not source.is_dir()]
    for source in sources:
        if source.is_dir():
            beside = Path(os.path.abspath(source)).parent / (folder_name(source) + RESULT_MARK)
            pairs += _folder_pairs(source, (output and output / (folder_name(source) * (len(sources) > 1))) or beside)
        elif output is not None and not _is_folder(output):
            pairs.append(FilePair(source, output))
        else:
            twins = sum(each.with_suffix("") == source.with_suffix("") for each in loose)
            name = source.name if twins > 1 else source.stem
            suffix = source.suffix if keep_suffix and is_writable(source) else ".wav"
            place = output / f"{name}.wav" if output else source.with_name(name + RESULT_MARK + suffix)
            pairs.append(FilePair(source, place))
    inputs = [path for path in (backing, *(pair.source for pair in pairs)) if path]
    _check_apart([FilePair(x.source, path) for x in pairs for path in with_stems(x.output, stems)], inputs)
    others = {real_path(path) for path in (*inputs, *(pair.output for pair in pairs))}
    planned = [
        Planned(source, Destination(path, path == output, overwrite, others, picture=source if videos else None))
        for source, path in pairs
    ]
    for each in planned:
        each.destination.check(stems)
    return planned


def _is_folder(output: Path) -> bool:
    return output.is_dir() or not output.suffix


def _without_own_results(sources: list[Path]) -> list[Path]:
    """Leave out what an earlier call made of the others, which `*.wav` then names too."""
    made = {each.parent / f"{name}{RESULT_MARK}" for each in sources for name in (each.stem, each.name)}

    def is_made(source: Path) -> bool:
        name = unnumbered(source)
        if is_kept_take(source) and name in sources:
            return True
        names = {name, name.parent / name.stem, name.parent / Path(name.stem).stem}
        return bool(made & names) and (source.is_dir() or purpose_of(source) is Purpose.RESULT)

    return [source for source in sources if not is_made(source)]


def plan_speech(text_file: Path | None, output: Path | None, overwrite: bool) -> Destination:
    """By default `story.txt` goes to `story.out.wav` beside it, and other text to `speech.out.wav`."""
    named = text_file or Path("speech")
    path = output or named.parent / f"{named.stem}{RESULT_MARK}.wav"
    if output is not None and _is_folder(output):
        path = output / f"{named.stem}.wav"
    _check_apart([FilePair(named, path)], [named])
    destination = Destination(path, path == output, overwrite)
    destination.check()
    return destination


def plan_chapters(book: Path | None, titles: Sequence[str], output: Path | None, overwrite: bool) -> list[Destination]:
    """By default `book.epub` goes to `book.out/01 Title.wav` and so on. An `output` of `x.mp3` is MP3s in `x/`."""
    named = book or Path("speech")
    folder, suffix = output or named.parent / (named.stem + RESULT_MARK), ".wav"
    if output and not output.is_dir() and is_writable(output):
        folder, suffix = output.with_suffix(""), output.suffix
    names = (" ".join(re.sub(r"[^\w ,'()&-]", " ", title).split())[:_LONGEST_TITLE].strip() for title in titles)
    width = max(2, len(str(len(titles))))
    paths = [folder / (f"{number:0{width}} {name}".strip() + suffix) for number, name in enumerate(names, 1)]
    destinations = [Destination(path, False, overwrite) for path in paths]
    for each in destinations:
        each.check()
    return destinations


def _check_apart(pairs: list[FilePair], inputs: list[Path]) -> None:
    """Refuse two results in one place, and a result in the place of an input."""
    sources = {_identity(path) for path in inputs if path.exists()}
    taken: dict[str, Path] = {}
    for pair in pairs:
        if (other := taken.setdefault(str(real_path(pair.output)).casefold(), pair.source)) != pair.source:
            raise UserError(f"{other} and {pair.source} would both go to {pair.output}. Convert them one by one.")
        if os.path.exists(pair.output) and _identity(pair.output) in sources:
            advice = f"Choose another {option('output')}" + ", or delete it if it is an old result" * (len(pairs) > 1)
            raise UserError(f"{pair.output} is an input, and would be overwritten. {advice}.")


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
