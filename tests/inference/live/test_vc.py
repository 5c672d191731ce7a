"""`svc vc`, through a pipe and with a pretended sound card."""

import _thread
import io
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from helpers import decibels, svc, tone

import svc as api
from svc.cli import main
from svc.errors import Cancelled
from svc.inference.live import session

NOTE = tone(np.geomspace(150, 300, 16000), 1)


def piped(trained, data, *options, status=0):
    """What came out, and what was said."""
    said = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("svc.cli.vc.note", said.append)
        patch.setattr("gc.freeze", lambda: None)
        arguments = ["vc", "--pipe", "-m", trained, "-s", 0, "--precision", 32, *options]
        result = CliRunner().invoke(main, list(map(str, arguments)), input=data, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output if status else result.stdout_bytes, "\n".join(said)


def streamed(trained, samples, **options):
    stream = api.load_voice(trained, precision="32").stream(speaker=0, **options)
    return np.r_[stream.push(samples), stream.finish()]


@pytest.mark.parametrize(
    "encoding, kind, scale, channels", [("s16le", "<i2", 2**15, 1), ("s32le", "<i4", 2**31, 2), ("f32le", "<f4", 1, 3)]
)
def test_a_pipe_gives_what_a_stream_does(trained, encoding, kind, scale, channels):
    given = (NOTE * scale).astype(kind)
    data, said = piped(trained, given.repeat(channels).tobytes(), "--format", encoding, "--channels", channels, "-t", 3)
    found = np.frombuffer(data, kind).reshape(-1, channels) / scale
    wanted = streamed(trained, given / scale, transpose=3)
    assert found.shape == (16000, channels) and decibels(found - wanted[:, None] + 1e-9) < decibels(wanted) - 50
    assert "Latency: 272 ms (88 for a block, 96 for look-ahead, 88 for computing)" in said


def test_the_forks_flags(trained):
    data = (NOTE * 2**15).astype("<i2").tobytes()
    flags = "-t 12 -na -r 0 -n 0.4 -db -30 -fm builtin -p 0.02 -ch 0.5 -cr 0.01 -ab 0.2 -aa 0.2 -b 0.4 -d cpu -v 2 -po"
    found, said = piped(trained, data, *flags.split())
    assert found == data
    assert "400 for a block, 200 for look-ahead" in said and "-p and -v have no effect" in said


def test_what_is_not_such_pcm_is_refused(trained):
    assert "not raw PCM" in piped(trained, b"RIFF" + bytes(100), status=1)[0]
    assert "--format" in piped(trained, np.float32([0, np.nan]).tobytes(), "--format", "f32le", status=1)[0]
    assert "within a sample" in piped(trained, bytes(3), status=1)[0]
    assert "leave out -i and -o" in svc("vc", "--pipe", "-i", 1, status=2)
    assert "are for --pipe" in svc("vc", "--channels", 2, status=2)


@pytest.mark.parametrize(
    "seconds, late, advice",
    [
        ([0.05] * 10, 0, ""),
        ([0.05] * 5 + [0.2] + [0.05] * 4, 3, "try buffer_seconds=0.25"),
        ([0.12] * 10, 10, "cannot keep up: a block of 88 ms takes 120 ms, and at times 120. Try block_seconds=0.25"),
    ],
)
def test_late_blocks_are_counted_and_explained_once(trained, monkeypatch, seconds, late, advice):
    stream, said = api.load_voice(trained).stream(speaker=0), []
    live = session.LiveSession(stream, 0.088, said.append)
    live.push(np.zeros(1536))
    clock = iter([each for taken in seconds for each in (0, taken)])
    monkeypatch.setattr(session, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    for _ in seconds:
        live.push(np.zeros(1408))
    assert live.summary().startswith(f"{late} of 10 blocks were late")
    assert len(said) == bool(advice) and advice in "".join(said)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_sound_comes_out_before_the_input_ends_and_ctrl_c_exits_cleanly(trained):
    command = [sys.executable, "-m", "svc", "vc", "-m", str(trained), "-s", "0"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        process.stdin.write((NOTE[:8000] * 2**15).astype("<i2").tobytes())
        process.stdin.flush()
        assert np.frombuffer(process.stdout.read(8000), "<i2").any()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        said = process.stderr.read().decode()
    assert "blocks were late" in said and "Traceback" not in said


class SoundCard:
    """As much of sounddevice as svc uses. It waits for each period to be converted, so nothing is late."""

    class PortAudioError(Exception):
        pass

    def __init__(self):
        self.played, self.converted = [], threading.Semaphore(0)

    def query_devices(self, device=None, kind=None):
        if device not in (None, 0):
            raise ValueError(f"No {kind} device matching {device!r}")
        found = {
            "name": "Card",
            "index": 0,
            "default_samplerate": 16000.0,
            "max_input_channels": 2,
            "max_output_channels": 8,
        }
        return found if kind else ["0 Card"]

    @contextmanager
    def Stream(self, rate, period, devices, channels, dtype, latency, callback):
        if rate != 16000:
            raise self.PortAudioError("Invalid sample rate")

        def play():
            hiss = np.random.normal(0, 1e-4, len(NOTE))  # the microphone is on the second input
            for given in np.float32([hiss, NOTE]).T.reshape(-1, period, channels[0]):
                self.played.append(np.empty((period, channels[1]), dtype))
                callback(given, self.played[-1], period, None, None)
                self.converted.acquire(timeout=60)
                time.sleep(0.001)
            _thread.interrupt_main()
            callback(given, self.played[-1].copy(), period, None, None)

        threading.Thread(target=play, daemon=True).start()
        yield SimpleNamespace(latency=(0.02, 0.03))


@pytest.fixture
def card(monkeypatch, request):
    card, push, before = SoundCard(), session.LiveSession.push, signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    monkeypatch.setitem(sys.modules, "sounddevice", card)
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr("svc.inference.live.pacing.rehearse", lambda _: 0.01)
    monkeypatch.setattr(session.LiveSession, "push", lambda *given: (push(*given), card.converted.release())[0])
    return card


def test_the_speakers_play_the_stream_after_the_stated_delay(trained, card):
    said = svc("vc", "-m", trained, "-s", 0, "-i", 0, "--precision", 32)
    assert "from Card to Card, at 16000 Hz" in said and "Latency: 332 ms" in said and "60 for the devices" in said
    played, delay = np.concatenate(card.played), (272 + 10) * 16
    assert played.shape == (16000, 2) and not played[:delay].any()
    assert np.abs(played[delay:] - streamed(trained, NOTE)[:-delay, None]).max() < 1e-4


@pytest.mark.parametrize("cores, threads", [(1, 1), (2, 1), (8, 2)])
def test_the_devices_are_left_a_core(trained, card, two_threads, monkeypatch, cores, threads):
    seen = []
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(cores), raising=False)
    monkeypatch.setattr(session.LiveSession, "_convert_queue", lambda *_: seen.append(torch.get_num_threads()))
    monkeypatch.setattr(card, "Stream", lambda *_, **__: nullcontext(SimpleNamespace(latency=(0, 0))))
    svc("vc", "-m", trained, "-s", 0)
    assert seen == [threads] and torch.get_num_threads() == 2


def test_devices_that_cannot_be_used(trained, card, monkeypatch):
    assert "0 Card" in svc("vc", "--list-devices")
    assert "-o usb: No output device matching 'usb'. See `svc vc --list-devices`" in svc("vc", "-o", "usb", status=1)
    assert "at 8000 Hz: Invalid sample rate" in svc("vc", "-m", trained, "-s", 0, "--rate", 8000, status=1)
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    assert "sounddevice>=" in svc("vc", status=1)


def test_catching_up_drops_what_was_waiting_and_converts_the_rest(trained, monkeypatch):
    clock = iter(np.arange(1000) * 0.11)  # so that four readings fall in the first half second
    monkeypatch.setattr(session, "time", SimpleNamespace(monotonic=lambda: next(clock), perf_counter=lambda: 0))
    found = np.frombuffer(piped(trained, NOTE.tobytes(), "--format", "f32le", "--catch-up")[0], "<f4")
    wanted = streamed(trained, NOTE[4 * 704 :])  # a reading is half a block
    assert len(found) == len(wanted) and decibels(found - wanted + 1e-9) < decibels(wanted) - 50


def test_a_recorders_lag_does_not_grow_after_a_stall(trained, monkeypatch):
    """The third block takes 0.4 s, so about as much of what piled up behind it becomes silence."""
    monkeypatch.setattr(session, "_CATCHING_UP_SECONDS", 0)
    results = []
    for catch_up in ([], ["--catch-up"]):
        clock = iter([0, 0, 0, 0, 0, 0.4, *[0] * 999])
        monkeypatch.setattr(session, "time", SimpleNamespace(monotonic=lambda: 0, perf_counter=clock.__next__))
        monkeypatch.setattr(session.LiveSession, "push", timed_when_it_converts)
        results.append(np.frombuffer(piped(trained, NOTE.tobytes(), "--format", "f32le", *catch_up)[0], "<f4"))
    assert [len(each) for each in results] == [len(NOTE)] * 2
    silent = [np.count_nonzero(each == 0) / 16000 for each in results]
    assert silent[0] < 0.01 and 0.2 < silent[1] < 0.4


def timed_when_it_converts(live, samples):
    if len(output := live.stream.push(samples)):
        live._record(-session.time.perf_counter() + session.time.perf_counter())
    return output


@pytest.mark.parametrize(
    "fixed, share, options, block, buffer",
    [(0.01, 0, [], 88, 88), (0.1, 0.05, [], 192, 219), (0.1, 0.1, ["-b", 0.05], 48, 210), (0, 1.2, [], None, None)],
)
def test_blocks_are_as_short_as_the_machine_can_hold(trained, card, monkeypatch, fixed, share, options, block, buffer):
    monkeypatch.setattr("svc.inference.live.pacing.rehearse", lambda stream: fixed + share * stream.block_seconds)
    monkeypatch.setattr(session.LiveSession, "_convert_queue", lambda *_: None)
    monkeypatch.setattr(card, "Stream", lambda *_, **__: nullcontext(SimpleNamespace(latency=(0, 0))))
    said = svc("vc", "-m", trained, "-s", 0, *options, status=0 if block else 1)
    assert f"({block} for a block, 96 for look-ahead, {buffer} for computing" in said if block else "too slow" in said


def test_a_silent_channel_of_a_pipe_does_not_halve_the_level(trained):
    data = np.float32([0 * NOTE, NOTE]).T.tobytes()
    found = np.frombuffer(piped(trained, data, "--format", "f32le", "--channels", 2)[0], "<f4")[::2]
    assert np.abs(found - streamed(trained, NOTE)).max() < 1e-4


def test_catching_up_with_all_of_the_input_is_an_error(trained):
    assert "dropped all" in piped(trained, NOTE[:100].tobytes(), "--format", "f32le", "--catch-up", status=1)[0]
    with open("sound.raw", "w+b") as file:
        done = subprocess.run(
            [sys.executable, "-m", "svc", "vc", "--pipe", "--catch-up"], stdin=file, capture_output=True
        )
    assert done.returncode == 2 and b"of a file" in done.stderr


def test_a_session_is_cancelled_without_a_signal(trained):
    live, cancel = session.LiveSession(api.load_voice(trained).stream(speaker=0)), threading.Event()
    source, sink = io.BytesIO(NOTE.tobytes()), SimpleNamespace(write=lambda _: cancel.set(), flush=lambda: None)
    with pytest.raises(Cancelled):
        live.run_pipe(source, sink, "f32le", cancel=cancel)
    assert live.blocks == 1
