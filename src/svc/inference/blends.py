"""A speaker between those that a voice has, written as `alto:0.7,bass:0.3`."""

from __future__ import annotations

import copy
import math
from dataclasses import replace
from typing import Dict, TypeVar

import numpy as np
import torch
from torch import nn

from svc.checkpoint.model_file import Speaker, VoiceInfo
from svc.errors import UserError, option
from svc.models.reader import Reader
from svc.models.text_vits import ReadingVits
from svc.models.vits import Vits

Shares = Dict[int, float]  # by speaker number; they add up to 1
Generator = TypeVar("Generator", bound="Vits | Reader")


def shares_of(info: VoiceInfo, speaker: str | int | None) -> Shares:
    """Read a speaker or a blend. A name wins over a blend that is spelled the same."""
    if not isinstance(speaker, str) or ":" not in speaker or any(each.name == speaker for each in info.speakers):
        return {info.speaker_number(speaker): 1.0}
    weights: Shares = {}
    for part in speaker.split(","):
        name, _, text = part.rpartition(":")
        try:
            weight = float(text.strip().rstrip("%"))
        except ValueError:
            weight = math.nan
        if not name or not 0 <= weight < 1e9:
            example = option("speaker", "alto:0.7,bass:0.3")
            raise UserError(f"{part.strip()!r} is not a speaker and a share of 0 or more. Write a blend as {example}.")
        number = info.speaker_number(name.strip())
        weights[number] = weights.get(number, 0) + weight
    if not (total := sum(weights.values())):
        raise UserError(f"{option('speaker', speaker)} gives nobody a share. Raise one above 0.")
    return {number: weight / total for number, weight in weights.items() if weight}


def blended_generator(generator: Generator, shares: Shares) -> Generator:
    """Make a generator whose only speaker is the blend. It shares all other weights."""
    table = generator.speaker_table.weight
    row = torch.stack([share * table[number] for number, share in shares.items()]).sum(0, keepdim=True)
    twin = copy.copy(generator)
    twin._modules = generator._modules.copy()
    twin.speaker_table = nn.Embedding.from_pretrained(row)
    if isinstance(generator, ReadingVits):
        twin.reader = blended_generator(generator.reader, shares)
    return twin


def blended_info(info: VoiceInfo, shares: Shares) -> VoiceInfo:
    """Describe that generator. The blend has the name, and so the clusters, of the speaker with the largest share."""
    ranges = [(each.low_hz, each.median_hz, each.high_hz) for each in map(info.speakers.__getitem__, shares)]
    hz = np.exp(np.average(np.log(np.array(ranges, float)), 0, list(shares.values())))
    name = info.speakers[max(shares, key=shares.__getitem__)].name
    return replace(info, speakers=[Speaker(name, *(None if math.isnan(each) else float(each) for each in hz))])
