"""Measures a recording's pitch and loudness. Training and conversion share it, so both see the same thing."""

from __future__ import annotations

import warnings
from typing import Any, Callable, Iterable, NamedTuple

import numpy as np
import soxr
import torch

from svc.dsp.chunks import Chunk, chunks
from svc.dsp.flutter import find_flutter
from svc.dsp.level import Meter, frame_rms
from svc.features.expression import CLEAR_DB, CURVES, measure_expression
from svc.features.periodicity import SAMPLE_RATE
from svc.features.second_line import follow_lines
from svc.features.tracker import track_pitch
from svc.utils.extras import import_extra
from svc.utils.parallel import parallel_map

_CHUNK_SECONDS = 20.0
_CONTEXT_SECONDS = 1.0

# The trackers of the `pitch` extra are set up as so-vits-svc's models were trained with them, but for their range.
RANGE_HZ = 40.0, 2000.0
_PACKAGES = {
    "crepe": "torchcrepe",
    "crepe-tiny": "torchcrepe",
    "parselmouth": "parselmouth",
    "dio": "pyworld",
    "harvest": "pyworld",
}


class Curves(NamedTuple):
    """A whole recording's measurements, a value per frame. An hour of them takes 4 MB."""

    f0_hz: np.ndarray  # 0 where unvoiced
    rms: np.ndarray
    samples: int
    loudness: np.ndarray  # as the networks are given it
    peak: float
    expression: np.ndarray  # [curves, frames], as measured; zeros unless it was asked for
    flutter: np.ndarray  # [2, frames]
    second: np.ndarray  # [2, frames]: a second line's pitch and share of the power; zeros unless it was asked for


def measure(
    blocks: Iterable[np.ndarray],
    sample_rate: int,
    hop: int,
    tracker: str = "builtin",
    device: torch.device | str = "cpu",
    loudness_of: Callable[[np.ndarray, np.ndarray], np.ndarray] = lambda samples, rms: rms,
    range_hz: tuple[float, float] = RANGE_HZ,
    expression: bool = False,
    second_line: bool = False,
) -> Curves:
    """Measure blocks of mono audio, a chunk at a time. `device` is for a tracker that is a network."""
    frame_rate = sample_rate / hop
    meter = Meter()
    lengths = round(_CHUNK_SECONDS * frame_rate), round(_CONTEXT_SECONDS * frame_rate)

    def measured(chunk: Chunk) -> list[np.ndarray]:
        rms = frame_rms(chunk.samples, hop)
        f0_hz = _track(tracker, device, chunk.samples, sample_rate, hop, range_hz)
        second = list(np.zeros((2, len(rms)), np.float32))
        if second_line and tracker == "builtin":
            f0_hz, *second = follow_lines(chunk.samples, sample_rate, hop, f0_hz, rms)
        # Two lines beat against each other, which is neither breath nor flutter.
        manner = measure_expression(chunk.samples, sample_rate, hop, f0_hz * expression)
        manner[1, second[1] > 0] = CLEAR_DB
        flutter = find_flutter(chunk.samples, sample_rate, hop, f0_hz * (second[1] == 0))
        curves = f0_hz, rms, loudness_of(chunk.samples, rms), *manner, *flutter, *second
        return [chunk.trim(curve) for curve in curves]

    # The other trackers may keep state.
    pieces = (parallel_map if tracker == "builtin" else map)(measured, chunks(meter.through(blocks), hop, *lengths))
    f0_hz, rms, loudness, *rest = map(np.concatenate, zip(*pieces))
    return Curves(f0_hz, rms, meter.samples, loudness, meter.peak, *np.split(np.stack(rest), [CURVES, CURVES + 2]))


def load_tracker(name: str) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pyworld's, about pkg_resources
        return import_extra(_PACKAGES[name], "pitch", f"The {name} pitch tracker, unlike builtin,")


def _track(
    name: str,
    device: torch.device | str,
    samples: np.ndarray,
    sample_rate: int,
    hop: int,
    range_hz: tuple[float, float],
) -> np.ndarray:
    """Track the pitch in Hz of each whole frame; 0 where it is unvoiced."""
    frames = len(samples) // hop
    if name == "builtin":
        return track_pitch(soxr.resample(samples, sample_rate, SAMPLE_RATE), frames, sample_rate / hop)
    package = load_tracker(name)
    low_hz, high_hz = range_hz
    peak = np.quantile(np.abs(samples), 0.999)
    if not peak or len(samples) < 4 * sample_rate / low_hz:
        return np.zeros(frames, np.float32)
    audio = (samples / peak).astype(np.float64)
    if name == "parselmouth":
        pitch = package.Sound(audio, sample_rate).to_pitch_ac(
            time_step=hop / sample_rate, voicing_threshold=0.6, pitch_floor=low_hz, pitch_ceiling=high_hz
        )
        f0_hz = pitch.selected_array["frequency"][:frames]
        missing = frames - len(f0_hz)
        return np.pad(f0_hz, (missing - missing // 2, missing // 2)).astype(np.float32)
    if name in ("dio", "harvest"):
        rough, times = getattr(package, name)(
            audio, sample_rate, f0_floor=low_hz, f0_ceil=high_hz, frame_period=1000 * hop / sample_rate
        )
        f0_hz = package.stonemask(audio, rough, times, sample_rate).round(1)
    else:
        f0_hz = _crepe(
            package, audio, sample_rate, hop, range_hz, "tiny" if name == "crepe-tiny" else "full", str(device)
        )
    # A value that touches an unvoiced one comes out as NaN, and so is unvoiced too.
    positions = np.arange(frames) * len(f0_hz) / frames
    stretched = np.interp(positions, np.arange(len(f0_hz)), np.where(f0_hz > 0, f0_hz, np.nan))
    return np.nan_to_num(stretched).astype(np.float32)


def _crepe(
    package: Any, audio: np.ndarray, sample_rate: int, hop: int, range_hz: tuple[float, float], size: str, device: str
) -> np.ndarray:
    """Run CREPE, which makes no voicing decision. It dithers with NumPy's global state, so that is seeded."""
    state = np.random.get_state()
    np.random.seed(0)
    try:
        batch = torch.from_numpy(audio).float()[None]
        f0_hz = package.predict(batch, sample_rate, hop, *range_hz, size, batch_size=512, device=device)
    finally:
        np.random.set_state(state)
    return f0_hz[0].cpu().numpy()
