"""Finds a Piper voice, on disk or on the hub, and opens it as one of our models."""

from __future__ import annotations

import math
import re
from pathlib import Path, PurePosixPath
from typing import Any, Dict, List, Optional
from urllib.parse import quote

import torch
from pydantic import AliasPath, BaseModel, Field, PositiveFloat, ValidationError

from svc.checkpoint.model_file import ImportedModel, Speaker, VoiceInfo
from svc.config import Config, apply_settings, load_config
from svc.config.load import VITS_PRESET, check_config
from svc.errors import UserError
from svc.importers.base import Importer, ModelFiles, OpenOptions
from svc.importers.kinds import require_kind
from svc.importers.piper.weights import SPEAKERS, SYMBOLS, model_settings, our_weights, read_graph
from svc.text.symbols import BLANK, END, START
from svc.utils.hub import HubFile
from svc.utils.text_files import read_json

_REPOSITORY = "rhasspy/piper-voices"
_HUB_NAME = re.compile(r"(([a-z]{2,3})_[A-Z]{2})-([^/\\]+)-(x_low|low|medium|high)")
_SYMBOL_KINDS = {"espeak": "espeak", "text": "characters"}


class _VoiceJson(BaseModel):
    """What we use of NAME.onnx.json."""

    sample_rate: int = Field(validation_alias=AliasPath("audio", "sample_rate"))
    espeak_voice: str = Field(validation_alias=AliasPath("espeak", "voice"))
    noise_scale: float = Field(0.667, validation_alias=AliasPath("inference", "noise_scale"))
    length_scale: PositiveFloat = Field(1, validation_alias=AliasPath("inference", "length_scale"))
    noise_w: float = Field(0.8, validation_alias=AliasPath("inference", "noise_w"))
    phoneme_id_map: Dict[str, List[int]]
    phoneme_type: str = "espeak"
    speaker_id_map: Optional[Dict[str, int]] = None
    default_speaker_id: Optional[int] = None
    vowel_clusters: Optional[List[List[str]]] = None


class PiperImporter(Importer):
    name = "Piper"
    suffixes = (".onnx",)

    def load(self, files: ModelFiles, options: OpenOptions) -> ImportedModel:
        path = files.path
        if not path.is_file():
            raise UserError(f"{path} does not exist. Give a Piper voice's path, or a name like en_US-ljspeech-medium.")
        require_kind(path, "model")
        return _open(path, options.config or Path(f"{path}.json"), options)

    def resolve(self, name: Path) -> Path:
        """Take the JSON to mean its voice, and a name like en_US-ljspeech-medium to mean a file here or Piper's."""
        match = _HUB_NAME.fullmatch(str(name))
        if not match or name.exists():
            return Path(re.sub(r"(?i)(?<=\.onnx)\.json(?=$|\?)", "", str(name)))
        if Path(f"{name}.onnx").is_file():
            return Path(f"{name}.onnx")
        place = quote(f"{match[2]}/{match[1]}/{match[3]}/{match[4]}/{name}.onnx")
        return Path(f"https://huggingface.co/{_REPOSITORY}/resolve/main/{place}")

    def companion_names(self, model: PurePosixPath, trainable: bool) -> dict[str, list[PurePosixPath]]:
        return {"config": [PurePosixPath(f"{model}.json")]}

    def before_download(self, file: HubFile) -> None:
        if file.repository == _REPOSITORY:  # each voice there is of no use without its JSON
            file._replace(name=f"{file.name}.json").download()


def _open(path: Path, json_path: Path, options: OpenOptions) -> ImportedModel:
    stated = _read_json(json_path)
    graph = read_graph(path)
    try:
        config = _config(stated, model_settings(graph), options.recipe, path)
        rows = len(graph.weights[SYMBOLS])
        names = {number: name for name, number in (stated.speaker_id_map or {}).items()}
        count = len(graph.weights[SPEAKERS]) if SPEAKERS in graph.weights else 1
        speakers = [Speaker(names.get(n, str(n) if count > 1 else path.stem), None, None, None) for n in range(count)]
        if count > 1 and stated.default_speaker_id in range(count):
            config = apply_settings(config, {"infer.speaker": speakers[stated.default_speaker_id or 0].name})
        info = VoiceInfo(config, speakers, rows, "", _symbols(stated, rows, json_path))
        if options.info_only:
            return ImportedModel(path, info, {})
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)  # torch.manual_seed would also seed the GPUs, for good
            fresh = info.build().state_dict()
        return ImportedModel(path, info, {"generator": our_weights(graph, fresh)})
    except (KeyError, ValueError, IndexError, ZeroDivisionError) as error:
        raise UserError(
            f"{path} is not a Piper voice that svc can read: its weights differ from VITS's at {error}. "
            "Use the file as Piper exported it, and not a quantised copy."
        ) from None


def _read_json(path: Path) -> _VoiceJson:
    if not path.is_file():
        raise UserError(f"{path} is missing. A Piper voice is two files: download it to beside the .onnx.")
    try:
        stated = _VoiceJson.model_validate(read_json(path, if_wrong="Download it again."))
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"])) or "the top level"
        raise UserError(f"In {path}, {key}: {problem['msg'].lower()}. Download it again.") from None
    if stated.phoneme_type not in _SYMBOL_KINDS:
        raise UserError(
            f"{path} has phoneme_type {stated.phoneme_type}, but svc reads espeak and text. Use another voice."
        )
    return stated


def _symbols(stated: _VoiceJson, rows: int, path: Path) -> dict[str, list[int]]:
    """Read the symbols' ids, less the diphthongs of Piper's default table that this voice was not trained with."""
    clusters = {"".join(cluster) for cluster in stated.vowel_clusters or []}
    ids = {
        symbol: own for symbol, own in stated.phoneme_id_map.items() if own and (len(symbol) == 1 or symbol in clusters)
    }
    if not {BLANK, START, END} <= set(ids) or not all(0 <= number < rows for own in ids.values() for number in own):
        raise UserError(f"The phoneme_id_map in {path} does not fit the voice. Use the .onnx.json that came with it.")
    return ids


def _config(stated: _VoiceJson, model: dict[str, Any], recipe: Config | None, path: Path) -> Config:
    """Make the voice's config. What its files do not state comes from `recipe`, or else from the tts-vits preset."""
    tree = (recipe if recipe and recipe.model.prior.searches_alignment else load_config(VITS_PRESET)).model_dump()
    tree["model"].update(model)
    tree["audio"].update(sample_rate=stated.sample_rate, hop=math.prod(model["decoder"]["upsample_rates"]))
    tree["text"] = {"symbols": _SYMBOL_KINDS[stated.phoneme_type], "language": stated.espeak_voice}
    tree["infer"].update(noise_scale=stated.noise_scale, speed=1 / stated.length_scale, duration_noise=stated.noise_w)
    return check_config(tree, str(path))
