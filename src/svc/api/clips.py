"""Takes a clip of somebody's voice as a model. That takes a few steps of training, and is cached."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from svc import __version__, limits
from svc.audio.decoding import digest_file
from svc.audio.reading import AUDIO_SUFFIXES, AudioFile
from svc.checkpoint.model_file import (
    TRAINING_ONLY,
    DamagedFile,
    ImportedModel,
    ModelFile,
    StoredModel,
    write_model_file,
)
from svc.checkpoint.runs import find_model
from svc.config import load_config
from svc.data.screening import screen
from svc.errors import Cancelled, UserError, option
from svc.features.analysis import measure
from svc.importers.opening import open_model
from svc.utils import files, memory, shell
from svc.utils.progress import is_cancelled

_SETTINGS = {
    "train.max_steps": 96,
    "train.batch_size": 2,
    "train.adversarial_start": 0,
    "train.learning_rate": 6e-3,
    "train.betas": [0.6, 0.9],
    "fine_tuning.speakers": 27,
    "fine_tuning.prior": 6,
    "fine_tuning.flow": 6,
    "loss.kl": 0.03,
    "loss.detail": 0,
    "loss.envelope": 0,
    "data.held_out_share": 0,
}
_SHORTEST_SECONDS, _LEAST_PITCHED_SECONDS = 2, 0.5
_FRAME_RATE = 50


def open_voice(
    model: str | os.PathLike[str] | None,
    config: Path | None = None,
    device: str = "auto",
    trainable: bool = False,
    encoder: str | os.PathLike[str] | None = None,
) -> StoredModel:
    """Do as `open_model`, but take a clip too."""
    clip = Path(model or "")
    if clip.suffix.lower() not in AUDIO_SUFFIXES or not clip.is_file():
        return open_model(model, config, trainable)
    if trainable or config:
        needless = option("config" if config else "trainable")
        raise UserError(f"{clip} is a clip, which takes no {needless}. Leave it out.")
    settings = load_config(settings=_SETTINGS)
    made_of = digest_file(clip), clip.stem, settings.model_dump(), __version__
    path = files.cache_folder() / "clips" / f"{hashlib.sha256(ascii(made_of).encode()).hexdigest()[:32]}.safetensors"
    if path.is_file():
        with suppress(DamagedFile):
            return _named_after(clip, ModelFile(path), [])
    _require_voice(AudioFile(clip, settings.audio.sample_rate), clip, made_of[0])
    _fit(clip, path, device, {"content.encoder": os.fspath(encoder)} if encoder else {})
    closer = "For a closer likeness, give `svc train` a minute of recordings."
    return _named_after(clip, ModelFile(path), [f"Made a quick voice from {clip}, and kept it for next time. {closer}"])


def _named_after(clip: Path, file: ModelFile, notes: list[str]) -> ImportedModel:
    return ImportedModel(clip, file.info, {"generator": file.tensors("generator")}, notes, steps=file.steps)


def _require_voice(file: AudioFile, clip: Path, digest: str) -> None:
    if file.seconds() > limits.CLIP_SECONDS:
        raise UserError(
            f"{clip} lasts over {limits.CLIP_SECONDS // 60} minutes, which is too long for a quick voice. "
            f"Train a better one with `svc train {shell.quote(clip)}`."
        )
    advice = "Give a clip with ten seconds of one person talking or singing."
    if file.seconds() < _SHORTEST_SECONDS:
        raise UserError(f"{clip} lasts under {_SHORTEST_SECONDS} s, which is too short to be a voice. {advice}")
    heard, hop = screen(file, digest), file.sample_rate // _FRAME_RATE
    pitched_seconds = np.count_nonzero(measure(file, file.sample_rate, hop).f0_hz) / _FRAME_RATE
    if pitched_seconds < _LEAST_PITCHED_SECONDS or not (heard.has_voice or heard.has_band):
        raise UserError(f"{clip} has no voice in it. {advice}")


def _fit(clip: Path, path: Path, device: str, more: dict[str, str]) -> None:
    with memory.importing_much():
        from svc.api.training import train  # Lightning takes seconds to import

    with files.workspace(path) as folder:
        accelerator = device.partition(":")[0]
        done = train(clip, folder / "run", settings={**_SETTINGS, **more}, accelerator=accelerator, say=lambda _: None)
        assert done is not None
        if not done.finished:
            raise Cancelled if is_cancelled() else KeyboardInterrupt
        trained = find_model(done.run)
        weights = {name: x for name, x in trained.tensors("generator").items() if not name.startswith(TRAINING_ONLY)}
        usual = load_config()  # for a training that starts from an export of it
        recipe = {name: getattr(usual, name) for name in ("train", "fine_tuning", "data", "loss")}
        config = trained.info.config.model_copy(update=recipe)
        write_model_file(path, replace(trained.info, config=config), {"generator": weights}, steps=done.steps)
