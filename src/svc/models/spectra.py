"""The spectrograms that the posterior reads and the losses compare. They follow the IPU's rules (docs/ipu.md)."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svc.config import Config
from svc.config.schema import AudioConfig
from svc.dsp.mel import MelSpectrogram, band_averages
from svc.dsp.precision import full_precision
from svc.dsp.stft import MAGNITUDE_FLOOR, Stft

_FLATNESS_BANDS = 24
_DETAIL_BANDS = 32
_ENVELOPE_BANDS = 80
_DETAIL_OFFSET = 2.5  # about how far its logs lie above the mel's


def build_mel(audio: AudioConfig) -> MelSpectrogram:
    sizes = audio.sample_rate, audio.n_fft, audio.hop, audio.mel_bands
    return MelSpectrogram(*sizes, audio.window, audio.mel_low_hz, audio.mel_high_hz)


def detail_bands(sample_rate: int, hop: int) -> Tensor:
    return band_averages(sample_rate, hop, _DETAIL_BANDS)


def beyond(bins: Tensor, bandwidth: Tensor) -> Tensor:
    """Mark what lies above each item's `bandwidth`, a share of the band, in `[batch, bins, frames]`."""
    count = bins.shape[1]
    numbers = torch.arange(count, device=bins.device, dtype=torch.float32).unsqueeze(1)
    return numbers >= count * bandwidth.reshape(-1, 1, 1)


def within(magnitude: Tensor, bandwidth: Tensor | None) -> Tensor:
    """Silence a spectrogram beyond the `bandwidth`, if there is one."""
    return magnitude if bandwidth is None else magnitude.masked_fill(beyond(magnitude, bandwidth), MAGNITUDE_FLOOR)


class Spectrograms(NamedTuple):
    """A batch's spectrograms. Each is `[batch, bands, frames]`, in natural logs."""

    magnitude: Tensor  # the linear spectrogram, and the only one not in logs, or confined to a bandwidth
    mel: Tensor
    flatness: Tensor | None  # 0 for a flat band, and the lower the more its harmonics stand out from the noise
    detail: Tensor | None  # broad bands under a window of one hop, at twice the frame rate
    envelope: Tensor | None  # under a window of two hops, which shows formants and not yet harmonics


class _Bands(nn.Module):
    averages: Tensor

    def __init__(self, stft: Stft, averages: Tensor) -> None:
        super().__init__()
        self.stft = stft
        self.register_buffer("averages", averages, persistent=False)

    def forward(self, waveform: Tensor, bandwidth: Tensor | None) -> Tensor:
        with full_precision():
            bins = within(self.stft(waveform).magnitude(), bandwidth).transpose(1, 2)
            return F.linear(bins, self.averages).log().transpose(1, 2)


class Spectra(nn.Module):
    """Computes them from `[batch, samples]`.

    The mel alone cannot tell pulses from noise where its bands are wide, and its long window smears onsets.
    Comparing single bins would tell, but asks for the recording's own noise, which no model can predict.
    """

    wide: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.loss, self.posterior = config.loss, config.model.posterior
        rate, hop = config.audio.sample_rate, config.audio.hop
        self.mel = build_mel(config.audio)
        self.detail = _Bands(Stft(hop, hop // 2), detail_bands(rate, hop))
        self.envelope = _Bands(Stft(2 * hop, hop), band_averages(rate, 2 * hop, _ENVELOPE_BANDS))
        self.register_buffer("wide", band_averages(rate, config.audio.n_fft, _FLATNESS_BANDS), persistent=False)

    def log_mel(self, waveform: Tensor, bandwidth: Tensor | None) -> Tensor:
        return self.mel.from_magnitude(within(self.mel.stft(waveform).magnitude(), bandwidth))

    def forward(self, waveform: Tensor, bandwidth: Tensor | None = None) -> Spectrograms:
        """A spectrogram whose loss has no weight is left out."""
        with full_precision():
            whole = self.mel.stft(waveform).magnitude()
            magnitude = within(whole, bandwidth)
            flatness = None
            if self.loss.flatness:
                bins = magnitude.transpose(1, 2)
                flatness = (F.linear(bins.log(), self.wide) - F.linear(bins, self.wide).log()).transpose(1, 2)
            detail = self.detail(waveform, bandwidth) if self.loss.detail or self.posterior.detail else None
            envelope = self.envelope(waveform, bandwidth) if self.loss.envelope else None
            return Spectrograms(whole, self.mel.from_magnitude(magnitude), flatness, detail, envelope)

    def posterior_input(
        self, waveform: Tensor, bandwidth: Tensor | None = None, known: Spectrograms | None = None
    ) -> Tensor:
        """Give what the posterior encoder takes. It is taken from the waveform's `known` spectrograms, if given."""
        if not self.posterior.reads_mel:
            return known.magnitude if known else self.mel.stft(waveform).magnitude()
        mel = known.mel if known else self.log_mel(waveform, bandwidth)
        if not self.posterior.detail:
            return mel
        detail = known.detail if known and known.detail is not None else self.detail(waveform, bandwidth)
        halves = detail.transpose(1, 2).reshape(mel.shape[0], mel.shape[2], -1) - _DETAIL_OFFSET
        return torch.cat([mel.transpose(1, 2), halves], 2).transpose(1, 2)
