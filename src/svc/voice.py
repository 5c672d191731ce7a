"""Our model file: a safetensors file whose header says how to rebuild and use the generator in it.

A checkpoint is the same file with the training state added. docs/runs.md describes the layout.
"""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from svc.config import Config
from svc.config.load import check_config
from svc.errors import UserError, nearest
from svc.files import atomic
from svc.models.build import build_generator
from svc.models.vits import Vits
from svc.text.symbols import Symbols

FORMAT_VERSION = 2  # 1 is the same without text voices
SPEAKER_TABLE = "speaker_table.weight"
SYMBOL_TABLE = "prior.symbol_table.weight"
TRAINING_ONLY = ("posterior.", "prior.duration_posterior.")  # the weights that a file for inference may lack
ADDED_PARTS = ("decoder.guides.", "listener.")  # and those that fine-tuning may add to a text voice

_MOST_LISTED = 30


class DamagedFile(UserError):
    """The file is not one of ours, or is no longer whole."""


@dataclass(frozen=True)
class Speaker:
    """A row of the speaker table, with the 2nd, 50th and 98th percentile of the pitch it was trained on.

    They are None for a speaker whose recordings svc has not heard.
    """

    name: str
    low_hz: float | None
    median_hz: float | None
    high_hz: float | None


@dataclass(frozen=True)
class VoiceInfo:
    """Everything about a voice but its weights."""

    config: Config
    speakers: list[Speaker]
    content_width: int  # for a voice that reads text, the rows in its table of symbols
    encoder_fingerprint: str  # empty if unknown
    symbol_ids: Mapping[str, Sequence[int]] = field(default_factory=dict)

    @property
    def symbols(self) -> Symbols:
        return Symbols(self.symbol_ids, self.content_width)

    def speaker_number(self, speaker: str | int | None) -> int:
        """The row for a name or a number. A name wins over a number that is spelled the same."""
        names = [known.name for known in self.speakers]
        if not names:
            raise UserError("These are base weights, with no voice in them. Train one with --init-from.")
        listing = ", ".join(f"{number}: {name}" for number, name in enumerate(names[:_MOST_LISTED]))
        listing += f", and so on to {len(names) - 1}" if len(names) > _MOST_LISTED else ""
        if speaker is None:
            if len(names) > 1:
                raise UserError(f"This voice has several speakers ({listing}). Choose one with -s.")
            return 0
        if speaker in names:
            return names.index(str(speaker))
        if str(speaker).isdecimal() and int(speaker) < len(names):
            return int(speaker)
        raise UserError(f"This voice has no speaker {speaker} ({listing}). Try -s {nearest(str(speaker), names)}")

    def build(self) -> Vits:
        """A generator of the right shape, with random weights."""
        return build_generator(self.config, self.content_width, len(self.speakers))


class Voice(NamedTuple):
    info: VoiceInfo
    generator: Vits


class Model(ABC):
    """Stored weights. `training` is present if a run can resume from them; `notes` are for the user."""

    path: Path
    info: VoiceInfo
    training: dict[str, Any] | None
    notes: Sequence[str] = ()

    @abstractmethod
    def tensors(self, group: str) -> dict[str, Tensor]:
        """Copies of the tensors named `group.*`, without that prefix."""

    def has_posterior(self) -> bool:
        return any(name.startswith(TRAINING_ONLY) for name in self.tensors("generator"))

    def voice(self) -> Voice:
        generator = self.info.build()
        try:
            missing, extra = generator.load_state_dict(self.tensors("generator"), strict=False)
            fits = not extra and all(name.startswith(TRAINING_ONLY) for name in missing)
        except RuntimeError:
            fits = False
        if not fits:
            raise DamagedFile(f"The weights in {self.path} do not fit its config. Use another checkpoint or config.")
        return Voice(self.info, generator.eval())


@dataclass
class ImportedModel(Model):
    """Another program's file, translated in memory."""

    path: Path
    info: VoiceInfo
    groups: Mapping[str, Mapping[str, Tensor]]
    notes: Sequence[str] = ()
    training: dict[str, Any] | None = None

    def tensors(self, group: str) -> dict[str, Tensor]:
        return {name: tensor.clone() for name, tensor in self.groups.get(group, {}).items()}


class ModelFile(Model):
    """Reads the header at once and tensors on request, so inference never touches optimiser state."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as file:
            text = (file.metadata() or {}).get("svc")
            if text is None:
                raise DamagedFile(f"{path} is not an svc model. Give a run folder or one of its checkpoints.")
            header = json.loads(text)
            if header["version"] not in range(1, FORMAT_VERSION + 1):
                raise UserError(
                    f"{path} has format version {header['version']}, but this svc reads {FORMAT_VERSION}. Upgrade svc."
                )
            self.info = VoiceInfo(
                check_config(header["config"], str(path)),
                [Speaker(**speaker) for speaker in header["speakers"]],
                header["content_width"],
                header["encoder_fingerprint"],
                header["symbols"] if header["version"] > 1 else {},
            )
            self.training = header.get("training")

    def tensors(self, group: str) -> dict[str, Tensor]:
        with self._open() as file:
            names = [name for name in list(file.keys()) if name.startswith(f"{group}.")]
            return {name[len(group) + 1 :]: file.get_tensor(name).clone() for name in names}

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            with safe_open(str(self.path), "pt") as file:
                yield file
        except (SafetensorError, OSError, ValueError, KeyError, TypeError) as error:
            raise DamagedFile(
                f"{self.path} is damaged or is not an svc model ({error}). Use another checkpoint."
            ) from None


def write_model_file(
    path: Path,
    info: VoiceInfo,
    groups: Mapping[str, Mapping[str, Tensor]],
    training: dict[str, Any] | None = None,
) -> None:
    """`groups` maps `generator`, and for a checkpoint more, to named tensors."""
    header = {
        "version": FORMAT_VERSION,
        "config": info.config.model_dump(),
        "speakers": [asdict(speaker) for speaker in info.speakers],
        "content_width": info.content_width,
        "encoder_fingerprint": info.encoder_fingerprint,
        "symbols": dict(info.symbol_ids),
        "training": training,
    }
    tensors = {
        f"{group}.{name}": tensor.detach().cpu().contiguous()
        for group, named in groups.items()
        for name, tensor in named.items()
    }
    with atomic(path) as partial:
        partial.touch()
        mode = partial.stat().st_mode
        try:
            save_file(tensors, str(partial), {"svc": json.dumps(header, default=str)})
        except SafetensorError as error:
            raise OSError(str(error)) from None
        partial.chmod(mode)  # some releases of safetensors make the file private
