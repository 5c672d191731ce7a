"""The multi-period discriminator, and the waveform and spectrogram discriminators that may join it."""

from __future__ import annotations

import math
from typing import Iterable, NamedTuple, Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from svc.dsp.stft import reflect_pad
from svc.models.layers.weight_norm import NormedConv1d, NormedConv2d
from svc.models.types import DiscriminatorOutput

_WORKING_GAIN = 4.0  # from the working level to about that of a recording that peaks at 1


class DiscriminatorInput(NamedTuple):
    """A batch as waveforms and as mel spectrograms. The two need not have the same number of items."""

    waveform: Tensor  # [batch, samples]
    log_mel: Tensor  # [batch, bands, frames]

    def detached(self) -> DiscriminatorInput:
        return DiscriminatorInput(self.waveform.detach(), self.log_mel.detach())


class _ConvDiscriminator(nn.Module):
    """Convolutions, the last of which gives the score. In `full` ones, the score is matched as a feature too."""

    def __init__(self, layers: Sequence[nn.Module], score: nn.Module, full: bool) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)
        self.score = score
        self.full = full

    def run(self, x: Tensor) -> DiscriminatorOutput:
        features = []
        for layer in self.layers:
            x = F.leaky_relu(layer(x), 0.1)
            features.append(x)
        score = self.score(x)
        return DiscriminatorOutput(score, [*features, score] if self.full else features)


class PeriodDiscriminator(_ConvDiscriminator):
    """Folds the waveform into `period` columns and scores each on its own. A `full` one's last layer has no stride."""

    def __init__(self, period: int, channels: Sequence[int], full: bool) -> None:
        strides = [3] * (len(channels) - 1) + [1 if full else 3]
        layers = [
            NormedConv2d(inputs, outputs, (5, 1), (stride, 1))
            for inputs, outputs, stride in zip([1, *channels], channels, strides)
        ]
        super().__init__(layers, NormedConv2d(channels[-1], 1, (3, 1)), full)
        self.period = period

    def forward(self, audio: DiscriminatorInput) -> DiscriminatorOutput:
        waveform = reflect_pad(audio.waveform, 0, -audio.waveform.shape[1] % self.period)
        folded = waveform.reshape(waveform.shape[0], -1, self.period, 1).permute(0, 3, 1, 2)
        if not self.full:
            return self.run(_WORKING_GAIN * folded)
        # Wide layers are up to twice as fast along one long axis.
        output = self.run(folded.permute(0, 3, 1, 2).flatten(0, 1))
        return DiscriminatorOutput(self._folded(output.score), [self._folded(each) for each in output.features])

    def _folded(self, columns: Tensor) -> Tensor:
        return columns.reshape(-1, self.period, *columns.shape[1:]).permute(0, 2, 3, 1)


class WaveDiscriminator(_ConvDiscriminator):
    """Long grouped convolutions over the waveform as it is."""

    def __init__(self, channels: Sequence[int]) -> None:
        strided = [
            NormedConv1d(inputs, outputs, 41, 4, groups=math.gcd(inputs // 4, outputs) if inputs % 4 == 0 else 1)
            for inputs, outputs in zip(channels, channels[1:-1])
        ]
        layers = [NormedConv1d(1, channels[0], 15), *strided, NormedConv1d(channels[-2], channels[-1], 5)]
        super().__init__(layers, NormedConv1d(channels[-1], 1, 3), full=True)

    def forward(self, audio: DiscriminatorInput) -> DiscriminatorOutput:
        return self.run(audio.waveform.unsqueeze(1))


class MelDiscriminator(_ConvDiscriminator):
    """Scores the mel spectrogram, for formants and their movement, which a short crop of waveform hardly shows."""

    def __init__(self, channels: Sequence[int]) -> None:
        layers = [NormedConv2d(inputs, outputs, (3, 5), (2, 2)) for inputs, outputs in zip([1, *channels], channels)]
        super().__init__(layers, NormedConv2d(channels[-1], 1, (3, 3)), full=False)

    def forward(self, audio: DiscriminatorInput) -> DiscriminatorOutput:
        return self.run(((audio.log_mel + 5) / 2).transpose(1, 2).unsqueeze(3).permute(0, 3, 1, 2))


class Discriminators(nn.Module):
    def __init__(self, parts: Iterable[nn.Module]) -> None:
        super().__init__()
        self.parts = nn.ModuleList(parts)

    def forward(self, audio: DiscriminatorInput) -> list[DiscriminatorOutput]:
        return [part(audio) for part in self.parts]
