"""A small network that hears what a recording holds: a voice, a band, noise and a room (docs/songs.md)."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn

from svc.dsp.mel import mel_filters

SAMPLE_RATE = 16000
HOP, WINDOW_FRAMES, STEP_FRAMES = 320, 160, 8  # it hears 3.2 s at a time, and answers for each 0.16 s
WINDOW = HOP * WINDOW_FRAMES
PARTS = 4  # of a step, in which it places the starts and ends of singing
BANDS, HIDDEN, EMBEDDING = 112, 96, 48
SUMMARY = 2 * BANDS + HIDDEN

_N_FFT = 1024
_FLOOR = 1e-5  # of the window's mean power


class Prediction(NamedTuple):
    """Each is `[windows]` unless noted."""

    voice: Tensor  # [windows, steps]: logits, as are the next two. A test tone counts as a voice
    singing: Tensor  # [windows, steps * PARTS]: only a person counts, who may also be speaking
    band: Tensor
    noise_db: Tensor  # against the voice, as is the next
    reverb_db: Tensor
    log_decay: Tensor  # of the seconds in which the reverb falls by 60 dB
    hidden: Tensor  # [windows, HIDDEN, steps]


class Tagger(nn.Module):
    filters: Tensor

    def __init__(self) -> None:
        super().__init__()
        filters = torch.from_numpy(mel_filters(SAMPLE_RATE, _N_FFT, BANDS, 25, 7600)).float()
        self.register_buffer("filters", filters / filters.sum(1, keepdim=True), persistent=False)
        shapes = (1, 16, 5, (2, 1)), (16, 32, 3, 2), (32, 48, 3, 2), (48, 48, 3, 2)
        self.patterns = nn.Sequential()
        for inputs, outputs, kernel, stride in shapes:
            self.patterns.extend([nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2), nn.BatchNorm2d(outputs)])
            self.patterns.append(nn.ReLU())
        self.join = nn.Conv1d(48 * BANDS // 16, HIDDEN, 1)
        self.context = nn.ModuleList(
            nn.Sequential(nn.BatchNorm1d(HIDDEN), nn.ReLU(), nn.Conv1d(HIDDEN, HIDDEN, 3, 1, reach, reach))
            for reach in (1, 2, 4)
        )
        self.voice = nn.Conv1d(HIDDEN, 1 + PARTS, 1)
        self.whole = nn.Sequential(nn.Linear(2 * HIDDEN, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 4))
        self.speaker = nn.Linear(SUMMARY, EMBEDDING)  # a discriminant analysis, fitted after the rest

    def spectrogram(self, windows: Tensor) -> Tensor:
        """`[windows, samples]` to `[windows, BANDS, frames]`, whatever their level. Windows may be under `WINDOW`."""
        spectrum = torch.stft(windows, _N_FFT, HOP, window=torch.hann_window(_N_FFT), return_complex=True)
        parts = torch.view_as_real(spectrum[:, :, :-1])
        power = self.filters @ (parts[..., 0].square() + parts[..., 1].square())
        return torch.log10(power / (power.mean((1, 2), keepdim=True) + 1e-20) + _FLOOR) / 2 + 1

    def forward(self, spectrogram: Tensor) -> Prediction:
        image = spectrogram.unsqueeze(1).contiguous(memory_format=torch.channels_last)
        hidden = self.join(self.patterns(image).flatten(1, 2))
        for layer in self.context:
            hidden = hidden + layer(hidden)
        hidden = hidden.relu()
        band, noise, reverb, log_decay = self.whole(torch.cat([hidden.mean(2), hidden.amax(2)], 1)).unbind(1)
        voice = self.voice(hidden)
        singing = voice[:, 1:].transpose(1, 2).flatten(1)
        return Prediction(voice[:, 0], singing, band, 10 * noise - 25, 10 * reverb - 15, log_decay, hidden)

    def summary(self, spectrogram: Tensor, prediction: Prediction) -> Tensor:
        """Describe the voice in each window as `[windows, SUMMARY]`: its spectrum's mean and spread, and more."""
        sure = prediction.voice.sigmoid().unsqueeze(1) + 1e-3
        level = spectrogram.mean(1, keepdim=True)
        weights = sure.repeat_interleave(STEP_FRAMES, 2) * (8 * (level - level.amax(2, keepdim=True)) + 4).sigmoid()
        weights = weights / weights.sum(2, keepdim=True)
        shape = spectrogram - level
        mean = (shape * weights).sum(2)
        spread = ((shape - mean.unsqueeze(2)).square() * weights).sum(2).sqrt()
        return torch.cat([mean, spread, (prediction.hidden * sure).sum(2) / sure.sum(2)], 1)
