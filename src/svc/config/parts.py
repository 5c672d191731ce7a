"""The settings of each kind of network part. docs/config.md explains them.

A new kind is a section here, named in its union in `ModelConfig`, and a line in a table of models/build.py.
"""

import math
from typing import Any, ClassVar, List, Literal, Optional, Union

from pydantic import Field, model_validator
from typing_extensions import Annotated, Self

from svc import limits
from svc.config.values import BelowOne, Count, Counts, Depth, FftSize, Section, Share, Width

USUAL_VOICE = "svc:piper"  # stands for the language's Piper voice


class _Prior(Section):
    reads_text: ClassVar[bool] = False
    searches_alignment: ClassVar[bool] = False


class ConvNeXtPriorConfig(_Prior):
    kind: Literal["convnext"]
    channels: Width
    layers: Depth
    dropout: BelowOne
    content_layers: int = Field(0, ge=0, le=limits.DEPTH)  # before the others, and the same for every speaker
    content_channels: Width = 96  # that those pass on
    modulated: bool = False  # the speaker scales and shifts every layer, and is not only an input


class TransformerConfig(_Prior):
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


class AttentionPriorConfig(TransformerConfig):
    kind: Literal["attention"]
    loudness: bool = False
    pitch_predictor: bool = False
    reach: Depth = 4  # frames further apart than this have no position term
    scaled_input: bool = False  # RVC's: each frame alone, scaled up, and with the lowest pitch where it is unvoiced
    pitch: bool = True

    @model_validator(mode="after")
    def _one_input(self) -> Self:
        if self.scaled_input and (self.loudness or self.pitch_predictor):
            raise ValueError("scaled_input takes no loudness and no pitch_predictor; set one to false")
        return self


class SearchedPriorConfig(TransformerConfig):
    reads_text = True
    searches_alignment = True

    kind: Literal["text"]
    duration_channels: Width = 192
    duration_couplings: Depth = 3


class AlignedPriorConfig(_Prior):
    reads_text = True

    kind: Literal["aligned-text"]
    channels: int = Field(192, ge=2, le=limits.WIDTH)
    layers: Depth = 3
    frame_layers: Depth = 2
    dropout: BelowOne = 0.2


class ConvNeXtPosteriorConfig(Section):
    reads_mel: ClassVar[bool] = True

    kind: Literal["convnext"]
    channels: Width
    layers: Depth
    detail: bool = False  # whether it also reads a spectrogram with a short window


class WaveNetPosteriorConfig(Section):
    reads_mel: ClassVar[bool] = False
    detail: ClassVar[bool] = False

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


class _Decoder(Section):
    @property
    def needs_pitch(self) -> bool:
        return False

    def check_hop(self, hop: int) -> None:
        """Raise ValueError unless the decoder can generate `hop` samples for each frame."""

    def oscillator_rate(self, sample_rate: int) -> int:
        """The sample rate that the decoder's oscillator takes the audio to have."""
        return sample_rate

    @property
    def is_guided(self) -> bool:
        return False

    def with_guide_of(self, other: "_Decoder") -> Self:
        """Add the guide of `other`, if it has one and this decoder can take it after it was trained."""
        return self


class SourceFilterDecoderConfig(_Decoder):
    kind: Literal["source-filter"]
    channels: Width
    layers: Depth
    bands: int = Field(ge=8, le=limits.WIDTH)
    n_fft: FftSize
    modulated: bool = False
    subframes: Literal[1, 2, 4] = 1  # filters for each frame
    noise_bands: Optional[Annotated[int, Field(ge=8, le=limits.WIDTH)]] = None  # if the noise has fewer than `bands`
    shared_filter: bool = False  # whether the noise also passes through the pulses' filter, blurred
    breath_depth: Share = 0  # how far the noise of a voiced frame swells and fades with each period

    @property
    def needs_pitch(self) -> bool:
        return True

    def check_hop(self, hop: int) -> None:
        if hop % self.subframes:
            raise ValueError(f"audio.hop ({hop}) must be a multiple of model.decoder.subframes; change one")
        if hop > (most := self.n_fft // 2):
            raise ValueError(f"audio.hop ({hop}) must not exceed half of model.decoder.n_fft ({most}); change one")


class UpsamplerConfig(_Decoder):
    factors: ClassVar[str] = "upsample_rates"  # the settings that multiply to `samples_per_frame`

    kind: str
    channels: Width = 512  # at the frame rate; each stage halves them
    upsample_rates: Counts = [8, 8, 2, 2, 2]
    upsample_kernels: Counts = [16, 16, 4, 4, 4]
    block_kernels: Counts = [3, 7, 11]
    block_dilations: List[Counts] = [[1, 3, 5], [1, 3, 5], [1, 3, 5]]
    block_depth: Literal[1, 2] = 2  # 2 adds a plain convolution after each dilated one

    @property
    def samples_per_frame(self) -> int:
        return math.prod(self.upsample_rates)

    def check_hop(self, hop: int) -> None:
        if self.samples_per_frame != hop:
            raise ValueError(
                f"model.decoder.{self.factors} multiply to {self.samples_per_frame}, "
                f"but audio.hop is {hop}; make them equal"
            )

    @model_validator(mode="after")
    def _agree(self) -> Self:
        rates = self.upsample_rates
        kernels = self.upsample_kernels
        if len(rates) != len(kernels) or any(k < r or (k - r) % 2 for r, k in zip(rates, kernels)):
            raise ValueError("upsample_kernels needs a kernel for each rate, larger by an even number")
        if self.channels < 2 ** len(rates):
            raise ValueError(f"channels is halved at each rate, so it must be at least {2 ** len(rates)}")
        if not all(kernel % 2 for kernel in self.block_kernels):
            raise ValueError("block_kernels must be odd")
        if len(self.block_dilations) != len(self.block_kernels):
            raise ValueError("block_dilations needs a list for each of block_kernels")
        return self


class HifiGanDecoderConfig(UpsamplerConfig):
    kind: Literal["hifi-gan"]
    source_rate: Optional[Count] = None
    harmonics: bool = True
    single_sine: bool = (
        False  # with `harmonics`: RVC's source, which is the fundamental alone, and noise where unvoiced
    )
    guided: bool = False  # without `harmonics`: sines at the pitch, which can be added to a trained decoder

    @property
    def needs_pitch(self) -> bool:
        return self.harmonics

    def oscillator_rate(self, sample_rate: int) -> int:
        return self.source_rate or sample_rate

    @property
    def is_guided(self) -> bool:
        return self.guided

    def with_guide_of(self, other: _Decoder) -> Self:
        return self.model_copy(update={"guided": True}) if other.is_guided and not self.harmonics else self

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.harmonics and self.guided:
            raise ValueError("guided is for a decoder without harmonics; set one to false")
        return self


class IstftDecoderConfig(UpsamplerConfig):
    factors = "upsample_rates, hop and bands"

    kind: Literal["istft"]
    upsample_rates: Counts = [8, 4]
    upsample_kernels: Counts = [32, 16]
    n_fft: int = Field(16, ge=4, le=8192, multiple_of=2)
    hop: Width = 4
    bands: int = Field(4, ge=1, le=32)
    merge: Literal["none", "learned", "fixed"] = "learned"
    filters: Literal["matched", "four-band"] = "matched"  # of a fixed merge; the two are the same for 4 bands

    @model_validator(mode="before")
    @classmethod
    def _keep_trained_filters(cls, given: Any) -> Any:
        """Give a model from before `filters` existed the filters that it was trained with.

        Headers, runs' config.yaml files and imported models are known by stating every other setting.
        """
        is_stored = isinstance(given, dict) and cls.model_fields.keys() - given.keys() == {"filters"}
        if is_stored and given["merge"] == "fixed" and given["bands"] != 4:
            return {**given, "filters": "four-band"}
        return given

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
    expression: bool = False  # whether the networks are also given effort and breathiness
    prior: Union[ConvNeXtPriorConfig, AttentionPriorConfig, SearchedPriorConfig, AlignedPriorConfig] = Field(
        discriminator="kind"
    )
    posterior: Union[ConvNeXtPosteriorConfig, WaveNetPosteriorConfig] = Field(discriminator="kind")
    flow: Union[ConvNeXtFlowConfig, WaveNetFlowConfig] = Field(discriminator="kind")
    decoder: Union[SourceFilterDecoderConfig, HifiGanDecoderConfig, IstftDecoderConfig] = Field(discriminator="kind")


class ReaderShape(Section):
    """The text half of a Piper voice."""

    symbols: int = Field(ge=1, le=1 << 20)
    frame_rate: float = Field(ge=10, le=1000)
    latent: int = Field(ge=2, le=limits.WIDTH, multiple_of=2)
    speaker_channels: Width
    prior: SearchedPriorConfig
    flow: WaveNetFlowConfig


class ReaderConfig(Section):
    voice: str = Field(USUAL_VOICE, min_length=1)
    steps: Count = 1000
    channels: Width = 256  # of the adapter
    layers: Depth = 4
    shape: Optional[ReaderShape] = None  # a run takes it from `voice`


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
