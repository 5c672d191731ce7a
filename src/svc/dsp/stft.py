"""The short-time Fourier transform and its inverse as real-valued convolutions.

A dense DFT kernel costs `n_fft` products per sample. Writing a sample's place in the frame as
`n = phases * i + p` and a bin as `k = r + (n_fft / phases) * q` splits it into two grouped convolutions:

1. for each phase `p`, a short windowed DFT over `i`, which also does the framing;
2. for each residue `r`, a DFT over `p` with the twiddle factors folded in.

The input is real, so only half the residues are computed, and the other bins are read off their mirror
images. At 2048 points that is a fifteenth of the dense kernel's work.
"""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svc.dsp.precision import full_precision
from svc.utils.torch_compat import is_exporting

Padding = Literal["same", "center", "none"]

MAGNITUDE_FLOOR = 1e-3

_LARGEST_DENSE_FFT = 64  # below this, a second convolution costs more than it saves


class Spectrum(NamedTuple):
    """A complex spectrogram. Both parts are `[batch, bins, frames]`, float32."""

    real: Tensor
    imag: Tensor

    def magnitude(self) -> Tensor:
        """The magnitude, kept above a floor, which keeps the gradient finite in silence."""
        return torch.sqrt(self.real * self.real + self.imag * self.imag + MAGNITUDE_FLOOR**2)


def reflect_pad(signal: Tensor, left: int, right: int) -> Tensor:
    """Mirror the last axis. Unlike torch's own, this trains on an IPU and takes signals of any length."""
    if is_exporting():
        period = (torch.zeros((), dtype=torch.int64) + (2 * signal.shape[-1] - 2)).clamp(min=1)
        positions = torch.arange(-left, signal.shape[-1] + right).abs() % period
        return signal.index_select(signal.dim() - 1, torch.minimum(positions, period - positions))
    while left or right:
        reach = signal.shape[-1] - 1
        if reach < 1:
            return F.pad(signal, (left, right))
        before, after = min(left, reach), min(right, reach)
        parts = [signal[..., 1 : before + 1].flip(-1)] if before else []
        parts.append(signal)
        if after:
            parts.append(signal[..., reach - after : reach].flip(-1))
        signal, left, right = torch.cat(parts, -1), left - before, right - after
    return signal


class _FactoredDft(nn.Module):
    """Holds the kernels of one factored DFT, which are computed in float64. The inverse transposes them."""

    first: Tensor
    second: Tensor
    order: Tensor
    window: Tensor  # lengthened to whole hops

    def __init__(self, n_fft: int, hop: int, window: Tensor | None = None, padding: Padding = "same") -> None:
        super().__init__()
        self.n_fft, self.hop = n_fft, hop
        shape = (torch.hann_window(n_fft, dtype=torch.float64) if window is None else window).double().numpy()
        margin = {"same": n_fft - hop, "center": n_fft // 2 * 2, "none": 0}[padding]
        self.pad = (margin // 2, margin - margin // 2)
        self.taps = -(-n_fft // hop)

        common = math.gcd(n_fft, hop) if n_fft > _LARGEST_DENSE_FFT else 1
        phases = self.phases = min(
            (p for p in range(1, common + 1) if common % p == 0), key=lambda p: n_fft / p + 2 * p
        )
        inner = n_fft // phases
        residues = self.residues = inner // 2 + 1

        offset = (n_fft - len(shape)) // 2
        weights = np.pad(shape, (offset, self.taps * hop - len(shape) - offset))
        angle = -2 * np.pi * np.outer(np.arange(residues), np.arange(self.taps * hop // phases)) / inner
        first = np.stack([np.cos(angle), np.sin(angle)]) * weights.reshape(-1, phases).T[:, None, None]
        # [phase, part * residue, sample of the hop, tap]
        first = first.reshape(phases, 2 * residues, self.taps, hop // phases).swapaxes(2, 3)

        bins = np.arange(residues)[:, None] + inner * np.arange(phases)
        angle = -2 * np.pi * bins[:, :, None] * np.arange(phases) / n_fft
        cos, sin = np.cos(angle), np.sin(angle)
        conjugate = np.where(bins > n_fft // 2, -1.0, 1.0)[:, :, None, None]
        second = np.stack([np.stack([cos, -sin], -1), np.stack([sin, cos], -1) * conjugate], 1)
        # [residue, part * quotient, phase * part]
        second = second.reshape(residues, 2 * phases, 2 * phases)

        wanted = np.arange(n_fft // 2 + 1)
        computed = np.where(wanted % inner < residues, wanted, n_fft - wanted)
        real_rows = computed % inner * 2 * phases + computed // inner
        # Where the real parts of bins 0, 1, ... lie in the second convolution's output, then the imaginary.
        order = np.concatenate([real_rows, real_rows + phases])
        buffers = {**self._buffers_from(first, second, order, weights), "window": torch.from_numpy(weights).float()}
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)

    def _buffers_from(
        self, first: np.ndarray, second: np.ndarray, order: np.ndarray, window: np.ndarray
    ) -> dict[str, Tensor]:
        return {"first": _kernel(first), "second": _kernel(second[..., None]), "order": torch.from_numpy(order)}


def _kernel(grouped: np.ndarray) -> Tensor:
    """Lay out `[groups, outputs, inputs, taps]` as a channels-last conv2d weight, the fastest form on a CPU."""
    weight = torch.from_numpy(grouped.astype(np.float32)).flatten(0, 1).unsqueeze(2)
    return weight.contiguous(memory_format=torch.channels_last)


def _convolve(x: Tensor, kernel: Tensor, groups: int, padding: int = 0) -> Tensor:
    """Convolve `[batch, frames, channels]` along its frames. With AVX-512, torch 2.0 gets wide padding wrong."""
    image = (F.pad(x, (0, 0, padding, padding)) if padding else x).unsqueeze(1).permute(0, 3, 1, 2)
    return F.conv2d(image, kernel, groups=groups).permute(0, 2, 3, 1).squeeze(1)


def _regroup(x: Tensor, groups: int) -> Tensor:
    """Transpose the channels of `[batch, frames, groups * n]` into `n` groups."""
    return x.reshape(x.shape[0], x.shape[1], groups, -1).transpose(2, 3).flatten(2)


def _pick(x: Tensor, channels: Tensor) -> Tensor:
    """Select `channels` of `[batch, frames, channels]`. On a CPU, the last axis is only fast to select in a matrix."""
    if is_exporting():  # onnxruntime would copy them one by one
        return x.gather(2, channels.expand(x.shape[0], x.shape[1], -1))
    return x.flatten(0, 1).index_select(1, channels).reshape(x.shape[0], x.shape[1], -1)


class Stft(_FactoredDft):
    """Equal to a one-sided `torch.stft`, with no complex tensor.

    `window` defaults to a periodic Hann; a shorter one is centred in the frame. `padding` mirrors the
    signal: `same` gives `samples // hop` frames, frame `t` centred on hop `t`; `center` is torch's default.
    """

    def forward(self, waveform: Tensor) -> Spectrum:
        """`waveform` is `[batch, samples]`."""
        with full_precision():
            x = reflect_pad(waveform.float(), *self.pad)
            hops = (x.shape[1] - self.n_fft) // self.hop + self.taps
            if x.shape[1] != hops * self.hop:
                x = F.pad(x, (0, self.hop))[:, : hops * self.hop]
            x = _regroup(x.reshape(x.shape[0], hops, self.hop), self.hop // self.phases)
            x = _convolve(x, self.first, self.phases)
            if self.phases > 1:
                x = _convolve(_regroup(x, 2 * self.phases), self.second, self.residues)
                x = _pick(x, self.order)
            real, imag = x.chunk(2, 2)
            return Spectrum(real.transpose(1, 2), imag.transpose(1, 2))


class InverseStft(_FactoredDft):
    """Undoes the `Stft` with the same arguments: overlap-add, divided by the summed squared window."""

    squared_window: Tensor

    def _buffers_from(
        self, first: np.ndarray, second: np.ndarray, order: np.ndarray, window: np.ndarray
    ) -> dict[str, Tensor]:
        """The inverse is the transform's transpose, with each bin counted once per mirror image."""
        bins = np.arange(self.n_fft // 2 + 1)
        weight = np.zeros(second.shape[0] * second.shape[1])
        weight[order] = np.tile(np.where(2 * bins % self.n_fft == 0, 1, 2) / self.n_fft, 2)
        undone = np.zeros(len(weight), np.int64)
        undone[order] = np.arange(len(order))
        second = (second * weight.reshape(self.residues, -1, 1)).swapaxes(1, 2)
        first = first.swapaxes(1, 2)[..., ::-1]
        if self.phases == 1:
            first = first * weight[order, None]
        squared = window.reshape(self.taps, self.hop).T[None, :, None, ::-1] ** 2
        return {**super()._buffers_from(first, second, undone, window), "squared_window": _kernel(squared)}

    def forward(self, spectrum: Spectrum) -> Tensor:
        """Returns `[batch, samples]`: all that the frames cover less the padding."""
        with full_precision():
            x = torch.cat([part.float().transpose(1, 2) for part in spectrum], 2)
            if self.phases > 1:
                x = _convolve(_pick(x, self.order), self.second, self.residues)
                x = _regroup(x, self.residues)
            return self.joined(_regroup(_convolve(x, self.first, self.phases, self.taps - 1), self.phases))

    def joined(self, summed: Tensor) -> Tensor:
        """Make `[batch, samples]` of the frames' sums, `[batch, hops, hop]`."""
        frames = summed.shape[1] - self.taps + 1
        coverage = _convolve(summed.new_ones(1, frames, 1), self.squared_window, 1, self.taps - 1)
        x = (summed / coverage.clamp(min=1e-11)).flatten(1)
        return x[:, self.pad[0] : (frames - 1) * self.hop + self.n_fft - self.pad[1]]
