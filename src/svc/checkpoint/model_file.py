"""Our model file: a safetensors file whose header says how to rebuild and use the generator in it.

A checkpoint is the same file with the training state added. docs/runs.md describes the layout.
"""

from __future__ import annotations

import json
import os
import re
import zlib
from abc import ABC, abstractmethod
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Callable, Dict, Iterator, List, Literal, Mapping, NamedTuple, Optional, Sequence

import torch
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from svc.config import Config
from svc.config.bases import BASE_MODEL, FIRST_BASE, bases
from svc.config.load import check_config
from svc.config.schema import TrainConfig
from svc.config.shape import VOICE_SHAPE, shape_change
from svc.errors import UserError, nearest, option
from svc.features.feature_index import FeatureIndex
from svc.models.build import build_generator, cost_of, weight_budget
from svc.models.vits import Vits
from svc.text.symbols import BLANK, END, START, Symbols
from svc.utils import torch_compat
from svc.utils.files import atomic

FORMAT_VERSION = 2
SPEAKER_TABLE = "speaker_table.weight"
SYMBOL_TABLE = "prior.symbol_table.weight"
READER = "reader."
INDEX = "index"  # a group of tensors
TRAINING_ONLY = ("posterior.", "prior.duration_posterior.")  # the weights that a file for inference may lack
ADDED_PARTS = ("decoder.guides.", "listener.")  # and those that fine-tuning may add to a text voice

StageKey = Literal["listening", "adapter", "rhythm", "accent", "posteriors"]
_MOST_LISTED = 30
_ABSENT_WEIGHTS = 100_000_000  # room for the parts that only training needs


class DamagedFile(UserError):
    """The file is not one of ours, or is no longer whole."""


@dataclass(frozen=True)
class Speaker:
    """A row of the speaker table, with the 2nd, 50th and 98th percentile of the pitch it was trained on.

    They are None for a speaker that was imported from another program.
    """

    __pydantic_config__ = ConfigDict(extra="forbid", allow_inf_nan=False)

    name: str
    low_hz: Optional[NonNegativeFloat]
    median_hz: Optional[NonNegativeFloat]
    high_hz: Optional[NonNegativeFloat]


@dataclass(frozen=True)
class VoiceInfo:
    """Everything about a voice but its weights."""

    config: Config
    speakers: list[Speaker]
    content_width: int  # for a prior that reads text, the rows in its table of symbols
    encoder_fingerprint: str  # empty if unknown
    symbol_ids: Mapping[str, Sequence[int]] = field(default_factory=dict)
    run_id: str = ""  # the same in all of a run's checkpoints and exports; empty if unknown
    base: str = ""  # the base model that its weights come from, such as svc:base-1; empty if none

    @property
    def symbols(self) -> Symbols:
        reader = self.config.reader
        return Symbols(self.symbol_ids, reader.shape.symbols if reader and reader.shape else self.content_width)

    def speaker_number(self, speaker: str | int | None) -> int:
        """Find the row for a name or a number. A name wins over a number that is spelled the same."""
        names = [known.name for known in self.speakers]
        if not names:
            raise UserError(
                "These are base weights, with no voice in them. Train one with `svc train --init-from FILE`."
            )
        listing = ", ".join(f"{number}: {name}" for number, name in enumerate(names[:_MOST_LISTED]))
        listing += f", and so on to {len(names) - 1}" if len(names) > _MOST_LISTED else ""
        if speaker is None and self.config.infer.speaker in names:
            speaker = self.config.infer.speaker
        if speaker is None:
            if len(names) > 1:
                raise UserError(f"This voice has several speakers ({listing}). Choose one with {option('speaker')}.")
            return 0
        if speaker in names:
            return names.index(str(speaker))
        if str(speaker).isdecimal() and int(speaker) < len(names):
            return int(speaker)
        closest = option("speaker", nearest(str(speaker), names))
        raise UserError(f"This voice has no speaker {speaker} ({listing}). Try {closest}")

    def build(self) -> Vits:
        """Build a generator of the right shape, with random weights."""
        return build_generator(self.config, self.content_width, len(self.speakers))


class Voice(NamedTuple):
    info: VoiceInfo
    generator: Vits


class StoredModel(ABC):
    """Weights in a file of any format, with what is known about them."""

    path: Path
    info: VoiceInfo
    training: dict[str, Any] | None  # present if a run can resume from it
    steps: int | None  # how long it was trained, if the file says
    notes: Sequence[str] = ()  # for the user
    read_index: Callable[[], FeatureIndex] | None = None  # if it has one. This keeps no weights in memory

    @abstractmethod
    def tensors(self, group: str) -> dict[str, Tensor]:
        """Copy the tensors named `group.*`, without that prefix."""

    def state(self) -> TrainingState:
        """How far its training has come. A model that cannot be resumed is at the start."""
        return TrainingState.model_validate(self.training["progress"] if self.training else {})

    def has_posterior(self) -> bool:
        return any(name.startswith(TRAINING_ONLY) for name in self.tensors("generator"))

    def voice(self) -> Voice:
        """Build the generator for inference, and load its weights."""
        weights = self.tensors("generator")
        misfit = DamagedFile(f"The weights in {self.path} do not fit its config. Use another checkpoint or config.")
        most = 2 * sum(map(cost_of, weights.values())) + _ABSENT_WEIGHTS
        with weight_budget(most, misfit), torch_compat.without_initial_weights():
            generator = self.info.build()
        try:
            missing, extra = torch_compat.load_weights(generator, weights, strict=False)
        except RuntimeError:
            raise misfit from None
        if extra or not all(name.startswith(TRAINING_ONLY) for name in missing):
            raise misfit
        if name := first_not_finite({name: x for name, x in weights.items() if not name.startswith(TRAINING_ONLY)}):
            raise DamagedFile(f"{self.path} holds NaN in {name}, so its training had failed. Use an earlier one.")
        for name in missing:
            generator.get_parameter(name).data.fill_(1 if name.endswith("weight_v") else 0)
        return Voice(self.info, generator.eval())


@dataclass
class ImportedModel(StoredModel):
    """A model of another format, translated and held in memory."""

    path: Path
    info: VoiceInfo
    groups: Mapping[str, Mapping[str, Tensor]]
    notes: Sequence[str] = ()
    training: dict[str, Any] | None = None
    steps: int | None = None

    def tensors(self, group: str) -> dict[str, Tensor]:
        return {name: tensor.clone() for name, tensor in self.groups.get(group, {}).items()}


class ModelFile(StoredModel):
    """One of our safetensors files. Tensors are read on request, so inference never touches optimiser state.

    `advice` says what to do about a damaged file.
    """

    def __init__(self, path: Path, advice: Callable[[], str] = lambda: "Use another checkpoint.") -> None:
        self.path = path
        self._advice = advice
        with self._open() as file:
            text = (file.metadata() or {}).get("svc")
            if text is None:
                raise DamagedFile(f"{path} is not an svc model. Give a run folder or one of its checkpoints.")
            self.info, self.training, self.steps, self._checksums = read_header(text, path)
        self.read_index = self._index if INDEX in self._checksums else None

    def _index(self) -> FeatureIndex:
        arrays = {name: tensor.numpy() for name, tensor in self.tensors(INDEX).items()}
        with self._open():  # which reports any fault as damage
            return FeatureIndex.of_arrays(arrays)

    def tensors(self, group: str) -> dict[str, Tensor]:
        with self._open() as file:
            names = [name for name in list(file.keys()) if name.startswith(f"{group}.")]
            found = {name[len(group) + 1 :]: file.get_tensor(name).clone() for name in names}
            if group in self._checksums and self._checksums[group] != checksum(found):
                raise ValueError(f"its {group} tensors fail their checksum")
        # The base model is stored in float16, to halve the package.
        return {name: x.float() if x.dtype == torch.float16 else x for name, x in found.items()}

    def verify(self) -> None:
        """Read every tensor, and raise if any is damaged."""
        for group in self._checksums:
            self.tensors(group)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            self.path.open("rb").close()
        except OSError as error:  # no reason to think it damaged
            raise UserError(f"Cannot read {self.path}: {error.strerror}. Check the file.") from None
        try:
            with safe_open(str(self.path), "pt") as file:
                yield file
        except (SafetensorError, OSError, ValueError, KeyError, TypeError) as error:
            raise DamagedFile(f"{self.path} is damaged or is not an svc model ({error}). {self._advice()}") from None


def first_not_finite(tensors: Mapping[str, Tensor]) -> str | None:
    return next((name for name, tensor in tensors.items() if not tensor.float().sum().isfinite()), None)


def checksum(tensors: Mapping[str, Tensor]) -> int:
    """Compute the CRC-32 of the tensors' bytes, in the order of their names."""
    total = 0
    for name in sorted(tensors):
        if tensors[name].numel():
            total = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, total)
    return total


class TrainingState(BaseModel):
    """Stored in every checkpoint. A step is one update of both networks."""

    model_config = ConfigDict(strict=True, extra="forbid", populate_by_name=True)

    step: NonNegativeInt = 0
    seconds: NonNegativeFloat = 0.0  # of training, over all calls
    max_seconds: Optional[NonNegativeFloat] = None  # the time budget, on the same clock
    optimizer_since: NonNegativeInt = 0  # the step from which the learning rate last warmed up
    adversarial_since: Optional[NonNegativeInt] = None  # the step at which the discriminators joined
    best_error: Optional[float] = None
    fine_tuning: bool = False  # whether it started from another voice
    rate_scale: float = Field(default=1.0, gt=0, le=1, alias="restraint")  # under 1 for seconds of audio
    first_step: NonNegativeInt = 0  # of the budget, which begins anew when a finished run gets new recordings
    first_second: NonNegativeFloat = 0.0

    def done(self, train: TrainConfig) -> float:
        """The share of the budget that is used, by whichever one is closer to running out."""
        by_steps = _share(self.first_step, self.step, train.max_steps)
        return max(by_steps, _share(self.first_second, self.seconds, self.max_seconds))


def _share(first: float, now: float, last: float | None) -> float:
    return 0.0 if last is None else 1.0 if now >= last else (now - first) / (last - first)


class StageProgress(BaseModel):
    """Stored until the main training begins. All but `remaining` is about the stage that is under way."""

    model_config = ConfigDict(strict=True, extra="forbid")

    remaining: List[StageKey] = []
    step: NonNegativeInt = 0
    seconds: NonNegativeFloat = 0.0
    done: NonNegativeFloat = 0.0
    random: Optional[Dict[str, Any]] = None  # the state of its NumPy generator


class StoredOrigin(BaseModel):
    """What a run was started with. It is stored in every checkpoint."""

    data: str  # a recording, a folder of them, or a project's config.json
    source: Optional[Dict[str, Any]] = None  # the settings as `-c` last gave them, before any flags
    recordings: List[str] = []  # their digests
    lists_all: bool = False  # or else only a few, evenly spaced, as older runs do
    minutes: Optional[NonNegativeFloat] = None  # of all the recordings that could be used
    first_epoch: NonNegativeInt = 0  # of the so-vits-svc files that the run continues


class _Training(StoredOrigin):
    progress: TrainingState
    scaler: Dict[str, float]
    stages: Optional[StageProgress] = None


class _HeaderJson(BaseModel):
    model_config = ConfigDict(strict=True)

    config: Dict[str, Any]
    speakers: List[Speaker]
    content_width: int = Field(ge=1, le=1 << 20)
    encoder_fingerprint: str
    symbols: Dict[str, List[NonNegativeInt]]
    run_id: str = ""
    base: Optional[str] = None
    checksums: Dict[str, int] = {}
    training: Optional[_Training] = None
    steps: Optional[NonNegativeInt] = None  # in an export; a checkpoint has them in `training`


class Header(NamedTuple):
    info: VoiceInfo
    training: dict[str, Any] | None
    steps: int | None
    checksums: Mapping[str, int]


def read_header(text: str, path: Path) -> Header:
    """Parse and check the JSON of a model file. Raises ValueError, with a few words, if it is damaged."""
    try:
        tree = json.loads(text)
    except (ValueError, RecursionError):
        raise ValueError("its header is not JSON") from None
    version = tree.get("version") if isinstance(tree, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise UserError(f"{path} has format version {version}, but this svc reads {FORMAT_VERSION}. Upgrade svc.")
    if version not in range(2, FORMAT_VERSION + 1):  # 1 was never released
        raise ValueError("its header has no known version")
    try:
        header = _HeaderJson.model_validate(tree)
        config = check_config(header.config, "its settings")
    except ValidationError as error:
        raise ValueError(f"at {'.'.join(map(str, error.errors()[0]['loc']))} in its header") from None
    except UserError as error:
        raise ValueError(" ".join([*str(error).split(), "If a newer svc made it, upgrade svc"])) from None
    base = _unrecorded_base(header, config) if header.base is None else header.base
    info = VoiceInfo(
        config, header.speakers, header.content_width, header.encoder_fingerprint, header.symbols, header.run_id, base
    )
    if any(not ids or max(ids) >= info.symbols.rows for ids in header.symbols.values()):
        raise ValueError("at symbols in its header")
    if config.reader and not config.reader.shape:
        raise ValueError("its reader has no shape")
    if config.reads_text and not {BLANK, START, END} <= header.symbols.keys():
        raise ValueError("its symbols are missing")
    steps = header.training.progress.step if header.training else header.steps
    return Header(info, tree.get("training"), steps, header.checksums)


def _unrecorded_base(header: _HeaderJson, config: Config) -> str:
    """Recognise the first base model's voices, which were stored before bases had versions."""
    is_tuned = header.training.progress.fine_tuning if header.training else config.train.init_from == BASE_MODEL
    first = bases().get(FIRST_BASE) if is_tuned else None
    fits = first and first.encoder_fingerprint == header.encoder_fingerprint
    return first.name if first and fits and not shape_change(first.config, config, VOICE_SHAPE) else ""


def header_text(
    info: VoiceInfo,
    groups: Mapping[str, Mapping[str, Tensor]],
    training: dict[str, Any] | None = None,
    steps: int | None = None,
) -> str:
    header = {
        "version": FORMAT_VERSION,
        "config": info.config.model_dump(),
        "speakers": [asdict(speaker) for speaker in info.speakers],
        "content_width": info.content_width,
        "encoder_fingerprint": info.encoder_fingerprint,
        "symbols": dict(info.symbol_ids),
        "run_id": info.run_id,
        "base": info.base,
        "checksums": {group: checksum(named) for group, named in groups.items()},
        "training": training,
        **({} if steps is None else {"steps": steps}),
    }
    return json.dumps(header, default=str)


def write_model_file(
    path: Path,
    info: VoiceInfo,
    groups: Mapping[str, Mapping[str, Tensor]],
    training: dict[str, Any] | None = None,
    verify: Callable[[Path], None] = lambda _: None,
    steps: int | None = None,
) -> None:
    """Write a checkpoint or an export. `groups` maps `generator`, and for a checkpoint more, to named tensors.

    `verify` is given the whole file before it takes the place of `path`, and may raise to prevent that.
    """
    stored = {
        group: {name: tensor.detach().cpu().contiguous() for name, tensor in named.items()}
        for group, named in groups.items()
    }
    tensors = {f"{group}.{name}": tensor for group, named in stored.items() for name, tensor in named.items()}
    text = header_text(info, stored, training, steps)
    read_header(text, path)  # a file that would not open must not take a good one's place
    with atomic(path) as partial:
        partial.touch()
        mode = partial.stat().st_mode
        try:
            save_file(tensors, str(partial), {"svc": text})
        except SafetensorError as error:
            code = re.search(r"(?:os error|code:) (\d+)", str(error))
            raise (OSError(int(code[1]), os.strerror(int(code[1]))) if code else OSError(str(error))) from None
        partial.chmod(mode)  # some releases of safetensors make the file private
        verify(partial)
