"""Augmentation: copies of a clip that say the same in another voice and another room.

A voice that learns only from its owner's content features finds its owner in them, and so lets any other singer
through. Trained from a copy's features to the clip's own audio, it has to take who sings from the speaker table.
"""

from __future__ import annotations

import zlib

import numpy as np
import soxr
import torch

from svc.config import Config
from svc.dsp.level import WORKING_RMS
from svc.features.encoders import ContentEncoder
from svc.features.preprocessors import Preprocessor, interpolate_rows

_MOST_WARP = 1.25  # about a man's formants to a woman's
_EQUALISER_HZ = 60 * 2.0 ** np.arange(8)
_EQUALISER_DB = 4.0
_ROOM_CHANCE, _NOISE_CHANCE = 0.2, 0.3
_PIECES_CHANCE, _PIECE_SECONDS = 0.4, (0.4, 1.6)
_GAIN_DB = 8.0


def with_augmented_copies(
    samples: np.ndarray, content: np.ndarray, config: Config, encoder: ContentEncoder
) -> np.ndarray:
    """Append the features of `data.disguises` copies to a clip's `content`, as further columns.

    Each is played faster or slower, which moves the formants. An encoder's features also depend on the level and on
    all that it hears at once, so each has another level, and some are heard in pieces as short as a word.
    """
    rate = encoder.sample_rate
    columns = [content]
    for number in range(config.data.disguises):
        random = np.random.default_rng([zlib.crc32(samples.tobytes()), number])
        speed = _MOST_WARP ** random.uniform(-1, 1)
        heard = soxr.resample(samples, config.audio.sample_rate * speed, rate)
        heard = with_random_room(heard, rate, random)
        pieces = _short_pieces(heard, encoder, random) if random.random() < _PIECES_CHANCE else [heard]
        gains = 10 ** (random.uniform(-_GAIN_DB, _GAIN_DB, len(pieces)) / 20)
        features = np.concatenate([encoder.encode(piece * np.float32(gain)) for piece, gain in zip(pieces, gains)])
        rows = (np.arange(len(content)) + 0.5) * encoder.frame_rate / Preprocessor.stored_rate / speed - 0.5
        features = interpolate_rows(features, rows)
        # Centred as the clip is within its recording: its own mean may be the one vowel that it holds.
        columns.append(features - config.content.centring * (features.mean(0) - content.mean(0)))
    return np.concatenate(columns, 1)


def _short_pieces(samples: np.ndarray, encoder: ContentEncoder, random: np.random.Generator) -> list[np.ndarray]:
    """Cut audio at random, between the encoder's frames."""
    shortest, longest = (round(seconds * encoder.frame_rate) for seconds in _PIECE_SECONDS)
    frames = len(samples) // encoder.hop
    cuts = np.cumsum(random.integers(shortest, longest, frames))
    return np.split(samples, cuts[cuts <= frames - shortest] * encoder.hop)


def with_random_room(samples: np.ndarray, rate: int, random: np.random.Generator) -> np.ndarray:
    """Pass audio through a random microphone, and at times a room and its noise. Its level is kept."""
    size = 1 << (len(samples) + rate).bit_length()
    octaves = np.log2(np.fft.rfftfreq(size, 1 / rate) + 1)

    def spectrum(signal: np.ndarray) -> torch.Tensor:
        return torch.fft.rfft(torch.from_numpy(signal).float(), size)

    def equalised(bins: torch.Tensor, decibels: np.ndarray, rms: float) -> np.ndarray:
        gain = torch.from_numpy(10 ** (np.interp(octaves, np.log2(_EQUALISER_HZ), decibels) / 20)).float()
        signal = torch.fft.irfft(bins * gain)[: len(samples)].numpy()
        return signal * np.float32(rms / (signal.std() + 1e-9))

    bins = spectrum(samples)
    if random.random() < _ROOM_CHANCE:
        tail = random.standard_normal(rate) * 1e-3 ** (np.arange(rate) / rate / random.uniform(0.15, 0.8))
        bins = bins * (1 + spectrum(tail / np.linalg.norm(tail)) * 10 ** (random.uniform(-20, -5) / 20))
    heard = equalised(bins, random.normal(0, _EQUALISER_DB, len(_EQUALISER_HZ)), float(samples.std()))
    if random.random() < _NOISE_CHANCE:
        tilt = np.arange(len(_EQUALISER_HZ)) * random.uniform(-6, 0)
        level = WORKING_RMS * 10 ** (random.uniform(-45, -18) / 20)
        heard += equalised(spectrum(random.standard_normal(len(samples))), tilt, level)
    return heard
