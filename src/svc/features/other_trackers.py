"""The pitch trackers of the `pitch` extra, set up as so-vits-svc's models were trained with them."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import torch

from svc.utils.extras import import_extra

LOWEST_HZ, HIGHEST_HZ = 50.0, 1100.0

_PACKAGES = {
    "crepe": "torchcrepe",
    "crepe-tiny": "torchcrepe",
    "parselmouth": "parselmouth",
    "dio": "pyworld",
    "harvest": "pyworld",
}


def load_tracker(name: str) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pyworld's, about pkg_resources
        return import_extra(_PACKAGES[name], "pitch", f"The {name} pitch tracker, unlike builtin,")


def track_with(name: str, device: torch.device | str, samples: np.ndarray, sample_rate: int, hop: int) -> np.ndarray:
    """The pitch in Hz of each whole frame; 0 where it is unvoiced."""
    package, frames = load_tracker(name), len(samples) // hop
    peak = np.quantile(np.abs(samples), 0.999)
    if not peak or len(samples) < 4 * sample_rate / LOWEST_HZ:
        return np.zeros(frames, np.float32)
    audio = (samples / peak).astype(np.float64)
    if name == "parselmouth":
        pitch = package.Sound(audio, sample_rate).to_pitch_ac(
            time_step=hop / sample_rate, voicing_threshold=0.6, pitch_floor=LOWEST_HZ, pitch_ceiling=HIGHEST_HZ
        )
        f0_hz = pitch.selected_array["frequency"][:frames]
        missing = frames - len(f0_hz)
        return np.pad(f0_hz, (missing - missing // 2, missing // 2)).astype(np.float32)
    if name in ("dio", "harvest"):
        rough, times = getattr(package, name)(
            audio, sample_rate, f0_floor=LOWEST_HZ, f0_ceil=HIGHEST_HZ, frame_period=1000 * hop / sample_rate
        )
        f0_hz = package.stonemask(audio, rough, times, sample_rate).round(1)
    else:
        f0_hz = _crepe(package, audio, sample_rate, hop, "tiny" if name == "crepe-tiny" else "full", str(device))
    # A value that touches an unvoiced one comes out as NaN, and so is unvoiced too.
    positions = np.arange(frames) * len(f0_hz) / frames
    stretched = np.interp(positions, np.arange(len(f0_hz)), np.where(f0_hz > 0, f0_hz, np.nan))
    return np.nan_to_num(stretched).astype(np.float32)


def _crepe(package: Any, audio: np.ndarray, sample_rate: int, hop: int, size: str, device: str) -> np.ndarray:
    """It makes no voicing decision. Its dither draws on NumPy's global state, which is fixed here."""
    state = np.random.get_state()
    np.random.seed(0)
    try:
        batch = torch.from_numpy(audio).float()[None]
        f0_hz = package.predict(batch, sample_rate, hop, LOWEST_HZ, HIGHEST_HZ, size, batch_size=512, device=device)
    finally:
        np.random.set_state(state)
    return f0_hz[0].cpu().numpy()
