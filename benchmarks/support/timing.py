"""Times svc's commands and its documented functions."""

import itertools
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, nullcontext
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import soundfile

import svc
from support import processes, recordings
from support.recordings import RATE
from support.speaking import READERS, require_speech

ON_CPU = "--accelerator", "cpu"
USUAL_SPINNING = {"GOMP_SPINCOUNT": "300000", "OPENBLAS_THREAD_TIMEOUT": "28"}


class Timings:
    """What the timed tasks share: a temporary folder, and inputs that are made when they are first needed."""

    def __init__(self, runs, fork=None, piper=None, rvc=None, rvc_checkout=None):
        self.runs, self.fork, self.piper = runs, fork, piper
        self.rvc, self.rvc_checkout = rvc, rvc_checkout

    def __enter__(self):
        self._temporary = tempfile.TemporaryDirectory()
        self.folder = Path(self._temporary.name)
        return self

    def __exit__(self, *_):
        self._temporary.cleanup()

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder))

    def command(self, *arguments, **variables):
        """Measure a whole svc command, with nothing prepared."""
        cache = str(self.new_folder())
        return processes.timed(*processes.SVC, *arguments, cwd=self.folder, SVC_CACHE_DIR=cache, **variables)

    def train(self, data, *options, **variables):
        run = self.new_folder() / "run"
        return run, self.command("train", data, "-m", run, *ON_CPU, *options, **variables)

    def infer(self, model, *options, source=None, **variables):
        output = self.new_folder() / "result.wav"
        return self.command("infer", source or self.song, "-m", model, "-o", output, "-d", "cpu", *options, **variables)

    def speech(self, seconds):
        return recordings.copied(recordings.split("kathleen", seconds).training, self.new_folder() / "kathleen")

    @cached_property
    def song(self):
        soundfile.write(self.folder / "song.wav", recordings.minute_of_singing(), RATE)
        return self.folder / "song.wav"

    @cached_property
    def default_run(self):
        """Make a default voice in two steps, which is as fast as a finished one. This also does any download."""
        return self.train(self.speech(10), "--max-steps", 2)[0]

    def default_voice(self):
        return svc.load_voice(self.default_run, device="cpu")


def cost_cells(figures):
    memory = {"Peak memory": f"{figures['gigabytes']:.2f} GB"} if "gigabytes" in figures else {}
    return {
        "Time": f"{figures['seconds']:.2f} s" if figures["seconds"] < 20 else f"{figures['seconds']:.0f} s",
        **memory,
    }


def voice(timings):
    """From a minute of speech to a voice, and to a first converted song."""
    timings.default_voice()  # so that no download is timed
    run, training = timings.train(timings.speech(60))
    converting = timings.infer(run)
    rows = [
        {"Command": f"`svc train` on a minute of speech, {svc.info(run).steps} steps", **cost_cells(training)},
        {"Command": "`svc infer` on a minute of singing", **cost_cells(converting)},
        {"Command": "Both", **cost_cells({"seconds": training["seconds"] + converting["seconds"]})},
    ]
    yield "Whole commands, once, with nothing prepared:", rows


def clip(timings):
    """From ten seconds of speech, given as `-m`, to a first converted song."""
    timings.default_voice()  # so that no download is timed
    model, short = recordings.write_clip(timings.folder / "me.wav", "kathleen"), timings.folder / "short.wav"
    soundfile.write(short, recordings.minute_of_singing()[: 10 * RATE], RATE)
    sources = {"A minute of singing": timings.song, "Ten seconds": short}
    rows = [{"Converted": name, **cost_cells(timings.infer(model, source=each))} for name, each in sources.items()]
    yield "Whole commands, once, with nothing prepared:", rows


def large_voices(timings):
    """Train on 13 minutes of speech: a default voice, and `-c tts` with no transcript (30 minutes)."""
    require_speech()
    talk, rows = recordings.write_talk(timings.folder / "kathleen.flac"), []
    for name, data, options in (("", timings.speech(np.inf), []), (" -c tts", talk, ["-c", "tts"])):
        run, figures = timings.train(data, *options)
        rows.append({"Command": f"`svc train{name}`, {svc.info(run).steps:,} steps", **cost_cells(figures)})
    yield "Whole commands, once, with nothing prepared. A first `-c tts` includes its downloads:", rows


def convert(timings):
    """Convert a minute of singing with a default voice."""
    whole = processes.in_turns({"infer": partial(timings.infer, timings.default_run)}, timings.runs)["infer"]
    work = partial(timings.default_voice().convert, recordings.read(timings.song), RATE)
    loaded = {"seconds": processes.median_seconds(work, timings.runs)}
    ways = {"`svc infer`, the whole command": whole, "`convert`, with the voice loaded": loaded}
    yield "A minute of singing:", [{"Work": name, **cost_cells(figures)} for name, figures in ways.items()]


def speaking_time(voice, runs):
    lengths, page = [], recordings.page()
    seconds = processes.median_seconds(lambda: lengths.append(len(voice.speak(page, sentence_pause=0).samples)), runs)
    return {"seconds": seconds, "audio": np.mean(lengths) / voice.sample_rate}


def speak(timings):
    """Speak a page with a Piper voice, and with a default voice through that reader."""
    require_speech()
    voices = {f"`{READERS[0]}`": svc.load_voice(READERS[0], device="cpu"), "A default voice": timings.default_voice()}
    rows = []
    for name, each in voices.items():
        figures = speaking_time(each, timings.runs)
        rows.append({"Voice": name, **cost_cells(figures), "Audio": f"{figures['audio']:.0f} s"})
    yield "300 words, with the voice loaded:", rows


def _spread(seconds):
    figures = np.percentile(seconds, [50, 99, 100])
    return {name: f"{1000 * each:.1f} ms" for name, each in zip(("Median", "99th percentile", "Worst"), figures)}


def _talk(seconds):
    return np.resize(recordings.joined(recordings.clips(recordings.data("sources"))), round(seconds * RATE))


def live(timings):
    """Compute the blocks of a live stream, one after another."""
    stream, times = timings.default_voice().stream(RATE), []
    getattr(stream, "compile", list)()  # which an earlier release lacks
    block, speech = round(stream.block_seconds * RATE), _talk(21)
    for first in range(0, len(speech) - block, block):
        start = time.perf_counter()
        stream.push(speech[first : first + block])
        if first > RATE:
            times.append(time.perf_counter() - start)
    lengths = {"Block": stream.block_seconds, "Latency": stream.delay_seconds + stream.buffer_seconds}
    row = {**{name: f"{1000 * seconds:.0f} ms" for name, seconds in lengths.items()}, **_spread(times)}
    yield "The time to compute a block of a default voice, over 20 s of speech after the first second:", [row]


@contextmanager
def _busy_process():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def latency(timings):
    """Feed `svc vc` through a pipe in real time, beside a busy process, and time each block's way (5 minutes)."""
    speech, piece = (_talk(300) * 32767).astype("<i2"), 256
    command = [*processes.SVC, "vc", "--pipe", "-m", timings.default_run, "-d", "cpu", "--rate", str(RATE)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with _busy_process(), subprocess.Popen(command, bufsize=0, **pipes) as vc:
        if not (stated := next((line.decode() for line in vc.stderr if line.startswith(b"Latency")), "")):
            raise RuntimeError("svc vc did not start")
        start, got, delays = time.monotonic(), 0, []

        def feed():
            for first in range(0, len(speech), piece):
                time.sleep(max(0, start + (first + piece) / RATE - time.monotonic()))
                vc.stdin.write(speech[first : first + piece].tobytes())
            vc.stdin.close()

        threading.Thread(target=feed, daemon=True).start()
        while made := vc.stdout.read(1 << 16):
            if (now := time.monotonic() - start) < len(speech) / RATE:  # not what is flushed at the end
                delays.append(now - got / RATE)
            got += len(made) / 2
        said = " ".join((stated + vc.stderr.read().decode()).split())
    if got != len(speech):
        raise RuntimeError(f"svc vc gave {got:.0f} of {len(speech)} samples. {said}")
    yield f"The delay from input to output, over five minutes. svc said: {said}", [_spread(delays)]


def busy(timings):
    """Train, convert and prepare beside one busy process (20 minutes)."""
    minute, minutes, run = timings.speech(60), timings.speech(300), timings.default_run
    commands = {
        "`svc train`, 100 steps": lambda **variables: timings.train(minute, "--max-steps", 100, **variables)[1],
        "`svc infer`, a minute of singing": partial(timings.infer, run),
        "`svc prepare`, five minutes": partial(timings.command, "prepare", minutes),
    }
    ways = {
        "Alone": (False, {}),
        "Alone, with the usual spinning": (False, USUAL_SPINNING),
        "Beside a busy process": (True, {}),
        "Beside it, with the usual spinning": (True, USUAL_SPINNING),
    }

    def measured(command, is_busy, variables):
        with _busy_process() if is_busy else nullcontext():
            return command(**variables)

    rows = []
    for name, command in commands.items():
        times = processes.in_turns({key: partial(measured, command, *way) for key, way in ways.items()}, timings.runs)
        alone = times.pop("Alone")["seconds"]
        ratios = {way: f"{figures['seconds'] / alone:.2f}" for way, figures in times.items()}
        rows.append({"Command": name, "Alone": f"{alone:.1f} s", **ratios})
    yield "Whole commands, and how many times as long they take:", rows


def _write_long(path, minutes, first_round=0):
    """Join pjs's songs, each round at another speed so that no clip is a copy."""
    songs, left = recordings.clips(recordings.data("singing/pjs")), round(60 * minutes * RATE)
    with soundfile.SoundFile(path, "w", RATE, 1) as file:
        for song in (recordings.read(x, RATE + 50 * n) for n in itertools.count(first_round) for x in songs):
            file.write(song[:left])
            if (left := left - len(song)) <= 0:
                return path


def long(timings):
    """Prepare three hours of recordings, and convert an hour (30 minutes, 6 GB of disk)."""
    data, work = timings.new_folder(), {}
    for number in range(3):
        _write_long(data / f"{number}.wav", 60, 10 * number)
    run, work["Preparing three one-hour recordings, and training for 2 minutes"] = timings.train(
        data, "--max-minutes", 2
    )
    for minutes in (6, 60):
        work[f"Converting {minutes} minutes"] = timings.infer(run, source=_write_long(data / "in.wav", minutes))
    yield "Whole commands, once:", [{"Work": name, **cost_cells(figures)} for name, figures in work.items()]


def networks(timings, function, *arguments):
    """Call a function of networks.py in a process of its own, since it tunes the allocator as the command does."""
    return processes.call(sys.executable, f"networks.{function}", *arguments, cwd=timings.folder)


def arithmetic(timings):
    """Count the networks' arithmetic, and compare its rate with the machine's best."""
    works = {
        "The limit: a convolution of 128 channels, with a kernel of 7": "limit",
        "A default voice's fine-tuning step, with the discriminators": "default_step",
        "`sing-44k`'s step, 4 x 400 frames": "full_step",
        "`sing-44k` making 10 s of audio": "full_synthesis",
    }
    rows = []
    for precision in networks(timings, "precisions"):
        results = {name: networks(timings, work, timings.runs, precision) for name, work in works.items()}
        rates = [figures["gigaflops"] / figures["seconds"] for figures in results.values()]
        for (name, figures), rate in zip(results.items(), rates):
            cells = {"Time": f"{1000 * figures['seconds']:,.1f} ms", "GFLOP": f"{figures['gigaflops']:,.1f}"}
            shares = {"GFLOP/s": f"{rate:.0f}", "Share of the limit": f"{rate / rates[0]:.0%}"}
            rows.append({"Work": name, "Precision": f"`{precision}`", **cells, **shares})
    yield "Weights and input are random. Only the arithmetic that svc really does is counted:", rows
