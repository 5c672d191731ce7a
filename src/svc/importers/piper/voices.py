"""Finds a Piper voice, on disk or on the hub, and opens it as one of our models."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import Any, Dict, List, Optional

import torch
from pydantic import BaseModel, PositiveFloat, ValidationError

from svc.checkpoint.model_file import ImportedModel, Speaker, VoiceInfo
from svc.config import Config, load_config
from svc.config.load import check_config
from svc.errors import UserError
from svc.importers.piper.graph import SPEAKERS, SYMBOLS, read_graph
from svc.importers.piper.weights import model_settings, our_weights
from svc.text.symbols import BLANK, END, START
from svc.utils.hub import HubFile
from svc.utils.text_files import read_json

REPOSITORY = "rhasspy/piper-voices"

_HUB_NAME = re.compile(r"(([a-z]{2,3})_[A-Z]{2})-([^/\\]+)-(x_low|low|medium|high)")
_SYMBOL_KINDS = {"espeak": "espeak", "text": "characters"}


class _Audio(BaseModel):
    sample_rate: int


class _Espeak(BaseModel):
    voice: str


class _Inference(BaseModel):
    noise_scale: float = 0.667
    length_scale: PositiveFloat = 1
    noise_w: float = 0.8


class _Card(BaseModel):
    """What we use of NAME.onnx.json."""

    audio: _Audio
    espeak: _Espeak
    phoneme_id_map: Dict[str, List[int]]
    phoneme_type: str = "espeak"
    inference: _Inference = _Inference()
    speaker_id_map: Optional[Dict[str, int]] = None
    vowel_clusters: Optional[List[List[str]]] = None


def local_voice(name: Path) -> Path | None:
    """The .onnx file on this machine that `name` means, if any."""
    if name.suffix.lower() == ".onnx" and not name.is_dir():
        return name
    if name.name.lower().endswith(".onnx.json"):
        return name.with_suffix("")
    here = Path(f"{name}.onnx")
    return here if hub_file(str(name)) and not name.exists() and here.is_file() else None


def hub_file(name: str) -> HubFile | None:
    """Where Piper publishes the voice of a name like en_US-ljspeech-medium."""
    match = _HUB_NAME.fullmatch(name)
    return HubFile(REPOSITORY, f"{match[2]}/{match[1]}/{match[3]}/{match[4]}/{name}.onnx") if match else None


def open_voice(path: Path, target: Config | None = None, card_path: Path | None = None) -> ImportedModel:
    """`target` supplies the settings that the voice does not: by default, those of the tts preset."""
    if not path.is_file():
        raise UserError(f"{path} does not exist. Give a Piper voice's path, or a name like en_US-ljspeech-medium.")
    card_path = card_path or Path(f"{path}.json")
    card, graph = _read_card(card_path), read_graph(path)
    try:
        config = _config(card, model_settings(graph), target, path)
        rows = len(graph.weights[SYMBOLS])
        names = {number: name for name, number in (card.speaker_id_map or {}).items()}
        count = len(graph.weights[SPEAKERS]) if SPEAKERS in graph.weights else 1
        speakers = [Speaker(names.get(n, str(n) if count > 1 else path.stem), None, None, None) for n in range(count)]
        info = VoiceInfo(config, speakers, rows, "", _symbols(card, rows, card_path))
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            fresh = info.build().state_dict()
        per_stage = len(config.model_dump()["model"]["decoder"]["block_kernels"])
        return ImportedModel(path, info, {"generator": our_weights(graph, fresh, per_stage)})
    except (KeyError, ValueError, IndexError, ZeroDivisionError) as error:
        raise UserError(
            f"{path} is not a Piper voice that svc can read: its weights differ from VITS's at {error}. "
            "Use the file as Piper exported it, neither quantised nor optimised."
        ) from None


def _read_card(path: Path) -> _Card:
    if not path.is_file():
        raise UserError(f"{path} is missing. A Piper voice is two files: download it to beside the .onnx.")
    try:
        card = _Card.model_validate(read_json(path, if_wrong="Download it again."))
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"])) or "the top level"
        raise UserError(f"In {path}, {key}: {problem['msg'].lower()}. Download it again.") from None
    if card.phoneme_type not in _SYMBOL_KINDS:
        raise UserError(
            f"{path} has phoneme_type {card.phoneme_type}, but svc reads espeak and text. Use another voice."
        )
    return card


def _symbols(card: _Card, rows: int, path: Path) -> dict[str, list[int]]:
    """Piper's default table lists diphthongs that only some voices were trained with."""
    clusters = {"".join(cluster) for cluster in card.vowel_clusters or []}
    ids = {
        symbol: own for symbol, own in card.phoneme_id_map.items() if own and (len(symbol) == 1 or symbol in clusters)
    }
    if not {BLANK, START, END} <= set(ids) or not all(0 <= number < rows for own in ids.values() for number in own):
        raise UserError(f"The phoneme_id_map in {path} does not fit the voice. Use the .onnx.json that came with it.")
    return ids


def _config(card: _Card, model: dict[str, Any], target: Config | None, path: Path) -> Config:
    tree = (target if target and target.searches_alignment else load_config("tts")).model_dump()
    tree["model"].update(model)
    tree["audio"].update(sample_rate=card.audio.sample_rate, hop=math.prod(model["decoder"]["upsample_rates"]))
    tree["text"] = {"symbols": _SYMBOL_KINDS[card.phoneme_type], "language": card.espeak.voice}
    noise_scale, length_scale, noise_w = card.inference.model_dump().values()
    tree["infer"].update(noise_scale=noise_scale, speed=1 / length_scale, duration_noise=noise_w)
    return check_config(tree, str(path))
