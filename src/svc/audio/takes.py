"""Puts a result in its place without losing what was there. Whatever makes audio for the user goes through here.

destination = Destination(path, is_named, overwrite)
destination.check()  # before the work
destination.write(blocks, sample_rate, job_checksum(source, voice.checksum, options), say)
"""

from __future__ import annotations

import itertools
import re
from pathlib import Path
from typing import Callable, Collection, Iterable, Mapping, NamedTuple, Sequence

import numpy as np

from svc import limits
from svc.audio import video
from svc.audio.decoding import decode
from svc.audio.marks import Mark, Purpose, is_unedited, read_mark
from svc.audio.video import check_video, encode_video, is_video
from svc.audio.writing import check_output_format, checked_pieces, encode
from svc.errors import AudioError, printable
from svc.utils import files

VOCAL, BAND, DOUBLE = "vocal", "band", "double"


def harmony_name(steps: int) -> str:
    return f"harmony{steps:+d}"


_STEPS = [steps for steps in range(-limits.HARMONY_STEPS, limits.HARMONY_STEPS + 1) if steps]
STEMS = (VOCAL, BAND, *map(harmony_name, _STEPS), DOUBLE)

_STEM = rf"({'|'.join(map(re.escape, video.FORMATS))})?(\.({'|'.join(map(re.escape, STEMS))}))?"
_COMMANDS = {Purpose.RESULT: "infer", Purpose.TRIMMED: "pre-resample", Purpose.SPLIT: "pre-split"}


def with_stems(path: Path, stems: Iterable[str] = STEMS) -> list[Path]:
    """A result, and the places of its stems. Those of a video are WAV files, as in `dub.mp4.vocal.wav`."""
    name, suffix = (path.name, ".wav") if is_video(path) else (path.stem, path.suffix)
    return [path, *(path.with_name(f"{name}.{stem}{suffix}") for stem in stems)]


def unnumbered(path: Path) -> Path:
    """The name that a take had before it was moved aside: `song.out.wav` for `song.out.kept-2.wav`."""
    return path.parent / (re.sub(rf"{re.escape(files.KEPT)}\d+(?={_STEM}$)", "", path.stem) + path.suffix)


def is_kept_take(path: Path) -> bool:
    return unnumbered(path) != path and read_mark(path) is not None


class Destination(NamedTuple):
    """Where a take goes.

    A name that svc chose always gets the new take, and a different one that was there moves to a numbered name.
    One that the user gave (`is_named`) is replaced if it is an unedited result, and refused otherwise.
    """

    path: Path
    is_named: bool
    overwrite: bool = False  # replace what would be refused
    inputs: Collection[Path] = ()  # real paths, which are never taken for old stems
    purpose: Purpose = Purpose.RESULT
    picture: Path | None = None  # the file whose picture a video gets

    def check(self, stems: Sequence[str] = ()) -> None:
        """Refuse, before the work, what `write` could not or should not do."""

        def is_own(path: Path) -> bool:
            mark = self._mark(path)
            return mark is not None and (not self.is_named or not mark.job or is_unedited(path))

        for path in with_stems(self.path, stems):
            check_output_format(path, videos=self.picture is not None)
            files.check_output(path, f"an unedited result of svc {_COMMANDS[self.purpose]}", is_own, self.overwrite)
        if self.picture and is_video(self.path):
            check_video(self.picture, self.path)

    def write(
        self,
        blocks: Iterable[np.ndarray],
        sample_rate: int,
        job: str,
        say: Callable[[str], None],
        bits: int | None = None,
        stems: Mapping[str, Iterable[np.ndarray]] | None = None,
    ) -> None:
        """Write a take's blocks, and those of its `stems`, by name. All files change, or none does."""
        stems = stems or {}
        with files.workspace(self.path) as folder:
            new = {path: folder / f"new-{n}" for n, path in enumerate(with_stems(self.path, stems))}
            for (path, partial), track in zip(new.items(), [blocks, *stems.values()]):
                mark = Mark(self.purpose, job, path != self.path)
                if self.picture and is_video(path):
                    encode_video(partial, self.picture, path, checked_pieces(track, path), sample_rate, mark)
                else:
                    encode(partial, path, track, sample_rate, mark, bits)
            kept, numbered = self._to_keep(new, job), files.kept_names(self.path, with_stems)
            moves = [(path, numbered[path]) for path in kept]
            try:
                files.move_together([*moves, *((new[path], path) for path in reversed(new))], folder)
            except PermissionError as error:  # Windows neither moves nor replaces a file that is open
                files.move_together([(partial, numbered[path]) for path, partial in new.items()], folder)
                raise AudioError(
                    f"Cannot replace {self.path}{' or its stems' * (len({*new, *kept}) > 1)}: {error.strerror}. "
                    f"The new take is {numbered[self.path]} instead. Close any program that has the old one open."
                ) from None
        if kept:
            say(printable(f"Kept the earlier {_listed(kept)} as {_listed(numbered[path] for path in kept)}."))

    def _to_keep(self, new: dict[Path, Path], job: str) -> list[Path]:
        """Choose the files to move aside. They are judged now, since they may have changed during the work."""
        earlier = [
            path for path in with_stems(self.path) if (_has_content(path) if path in new else self._is_stem(path))
        ]
        kept = []
        for path in earlier:
            mark = self._mark(path)
            if path not in new:  # a stem stays only beside its own cover
                goes = mark is not None and mark.job != job
            elif self.overwrite and (self.is_named or mark is None):
                goes = False
            elif mark and not mark.job:  # nothing else shows whether it was edited
                goes = not _sound_alike(path, new[path])
            else:
                goes = not (mark and (self.is_named or mark.job == job) and is_unedited(path))
            kept += [path] * goes
        return earlier if kept and not self.is_named else kept

    def _mark(self, path: Path) -> Mark | None:
        mark = read_mark(path)
        return mark if mark and mark.purpose is self.purpose else None

    def _is_stem(self, path: Path) -> bool:
        mark = self._mark(path)
        may_be = mark is not None and (mark.is_stem or mark == Mark(Purpose.RESULT))  # a tag with no job does not say
        return may_be and files.real_path(path) not in self.inputs


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _sound_alike(path: Path, other: Path) -> bool:
    try:
        with decode(path) as ours, decode(other) as theirs:
            pairs = itertools.zip_longest(ours.blocks, theirs.blocks, fillvalue=np.zeros(0))
            return ours.sample_rate == theirs.sample_rate and all(np.array_equal(*pair) for pair in pairs)
    except AudioError:
        return False


def _listed(paths: Iterable[Path]) -> str:
    first, *others = paths
    return ", ".join([str(first), *(path.name for path in others)])
