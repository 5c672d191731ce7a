"""Opens an RVC or Applio voice as our model."""

from __future__ import annotations

import io
import json
import zipfile
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, Callable, Mapping, Sequence

import torch
from torch import Tensor

from svc import limits
from svc.checkpoint.model_file import SPEAKER_TABLE, ImportedModel, Speaker, VoiceInfo
from svc.checkpoint.runs import Run
from svc.errors import UserError, option
from svc.importers.base import Importer, ModelFiles, OpenOptions
from svc.importers.kinds import is_rvc_model, require_kind
from svc.importers.pickles import read_pickle, require_safe_torch
from svc.importers.rvc import packages, settings
from svc.importers.rvc.faiss_file import read_index
from svc.importers.rvc.packages import Member, Package
from svc.importers.vits_names import Rule, misfit, our_names, our_shape
from svc.utils.hub import HubFile
from svc.utils.text_files import decode_text

_INPUT = "enc_p.emb_phone.weight"
_HIFI_GAN = "HiFi-GAN"
_VOCODERS = {"dec.mrfs.": "MRF HiFi-GAN", "dec.upsample_blocks.": "RefineGAN"}  # a checkpoint does not name its own
_EXPORT_ADVICE = "With a newer torch, run `svc export -m VOICE.pth -o voice.safetensors`, and use that file here."
_NAME_RULES: list[Rule] = [
    (r"^enc_p\.emb_phone\.", "prior.input."),
    (r"^enc_p\.emb_pitch\.", "prior.pitch."),
    (r"^enc_p\.encoder\.", "prior."),
]


class RvcImporter(Importer):
    name = "RVC"
    suffixes = (".zip", ".pth")

    def matches(self, path: Path) -> bool:
        if not path.is_dir():
            return path.suffix.lower() == ".zip" or is_rvc_model(path)
        held = [] if Run(path).is_trained() else list(packages.files_in(path).values())
        models = [each for each in held if each.suffix == ".pth"]
        return bool(models) and (any(each.suffix == ".index" for each in held) or any(map(is_rvc_model, models)))

    def is_shown_by(self, names: Sequence[str]) -> bool:
        return any(name.endswith(".index") for name in names)

    def models_among(self, names: Sequence[str]) -> list[str]:
        voices = packages.last_saves(packages.voices_among([name for name in names if name.endswith(".pth")]))
        return voices or [name for name in names if name.endswith(".zip")]

    def hub_companions(
        self, model: PurePosixPath, listing: Callable[[], Sequence[str]], trainable: bool
    ) -> Mapping[str, Sequence[PurePosixPath]]:
        if model.suffix == ".zip":
            return {}
        names = listing()
        indexes = [name for name in names if name.endswith(".index")]
        zips = [name for name in names if name.endswith(".zip")]
        index, _ = packages.index_for(str(model), [*self.models_among(names), *zips], indexes)
        wanted = [model.with_name(name) for name in ("config.json", "model_info.json") if model.name.startswith("G_")]
        return {"index": [PurePosixPath(index)] if index else [], **{each.name: [each] for each in wanted}}

    def before_download(self, file: HubFile) -> None:
        require_safe_torch(file, _EXPORT_ADVICE)

    def load(self, files: ModelFiles, options: OpenOptions) -> ImportedModel:
        package = _package(files)
        stored = _unpickled(package.model)
        theirs: Any = stored.get("weight", stored.get("model"))
        is_network = isinstance(theirs, dict) and all(
            type(k) is str and isinstance(v, Tensor) for k, v in theirs.items()
        )
        if not is_network or not all(name in theirs and theirs[name].dim() == 2 for name in (_INPUT, "emb_g.weight")):
            raise UserError(f"{package.model} is not an RVC voice. Get another copy.")
        _require_hifi_gan(stored, theirs, package.model)
        if "weight" in stored and options.config:
            raise UserError(f"{package.model} holds its own settings. Leave out {option('config')}.")
        if "weight" in stored:
            stated = settings.listed_settings(stored.get("config"), package.model)
        else:
            stated, stored = _training_settings(package, options.config)
        width, has_pitch = theirs[_INPUT].shape[1], "enc_p.emb_pitch.weight" in theirs
        config = settings.config_of(stated, width, has_pitch, stored.get("embedder_model"), package.model)
        weights, names = _our_weights(theirs, has_pitch)
        if type(count := stored.get("speakers_id")) is int and count > 0:  # Applio says how many rows it trained
            weights[SPEAKER_TABLE] = weights[SPEAKER_TABLE][:count]
        speakers = [Speaker(str(row), None, None, None) for row in range(len(weights[SPEAKER_TABLE]))]
        info = VoiceInfo(config, speakers, width, "")
        if problem := misfit(weights, names, info.build):
            raise UserError(f"{package.model} does not fit its settings {problem} by them. Get another copy.")
        steps = stored["step"] if type(stored.get("step")) is int and stored["step"] >= 0 else None
        model = ImportedModel(files.path, info, {"generator": weights}, package.notes, steps=steps)
        if index := package.feature_index:  # it is read later, perhaps from another working folder
            model.read_index = partial(read_index, index._replace(path=index.path.absolute()), width)
        return model


def _package(files: ModelFiles) -> Package:
    if files.path.suffix.lower() == ".zip" and not is_rvc_model(files.path):
        if not files.path.is_file():
            raise UserError(f"{files.path} does not exist. Check the path.")
        if not zipfile.is_zipfile(files.path):
            require_kind(files.path, "model", unless="an archive")
        return packages.in_zip(files.path)
    if files.path.is_dir():
        return packages.in_folder(files.path)
    if files.on_hub:
        members = {role: Member(path) for role, path in files.companions.items()}
        index = members.pop("index", None)
        notes = packages.index_for(files.path.name, [], [index.path.name])[1] if index else []
        return Package(Member(files.path), index, members, notes)
    return packages.beside(files.path)


def _unpickled(member: Member) -> dict[Any, Any]:
    if not member.entry:
        require_kind(member.path, "model", unless="an RVC model")
    with member.open(limits.MODEL_BYTES) as (file, _):
        data = file.read()
    if member.entry and _INPUT.encode() not in data:
        raise UserError(f"{member.path} is an archive whose {member.entry} is no RVC voice. Unpack it, and give that.")
    stored = read_pickle(member.path, _EXPORT_ADVICE, (str(member), io.BytesIO(data)))
    return stored if isinstance(stored, dict) else {}


def _require_hifi_gan(stored: Mapping[str, Any], weights: Mapping[str, Tensor], name: object) -> None:
    seen = (vocoder for mark, vocoder in _VOCODERS.items() if any(each.startswith(mark) for each in weights))
    if (vocoder := str(stored.get("vocoder") or next(seen, _HIFI_GAN))[:40]) != _HIFI_GAN:
        raise UserError(f"{name} has the vocoder {vocoder}, and svc opens only {_HIFI_GAN}. Use this voice in Applio.")


def _training_settings(package: Package, given: Path | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """Read a checkpoint's config.json, and what Applio notes of it in model_info.json."""

    def read(member: Member) -> Any:
        with member.open(limits.SMALL_FILE_BYTES) as (file, _):
            try:
                return json.loads(decode_text(file.read(), member))
            except (ValueError, RecursionError):
                raise UserError(f"{member} is not JSON. Get another copy.") from None

    if (config := Member(given) if given else package.configs.get("config.json")) is None:
        raise UserError(
            f"{package.model} is one of RVC's training checkpoints, and has no config.json beside it. Give that with "
            f"{option('config')}, or use the smaller .pth that RVC saved in its weights folder."
        )
    noted = read(package.configs["model_info.json"]) if "model_info.json" in package.configs else {}
    return settings.training_settings(read(config), config), noted if isinstance(noted, dict) else {}


def _our_weights(theirs: Mapping[str, Tensor], has_pitch: bool) -> tuple[dict[str, Tensor], dict[str, str]]:
    """Translate the tensors. Also returns our name for each of theirs."""
    names = our_names([name for name in theirs if not name.startswith("enc_q.")], _NAME_RULES)
    weights = {ours: our_shape(ours, theirs[name]) for name, ours in names.items()}
    weights["prior.input.weight"] = weights["prior.input.weight"].unsqueeze(2)
    for layer in ("decoder.input.weight", "decoder.output.weight"):  # which have no weight norm there
        if layer in weights and (weight := weights.pop(layer)).dim() == 3:
            length = weight.square().sum((1, 2), keepdim=True).sqrt()
            weights.update({f"{layer}_g": length, f"{layer}_v": weight + (length == 0)})
    if has_pitch:
        weights["decoder.output.bias"] = torch.zeros(1)
    return weights, names
