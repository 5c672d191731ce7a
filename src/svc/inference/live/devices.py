"""From a microphone to speakers, through sounddevice. Its thread only moves samples; ours converts them."""

from __future__ import annotations

import queue
import threading
from typing import TYPE_CHECKING, Any, Callable, NamedTuple

import numpy as np

from svc.errors import UserError
from svc.utils.extras import import_extra

if TYPE_CHECKING:
    from svc.inference.live.pace import Paced

_PERIOD_SECONDS = 0.01
_DEVICE_BUFFER_SHARE = 1 / 3  # of the time allowed for computing
_PATIENCE_SECONDS = 5.0
_LISTING = "See `svc vc --list-devices`"


def _sounddevice() -> Any:
    try:
        return import_extra("sounddevice", "live", "Using a microphone")
    except OSError as error:
        raise UserError(
            f"sounddevice cannot load PortAudio ({error}). Install it, as in: apt install libportaudio2"
        ) from None


def listing() -> str:
    devices = _sounddevice().query_devices()
    if not len(devices):
        raise UserError("There is no sound device. Plug one in, or use --pipe.")
    return f"{devices}\n> is the default input, < the default output, * both. Choose with -i and -o, by number or name."


class Route(NamedTuple):
    source: dict[str, Any]  # as sounddevice describes a device
    sink: dict[str, Any]
    sample_rate: int


def find_route(source: str | None, sink: str | None, sample_rate: int | None) -> Route:
    """Each is a number, a part of a name, or None for the system's choice. The rate is by default the output's."""
    sounddevice, found = _sounddevice(), []
    for name, kind, option in ((source, "input", "-i"), (sink, "output", "-o")):
        try:
            found.append(sounddevice.query_devices(int(name) if name and name.isdecimal() else name, kind))
        except (ValueError, OverflowError, sounddevice.PortAudioError) as error:
            problem = f"There is no default {kind} device" if name is None else f"{option} {name}: {error}"
            raise UserError(f"{problem}. {_LISTING}, and choose one with {option}; or use --pipe.") from None
    return Route(found[0], found[1], sample_rate or round(found[1]["default_samplerate"]))


class Playout:
    """Plays each sample `delay` samples after its place. One that comes too late is dropped, so the delay holds."""

    def __init__(self, delay: int) -> None:
        self._held, self._missed, self._lock = np.zeros(delay, np.float32), 0, threading.Lock()

    def put(self, samples: np.ndarray) -> None:
        with self._lock:
            self._held = np.concatenate([self._held, samples[self._missed :]])
            self._missed = max(0, self._missed - len(samples))

    def take(self, count: int) -> np.ndarray:
        with self._lock:
            taken, self._held = self._held[:count], self._held[count:]
            self._missed += count - len(taken)
        return taken if len(taken) == count else np.pad(taken, (0, count - len(taken)))


def run_devices(paced: Paced, route: Route, started: Callable[[float], None]) -> None:
    """Until it is interrupted. `started` is told the seconds that the devices add to the latency."""
    sounddevice, rate = _sounddevice(), route.sample_rate
    period = round(_PERIOD_SECONDS * rate)
    playout, faults = Playout(round(paced.latency_seconds * rate) + period), []
    heard: queue.SimpleQueue[np.ndarray] = queue.SimpleQueue()

    def exchange(given: np.ndarray, wanted: np.ndarray, count: int, _: Any, status: Any) -> None:
        heard.put(given[:, 0].copy())
        wanted[:] = playout.take(count)[:, None]
        if status:
            faults.append(1)

    names = f"{route.source['name']} to {route.sink['name']}"
    devices, channels = (route.source["index"], route.sink["index"]), (1, min(2, route.sink["max_output_channels"]))
    latency = max(_PERIOD_SECONDS, _DEVICE_BUFFER_SHARE * paced.buffer_seconds)
    try:
        with sounddevice.Stream(rate, period, devices, channels, "float32", latency, callback=exchange) as opened:
            started(sum(opened.latency) + _PERIOD_SECONDS)
            _convert(paced, heard, playout)
    except sounddevice.PortAudioError as error:
        raise UserError(
            f"Cannot open {names} at {rate} Hz: {error.args[0]}. {_LISTING}, or try another --rate."
        ) from None
    except queue.Empty:
        raise UserError(f"The sound from {names} has stopped. Check the devices, and start again.") from None
    finally:
        if faults:
            paced.warn(f"The devices lost samples {len(faults)} times. A larger --buffer-seconds gives them more time.")


def _convert(paced: Paced, heard: queue.SimpleQueue[np.ndarray], playout: Playout) -> None:
    """When what is waiting could only come out late, it is skipped."""
    most_waiting = (paced.buffer_seconds + paced.stream.block_seconds) / _PERIOD_SECONDS
    while True:
        if (waiting := heard.qsize()) > most_waiting:
            playout.put(np.zeros(sum(len(heard.get()) for _ in range(waiting)), np.float32))
            paced.skipped()
        playout.put(paced.push(np.nan_to_num(heard.get(timeout=_PATIENCE_SECONDS))))
