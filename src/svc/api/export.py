"""Writes any model as a voice to hand out."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Sequence

from torch import Tensor

from svc.api import arguments
from svc.checkpoint.model_file import (
    TRAINING_ONLY,
    ImportedModel,
    ModelFile,
    StoredModel,
    VoiceInfo,
    first_not_finite,
    write_model_file,
)
from svc.checkpoint.runs import Run, folder_id
from svc.config.load import with_encoder, without_local_paths
from svc.errors import UserError
from svc.exporters import onnx_file
from svc.exporters.agreement import Disagreement, check
from svc.exporters.graphs import graph_of
from svc.exporters.piper_card import card_text
from svc.features.encoders.names import exported_name
from svc.importers.opening import default_model, open_model, stored_at
from svc.importers.so_vits import checkpoints
from svc.utils.files import atomic, check_output, check_place, write_text


class Export(NamedTuple):
    files: list[Path]
    difference: float  # from the model, as docs/export.md defines it
    notes: Sequence[str]


def export(
    model: str | os.PathLike[str] | None,
    output: str | os.PathLike[str],
    *,
    config: str | os.PathLike[str] | None = None,
    float16: bool = False,
    trainable: bool = False,
    overwrite: bool = False,
) -> Export:
    """`output` ends in .safetensors or .onnx. It appears only once it has been checked against `model`."""
    arguments.paths(model=model, output=output, config=config)
    target, settings = Path(output), Path(config) if config else None
    _check_request(target, trainable)
    source = Path(model) if model else default_model(settings)
    opened = open_model(source, settings, trainable)
    if target.exists() and target.samefile(opened.path):
        raise UserError(f"{target} is the model itself, and would be overwritten. Choose another -o.")
    opened.info = _handed_on(opened)
    _check_replacement(target, opened, overwrite)
    try:
        return (
            _to_onnx(opened, target, float16)
            if target.suffix == ".onnx"
            else _to_ours(opened, target, float16, trainable)
        )
    except Disagreement as error:
        advice = "Leave out --float16" if float16 else "Export to .safetensors, and please report this"
        raise UserError(f"{target} was not written: {error}. {advice}.") from None


def _check_request(target: Path, trainable: bool) -> None:
    if target.suffix not in (".safetensors", ".onnx"):
        raise UserError(f"Cannot write {target}: end the name with .safetensors or .onnx.")
    if target.suffix == ".onnx":
        if trainable:
            raise UserError(f"{target} cannot hold what --trainable keeps. End the name with .safetensors.")
        onnx_file.require_extra()
    check_place(target)


def _handed_on(opened: StoredModel) -> VoiceInfo:
    """What the export says about the voice: no path of this machine, and which run it is from."""
    info, path = opened.info, opened.path
    encoder = exported_name(info.config.content.encoder, info.encoder_fingerprint)
    config, run_id = with_encoder(without_local_paths(info.config), encoder), info.run_id
    if not run_id and path in checkpoints.generators(path.parent).values() and checkpoints.partner(path):
        run_id = folder_id(path.parent, [speaker.name for speaker in info.speakers])
    return replace(info, config=config, run_id=run_id)


def _check_replacement(target: Path, opened: StoredModel, overwrite: bool) -> None:
    there, run = _exported_at(target), Run(target.absolute().parent.parent)
    if there and there.training:
        raise UserError(f"{target} is a run's checkpoint, and would be overwritten. Choose another -o.")
    if target.absolute().parent == run.best.parent and run.config.is_file() and run.is_ours():
        raise UserError(f"{target} would be among a run's checkpoints, which training manages. Choose another -o.")
    check_output(target, "an export of this run", lambda _: there is not None and _same_run(there, opened), overwrite)
    if target.suffix == ".onnx" and opened.info.config.reads_text:
        infos = [model.info for model in (opened, there) if model and model.info.config.reads_text]
        cards = [card_text(info, target.stem) for info in infos]
        kind = f"as svc wrote it for {target.name}"
        check_output(Path(f"{target}.json"), kind, lambda card: card.read_text("latin-1") in cards, overwrite)


def _exported_at(target: Path) -> StoredModel | None:
    with suppress(UserError):
        return onnx_file.open_onnx(target) if onnx_file.is_ours(target) else stored_at(target)
    return None


def _same_run(there: StoredModel, opened: StoredModel) -> bool:
    """Without an id to go by, the weights must be the same."""
    if there.info.run_id and there.info.run_id == opened.info.run_id:
        return True
    with suppress(UserError):
        old, new = there.tensors("generator"), opened.tensors("generator")
        return all(name in new and x.half().equal(new[name].half()) for name, x in old.items())
    return False


def _stored(tensors: dict[str, Tensor], float16: bool, without: tuple[str, ...] = ()) -> dict[str, Tensor]:
    kept = {name: x.half() if float16 else x.float() for name, x in tensors.items() if not name.startswith(without)}
    if float16 and (name := first_not_finite(kept)):
        raise Disagreement(f"{name} is too large for float16")
    return kept


def _to_ours(opened: StoredModel, target: Path, float16: bool, trainable: bool) -> Export:
    original, differences = graph_of(opened.voice()), [0.0]
    groups = {"generator": _stored(opened.tensors("generator"), float16, () if trainable else TRAINING_ONLY)}
    if trainable:
        groups["discriminator"] = _stored(opened.tensors("discriminator"), float16)

    def verify(written: Path) -> None:
        stored = ModelFile(written)
        stored.verify()
        if opened.info.speakers:  # base weights have no voice to hear
            differences.append(check(original, graph_of(stored.voice()).run, float16))

    write_model_file(target, opened.info, groups, verify=verify)
    lacking = ["There are no discriminators to keep."] if trainable and not groups["discriminator"] else []
    if trainable and not opened.has_posterior():
        lacking.append("There is no posterior encoder to keep. For one, export from the run.")
    return Export([target], differences[-1], [*opened.notes, *lacking, *_encoder_note(opened)])


def _to_onnx(opened: StoredModel, target: Path, float16: bool) -> Export:
    info, notes, card = opened.info, list(opened.notes), Path(f"{target}.json")
    info.speaker_number(0)  # refuses base weights
    original, weights = graph_of(opened.voice()), _stored(opened.tensors("generator"), float16, TRAINING_ONLY)
    data = onnx_file.serialised(ImportedModel(opened.path, info, {"generator": weights}).voice(), weights)
    difference = check(original, onnx_file.repeatable(data), float16)
    with atomic(target) as partial:
        partial.write_bytes(data)
        onnx_file.open_onnx(partial).voice()
        if info.config.reads_text:
            write_text(card, card_text(info, target.stem))
    return Export([target, card] if info.config.reads_text else [target], difference, notes + _encoder_note(opened))


def _encoder_note(opened: StoredModel) -> list[str]:
    encoder = opened.info.config.content.encoder
    if opened.info.config.reads_text or "/" in encoder:
        return []
    return [f"The voice needs the content encoder in the folder {encoder}. On another machine, give it with --encoder."]
