"""Stand-ins for the convolutions that make and undo a spectrogram. On a CPU, torch's own transforms are faster."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from svc.dsp.stft import InverseStft, Spectrum, Stft, reflect_pad
from svc.utils.torch_compat import is_exporting


class FftStft(nn.Module):
    def __init__(self, stft: Stft) -> None:
        super().__init__()
        self.stft = stft

    def forward(self, waveform: Tensor) -> Spectrum:
        stft = self.stft
        if is_exporting():
            return stft(waveform)
        frames = reflect_pad(waveform.float(), *stft.pad).unfold(1, stft.n_fft, stft.hop)
        spectra = torch.fft.rfft(frames * stft.window[: stft.n_fft])
        return Spectrum(*(part.contiguous().transpose(1, 2) for part in (spectra.real, spectra.imag)))


class FftInverseStft(nn.Module):
    def __init__(self, inverse: InverseStft) -> None:
        super().__init__()
        self.inverse = inverse

    def forward(self, spectrum: Spectrum) -> Tensor:
        inverse = self.inverse
        if is_exporting():
            return inverse(spectrum)
        n_fft, hop = inverse.n_fft, inverse.hop
        spectra = torch.complex(*(part.float().transpose(1, 2) for part in spectrum))
        pieces = torch.fft.irfft(spectra, n_fft).mul_(inverse.window[:n_fft])
        batch, frames, _ = pieces.shape
        summed = pieces.new_zeros(batch, frames + inverse.taps - 1, hop)
        for tap, piece in enumerate(pieces.split(hop, 2)):
            summed[:, tap : tap + frames, : piece.shape[2]] += piece
        return inverse.joined(summed)
