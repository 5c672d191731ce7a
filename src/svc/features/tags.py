"""Runs the tagger over a recording, and sums up what it heard."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import Iterable, NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file

from svc.dsp.chunks import chunks
from svc.dsp.level import SILENT_RMS, around
from svc.models.tagger import HOP, PARTS, SAMPLE_RATE, STEP_FRAMES, WINDOW, Tagger

WEIGHTS = Path(__file__).parents[1] / "weights" / "tagger.safetensors"
STEP = HOP * STEP_FRAMES
PART_SECONDS = STEP / PARTS / SAMPLE_RATE

_OWN_STEPS = WINDOW // STEP // 2  # the rest of a window is context
_AUDIBLE_RATIO = 0.05  # of the loudest window
_BAND_SHARE = 0.4  # of the audible windows
_PASSAGE_WINDOWS = 5  # or so many in a row, where the band plays in only a part
_MAYBE_BAND, _SURE_BAND = 0.1, 0.7
_REVERB_REACH = 2  # windows each way


class Tags(NamedTuple):
    voice: np.ndarray  # the chance of a voice or a test tone in each part, of `PART_SECONDS`
    singing: np.ndarray  # the chance of a person
    rms: np.ndarray
    reverbs_db: np.ndarray  # against the voice, around each part
    band: float  # the chance that instruments play
    noise_db: float  # against the voice, as is the next
    reverb_db: float
    decay_seconds: float  # in which the reverb falls by 60 dB
    speaker: np.ndarray  # an embedding, close to that of other recordings of the person

    @property
    def may_have_band(self) -> bool:
        return self.band > _MAYBE_BAND

    @property
    def has_band(self) -> bool:
        return self.band > 0.5

    @property
    def surely_has_band(self) -> bool:
        return self.band > _SURE_BAND

    @property
    def finding(self) -> str:
        return "has accompaniment" if self.surely_has_band else "may have accompaniment"

    @property
    def has_voice(self) -> bool:
        return bool(self.voice.max() > 0.5)


@lru_cache(maxsize=None)
def _tagger() -> Tagger:
    with torch.random.fork_rng([]):  # new layers draw random weights
        tagger = Tagger()
    tagger.load_state_dict(load_file(WEIGHTS))
    return tagger.eval()


def tag(blocks: Iterable[np.ndarray]) -> Tags:
    """Listen to blocks of mono audio at `SAMPLE_RATE`."""
    tagger = _tagger()
    parts, windows = [], []
    for chunk in chunks(blocks, STEP, _OWN_STEPS, _OWN_STEPS // 2):
        rms = chunk.trim(chunk.samples.reshape(-1, PARTS, STEP // PARTS).std(2)).flatten()
        with torch.inference_mode():
            spectrogram = tagger.spectrogram(torch.from_numpy(chunk.samples - chunk.samples.mean())[None])
            heard = tagger(spectrogram)
            speaker = tagger.speaker(tagger.summary(spectrogram, heard))[0]
            amounts = torch.cat([heard.band.sigmoid(), heard.noise_db, heard.reverb_db, heard.log_decay.exp(), speaker])
            voice = chunk.trim(heard.voice[0].sigmoid().numpy()).repeat(PARTS) * (rms > SILENT_RMS)
            singing = chunk.trim(heard.singing.view(-1, PARTS).sigmoid().numpy()).flatten() * (rms > SILENT_RMS)
        parts.append(np.stack([voice, singing, rms]))
        windows.append(np.r_[np.sqrt(np.mean(rms**2)), voice.mean(), amounts.numpy()])
    table = np.array(windows)
    is_audible = table[:, 0] > max(_AUDIBLE_RATIO * table[:, 0].max(), SILENT_RMS)
    voiced = table[:, 1] * is_audible
    is_telling = voiced >= voiced.max() / 2
    typical = np.median(table[is_telling, 3:], 0)
    noise_db, reverb_db, decay_seconds = typical[:3].tolist()
    nearby = np.median(around(np.pad(table[is_telling, 4], _REVERB_REACH, "symmetric"), _REVERB_REACH), 1)
    middles = (np.flatnonzero(is_telling) + 0.5) * _OWN_STEPS * PARTS
    voice, singing, rms = np.concatenate(parts, 1)
    reverbs_db = np.interp(np.arange(len(rms)), middles, nearby[_REVERB_REACH:-_REVERB_REACH])
    band = _band(table[is_audible, 2]) if len(rms) > PARTS else 0.0  # it was never taught on a single step
    return Tags(voice, singing, rms, reverbs_db, band, noise_db, reverb_db, decay_seconds, typical[3:])


def _band(chances: np.ndarray) -> float:
    if not len(chances):
        return 0.0
    in_a_passage = around(np.pad(chances, 1), _PASSAGE_WINDOWS // 2).min(1).max()
    return float(max(in_a_passage, np.quantile(chances, 1 - _BAND_SHARE)))
