"""Reads Light Speed's training data as a corpus: TFRecord shards of audio, with phones and their durations."""

from __future__ import annotations

import unicodedata
from functools import partial
from pathlib import Path
from typing import Any, Iterable, Iterator, NamedTuple, Sequence

import numpy as np
import soxr

from svc.config import Config
from svc.data.corpus import Corpus, Label
from svc.data.tfrecord import read_records, read_tensors
from svc.errors import AudioError, UserError
from svc.text.symbols import END, START, Symbols
from svc.text.timing import PAUSES, frame_durations
from svc.utils.text_files import read_json

_SEPARATOR = "<SEP>"  # between words
_NOISE = "spn"


class Record(NamedTuple):
    samples: np.ndarray
    phones: np.ndarray  # indices into the phone set
    ends: np.ndarray  # of each phone, in seconds


class Shards(NamedTuple):
    """A folder of shards, and the `SpeechReader` of each."""

    training: list[Path]
    test: list[Path]
    sample_rate: int
    phone_set: Sequence[str]

    def corpus(self, speaker: str) -> Corpus:
        paths = self.training + self.test
        readers = dict.fromkeys(paths, self)
        return Corpus({speaker: paths}, [], frozenset(self.test), readers, packed=True, sample_rate=self.sample_rate)

    def audio(self, path: Path, blocks: Iterable[np.ndarray], config: Config) -> Iterator[np.ndarray]:
        for record in self.records(path):
            yield soxr.resample(record.samples, self.sample_rate, config.audio.sample_rate)

    def labels(self, path: Path, config: Config, known: Symbols) -> Iterator[Label]:
        def durations(phones: np.ndarray, ends: np.ndarray, _: list[str], frames: int) -> list[int]:
            return self.tokens(phones, frame_durations(ends, frames, config.audio.frame_rate))[1]

        for number, (_, phones, ends) in enumerate(self.records(path), 1):
            if not 0 <= phones.min() <= phones.max() < len(self.phone_set):
                raise AudioError(
                    f"{path} holds phones that phone_set.json does not list. Use the one it was written with."
                )
            tokens, _ = self.tokens(phones, [0] * len(phones))
            yield Label(f"{path}, record {number},", "", tokens[1:-1], partial(durations, phones, ends))

    def records(self, path: Path) -> Iterator[Record]:
        """Read a shard. Its spectrograms are ignored, since ours depend on the config."""
        for number, data in enumerate(read_records(path), 1):
            try:
                samples, phones, milliseconds = read_tensors(data, ("wav", "phone_idx", "phone_duration"))
                if len(phones) != len(milliseconds) or not len(phones) or not (milliseconds >= 0).all():
                    raise ValueError("its phones and durations do not pair up")
                if not len(samples) or not np.isfinite(samples).all() or not np.isfinite(milliseconds).all():
                    raise ValueError("its audio is empty, or a value is not finite")
            except ValueError as error:
                raise AudioError(f"{path}, record {number}: {error}. Write the shard again.") from None
            yield Record(samples.astype(np.float32), phones, np.cumsum(milliseconds, dtype=np.float64) / 1000)

    def tokens(self, phones: np.ndarray, durations: Sequence[int]) -> tuple[list[str], list[int]]:
        """Spell phones as text is spelled, from `START` to `END`, and give each token's duration.

        A pause is a comma, and a space follows a word.
        """
        tokens, frames = [START], [0]

        def append(token: str, duration: int = 0) -> None:
            tokens.append(token)
            frames.append(duration)

        for index, duration in zip(phones, durations):
            phone = self.phone_set[int(index)]
            is_pause = phone.lower() in (*PAUSES, _NOISE)
            if phone != _SEPARATOR and not is_pause:
                append(unicodedata.normalize("NFD", phone), duration)
                continue
            if tokens[-1] not in (START, " "):
                append(" ")
            if is_pause and tokens[-1] == " " and tokens[-2] != ",":
                tokens[-1] = ","
                append(" ")
            frames[-2 if tokens[-2:] == [",", " "] else -1] += duration
        if tokens[-1] != " ":
            append(END)
        tokens[-2:] = ["." if tokens[-2] == "," else tokens[-2], END]
        return tokens, frames


def find_shards(folder: Path) -> Shards | None:
    training, test = (sorted((folder / split).glob("[!.]*.tfrecords")) for split in ("train", "test"))
    training = training or sorted(folder.glob("[!.]*.tfrecords"))
    if not training:
        return None
    path, tree = _read_settings(folder, "config.json")
    rate = tree["data"].get("sampling_rate") if isinstance(tree, dict) and isinstance(tree.get("data"), dict) else None
    if not isinstance(rate, int) or not 8000 <= rate <= 192000:
        raise UserError(f"{path} should give the shards' sample rate as data.sampling_rate. Add it.")
    path, phones = _read_settings(folder, "phone_set.json")
    if not isinstance(phones, list) or not all(isinstance(phone, str) for phone in phones):
        raise UserError(f"{path} should be a list of the phones, in the order of their indices. Write it again.")
    return Shards(training, test, rate, phones)


def _read_settings(folder: Path, name: str) -> tuple[Path, Any]:
    """Read a JSON file in the folder or beside it. Light Speed keeps the shards in a subfolder of its own."""
    for path in (folder / name, folder.absolute().parent / name):
        if path.is_file():
            return path, read_json(path)
    raise UserError(f"{folder} holds Light Speed's shards, but not its {name}. Copy that file into the folder.")
