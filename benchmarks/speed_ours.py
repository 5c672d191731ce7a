"""Our half of speed.py, a process for each task: TASK RUNS [ARGUMENT]."""

import json
import math
import re
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from common import median_seconds, time_steps
from random_work import synthesis, training
from speed_peers import FRAMES, ITEMS, NETWORK_FRAMES
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from svc.cli import main as command_line
from svc.config import load_config
from svc.data.batches import BatchSampler
from svc.importers.opening import open_model
from svc.inference.optimise import optimise_for_inference
from svc.inference.speak import Synthesiser
from svc.models.build import build_mel
from svc.utils import devices, memory

CPU = torch.device("cpu")


def convolution_gradients(output, given, weight, *rest, **_):
    """Each gradient takes the forward pass's work. torch's own formula overlooks groups."""
    is_transposed, wanted = rest[4], rest[7]
    places = given if is_transposed else output
    return 2 * sum(wanted[:2]) * math.prod(weight) * math.prod(places) // places[1]


def gigaflops(work):
    torch.set_num_threads(1)  # the counter sees no other
    formulas = {torch.ops.aten.convolution_backward: convolution_gradients}
    with FlopCounterMode(display=False, custom_mapping=formulas) as counter:
        work()
    return counter.get_total_flops() / 1e9


def limit(runs, precision):
    """The machine's best: a convolution of 128 channels with a kernel of 7."""
    x, weight = (torch.randn(n, 1, size, 128).permute(0, 3, 1, 2) for n, size in ((1, 8000), (128, 7)))
    with devices.autocast(precision, CPU):
        seconds = median_seconds(lambda: F.conv2d(x, weight, padding=(0, 3)), 50 * runs)
    return {"seconds": seconds, "gigaflops": 2 * 128 * 128 * 7 * 8000 / 1e9}


def network(runs, precision):
    voice = open_model(Path("full/G_1.pth")).voice()
    work = synthesis(optimise_for_inference(voice.generator, CPU, precision), voice.info.config, NETWORK_FRAMES)
    return {"seconds": median_seconds(work, runs), "gigaflops": gigaflops(work)}


def step(runs, precision):
    module, batch = training(load_config("sing-44k", [f"train.batch_size={ITEMS}"]), FRAMES, precision)
    seconds = time_steps(module, iter([batch] * (runs + 1)))
    return {"seconds": seconds, "gigaflops": gigaflops(lambda: module.training_step(batch, 0))}


def default_step(runs, precision):
    """With the discriminators, as when fine-tuning the base model."""
    config = load_config("sing-fast", ["train.adversarial_start=0"])
    module, batch = training(config, config.train.window_frames, precision, width=512)
    module.state.fine_tuning = True
    seconds = time_steps(module, iter([batch] * (runs + 3)), 3)
    with torch.profiler.profile() as profile:
        module.training_step(batch, 0)
    own = {event.key: event.self_cpu_time_total for event in profile.key_averages()}
    shares = {
        f"share_in_{name}": sum(time for key, time in own.items() if re.search(pattern, key)) / sum(own.values())
        for name, pattern in {"products": "mm$", "convolutions": "conv"}.items()
    }
    return {"seconds": seconds, "gigaflops": gigaflops(lambda: module.training_step(batch, 0)), **shares}


def speak(runs, precision, voice_file, page):
    synthesiser = Synthesiser(open_model(Path(voice_file)).voice(), CPU, precision)
    text, lengths = Path(page).read_text("utf-8"), []

    def work():
        lengths.append(sum(map(len, synthesiser.speak(synthesiser.read(text), seed=len(lengths), pause_seconds=0))))

    seconds, rate = median_seconds(work, runs), synthesiser.config.audio.sample_rate
    return {"seconds": seconds, "gigaflops": gigaflops(work), "audio": sum(lengths) / len(lengths) / rate}


def mel(runs, transform):
    """Forward and backward, on 12 x 64 frames."""
    ours, window = build_mel(load_config("sing-fast").audio), torch.hann_window(2048)
    waveform = torch.randn(12, 64 * 512, requires_grad=True)

    def theirs(x):
        spectrum = torch.stft(
            F.pad(x, (768, 768), "reflect"), 2048, 512, window=window, center=False, return_complex=True
        )
        return (ours.filters @ (torch.view_as_real(spectrum).square().sum(3) + 1e-6).sqrt()).clamp(min=1e-5).log()

    torch.testing.assert_close(ours(waveform), theirs(waveform), atol=1e-4, rtol=0)
    chosen = {"svc": ours, "torch.stft": theirs}[transform]
    return {"seconds": median_seconds(lambda: chosen(waveform).sum().backward(), 50 * runs)}


def loading(runs, data, *options):
    """The share of `svc train`'s steps that is spent on reading batches, while the discriminators rest."""
    batches, starts, ends = BatchSampler.batches, [], []

    def timed(*arguments, **named):
        source = batches(*arguments, **named)
        while True:
            starts.append(time.perf_counter())
            batch = next(source)
            ends.append(time.perf_counter())
            yield batch

    with mock.patch.object(BatchSampler, "batches", timed), tempfile.TemporaryDirectory() as run:
        settings = ["--max-steps", str(10 + runs), "--set", "train.adversarial_start=0.99", "--accelerator", "cpu"]
        command_line(["train", data, "-m", run, *settings, *options], standalone_mode=False)
    seconds, reading = np.median(np.diff(starts)[10:]), np.median(np.subtract(ends, starts)[10:])
    return {"seconds": seconds, "share_of_step": reading / seconds}


if __name__ == "__main__":
    with memory.owning_the_process():
        memory.keep_freed_memory()
    torch.manual_seed(0)
    task = {each.__name__: each for each in (limit, network, step, default_step, speak, mel, loading)}[sys.argv[1]]
    print(json.dumps(task(int(sys.argv[2]), *sys.argv[3:])))
