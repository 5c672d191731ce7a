"""A decoder that shapes pulses and noise with a predicted filter.

The pitch is right by construction, and no network runs at the sample rate.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svc.config.parts import SourceFilterDecoderConfig
from svc.dsp.mel import interpolation, mel_spaced_hz
from svc.dsp.oscillator import pulse_train, sample_phase
from svc.dsp.precision import full_precision
from svc.dsp.stft import InverseStft, Spectrum, Stft
from svc.models.decoders.base import Decoder
from svc.models.layers.conditioning import conditioning
from svc.models.layers.convnext import ConvNeXt
from svc.models.types import Controls, Sizes

_BLUR_HZ = 200.0  # about the spacing of a trained voice's harmonics
_LIVE_REACH = 10  # frames; those further off have little effect


class Filters(NamedTuple):
    """Each is `[batch, subframes, bands]`."""

    pulses: Tensor  # their gain
    phase: Tensor  # of that filter
    noise: Tensor


def _minimum_phase(n_fft: int) -> np.ndarray:
    """The `[bins, bins]` matrix from a log gain to the phase of the filter that rings only after a pulse."""
    bins = np.arange(n_fft // 2 + 1)
    angle = 2 * np.pi * np.outer(bins, bins) / n_fft
    twice = np.where(2 * bins % n_fft == 0, 1, 2)
    cepstrum = np.cos(angle) * twice / n_fft
    return -(np.sin(angle) * twice) @ cepstrum


def _steadied(filters: Tensor, mask: Tensor) -> Tensor:
    """Average each of `[batch, subframes, bands]` with its neighbours, so that odd and even ones cannot differ.

    Left free to, the network fills the gaps between harmonics by alternating its filters, which is heard as a buzz.
    """

    def summed(x: Tensor) -> Tensor:
        padded = F.pad(x, (0, 0, 1, 1))
        return padded[:, :-2] + 2 * x + padded[:, 2:]

    return summed(filters) / summed(mask).clamp(min=1)


class SourceFilterDecoder(Decoder):
    has_free_register = True
    to_bins: Tensor
    to_phase: Tensor
    blur: Tensor
    from_noise_bands: Tensor
    band_hz: Tensor
    initial_gain: Tensor

    def __init__(self, sizes: Sizes, config: SourceFilterDecoderConfig) -> None:
        super().__init__()
        self.sample_rate, self.hop = sizes.sample_rate, sizes.hop
        self.subframes, self.breath_depth = config.subframes, config.breath_depth
        self.controls, self.shared = sizes.controls, config.shared_filter
        self.bands = [config.bands, config.bands, config.noise_bands or config.bands]  # pulses' gain and phase; noise
        self.network = ConvNeXt(
            sizes.latent,
            config.subframes * sum(self.bands),
            sizes.controls + sizes.speaker,
            config.channels,
            config.layers,
            modulating=sizes.speaker * config.modulated,
        )
        self.network.start_quiet(0.03)
        self.stages = nn.ModuleList()
        self._reach = self.network.reach + config.n_fft // self.hop + 2
        # Unless windows overlap by three quarters, a filter that rings makes the level flutter at the frame rate.
        step = self.hop // config.subframes
        self.stft, self.inverse = Stft(config.n_fft, step), InverseStft(config.n_fft, step)

        band_hz = mel_spaced_hz(config.bands, 0, self.sample_rate / 2)
        bin_hz = np.fft.rfftfreq(config.n_fft, 1 / self.sample_rate)
        to_bins = interpolation(bin_hz, band_hz)
        to_phase = interpolation(band_hz, bin_hz) @ _minimum_phase(config.n_fft) @ to_bins
        voice_like = 1.5 - 0.75 * np.log1p((band_hz / 500) ** 2)
        near = np.maximum(0, 1 - np.abs(band_hz[:, None] - band_hz) / _BLUR_HZ)
        tables = {"to_bins": to_bins, "to_phase": to_phase, "blur": near / near.sum(1, keepdims=True)}
        tables["from_noise_bands"] = interpolation(band_hz, mel_spaced_hz(self.bands[2], 0, self.sample_rate / 2))
        for name, value in {**tables, "band_hz": band_hz, "initial_gain": voice_like}.items():
            self.register_buffer(name, torch.from_numpy(value).float(), persistent=False)

    def reach(self) -> int:
        return self._reach

    def live_reach(self) -> int:
        return _LIVE_REACH

    def log_filters(self, latent: Tensor, controls: Controls, speaker: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        """Predict the pulses' log gain, their phase, and the noise's log gain. Each is `[batch, subframes, bands]`."""
        filters = self.network(latent, conditioning(controls, speaker, self.controls), mask)
        with full_precision():
            filters = filters.float().transpose(1, 2)
            if self.subframes > 1:
                filters = filters.reshape(filters.shape[0], -1, sum(self.bands))
                filters = _steadied(filters, torch.stack([mask] * self.subframes, 3).reshape(mask.shape[0], -1, 1))
            pulse_gain, phase_offset, noise_gain = filters.split(self.bands, 2)
            if self.bands[2] != self.bands[0]:
                noise_gain = F.linear(noise_gain, self.from_noise_bands)
            if self.shared:  # blurred, or the noise could be shaped into harmonics
                noise_gain = noise_gain + F.linear(pulse_gain, self.blur)
            return pulse_gain, phase_offset, noise_gain

    def forward(self, latent: Tensor, controls: Controls, speaker: Tensor, mask: Tensor, noise: Tensor) -> Tensor:
        return self.filtered(self.filters(latent, controls, speaker, mask), self.sources(controls, noise))

    def filters(self, latent: Tensor, controls: Controls, speaker: Tensor, mask: Tensor) -> Filters:
        pulse_gain, phase_offset, noise_gain = self.log_filters(latent, controls, speaker, mask)
        with full_precision():
            if self.subframes > 1:
                controls = Controls(*(torch.stack([curve] * self.subframes, 2).flatten(1) for curve in controls))
            if not self.training:
                pulse_gain, phase_offset = (
                    self._blurred_below_range(bands, controls) for bands in (pulse_gain, phase_offset)
                )
            pulse_gain = pulse_gain + self.initial_gain
            if not self.training:
                pulse_gain = self._lifted_above_range(pulse_gain, controls)
            noise_gain = noise_gain + self.initial_gain - 1.5 * controls.voiced.unsqueeze(2)
            # Gains are relative to the loudness asked for, so silence stays silent whatever is predicted.
            level = controls.rms.unsqueeze(2)
            return Filters(
                pulse_gain.clamp(max=8).exp() * (level * controls.voiced.unsqueeze(2)),
                phase_offset + F.linear(pulse_gain, self.to_phase),
                noise_gain.clamp(max=8).exp() * level,
            )

    def sources(self, controls: Controls, noise: Tensor) -> Tensor:
        """Give the pulses and then the noise, `[2 * batch, samples]`.

        Breath that pulses with the voice is heard as a part of it.
        """
        with full_precision():
            f0_hz = controls.f0_hz.clamp(min=1)
            cycles = sample_phase(f0_hz, controls.phase, self.sample_rate, self.hop)
            if self.breath_depth:
                depth = self.breath_depth * controls.voiced.unsqueeze(2)
                swell = (1 + depth * torch.cos(2 * math.pi * cycles)) / (1 + depth * depth / 2).sqrt()
                noise = noise * swell.flatten(1)
            return torch.cat([pulse_train(f0_hz, cycles, self.sample_rate), noise])

    def filtered(self, filters: Filters, sources: Tensor) -> Tensor:
        with full_precision():
            pulses, hiss = (Spectrum(*parts) for parts in zip(*(part.chunk(2) for part in self.stft(sources))))
            pulse_filter, angle, noise_filter = map(self._spread, filters)
            cos, sin = pulse_filter * angle.cos(), pulse_filter * angle.sin()
            real = pulses.real * cos - pulses.imag * sin + hiss.real * noise_filter
            imag = pulses.real * sin + pulses.imag * cos + hiss.imag * noise_filter
            return self.inverse(Spectrum(real, imag))

    def _blurred_below_range(self, bands: Tensor, controls: Controls) -> Tensor:
        """Smooth the filter for notes below the voice's range.

        Training fixes the filter only at the harmonics. A lower note also sounds what lies between, which rings.
        """
        octaves_below = (
            torch.log2(controls.register_hz.clamp(min=1) / controls.f0_hz.clamp(min=1)).clamp(0, 1).unsqueeze(2)
        )
        return bands + octaves_below * (F.linear(bands, self.blur) - bands)

    def _lifted_above_range(self, gain: Tensor, controls: Controls) -> Tensor:
        """Strengthen the fundamental of notes above the voice's range.

        A high note passes over the first formant, and is left thin beside its breath noise.
        Singers raise the formant to meet the note, so the fundamental gets the mean power of the bands it has passed.
        """
        f0_hz, register_hz = (hz.clamp(min=1).unsqueeze(2) for hz in (controls.f0_hz, controls.register_hz))
        passed = ((self.band_hz >= 0.75 * register_hz) & (self.band_hz <= f0_hz)).float()
        power = (2 * gain.clamp(max=8)).exp() * passed
        mean_gain = torch.log(power.sum(2, keepdim=True) / passed.sum(2, keepdim=True).clamp(min=1) + 1e-12) / 2
        near = (1.5 - 2 * torch.log2(self.band_hz.clamp(min=1) / f0_hz).abs()).clamp(0, 1)
        octaves_above = torch.log2(f0_hz / register_hz).clamp(0, 1)
        return gain + octaves_above * near * F.relu(mean_gain - gain)

    def _spread(self, bands: Tensor) -> Tensor:
        """Interpolate `[batch, frames, bands]` to `[batch, bins, frames]`."""
        return F.linear(bands, self.to_bins).transpose(1, 2)
