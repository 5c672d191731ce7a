"""A generator with the inputs and the output of its ONNX graph. docs/export.md describes them."""

from __future__ import annotations

import math
from pathlib import Path
from typing import ClassVar, Dict

import numpy as np
import torch
from torch import Tensor, nn

from svc.checkpoint.model_file import Voice, VoiceInfo
from svc.errors import option
from svc.exporters.piper_json import piper_json
from svc.features.preprocessors import preprocessor_for
from svc.inference.features import Features
from svc.inference.renderer import Renderer
from svc.models.text_vits import TtsVits
from svc.models.types import Controls, SynthesisOptions
from svc.text.symbols import BLANK, is_sound
from svc.utils.torch_compat import as_length

Inputs = Dict[str, np.ndarray]
EXPRESSION = "expression"  # an input that only some voices have, and that a program may leave out
_PER_FRAME = "content", "f0_hz", "voiced", "loudness", "latent_noise", "source_noise", EXPRESSION


class ExportGraph(nn.Module):
    """A generator behind the graph's inputs. Subclasses hold all that differs between converting and speaking."""

    axes: ClassVar[dict[str, dict[int, str]]]  # the axes of any length, for each input or output that has one
    sizes: tuple[int, ...]  # the lengths at which an export is checked
    tries = 1  # at each length, of which one must agree

    def __init__(self, voice: Voice, random: bool = False) -> None:
        """Unless `random`, the same inputs give the same output."""
        super().__init__()
        self.info, self.generator = voice
        self.hop = voice.info.config.audio.hop
        self.random = random

    @staticmethod
    def companions(info: VoiceInfo, path: Path) -> dict[Path, str]:
        """Make the text files that go beside the graph at `path`."""
        return {}

    @staticmethod
    def notes(info: VoiceInfo) -> list[str]:
        """Say what else is needed to use an export of this voice."""
        return []

    def example(self, size: int, seed: int) -> Inputs:
        """Make plausible inputs, in the order that `forward` takes them."""
        raise NotImplementedError

    def run(self, inputs: Inputs) -> np.ndarray:
        with torch.no_grad():
            return self(*map(torch.from_numpy, inputs.values())).numpy()


class ConvertingGraph(ExportGraph):
    axes: ClassVar = {**{name: {1: "frames"} for name in _PER_FRAME}, "output": {1: "samples"}}
    sizes = (1, 37, 300)
    lowest_hz: Tensor
    highest_hz: Tensor

    def __init__(self, voice: Voice, random: bool = False) -> None:
        super().__init__(voice, random)
        # What the preprocessor makes of the extremes is the range that it limits each speaker's register to.
        limit = preprocessor_for(self.info.config).register
        ranges = [limit(np.array([0, math.inf]), each.low_hz, each.high_hz).tolist() for each in self.info.speakers]
        self.register_buffer("lowest_hz", torch.tensor([low for low, _ in ranges]), persistent=False)
        self.register_buffer("highest_hz", torch.tensor([high for _, high in ranges]), persistent=False)

    @staticmethod
    def notes(info: VoiceInfo) -> list[str]:
        encoder = info.config.content.encoder
        advice = f"On another machine, give it with {option('encoder')}."
        return [] if "/" in encoder else [f"The voice needs the content encoder in the folder {encoder}. {advice}"]

    def forward(
        self,
        content: Tensor,
        f0_hz: Tensor,
        voiced: Tensor,
        loudness: Tensor,
        speaker: Tensor,
        latent_noise: Tensor,
        source_noise: Tensor,
        expression: Tensor | None = None,
    ) -> Tensor:
        advance = f0_hz.double() / self.info.config.phase_rate
        cycles = advance.cumsum(1) - advance
        phase = (cycles - cycles.floor()).float()
        register_hz = torch.minimum(torch.maximum(f0_hz, self.lowest_hz[speaker]), self.highest_hz[speaker])
        controls = Controls.plain(f0_hz, phase, register_hz, voiced, loudness)
        if expression is not None:
            controls = controls._replace(effort=expression[:, :, 0], breathiness=expression[:, :, 1])
        noises = latent_noise.transpose(1, 2), source_noise.flatten(1)
        vector, contrast = self.generator.speaker(speaker), self.info.config.infer.contrast
        return self.generator(content.transpose(1, 2), controls, vector, *noises, contrast=contrast)

    def example(self, size: int, seed: int) -> Inputs:
        random = np.random.default_rng(seed)
        time = np.arange(size)[None]
        config = self.info.config
        speaker = (size + seed) % len(self.info.speakers)
        floats = {
            "content": 0.3 * random.standard_normal((1, size, self.info.content_width)),
            "f0_hz": (self.info.speakers[speaker].median_hz or 200) * 2 ** np.sin(time / 20),
            "voiced": time % 25 < 20,
            "loudness": 0.05 + 0.03 * np.sin(time / 7),
            "speaker": np.array([speaker]),
            "latent_noise": config.infer.noise_scale * random.standard_normal((1, size, config.model.latent)),
            "source_noise": random.standard_normal((1, size, self.hop)),
        }
        if config.model.expression:
            floats[EXPRESSION] = np.stack([np.sin(time / 11), np.cos(time / 15)], 2)
        return {name: x.astype(np.int64 if name == "speaker" else np.float32) for name, x in floats.items()}


def graph_inputs(features: Features, renderer: Renderer, speaker_number: int) -> Inputs:
    """Turn features into the inputs of a `ConvertingGraph`."""
    f0_hz, _, _, voiced, loudness, *expression = renderer.controls(*features.curves())
    content = np.concatenate([span.trim(span.content) for span in features.spans])
    latent_noise, source_noise = renderer.noises(0, len(f0_hz))
    inputs = {"content": content, "f0_hz": f0_hz, "voiced": voiced, "loudness": loudness}
    inputs.update(speaker=np.array(speaker_number, np.int64), latent_noise=latent_noise, source_noise=source_noise)
    if renderer.config.model.expression:
        inputs[EXPRESSION] = np.stack(expression, 1)
    return {name: np.ascontiguousarray(array[None]) for name, array in inputs.items()}


class SpeakingGraph(ExportGraph):
    """Takes Piper's inputs."""

    generator: TtsVits
    axes: ClassVar = {"input": {1: "phonemes"}, "output": {2: "samples"}}
    sizes = (1, 12, 40)
    tries = 6  # durations and voicing are rounded, so the least change can tip one over and move all that follows

    @staticmethod
    def companions(info: VoiceInfo, path: Path) -> dict[Path, str]:
        return {Path(f"{path}.json"): piper_json(info, path.stem)}

    def forward(self, ids: Tensor, lengths: Tensor, scales: Tensor, speaker: Tensor | None = None) -> Tensor:
        kept = torch.arange(ids.shape[1]) < lengths
        if not self.info.config.searches_alignment:  # Piper puts in blanks, which this voice never saw
            kept = kept & (ids[0] != self.info.symbols.ids[BLANK][0])
        noise_scale, length_scale, duration_noise = scales.unbind()
        options = SynthesisOptions._make([1 / length_scale, noise_scale, duration_noise])
        vector = self.generator.text_speaker(torch.zeros(1, dtype=torch.int64) if speaker is None else speaker)
        ids = ids.index_select(1, kept.nonzero()[:, 0].index_select(0, torch.arange(as_length(kept.sum()))))
        return self.generator.speak_with(ids, vector, self.hop, options, self._noise).waveform.unsqueeze(1)

    def _noise(self, *shape: int) -> Tensor:
        """Draw noise like a fixed pattern, so that a graph with its draws taken out gives repeatable speech."""
        places = torch.arange(math.prod(shape)) % 1009
        pattern = (places * places % 1009).float().reshape(shape) / 291 - 1.73
        return torch.randn_like(pattern) if self.random else pattern

    def example(self, size: int, seed: int) -> Inputs:
        symbols = self.info.symbols
        infer = self.info.config.infer
        speakers = len(self.info.speakers)
        sounds = sorted(filter(is_sound, symbols.ids), key=lambda symbol: symbols.ids[symbol][0])[:40] or [" "]
        ids = symbols.encode([sounds[n] for n in np.random.default_rng(seed).integers(len(sounds), size=size)], True)
        return {
            "input": np.array([ids], np.int64),
            "input_lengths": np.array([len(ids)], np.int64),
            "scales": np.array([infer.noise_scale, 1 / infer.speed, infer.duration_noise], np.float32),
            **({"sid": np.array([(size + seed) % speakers], np.int64)} if speakers > 1 else {}),
        }


def graph_type(info: VoiceInfo) -> type[ExportGraph]:
    return SpeakingGraph if info.config.reads_text else ConvertingGraph


def graph_of(voice: Voice, random: bool = False) -> ExportGraph:
    return graph_type(voice.info)(voice, random).eval()
