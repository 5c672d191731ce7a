"""Light Speed's training data: TFRecord shards of audio with phones and their durations."""

from __future__ import annotations

import unicodedata
from pathlib import Path
from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np

from svc.data.tfrecord import read_records, read_tensors
from svc.errors import AudioError, UserError
from svc.text.symbols import END, START
from svc.text.timing import PAUSES
from svc.utils.text_files import read_json

_SEPARATOR, _NOISE = "<SEP>", "spn"


class Record(NamedTuple):
    samples: np.ndarray
    phones: np.ndarray  # indices into the phone set
    ends: np.ndarray  # of each phone, in seconds


class Shards(NamedTuple):
    training: list[Path]
    test: list[Path]
    sample_rate: int
    phone_set: Sequence[str]

    def records(self, path: Path) -> Iterator[Record]:
        """Their spectrograms are left unread: ours depend on the config."""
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

    def tokens(self, phones: np.ndarray, durations: np.ndarray) -> tuple[list[str], list[int]]:
        """From `START` to `END`, written as text is read: a pause is a comma, and a space follows a word."""
        tokens, frames = [START], [0]
        for index, duration in zip(phones, map(int, durations)):
            phone = self.phone_set[index]
            if phone == _SEPARATOR or phone.lower() in (*PAUSES, _NOISE):
                if tokens[-1] not in (START, " "):
                    tokens, frames = [*tokens, " "], [*frames, 0]
                if phone != _SEPARATOR and tokens[-1] == " " and tokens[-2] != ",":
                    tokens, frames = [*tokens[:-1], ",", " "], [*frames, 0]
                frames[-2 if tokens[-2:] == [",", " "] else -1] += duration
            else:
                tokens.append(unicodedata.normalize("NFD", phone))
                frames.append(duration)
        if tokens[-1] != " ":
            tokens, frames = [*tokens, END], [*frames, 0]
        tokens[-2:] = ["." if tokens[-2] == "," else tokens[-2], END]
        return tokens, frames


def find_shards(folder: Path) -> Shards | None:
    training, test = (sorted((folder / split).glob("[!.]*.tfrecords")) for split in ("train", "test"))
    training = training or sorted(folder.glob("[!.]*.tfrecords"))
    if not training:
        return None
    path, tree = _beside(folder, "config.json")
    rate = tree["data"].get("sampling_rate") if isinstance(tree, dict) and isinstance(tree.get("data"), dict) else None
    if not isinstance(rate, int) or not 8000 <= rate <= 192000:
        raise UserError(f"{path} should give the shards' sample rate as data.sampling_rate. Add it.")
    path, phones = _beside(folder, "phone_set.json")
    if not isinstance(phones, list) or not all(isinstance(phone, str) for phone in phones):
        raise UserError(f"{path} should be a list of the phones, in the order of their indices. Write it again.")
    return Shards(training, test, rate, phones)


def _beside(folder: Path, name: str) -> tuple[Path, Any]:
    """Light Speed keeps these in its own folder, with the shards in a subfolder."""
    for path in (folder / name, folder.absolute().parent / name):
        if path.is_file():
            return path, read_json(path)
    raise UserError(f"{folder} holds Light Speed's shards, but not its {name}. Copy that file into the folder.")
