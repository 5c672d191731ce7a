"""Players, spectrograms and charts, as pieces of HTML that need no other file."""

from __future__ import annotations

import base64
import io
from html import escape
from typing import NamedTuple, Sequence

import numpy as np
import soundfile
import soxr
import torch
from PIL import Image

from svc.dsp.mel import MelSpectrogram

_RATE = 44100  # one that MP3 can hold
_HOP, _BANDS, _TOP_HZ, _RANGE_DB = 256, 192, 16000, 75
_COLOURS = np.array([[8, 6, 24], [60, 16, 108], [164, 44, 112], [242, 112, 56], [252, 244, 176]])
_HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 150, 44, 14, 8, 22


class Line(NamedTuple):
    label: str
    x: np.ndarray
    y: np.ndarray  # NaN leaves a gap


def _address(kind: str, data: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(data.getvalue()).decode()}"


def _levelled(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    wide = soxr.resample(samples, sample_rate, _RATE)
    return wide * np.float32(0.8 / max(np.abs(wide).max(), 1e-3))


def player(samples: np.ndarray, sample_rate: int, label: str) -> str:
    """Every browser plays MP3, which libsndfile writes from release 1.1."""
    data, (container, kind) = io.BytesIO(), ("MP3", "mpeg") if soundfile.check_format("MP3") else ("FLAC", "flac")
    soundfile.write(data, _levelled(samples, sample_rate), _RATE, format=container)
    address = _address(f"audio/{kind}", data)
    return f'<audio controls preload="metadata" aria-label="{escape(label)}" src="{address}"></audio>'


def spectrogram(samples: np.ndarray, sample_rate: int, label: str) -> str:
    wide = _levelled(samples, sample_rate)
    padded = torch.from_numpy(np.pad(wide, (0, max(8 * _HOP - len(wide), -len(wide) % _HOP))))
    decibels = MelSpectrogram(_RATE, 2048, _HOP, _BANDS, None, 0, _TOP_HZ)(padded[None])[0].numpy() * 20 / np.log(10)
    heat = (1 + (decibels[::-1] - max(decibels.max(), -20)) / _RANGE_DB).clip(0, 1) * (len(_COLOURS) - 1)
    pixels = np.stack([np.interp(heat, range(len(_COLOURS)), channel) for channel in _COLOURS.T], 2)
    data = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(data, "JPEG", quality=85)
    return f'<img alt="{escape(label)}" src="{_address("image/jpeg", data)}">'


def chart(title: str, unit: str, lines: Sequence[Line], width: int, skip: float = 0) -> str:
    """The first `skip` of each line does not set the scale, since a loss starts far above where it stays."""
    key = "".join(f'<span class="line{n}">{escape(line.label)}</span>' for n, line in enumerate(lines) if line.label)
    caption = f"<figcaption>{escape(title)} {key}</figcaption>"
    values = np.concatenate([line.y[int(skip * len(line.y)) :] for line in lines])
    if not np.isfinite(values).any():
        return f"<figure>{caption}<p>None was found.</p></figure>"
    low, high = np.nanmin(values), np.nanmax(values)
    margin = 0.06 * (high - low) or 0.06 * abs(high) or 1
    low, high, last = low - margin, high + margin, max(line.x[-1] for line in lines if len(line.x)) or 1

    def across(x: float) -> float:
        return _LEFT + x / last * (width - _LEFT - _RIGHT)

    def up(y: float) -> float:
        return _TOP + (high - y) / (high - low) * (_HEIGHT - _TOP - _BOTTOM)

    parts = []
    for y in _ticks(low, high):
        parts.append(f'<path class="grid" d="M{_LEFT} {up(y):.1f}H{width - _RIGHT}"/>')
        parts.append(f'<text x="{_LEFT - 5}" y="{up(y) + 4:.1f}" text-anchor="end">{y:g}</text>')
    for x in _ticks(0, last):
        label = f"{x:,.10g}" if x else escape(unit)
        parts.append(f'<text x="{across(x):.1f}" y="{_HEIGHT - 6}" text-anchor="middle">{label}</text>')
    for number, (_, xs, ys) in enumerate(lines):
        drawn = (ys >= low) & (ys <= high)
        moves = (
            f"{'L' if joined else 'M'}{across(x):.1f} {up(y):.1f}{'' if joined else 'h0'}"
            for x, y, joined in zip(xs[drawn], ys[drawn], np.r_[False, drawn[:-1]][drawn])
        )
        parts.append(f'<path class="line{number}" d="{"".join(moves)}"/>')
    opening = f'<svg viewBox="0 0 {width} {_HEIGHT}" role="img" aria-label="{escape(title)}">'
    return f"<figure>{caption}{opening}{''.join(parts)}</svg></figure>"


def _ticks(low: float, high: float) -> np.ndarray:
    """Two to five round values."""
    power = 10 ** np.floor(np.log10((high - low) / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= 5)
    return np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0
