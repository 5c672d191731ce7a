"""Runs a stream in real time, between sound devices or through a pipe, and counts the blocks that come late."""

from __future__ import annotations

import math
import queue
import threading
import time
from collections import Counter
from typing import Any, BinaryIO, Callable, NamedTuple

import numpy as np

from svc.errors import UserError, option
from svc.inference.live.channels import ChannelMixer
from svc.inference.live.pacing import rehearse
from svc.inference.live.stream import Stream
from svc.utils.devices import core_left_free
from svc.utils.extras import import_extra
from svc.utils.progress import Cancel, check_cancelled, reporting

_BLOCKS_BETWEEN_WARNINGS = 300
_MOST_LOAD = 0.8

_ENCODINGS = {"s16le": ("<i2", 1 << 15), "s32le": ("<i4", 1 << 31), "f32le": ("<f4", 1)}
_CONTAINERS = (b"RIFF", b"RF64", b"fLaC", b"OggS", b"FORM", b"ID3\x03", b"ID3\x04")
_CATCHING_UP_SECONDS = 0.5

_MOST_CHANNELS = 2  # that are listened to. Later ones may loop the output back
_PERIOD_SECONDS = 0.01
_DEVICE_BUFFER_SHARE = 1 / 3  # of the time allowed for computing
_TIMEOUT_SECONDS = 5.0
_SEE_LIST = "See `svc vc --list-devices`"


class SoundDevices(NamedTuple):
    source: dict[str, Any]  # as sounddevice describes a device
    sink: dict[str, Any]
    sample_rate: int

    def __str__(self) -> str:
        return f"{self.source['name']} to {self.sink['name']}"


class Pipe(NamedTuple):
    """The arguments of `run_pipe`, and the rate if it is not the voice's."""

    source: Any
    sink: BinaryIO
    encoding: str
    channels: int
    catch_up: bool
    sample_rate: int | None
    is_file: bool = False  # so there is no hurry


def _sounddevice() -> Any:
    try:
        return import_extra("sounddevice", "live", "Using a microphone")
    except OSError as error:
        raise UserError(
            f"sounddevice cannot load PortAudio ({error}). Install it, as in: apt install libportaudio2"
        ) from None


def list_sound_devices() -> str:
    """List the devices, a line each. `>` marks the default input, `<` the default output, and `*` both."""
    devices = _sounddevice().query_devices()
    if not len(devices):
        raise UserError("There is no sound device. Plug one in, or use `svc vc --pipe`.")
    return str(devices)


def find_sound_devices(
    input_device: str | None = None, output_device: str | None = None, rate: int | None = None
) -> SoundDevices:
    """Find each by its number or a part of its name, or take the system's. The rate is by default the output's."""
    sounddevice = _sounddevice()
    found = []
    for kind, name in (("input", input_device), ("output", output_device)):
        try:
            found.append(sounddevice.query_devices(int(name) if name and name.isdecimal() else name, kind))
        except (ValueError, OverflowError, sounddevice.PortAudioError) as error:
            argument = f"{kind}_device"
            problem = f"There is no default {kind} device" if name is None else f"{option(argument, name)}: {error}"
            raise UserError(
                f"{problem}. {_SEE_LIST}, and choose one with {option(argument)}; or use `svc vc --pipe`."
            ) from None
    return SoundDevices(found[0], found[1], rate or round(found[1]["default_samplerate"]))


class LiveSession:
    """Feeds a stream from `run_devices` or `run_pipe`, and tells `warn` if the machine cannot keep up.

    A block is late if, with input that comes in real time, it would be ready over `buffer_seconds` after it. That is
    the stream's by default. With `passthrough`, all the work is done, but the input is what comes out.
    """

    def __init__(
        self,
        stream: Stream,
        buffer_seconds: float | None = None,
        warn: Callable[[str], None] = lambda _: None,
        passthrough: bool = False,
    ) -> None:
        self.stream = stream
        self.buffer_seconds = stream.buffer_seconds if buffer_seconds is None else buffer_seconds
        self.warn = warn
        self.blocks = self.late = 0
        self._original = np.zeros(0, np.float32) if passthrough else None
        self._milliseconds: Counter[int] = Counter()
        self._behind = 0.0
        self._next_warning = 0

    def run_devices(
        self, devices: SoundDevices, started: Callable[[float], None] = lambda _: None, cancel: Cancel = None
    ) -> None:
        """Convert from a microphone to speakers until cancelled. `started` gets the seconds that the devices add.

        PortAudio's thread only moves samples, but it can take a whole core, as through ALSA's plugin for PulseAudio.
        """
        sounddevice = _sounddevice()
        rate = self.stream.sample_rate
        period = round(_PERIOD_SECONDS * rate)
        playout = Playout(round((self.stream.delay_seconds + self.buffer_seconds) * rate) + period)
        recorded: queue.SimpleQueue[np.ndarray] = queue.SimpleQueue()
        faults = 0

        def exchange(given: np.ndarray, wanted: np.ndarray, count: int, _: Any, status: Any) -> None:
            nonlocal faults
            recorded.put(given.copy())
            wanted[:] = playout.take(count)[:, None]
            faults += bool(status)

        indices = devices.source["index"], devices.sink["index"]
        channels = (
            min(_MOST_CHANNELS, devices.source["max_input_channels"]),
            min(2, devices.sink["max_output_channels"]),
        )
        latency = max(_PERIOD_SECONDS, _DEVICE_BUFFER_SHARE * self.buffer_seconds)
        try:
            with reporting(None, cancel), core_left_free():
                rehearse(self.stream)
                with sounddevice.Stream(rate, period, indices, channels, "float32", latency, callback=exchange) as card:
                    started(sum(card.latency) + _PERIOD_SECONDS)
                    self._convert_queue(recorded, playout)
        except sounddevice.PortAudioError as error:
            raise UserError(
                f"Cannot open {devices} at {rate} Hz: {error.args[0]}. {_SEE_LIST}, or try another {option('rate')}."
            ) from None
        except queue.Empty:
            raise UserError(f"The sound from {devices} has stopped. Check the devices, and start again.") from None
        finally:
            if faults:
                advice = f"A larger {option('buffer_seconds')} gives them more time."
                self.warn(f"The devices lost samples {faults} times. {advice}")

    def _convert_queue(self, recorded: queue.SimpleQueue[np.ndarray], playout: Playout) -> None:
        mix = ChannelMixer(self.stream.sample_rate, first_only=True)
        most_waiting = (self.buffer_seconds + self.stream.block_seconds) / _PERIOD_SECONDS
        while True:
            if (waiting := recorded.qsize()) > most_waiting:  # it could only come out late, so it is skipped
                playout.put(np.zeros(sum(len(recorded.get()) for _ in range(waiting)), np.float32))
                self._behind = 0.0
            playout.put(self.push(mix(np.nan_to_num(recorded.get(timeout=_TIMEOUT_SECONDS)))))

    def run_pipe(
        self,
        source: Any,
        sink: BinaryIO,
        encoding: str = "s16le",
        channels: int = 1,
        catch_up: bool = False,
        started: Callable[[], None] = lambda: None,
        cancel: Cancel = None,
    ) -> None:
        """Convert raw PCM until `source`, which has `read1`, ends. Each channel gets the result.

        `catch_up` drops what is waiting at first, and later gives silence for what could only come out late.
        """
        dtype, scale = np.dtype(_ENCODINGS[encoding][0]), _ENCODINGS[encoding][1]
        width = dtype.itemsize * channels
        most = width * int(self.stream.block_seconds * self.stream.sample_rate / 2)

        def write(samples: np.ndarray) -> None:
            if dtype.kind == "i":
                samples = np.rint(samples.astype(np.float64) * scale).clip(-scale, scale - 1)
            sink.write(samples.astype(dtype).repeat(channels).tobytes())
            sink.flush()

        held, mix = b"", ChannelMixer(self.stream.sample_rate)
        is_first = True
        has_caught_up = False
        with reporting(None, cancel), core_left_free():
            rehearse(self.stream)
            started()
            start = time.monotonic() + _CATCHING_UP_SECONDS * catch_up
            while data := source.read1(most):
                if is_first and data.startswith(_CONTAINERS):
                    raise UserError("The input is an audio file, not raw PCM. Use `svc infer`, or `sox ... -t raw`.")
                is_first = False
                held += data
                whole = len(held) // width * width
                samples = np.frombuffer(held[:whole], dtype).reshape(-1, channels)
                held = held[whole:]
                if not (np.abs(samples) < 1e3 * scale).all():
                    raise UserError(f"The input holds NaN or is not {encoding}. Correct {option('encoding')}.")
                has_caught_up = time.monotonic() >= start
                if catch_up and self._behind > self.buffer_seconds + self.stream.block_seconds:
                    self._behind -= len(samples) / self.stream.sample_rate
                    write(np.zeros(len(samples)))
                elif has_caught_up and len(output := self.push(mix((samples / scale).astype(np.float32)))):
                    write(output)
        if not is_first and not has_caught_up:
            raise UserError(f"{option('catch_up')} dropped all of the input. It is for a recorder, so leave it out.")
        write(self.stream.finish() if self._original is None else self._original)
        if held:
            raise UserError(f"The input ended within a sample. Check {option('encoding')} and {option('channels')}.")

    def push(self, samples: np.ndarray) -> np.ndarray:
        """Convert at most a block, and time that."""
        check_cancelled()
        start = time.perf_counter()
        output = self.stream.push(samples)
        if len(output):
            self._record(time.perf_counter() - start)
        if self._original is not None:
            output, self._original = np.split(np.concatenate([self._original, samples]), [len(output)])
        return output

    def summary(self) -> str:
        times = f" A block took {self._median_ms()} ms, and at most {max(self._milliseconds)}." if self.blocks else ""
        return f"{self.late} of {self.blocks} blocks were late.{times}"

    def _median_ms(self) -> int:
        times = sorted(self._milliseconds)
        return times[np.searchsorted(np.cumsum([self._milliseconds[each] for each in times]), self.blocks / 2)]

    def _record(self, seconds: float) -> None:
        self.blocks += 1
        self._milliseconds[round(1000 * seconds)] += 1
        self._behind = max(0.0, self._behind - self.stream.block_seconds) + seconds
        if self._behind > self.buffer_seconds:
            self.late += 1
            if self.blocks >= self._next_warning:
                self._next_warning = self.blocks + _BLOCKS_BETWEEN_WARNINGS
                self.warn(self._advice())

    def _advice(self) -> str:
        usual, block = self._median_ms() / 1000, self.stream.block_seconds
        if usual > _MOST_LOAD * block:
            return (
                f"This machine cannot keep up: a block of {1000 * block:.0f} ms takes {1000 * usual:.0f} ms, and at "
                f"times {max(self._milliseconds)}. Try {option('block_seconds', _round_up(2 * max(usual, block)))}, "
                "or close other programs."
            )
        return (
            f"A block was {math.ceil(1000 * (self._behind - self.buffer_seconds))} ms late. If that goes on, close "
            f"other programs or try {option('buffer_seconds', _round_up(1.25 * self._behind))}."
        )


def _round_up(seconds: float) -> float:
    return min(5.0, math.ceil(20 * seconds) / 20)


class Playout:
    """A buffer that delays samples by `delay`. One that comes too late is dropped, so the delay holds."""

    def __init__(self, delay: int) -> None:
        self._held = np.zeros(delay, np.float32)
        self._missed = 0
        self._lock = threading.Lock()

    def put(self, samples: np.ndarray) -> None:
        with self._lock:
            self._held = np.concatenate([self._held, samples[self._missed :]])
            self._missed = max(0, self._missed - len(samples))

    def take(self, count: int) -> np.ndarray:
        with self._lock:
            taken, self._held = self._held[:count], self._held[count:]
            self._missed += count - len(taken)
        return taken if len(taken) == count else np.pad(taken, (0, count - len(taken)))
