"""The type and range of every setting. configs/sing-fast.yaml explains them and holds their values.

A field has a default here only if that preset does not set it. A setting added to a released section
needs a default that behaves as before, because stored runs do not have it.
"""

from typing import List, Literal, NamedTuple, Optional, Union

from pydantic import Field, model_validator
from typing_extensions import Annotated, Self

from svc import limits
from svc.config.parts import FullDiscriminatorConfig, LightDiscriminatorConfig, ModelConfig, ReaderConfig
from svc.config.values import BelowOne, Count, FftSize, Positive, Section, Share, Tracker, Weight
from svc.errors import option

CONFIG_VERSION = 1
DEFAULT_LISTENER = "openai/whisper-small"


class AudioConfig(Section):
    sample_rate: int = Field(ge=8000, le=192000)
    hop: int = Field(ge=16)
    n_fft: FftSize
    mel_bands: int = Field(ge=8)
    window: Optional[Count] = None  # if shorter than n_fft
    mel_low_hz: Weight = 0
    mel_high_hz: Optional[Positive] = None  # if not half the sample rate

    @property
    def frame_rate(self) -> float:
        return self.sample_rate / self.hop


class ContentConfig(Section):
    encoder: str = Field(min_length=1)
    layer: Count
    centring: Share
    projection: bool = False  # pass the layer through the encoder's `final_proj`


class AnalysisConfig(Section):
    convention: Literal["svc", "so-vits", "rvc"]
    tracker: Tracker


def language_family(language: str) -> str:
    """`en` for `en-us`."""
    return language.lower().replace("_", "-").partition("-")[0]


class TextConfig(Section):
    symbols: Literal["espeak", "characters"] = "espeak"
    language: Optional[Annotated[str, Field(min_length=1)]] = None  # that of the voice started from, or else en-us
    day_first: Optional[bool] = None  # whether 03/04/2026 is in April; None to say it as it is written

    @property
    def spoken(self) -> str:
        return self.language or "en-us"

    @property
    def family(self) -> str:
        return language_family(self.spoken)


class DataConfig(Section):
    max_clip_seconds: float = Field(ge=1, le=60)
    held_out_share: float = Field(ge=0, le=0.5)
    separate: Optional[bool] = None  # None for the files in which a band is heard
    disguises: int = Field(0, ge=0, le=32)  # further content features for each clip, from altered copies of it
    listener: str = Field(DEFAULT_LISTENER, min_length=1)  # transcribes for a voice that reads text
    alignments: Optional[Annotated[str, Field(min_length=1)]] = None  # a folder, if they are not with the recordings


class LossConfig(Section):
    mel: Weight
    flatness: Weight
    detail: Weight
    kl: Weight
    adversarial: Weight
    feature_matching: Weight
    extension: Optional[Weight] = None  # above a clip's bandwidth, in place of all the others; null counts them there
    envelope: Weight = 0
    pitch: Weight = 1  # with a pitch predictor
    subband: Weight = 1  # with an istft decoder whose merge is fixed
    duration: Weight = 1  # with a text prior
    contour: Weight = 1  # of the pitch and voicing that a text voice predicts


class FineTuningConfig(Section):
    """For a voice that starts from another. Each part's number is its share of the learning rate."""

    rebuild_steps: Annotated[int, Field(ge=0)] = 1000
    hold_steps: Annotated[int, Field(ge=0)] = 0
    speakers: Weight = 1
    content: Weight = 1  # the prior's content layers
    prior: Weight = 1
    durations: Weight = 1
    flow: Weight = 1
    decoder: Weight = 1


class TrainConfig(Section):
    max_minutes: Optional[Positive]
    max_steps: Optional[Count]
    seed: int = Field(ge=0, lt=2**32)
    accelerator: Literal["auto", "cpu", "cuda", "mps", "ipu"]
    devices: Count
    precision: Literal["auto", "32", "bf16-mixed", "16-mixed"]
    batch_size: Count
    accumulate: Count
    window_frames: Count
    segment_frames: Count
    quieter_db: Weight
    learning_rate: Positive
    final_learning_rate: Weight
    warmup_steps: int = Field(ge=0)
    betas: List[BelowOne] = Field(min_length=2, max_length=2)
    weight_decay: Weight
    clip_norm: Optional[Positive]
    adversarial_start: Share
    waveform_crops: Optional[Count]
    crop_frames: Optional[Count]
    save_minutes: Positive
    keep_checkpoints: Count
    init_from: Optional[Annotated[str, Field(min_length=1)]] = None
    quick_budget: bool = False
    num_nodes: Count = 1
    compile: bool = False
    cuda_graph: bool = False
    loader_workers: int = Field(0, ge=0, le=64)  # processes that read batches, for a GPU that one thread cannot feed

    @property
    def step_size(self) -> int:
        """The examples behind one update."""
        return self.batch_size * self.accumulate * self.devices * self.num_nodes


class IpuConfig(Section):
    target: Literal["hardware", "simulator", "compile-only"]
    device_iterations: Count
    split_networks: Optional[bool]  # None until `Config.with_ipus_chosen`
    pipeline: bool
    optimizer_on_chip: bool
    loss_scale: Positive
    clip_norm: Optional[Positive]
    scratch_share: Optional[Annotated[float, Field(gt=0, le=1)]]
    executable_cache: Optional[Annotated[str, Field(min_length=1)]]

    @property
    def per_replica(self) -> int:
        return 2 if self.split_networks else 1


class InferConfig(Section):
    noise_scale: Weight
    contrast: float = Field(1, ge=limits.LOWEST_CONTRAST, le=limits.HIGHEST_CONTRAST)  # for converting
    speaker: Optional[str] = None  # the name of the one to use when none is asked for
    duration_noise: Weight = 0.8  # this and the next two are for text
    speed: float = Field(1, ge=0.1, le=10)
    sentence_pause: float = Field(0.2, ge=0, le=60)


class Family(NamedTuple):
    """What follows from the program that a model comes from, besides its preprocessing."""

    preset: str  # the recipe for fine-tuning it
    clusters_name: str
    has_config_json: bool = False  # so scripts give one beside a model
    keeps_suffix: bool = False  # a result has its source's format
    assumes_first_speaker: bool = False
    loads_in_parts: bool = False  # its published base weights fit a config only in part
    is_trainable: bool = True
    expects_index: bool = False


_FAMILIES = {
    "svc": Family("sing-fast", "clusters.safetensors"),
    "so-vits": Family(
        "sing-44k",
        "kmeans.pt",
        has_config_json=True,
        keeps_suffix=True,
        assumes_first_speaker=True,
        loads_in_parts=True,
    ),
    "rvc": Family("sing-44k", "clusters.safetensors", is_trainable=False, expects_index=True),
}


class Config(Section):
    audio: AudioConfig
    content: ContentConfig
    analysis: AnalysisConfig
    data: DataConfig
    model: ModelConfig
    discriminator: Union[LightDiscriminatorConfig, FullDiscriminatorConfig] = Field(discriminator="kind")
    loss: LossConfig
    train: TrainConfig
    infer: InferConfig
    ipu: IpuConfig
    text: TextConfig = TextConfig()
    fine_tuning: FineTuningConfig = FineTuningConfig()
    reader: Optional[ReaderConfig] = None  # which makes a converting voice read text

    @property
    def family(self) -> Family:
        return _FAMILIES[self.analysis.convention]

    @property
    def reads_text(self) -> bool:
        return self.model.prior.reads_text or self.reader is not None

    @property
    def searches_alignment(self) -> bool:
        return self.model.prior.searches_alignment or self.reader is not None

    @property
    def takes_pitch(self) -> bool:
        """Whether a pitch can be asked of the voice. If not, it makes its own from the content."""
        return self.model.prior.kind != "attention" or self.model.prior.pitch or self.model.decoder.needs_pitch

    @property
    def phase_rate(self) -> float:
        """Frames per second as the decoder's oscillator counts them."""
        return self.model.decoder.oscillator_rate(self.audio.sample_rate) / self.audio.hop

    def with_ipus_chosen(self) -> Self:
        """Unless the settings say, take one IPU for the default voice's kinds of network, and two for any other."""
        if self.ipu.split_networks is not None:
            return self
        kinds = self.model.prior.kind, self.model.decoder.kind, self.discriminator.kind
        split = self.ipu.pipeline or kinds != ("convnext", "source-filter", "light")
        return self.model_copy(update={"ipu": self.ipu.model_copy(update={"split_networks": split})})

    @model_validator(mode="after")
    def _agree(self) -> Self:
        audio, train, decoder = self.audio, self.train, self.model.decoder
        ordered: list[tuple[str, float, str, float]] = [
            ("audio.window", audio.window or 0, "audio.n_fft", audio.n_fft),
            (
                "audio.mel_low_hz",
                audio.mel_low_hz,
                "half of the top mel frequency",
                (audio.mel_high_hz or audio.sample_rate / 2) / 2,
            ),
            ("audio.hop", audio.hop, "audio.n_fft", audio.n_fft),
            ("audio.mel_bands", audio.mel_bands, "half of audio.n_fft", audio.n_fft // 2),
            ("train.crop_frames", train.crop_frames or 0, "train.segment_frames", train.segment_frames),
            (
                "train.final_learning_rate",
                train.final_learning_rate,
                "train.learning_rate",
                train.learning_rate,
            ),
        ]
        longest = ("the frames in data.max_clip_seconds", round(self.data.max_clip_seconds * audio.frame_rate))
        segment, window = ("train.segment_frames", train.segment_frames), ("train.window_frames", train.window_frames)
        ordered += [(*segment, *longest)] if self.model.prior.reads_text else [(*segment, *window), (*window, *longest)]
        decoder.check_hop(audio.hop)
        for small, small_value, large, large_value in ordered:
            if small_value > large_value:
                raise ValueError(f"{small} ({small_value}) must not exceed {large} ({large_value}); change one")
        return self

    @model_validator(mode="after")
    def _fit_the_text(self) -> Self:
        if self.reader and self.model.prior.kind != "convnext":
            raise ValueError(
                "a reader needs model.prior.kind to be convnext; use the tts preset as it is, or drop reader"
            )
        if self.model.expression and self.model.prior.kind != "convnext":
            raise ValueError("model.expression needs model.prior.kind to be convnext; set it to false")
        if self.model.prior.searches_alignment and self.model.decoder.needs_pitch:
            raise ValueError(
                "model.decoder needs a pitch, which the prior of kind text does not predict; "
                "use {kind: hifi-gan, harmonics: false}, or the tts-aligned preset"
            )
        if self.reads_text and self.analysis.convention != "svc":
            raise ValueError("analysis.convention must be svc for a voice that reads text")
        return self

    @model_validator(mode="after")
    def _fit_the_devices(self) -> Self:
        train, ipu = self.train, self.ipu
        if train.accelerator != "ipu":
            return self
        if train.num_nodes > 1:
            raise ValueError(
                f"train.num_nodes is {train.num_nodes}, but IPUs have one host; use {option('num_nodes', 1)}"
            )
        if train.compile:
            raise ValueError(f"train.compile is for CPUs and GPUs, not for PopTorch; use {option('compile', False)}")
        if self.searches_alignment:
            raise ValueError(
                "alignment search (a reader, or model.prior.kind: text) cannot be part of an IPU's graph; "
                "use the tts-aligned preset, with alignments from `svc align` or a forced aligner"
            )
        if train.devices & (train.devices - 1):
            raise ValueError(f"train.devices is {train.devices}, but IPUs come in powers of two; use 1, 2, 4, 8, ...")
        if ipu.target == "simulator" and train.devices > 1:
            raise ValueError(
                f"train.devices is {train.devices}, but the IPU simulator has no replicas; use {option('devices', 1)}"
            )
        if ipu.pipeline and ipu.split_networks is False:
            raise ValueError("ipu.pipeline needs two IPUs; set ipu.split_networks to true")
        if ipu.pipeline and train.accumulate < 3:
            raise ValueError(f"ipu.pipeline needs train.accumulate of at least 3, not {train.accumulate}; raise it")
        return self
