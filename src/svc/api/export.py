"""Exports any model as one file to share."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Sequence

import torch
from torch import Tensor

from svc.api import arguments
from svc.api.clips import open_voice
from svc.checkpoint.model_file import (
    INDEX,
    TRAINING_ONLY,
    DamagedFile,
    ImportedModel,
    ModelFile,
    StoredModel,
    VoiceInfo,
    first_not_finite,
    write_model_file,
)
from svc.checkpoint.runs import Run
from svc.config.load import with_encoder, without_local_paths
from svc.errors import UserError, option
from svc.exporters import onnx_file
from svc.exporters.agreement import Disagreement, check
from svc.exporters.graphs import graph_of, graph_type
from svc.features.encoders.names import exported_name
from svc.importers.opening import stored_at
from svc.importers.own_formats import OnnxImporter, read_onnx
from svc.utils.files import atomic, check_output, check_place, write_text
from svc.utils.progress import Cancel, OnProgress, reporting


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
    progress: OnProgress = None,
    cancel: Cancel = None,
) -> Export:
    """Write `model` to a .safetensors or .onnx file, which appears only once it has been checked against the model."""
    arguments.paths(model=model, output=output, config=config)
    target = Path(output)
    _check_request(target, trainable)
    with reporting(progress, cancel):
        opened = open_voice(model, Path(config) if config else None, trainable=trainable)
        opened.info = _without_local_paths(opened.info)
        there = _exported_at(target)
        _check_replacement(target, there, opened, overwrite)
        if there and not overwrite and (more := _more_in(there, opened, float16, trainable)):
            advice = f"Choose another {option('output')}, or add {option('overwrite', True)} to replace it."
            raise UserError(f"{target} has {more}, which this export would lose. {advice}")
        try:
            if target.suffix == ".onnx":
                done = _to_onnx(opened, target, float16)
            else:
                done = _to_safetensors(opened, target, float16, trainable)
        except Disagreement as error:
            advice = f"Leave out {option('float16')}" if float16 else "Export to .safetensors, and please report this"
            raise UserError(f"{target} was not written: {error}. {advice}.") from None
    return done._replace(notes=[*opened.notes, *done.notes, *graph_type(opened.info).notes(opened.info)])


def _check_request(target: Path, trainable: bool) -> None:
    if target.suffix not in (".safetensors", ".onnx"):
        raise UserError(f"Cannot write {target}: end the name with .safetensors or .onnx.")
    if target.suffix == ".onnx":
        if trainable:
            raise UserError(f"{target} cannot hold what {option('trainable')} keeps. End the name with .safetensors.")
        onnx_file.import_onnx()
    check_place(target)


def _without_local_paths(info: VoiceInfo) -> VoiceInfo:
    encoder = exported_name(info.config.content.encoder, info.encoder_fingerprint)
    return replace(info, config=with_encoder(without_local_paths(info.config), encoder))


def _check_replacement(target: Path, there: StoredModel | None, opened: StoredModel, overwrite: bool) -> None:
    """Refuse to replace anything but an earlier export of the same run. `overwrite` never allows a checkpoint."""
    advice = f"Choose another {option('output')}."
    if target.exists() and target.samefile(opened.path):
        raise UserError(f"{target} is the model itself, and would be overwritten. {advice}")
    if there and there.training:
        raise UserError(f"{target} is a run's checkpoint, and would be overwritten. {advice}")
    run = Run(target.absolute().parent.parent)
    if target.absolute().parent == run.best.parent and run.config.is_file() and run.is_ours():
        raise UserError(f"{target} would be among a run's checkpoints, which training manages. {advice}")
    check_output(target, "an export of this run", lambda _: there is not None and _same_run(there, opened), overwrite)
    if target.suffix == ".onnx":
        ours = [graph_type(model.info).companions(model.info, target) for model in (opened, there) if model]

        def is_unedited(path: Path) -> bool:
            return path.read_text("latin-1") in [texts.get(path) for texts in ours]

        for path in ours[0]:
            check_output(path, f"as svc wrote it for {target.name}", is_unedited, overwrite)


def _exported_at(target: Path) -> StoredModel | None:
    with suppress(UserError):
        return read_onnx(target) if OnnxImporter().matches(target) else stored_at(target)
    return None


def _same_run(there: StoredModel, opened: StoredModel) -> bool:
    """Compare the runs' ids, and failing that their weights."""
    if there.info.run_id and there.info.run_id == opened.info.run_id:
        return True
    with suppress(UserError):
        return _same_weights(there.tensors("generator"), opened.tensors("generator"))
    return False


def _same_weights(old: dict[str, Tensor], new: dict[str, Tensor]) -> bool:
    return all(name in new and x.half().equal(new[name].half()) for name, x in old.items())


def _more_in(there: StoredModel, opened: StoredModel, float16: bool, trainable: bool) -> str | None:
    """Name what an earlier export of the run holds and the new one would not. A damaged one holds nothing."""
    try:
        old = there.tensors("generator")
        parts = [there.has_posterior(), bool(there.tensors("discriminator"))]
    except DamagedFile:
        return None
    new_parts = [opened.has_posterior(), bool(opened.tensors("discriminator"))] if trainable else [False, False]
    if any(had and not has for had, has in zip(parts, new_parts)):
        return f"the parts that {option('trainable')} keeps"
    if there.read_index and not opened.read_index:
        return "an index"
    if there.steps is not None and opened.steps is not None and there.steps != opened.steps:
        return f"the training from step {opened.steps:,} to {there.steps:,}" if there.steps > opened.steps else None
    new = opened.tensors("generator")
    if not _same_weights(old, new):
        return "other weights of the run"
    if _is_precise(old) and (float16 or not _is_precise(new)):
        return "its weights in full precision"
    return None


def _is_precise(weights: dict[str, Tensor]) -> bool:
    return not all(x.float().equal(x.half().float()) for x in weights.values())


def _stored(tensors: dict[str, Tensor], float16: bool, without: tuple[str, ...] = ()) -> dict[str, Tensor]:
    kept = {name: x.half() if float16 else x.float() for name, x in tensors.items() if not name.startswith(without)}
    if float16 and (name := first_not_finite(kept)):
        raise Disagreement(f"{name} is too large for float16")
    return kept


def _to_safetensors(opened: StoredModel, target: Path, float16: bool, trainable: bool) -> Export:
    original = graph_of(opened.voice())
    differences = [0.0]
    groups = {"generator": _stored(opened.tensors("generator"), float16, () if trainable else TRAINING_ONLY)}
    if trainable:
        groups["discriminator"] = _stored(opened.tensors("discriminator"), float16)
    if opened.read_index:
        arrays = {
            name: torch.from_numpy(x if x.flags.writeable else x.copy())
            for name, x in opened.read_index().arrays().items()
        }
        groups[INDEX] = {**arrays, **_stored({name: arrays[name] for name in ("centroids", "vectors")}, float16)}

    def verify(written: Path) -> None:
        stored = ModelFile(written)
        stored.verify()
        if opened.info.speakers:  # base weights have no voice to compare
            differences.append(check(original, graph_of(stored.voice()).run, float16))

    write_model_file(target, opened.info, groups, verify=verify, steps=opened.steps)
    lacking = ["There are no discriminators to keep."] if trainable and not groups["discriminator"] else []
    if trainable and not opened.has_posterior():
        lacking.append("There is no posterior encoder to keep. For one, export from the run.")
    return Export([target], differences[-1], lacking)


def _to_onnx(opened: StoredModel, target: Path, float16: bool) -> Export:
    info = opened.info
    info.speaker_number(0)  # refuses base weights
    original = graph_of(opened.voice())
    weights = _stored(opened.tensors("generator"), float16, TRAINING_ONLY)
    data = onnx_file.serialised(ImportedModel(opened.path, info, {"generator": weights}).voice(), weights, opened.steps)
    difference = check(original, onnx_file.repeatable(data), float16)
    companions = original.companions(info, target)
    with atomic(target) as partial:
        partial.write_bytes(data)
        read_onnx(partial).voice()
        for path, text in companions.items():
            write_text(path, text)
    lost = ["An ONNX file has no place for the index. To keep it, export to .safetensors."]
    return Export([target, *companions], difference, lost * bool(opened.read_index))
