"""Turns a recording into the inputs of a converting voice's graph."""

from __future__ import annotations

from typing import Iterable

import numpy as np

from svc.exporters.graphs import Inputs
from svc.inference.convert import Converter, Transpose


def graph_inputs(
    converter: Converter, source: Iterable[np.ndarray], speaker: str | int | None, transpose: Transpose, seed: int
) -> Inputs:
    features = converter.analyse(source, speaker, transpose, pad_seconds=0)
    f0_hz, _, _, voiced, loudness = features.conditioning
    content = np.concatenate([chunk.trim(features.content_of(chunk).T) for chunk in features.pieces()])
    latent_noise, source_noise = converter.noises(seed, 0, len(f0_hz))
    inputs = {"content": content, "f0_hz": f0_hz, "voiced": voiced, "loudness": loudness}
    inputs.update(speaker=np.array(features.speaker, np.int64), latent_noise=latent_noise, source_noise=source_noise)
    return {name: np.ascontiguousarray(array[None]) for name, array in inputs.items()}
