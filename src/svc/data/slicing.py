"""Writes trimmed or split copies of recordings, for people who want to look at their clips before training."""

from __future__ import annotations

from pathlib import Path
from typing import Callable, Iterator, NamedTuple, Sequence

import numpy as np

from svc.data.audio import AudioFile, write_audio
from svc.data.corpus import audio_files, find_corpus
from svc.dsp.chunks import quiet_cuts
from svc.dsp.level import SILENT_RMS, frame_rms, sounding_windows
from svc.errors import AudioError, UserError
from svc.files import real_path
from svc.progress import progress_bar

_SHORTEST_SECONDS = 0.3
_CUT_HOP = 256


class Slicing(NamedTuple):
    sample_rate: int
    top_db: float  # anything further than this below the loudest window is a pause
    window_seconds: float
    hop_seconds: float

    def spans(self, samples: np.ndarray) -> list[tuple[int, int]]:
        """The stretches between pauses, in samples."""
        window, hop = (max(1, int(seconds * self.sample_rate)) for seconds in (self.window_seconds, self.hop_seconds))
        sounding = sounding_windows(np.square(samples, dtype=np.float64), window, hop, -self.top_db)
        edges = np.flatnonzero(np.diff(np.pad(sounding, 1))).reshape(-1, 2) * hop
        return [(start, min(stop, len(samples))) for start, stop in edges.tolist() if start < len(samples)]


class Sliced(NamedTuple):
    written: int
    skipped: list[str]
    failed: list[str]


Pieces = Callable[[np.ndarray, Path], Iterator["tuple[Path, np.ndarray]"]]


def trim_corpus(source: Path, output: Path, slicing: Slicing) -> Sliced:
    """To `output/speaker/stem.wav`: mono, peaking at 1, without leading or trailing pauses."""

    def trimmed(samples: np.ndarray, target: Path) -> Iterator[tuple[Path, np.ndarray]]:
        spans = slicing.spans(samples)
        if spans:
            yield target, samples[spans[0][0] : spans[-1][1]] / np.abs(samples).max()

    corpus = find_corpus(source, plain_folders=())
    jobs = [(path, output / name) for name, paths in corpus.speakers.items() for path in paths]
    result = _slice(source, output, jobs, slicing.sample_rate, trimmed)
    result.skipped.extend(corpus.skipped)
    return result


def split_folder(source: Path, output: Path, slicing: Slicing, longest_seconds: float) -> Sliced:
    """To `stem_start_end.wav`, keeping subfolders. A long stretch is cut at its quiet points."""
    rate = slicing.sample_rate

    def pieces(samples: np.ndarray, target: Path) -> Iterator[tuple[Path, np.ndarray]]:
        for first, last in slicing.spans(samples):
            frames = quiet_cuts(frame_rms(samples[first:last], _CUT_HOP), int(longest_seconds * rate / _CUT_HOP))
            cuts = [min(first + frame * _CUT_HOP, last) for frame in frames]
            for start, stop in zip(cuts, cuts[1:]):
                name = f"{target.stem}_{start / rate:.3f}_{stop / rate:.3f}.wav"
                yield target.with_name(name), samples[start:stop].clip(-1, 1)

    files = audio_files(source) if source.is_dir() else []
    if not files:
        raise UserError(f"{source} is not a folder with audio in it. Give one with -i.")
    return _slice(source, output, [(path, output / path.parent.relative_to(source)) for path in files], rate, pieces)


def _slice(source: Path, output: Path, jobs: Sequence[tuple[Path, Path]], rate: int, pieces: Pieces) -> Sliced:
    """Each job is a recording and the folder for its pieces."""
    inside, outside = real_path(source), real_path(output)
    if inside in (outside, *outside.parents) or outside in inside.parents:
        raise UserError(f"{output} and {source} overlap, so recordings could be overwritten. Choose another -o.")
    written, skipped, failed, taken = 0, [], [], set()
    with progress_bar("Writing", len(jobs), "{desc}: {n}/{total} |{bar}| {remaining} left", leave=False) as bar:
        for path, folder in jobs:
            names = (folder / f"{path.stem}{f'_{number}' if number else ''}.wav" for number in range(len(jobs) + 1))
            target = next(name for name in names if str(name).casefold() not in taken)
            taken.add(str(target).casefold())
            bar.update(1)
            try:
                samples = np.concatenate(list(AudioFile(path, rate)))
            except AudioError as error:
                failed.append(str(error))
                continue
            silent = np.abs(samples).max() <= SILENT_RMS
            kept = [] if silent else [x for x in pieces(samples, target) if len(x[1]) >= _SHORTEST_SECONDS * rate]
            if not kept:
                skipped.append(f"{path} is silent." if silent else f"{path} has under {_SHORTEST_SECONDS} s of sound.")
            for name, piece in kept:
                write_audio(name, [piece], rate, "PCM_16")
            written += len(kept)
    return Sliced(written, skipped, failed)
