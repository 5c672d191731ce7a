"""The spectrograms of a waveform that the reconstruction losses compare."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svc.config.schema import AudioConfig, LossConfig
from svc.dsp.exact import full_precision
from svc.dsp.mel import mel_filters
from svc.dsp.stft import Stft
from svc.models.build import build_mel

_FLATNESS_BANDS = 24
_DETAIL_BANDS = 32


class Spectrograms(NamedTuple):
    """A batch's spectrograms. Each is `[batch, bands, frames]`, in natural logs."""

    magnitude: Tensor  # the linear spectrogram, and the only one not in logs
    mel: Tensor
    flatness: Tensor | None  # 0 for a flat band, and the lower the more its harmonics stand out from the noise
    detail: Tensor | None  # broad bands under a window of one hop, at twice the frame rate


def _averages(sample_rate: int, n_fft: int, bands: int) -> Tensor:
    """Mel filters that average, `[bands, bins]`. Bands too narrow to hold a bin are left out."""
    filters = torch.from_numpy(mel_filters(sample_rate, n_fft, bands)).float()
    filters = filters[filters.sum(1) > 0]
    return filters / filters.sum(1, keepdim=True)


class Spectra(nn.Module):
    """Computes the spectrograms that the reconstruction losses compare.

    The mel alone cannot tell pulses from noise where its bands are wide, and its long window smears onsets.
    Comparing single bins would tell, but asks for the recording's own noise, which no model can predict.
    """

    wide: Tensor
    short: Tensor

    def __init__(self, audio: AudioConfig, loss: LossConfig) -> None:
        super().__init__()
        self.loss = loss
        self.mel = build_mel(audio)
        self.short_stft = Stft(audio.hop, audio.hop // 2)
        self.register_buffer("wide", _averages(audio.sample_rate, audio.n_fft, _FLATNESS_BANDS), persistent=False)
        self.register_buffer("short", _averages(audio.sample_rate, audio.hop, _DETAIL_BANDS), persistent=False)

    def forward(self, waveform: Tensor) -> Spectrograms:
        """`waveform` is `[batch, samples]`. A spectrogram whose loss has no weight is left out."""
        with full_precision():
            magnitude = self.mel.stft(waveform).magnitude()
            flatness = None
            detail = None
            if self.loss.flatness:
                bins = magnitude.transpose(1, 2)
                flatness = (F.linear(bins.log(), self.wide) - F.linear(bins, self.wide).log()).transpose(1, 2)
            if self.loss.detail:
                bins = self.short_stft(waveform).magnitude().transpose(1, 2)
                detail = F.linear(bins, self.short).log().transpose(1, 2)
            return Spectrograms(magnitude, self.mel.from_magnitude(magnitude), flatness, detail)
