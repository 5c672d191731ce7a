"""The reference songs, and reference singers laid over their instruments, as stereo stems at 44.1 kHz."""

from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from common import data_folder

RATE = 44100
SINGERS = "vocadito_s1", "nit_song070_f001", "pjs"


class Song(NamedTuple):
    name: str
    lead: np.ndarray  # [samples, 2], as are the others
    backing: np.ndarray  # vocals
    instruments: np.ndarray

    @property
    def mix(self):
        return self.lead + self.backing + self.instruments


def stereo(path):
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return soxr.resample(samples, rate, RATE) * np.ones(2, np.float32)


def songs():
    """Each singer comes in after four seconds, as loud as the instruments."""
    folders = sorted(path for path in (data_folder() / "songs").iterdir() if path.is_dir())
    found = [Song(folder.name, *(stereo(folder / f"{stem}.ogg") for stem in Song._fields[1:])) for folder in folders]
    for number, singer in enumerate(SINGERS):
        band = found[number % len(folders)].instruments
        takes = sorted((data_folder() / "singing" / singer).rglob("*.ogg"))[-3:]
        sung = np.concatenate([stereo(path) for path in takes])
        lead = np.pad(sung * (band.std() / sung.std()), ((4 * RATE, len(band)), (0, 0)))[: len(band)]
        found.append(Song(singer, lead, np.zeros_like(lead), band))
    return found
