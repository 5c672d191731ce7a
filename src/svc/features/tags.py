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
from svc.models.tagger import HOP, SAMPLE_RATE, STEP_FRAMES, WINDOW, Tagger

WEIGHTS = Path(__file__).parents[1] / "weights" / "tagger.safetensors"
STEP = HOP * STEP_FRAMES
STEP_SECONDS = STEP / SAMPLE_RATE

_OWN_STEPS = WINDOW // STEP // 2  # the rest of a window is context
_AUDIBLE_RATIO = 0.05  # of the loudest window
_BAND_SHARE = 0.4  # of the audible windows
_FEW_WINDOWS = 4  # fewer must be surer
_SURE_BAND, _SURE_WINDOWS = 0.95, 5  # or so many in a row, where the band plays in only a part


class Tags(NamedTuple):
    voice: np.ndarray  # the chance of a voice in each step of `STEP_SECONDS`
    rms: np.ndarray  # of each step
    band: float  # over 0.5 if instruments play
    noise_db: float  # against the voice, as is the next
    reverb_db: float
    decay_seconds: float  # in which the reverb falls by 60 dB
    speaker: np.ndarray  # an embedding, close to that of other recordings of the person

    @property
    def has_band(self) -> bool:
        return self.band > 0.5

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
    steps, windows = [], []
    for chunk in chunks(blocks, STEP, _OWN_STEPS, _OWN_STEPS // 2):
        rms = chunk.trim(chunk.samples.reshape(-1, STEP).std(1))
        with torch.inference_mode():
            spectrogram = tagger.spectrogram(torch.from_numpy(chunk.samples - chunk.samples.mean())[None])
            heard = tagger(spectrogram)
            speaker = tagger.speaker(tagger.summary(spectrogram, heard))[0]
            amounts = torch.cat([heard.band.sigmoid(), heard.noise_db, heard.reverb_db, heard.log_decay.exp(), speaker])
            voice = chunk.trim(heard.voice[0].sigmoid().numpy()) * (rms > SILENT_RMS)
        steps.append([voice, rms])
        windows.append(np.r_[np.sqrt(np.mean(rms**2)), voice.mean(), amounts.numpy()])
    voice, rms = np.concatenate(steps, 1)
    table = np.array(windows)
    is_audible = table[:, 0] > max(_AUDIBLE_RATIO * table[:, 0].max(), SILENT_RMS)
    voiced = table[:, 1] * is_audible
    typical = np.median(table[voiced >= voiced.max() / 2, 3:], 0)
    noise_db, reverb_db, decay_seconds = typical[:3].tolist()
    return Tags(voice, rms, _band(table[is_audible, 2]), noise_db, reverb_db, decay_seconds, typical[3:])


def _band(chances: np.ndarray) -> float:
    if not len(chances):
        return 0.0
    if len(chances) > _SURE_WINDOWS and around(np.pad(chances, 1), _SURE_WINDOWS // 2).min(1).max() > _SURE_BAND:
        return 1.0
    return float(np.quantile(chances, 1 - _BAND_SHARE) ** max(1, _FEW_WINDOWS / len(chances)))
