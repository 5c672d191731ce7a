"""The settings of each kind of network part. docs/config.md explains them."""

import math
from typing import List, Literal, Optional, Union

from pydantic import Field, model_validator
from typing_extensions import Self

from svc import limits
from svc.config.values import BelowOne, Count, Counts, Depth, FftSize, Section, Width


class ConvNeXtPriorConfig(Section):
    kind: Literal["convnext"]
    channels: Width
    layers: Depth
    dropout: BelowOne


class _Transformer(Section):
    kind: str
    channels: Width = 192
    layers: Depth = 6
    heads: Width = 2
    feed_forward_channels: Width = 768
    kernel: Width = 3
    dropout: BelowOne = 0.1

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.channels % self.heads:
            raise ValueError(f"channels ({self.channels}) must be a multiple of heads ({self.heads})")
        return self


class AttentionPriorConfig(_Transformer):
    kind: Literal["attention"]
    loudness: bool = False
    pitch_predictor: bool = False


class SearchedPriorConfig(_Transformer):
    kind: Literal["text"]
    duration_channels: Width = 192
    duration_couplings: Depth = 3


class AlignedPriorConfig(Section):
    kind: Literal["aligned-text"]
    channels: int = Field(192, ge=2, le=limits.WIDTH)
    layers: Depth = 3
    frame_layers: Depth = 2
    dropout: BelowOne = 0.2


class ConvNeXtPosteriorConfig(Section):
    kind: Literal["convnext"]
    channels: Width
    layers: Depth


class WaveNetPosteriorConfig(Section):
    kind: Literal["wavenet"]
    channels: Width = 192
    layers: Depth = 16


class ConvNeXtFlowConfig(Section):
    kind: Literal["convnext"]
    couplings: Depth
    channels: Width
    layers: Depth


class WaveNetFlowConfig(Section):
    kind: Literal["wavenet"]
    couplings: Depth = 4
    channels: Width = 192
    layers: Depth = 4
    dilation: int = Field(1, ge=1, le=4)  # each layer's is this many times that of the one before

    @model_validator(mode="after")
    def _within_reach(self) -> Self:
        if self.dilation ** (self.layers - 1) > limits.WIDTH:
            raise ValueError(f"the last layer's dilation would be over {limits.WIDTH}; lower dilation or layers")
        return self


class SourceFilterDecoderConfig(Section):
    kind: Literal["source-filter"]
    channels: Width
    layers: Depth
    bands: int = Field(ge=8, le=limits.WIDTH)
    n_fft: FftSize


class _Upsampler(Section):
    kind: str
    channels: Width = 512
    upsample_rates: Counts = [8, 8, 2, 2, 2]
    upsample_kernels: Counts = [16, 16, 4, 4, 4]
    block_kernels: Counts = [3, 7, 11]
    block_dilations: List[Counts] = [[1, 3, 5], [1, 3, 5], [1, 3, 5]]
    block_depth: Literal[1, 2] = 2

    @model_validator(mode="after")
    def _agree(self) -> Self:
        rates, kernels = self.upsample_rates, self.upsample_kernels
        if len(rates) != len(kernels) or any(k < r or (k - r) % 2 for r, k in zip(rates, kernels)):
            raise ValueError("upsample_kernels needs a kernel for each rate, larger by an even number")
        if self.channels < 2 ** len(rates):
            raise ValueError(f"channels is halved at each rate, so it must be at least {2 ** len(rates)}")
        if not all(kernel % 2 for kernel in self.block_kernels):
            raise ValueError("block_kernels must be odd")
        if len(self.block_dilations) != len(self.block_kernels):
            raise ValueError("block_dilations needs a list for each of block_kernels")
        return self


class HifiGanDecoderConfig(_Upsampler):
    kind: Literal["hifi-gan"]
    source_rate: Optional[Count] = None
    harmonics: bool = True
    guided: bool = False  # without `harmonics`: sines at the pitch, which can be added to a trained decoder

    @property
    def samples_per_frame(self) -> int:
        return math.prod(self.upsample_rates)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.harmonics and self.guided:
            raise ValueError("guided is for a decoder without harmonics; set one to false")
        return self


class IstftDecoderConfig(_Upsampler):
    kind: Literal["istft"]
    upsample_rates: Counts = [8, 4]
    upsample_kernels: Counts = [32, 16]
    n_fft: int = Field(16, ge=4, le=8192, multiple_of=2)
    hop: Width = 4
    bands: int = Field(4, ge=1, le=32)
    merge: Literal["none", "learned", "fixed"] = "learned"

    @property
    def samples_per_frame(self) -> int:
        return math.prod(self.upsample_rates) * self.hop * self.bands

    @model_validator(mode="after")
    def _bands_agree(self) -> Self:
        if self.merge == "none" and self.bands > 1:
            raise ValueError("merge can be none only if bands is 1")
        if 2 * self.hop > self.n_fft:
            raise ValueError(f"hop ({self.hop}) must not exceed half of n_fft ({self.n_fft})")
        return self


class ModelConfig(Section):
    latent: int = Field(ge=2, le=limits.WIDTH, multiple_of=2)
    speaker_channels: Width
    loudness_frames: int = Field(ge=0, le=200)
    prior: Union[ConvNeXtPriorConfig, AttentionPriorConfig, SearchedPriorConfig, AlignedPriorConfig] = Field(
        discriminator="kind"
    )
    posterior: Union[ConvNeXtPosteriorConfig, WaveNetPosteriorConfig] = Field(discriminator="kind")
    flow: Union[ConvNeXtFlowConfig, WaveNetFlowConfig] = Field(discriminator="kind")
    decoder: Union[SourceFilterDecoderConfig, HifiGanDecoderConfig, IstftDecoderConfig] = Field(discriminator="kind")


class LightDiscriminatorConfig(Section):
    kind: Literal["light"]
    periods: Counts
    period_channels: Counts
    mel_channels: List[Width]


class FullDiscriminatorConfig(Section):
    kind: Literal["full"]
    periods: Counts = [2, 3, 5, 7, 11]
    period_channels: Counts = [32, 128, 512, 1024, 1024]
    wave_channels: List[Width] = Field([16, 64, 256, 1024, 1024, 1024], min_length=2)
