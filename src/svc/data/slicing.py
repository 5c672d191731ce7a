"""Writes trimmed or split copies of recordings, for people who want to look at their clips before training."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Callable, Iterable, Iterator, NamedTuple, Sequence

import numpy as np

from svc.audio.marks import Purpose, job_checksum
from svc.audio.reading import AudioFile
from svc.audio.takes import Destination
from svc.data.corpus import find_corpus, find_recordings
from svc.dsp.chunks import excerpts, quiet_cuts
from svc.dsp.level import SILENT_RMS, Meter, sounding_windows, stream_rms
from svc.errors import AudioError, UserError, option
from svc.utils.files import real_path
from svc.utils.progress import each_of

_SHORTEST_SECONDS = 0.3
_CUT_HOP = 256


class _Sound(NamedTuple):
    spans: list[tuple[int, int]]  # the stretches between pauses, in samples
    peak: float


class Slicing(NamedTuple):
    """How pauses are found."""

    sample_rate: int
    top_db: float  # anything further than this below the loudest window is a pause
    window_seconds: float
    hop_seconds: float

    def find_sound(self, blocks: Iterable[np.ndarray]) -> _Sound:
        window, hop = (max(1, int(seconds * self.sample_rate)) for seconds in (self.window_seconds, self.hop_seconds))
        meter = Meter()
        sounding = sounding_windows(meter.through(blocks), window, hop, -self.top_db)
        edges = np.flatnonzero(np.diff(np.pad(sounding, 1))).reshape(-1, 2) * hop
        spans = [(start, min(stop, meter.samples)) for start, stop in edges.tolist() if start < meter.samples]
        return _Sound(spans, meter.peak)


class Sliced(NamedTuple):
    written: int
    skipped: list[str]
    failed: list[str]
    notes: list[str]


class _Excerpt(NamedTuple):
    path: Path
    start: int
    stop: int
    gain: float = 1.0


def trim_corpus(source: Path, output: Path, slicing: Slicing, overwrite: bool = False) -> Sliced:
    """Copy each recording to `output/speaker/stem.wav`: mono, peaking at 1, without leading or trailing pauses."""

    def trimmed(_: AudioFile, sound: _Sound, target: Path) -> Iterator[_Excerpt]:
        if sound.spans:
            yield _Excerpt(target, sound.spans[0][0], sound.spans[-1][1], 1 / sound.peak)

    corpus = find_corpus(source, plain_folders=())
    _require_apart(source, output)
    targets = _targets([(path, output / name) for name, paths in corpus.speakers.items() for path in paths])
    for target in targets.values():
        _check(target, Purpose.TRIMMED, overwrite)
    return _slice(targets, slicing, trimmed, Purpose.TRIMMED, corpus.skipped, overwrite)


def split_folder(
    source: Path, output: Path, slicing: Slicing, longest_seconds: float, overwrite: bool = False
) -> Sliced:
    """Write each stretch between pauses to `stem_start_end.wav`, keeping subfolders. Long ones are cut where quiet."""
    rate = slicing.sample_rate

    def pieces(file: AudioFile, sound: _Sound, target: Path) -> Iterator[_Excerpt]:
        rms = stream_rms(file, _CUT_HOP)
        for first, last in sound.spans:
            frames = -((first - last) // _CUT_HOP)
            quiet = quiet_cuts(rms[first // _CUT_HOP :][:frames], int(longest_seconds * rate / _CUT_HOP))
            cuts = [min(first + frame * _CUT_HOP, last) for frame in quiet]
            for start, stop in zip(cuts, cuts[1:]):
                yield _Excerpt(target.with_name(f"{target.stem}_{start / rate:.3f}_{stop / rate:.3f}.wav"), start, stop)

    files, skipped = find_recordings(source) if source.is_dir() else ([], [])
    if not files:
        raise UserError(f"{source} is not a folder with audio in it. Give one with {option('data')}.")
    _require_apart(source, output)
    targets = _targets([(path, output / path.parent.relative_to(source)) for path in files])
    names = {str(target).casefold() for target in targets.values()}
    for folder in {target.parent for target in targets.values()}:
        for path in sorted(folder.glob("*")):  # the pieces' times are not known yet, so any could be replaced
            whole, is_piece = re.subn(r"(_\d+\.\d{3}){2}\.wav$", ".wav", str(path).casefold())
            if is_piece and whole in names:
                _check(path, Purpose.SPLIT, overwrite)
    return _slice(targets, slicing, pieces, Purpose.SPLIT, skipped, overwrite)


def _check(path: Path, purpose: Purpose, overwrite: bool) -> None:
    """Refuse an edited clip as if the user had named it. Moving it aside would take the edit out of the training."""
    Destination(path, True, overwrite, purpose=purpose).check()


def _require_apart(source: Path, output: Path) -> None:
    inside, outside = real_path(source), real_path(output)
    if inside in (outside, *outside.parents) or outside in inside.parents:
        raise UserError(
            f"{output} and {source} overlap, so recordings could be overwritten. Choose another {option('output')}."
        )


def _targets(jobs: Sequence[tuple[Path, Path]]) -> dict[Path, Path]:
    """Choose a unique output name for each recording, in the folder that is given with it."""
    targets = {}
    taken = set()
    for path, folder in jobs:
        names = (folder / f"{path.stem}{f'_{number}' if number else ''}.wav" for number in range(len(jobs) + 1))
        targets[path] = next(name for name in names if str(name).casefold() not in taken)
        taken.add(str(targets[path]).casefold())
    return targets


def _slice(
    targets: dict[Path, Path],
    slicing: Slicing,
    pieces: Callable[[AudioFile, _Sound, Path], Iterator[_Excerpt]],
    purpose: Purpose,
    skipped: list[str],
    overwrite: bool,
) -> Sliced:
    rate = slicing.sample_rate
    written = 0
    failed = []
    notes: list[str] = []
    for path, target in each_of("Writing", list(targets.items())):
        try:
            sound = slicing.find_sound(file := AudioFile(path, rate))
        except AudioError as error:
            failed.append(str(error))
            continue
        silent = sound.peak <= SILENT_RMS
        found = [] if silent else pieces(file, sound, target)
        kept = [piece for piece in found if piece.stop - piece.start >= _SHORTEST_SECONDS * rate]
        if not kept:
            skipped.append(f"{path} is silent." if silent else f"{path} has under {_SHORTEST_SECONDS} s of sound.")
        job = job_checksum(path)  # other settings only renew a recording's own clips
        for piece, blocks in zip(kept, excerpts(file, [(each.start, each.stop) for each in kept])):
            scaled = ((block * np.float32(piece.gain)).clip(-1, 1) for block in blocks)
            Destination(piece.path, False, overwrite, purpose=purpose).write(scaled, rate, job, notes.append, bits=16)
        written += len(kept)
    return Sliced(written, skipped, failed, notes)
