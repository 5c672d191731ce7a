"""Converts live sound. `convert_live` tells the whole story."""

from __future__ import annotations

import gc
from contextlib import ExitStack, suppress
from typing import Any, Callable

from svc.api.voices import load_voice
from svc.errors import UserError, option
from svc.inference.live.graphs import can_compile
from svc.inference.live.pacing import paced_stream
from svc.inference.live.session import LiveSession, Pipe, SoundDevices
from svc.inference.live.stream import LiveTranspose, Stream
from svc.inference.live.timing import Timing
from svc.inference.tuning import Tuning
from svc.utils import memory
from svc.utils.devices import core_left_free
from svc.utils.extras import extra_command


def convert_live(
    ends: SoundDevices | Pipe,
    *,
    speaker: str | None,
    transpose: LiveTranspose,
    seed: int,
    tuning: Tuning,
    timing: Timing,
    buffer_seconds: float | None,
    passthrough: bool,
    say: Callable[[str], None],
    **loading: Any,
) -> None:
    """Convert between sound devices or through a pipe until the input ends or Ctrl-C, as `svc vc` does."""
    voice = load_voice(**loading)
    voice.require_converting("live sound")
    chosen = voice.choose_speaker(speaker, say)
    for note in voice.notes:
        say(note)
    memory.keep_freed_memory()

    def make(timing: Timing) -> Stream:
        return voice.stream(
            ends.sample_rate, speaker=chosen, transpose=transpose, seed=seed, tuning=tuning, timing=timing
        )

    is_live = not isinstance(ends, Pipe) or ends.catch_up
    stream = make(timing) if isinstance(ends, Pipe) and ends.is_file else _paced(make, timing, is_live, say)
    session = LiveSession(stream, buffer_seconds, say, passthrough)

    def started(device_seconds: float = 0) -> None:
        gc.freeze()  # a full collection would take longer than a block
        parts = {"a block": stream.block_seconds, "look-ahead": stream.ahead_seconds}
        parts.update(
            {"computing": session.buffer_seconds, **({"the devices": device_seconds} if device_seconds else {})}
        )
        listed = ", ".join(f"{1000 * seconds:.0f} for {name}" for name, seconds in parts.items())
        say(f"Converting {what}, at {stream.sample_rate} Hz. Ctrl-C stops.")
        say(f"Latency: {1000 * sum(parts.values()):.0f} ms ({listed}).")

    with suppress(KeyboardInterrupt), ExitStack() as stack:
        stack.callback(gc.unfreeze)  # or what compiling imported reports leaks at the exit
        if isinstance(ends, Pipe):
            what = f"{ends.encoding} in {ends.channels} channel{'s' * (ends.channels > 1)} from standard input"
            session.run_pipe(ends.source, ends.sink, ends.encoding, ends.channels, ends.catch_up, started)
        else:
            what = f"from {ends}"
            session.run_devices(ends, started)
    say(session.summary())


def _paced(make: Callable[[Timing], Stream], timing: Timing, is_live: bool, say: Callable[[str], None]) -> Stream:
    """Fit the blocks to this machine. If it can hold none, only a pipe that need not be live goes on."""
    with core_left_free():
        stream, cost = paced_stream(make, timing)
    took = f"a block of {1000 * stream.block_seconds:.0f} ms takes {1000 * cost:.0f} ms"
    if is_live and timing.block_seconds is None and cost > stream.block_seconds:
        raise UserError(
            f"This machine is too slow to use this voice live: {took}. Close other programs, use a GPU "
            f"({option('device', 'cuda')}), or use a voice that `svc train` made with its defaults."
        )
    say(f"On this machine, {took}.")
    if stream.can_be_compiled and not can_compile():
        say(f"The live extra would shorten that, and the latency. Run: {extra_command('live')}")
    return stream
