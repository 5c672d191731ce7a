"""Times svc's networks on a GPU, on random input."""

import itertools

import torch

from support import processes, random_work
from support.steps import GPU_WARM_UP, time_steps
from support.tasks import Skip
from svc.config import load_config
from svc.inference.optimise import optimise_for_inference
from svc.models.compiling import compile_blocks
from svc.utils import devices


class Bench:
    """What the tasks share: the device, and which presets to time on it."""

    def __init__(self, device_type, presets, runs, fork):
        self.presets, self.runs, self.fork = presets, runs, fork
        self.on_gpu = device_type == "cuda"

    @property
    def device(self):
        if self.on_gpu and not torch.cuda.is_available():
            raise Skip("torch finds no CUDA device.")
        return torch.device("cuda" if self.on_gpu else "cpu")

    @property
    def name(self):
        return torch.cuda.get_device_name(self.device) if self.on_gpu else "the CPU"

    def rows(self, work, presets=None, **options):
        """Time `work` for each preset, in each precision that the device has."""
        precisions = ["32", devices.choose_precision("auto", self.device), *["16-mixed"] * self.on_gpu]
        for preset, precision in itertools.product(presets or self.presets, dict.fromkeys(precisions)):
            torch.manual_seed(0)
            if self.on_gpu:
                torch.cuda.reset_peak_memory_stats()
            seconds = work(self, preset, precision, **options)
            memory = {"Peak memory": f"{torch.cuda.max_memory_allocated() / 1e9:.2f} GB"} if self.on_gpu else {}
            yield {"Preset": f"`{preset}`", "Precision": f"`{precision}`", **_time_cell(seconds), **memory}


def _time_cell(seconds):
    return {"Time": f"{1000 * seconds:,.1f} ms"}


def _step_seconds(bench, preset, precision, settings=()):
    config = load_config(preset, ["train.adversarial_start=0", *settings])
    module, batch = random_work.training(config, config.train.window_frames, precision, bench.device.type)
    if config.train.compile:
        compile_blocks(module.objective.generator, training=True, lengths_vary=False)
    batches = iter([batch] * (GPU_WARM_UP + bench.runs))
    with devices.cuda_tuning(tf32=True, autotune=True):
        return time_steps(module, batches, GPU_WARM_UP, accelerator=bench.device.type)


def _synthesis_seconds(bench, preset, precision, compile=False):
    config = load_config(preset)
    generator = optimise_for_inference(random_work.voice_info(config).build(), bench.device, precision, compile)
    work = random_work.synthesis(generator, config, round(10 * config.audio.frame_rate), bench.device)
    return processes.median_seconds(work, bench.runs)


def step(bench):
    """Time a training step in each precision, and again as a CUDA graph."""
    yield f"A step with the discriminators, on {bench.name}:", list(bench.rows(_step_seconds))
    if bench.on_gpu:
        yield "With `train.cuda_graph`:", list(bench.rows(_step_seconds, settings=["train.cuda_graph=true"]))


def synthesis(bench):
    """Time the networks making 10 s of audio, in each precision."""
    yield f"10 s of audio, on {bench.name}:", list(bench.rows(_synthesis_seconds))


def compiled(bench):
    """Time both again with `--compile`, which takes minutes to start for each row."""
    yield f"A compiled step, on {bench.name}:", list(bench.rows(_step_seconds, settings=["train.compile=true"]))
    yield "10 s of audio, compiled:", list(bench.rows(_synthesis_seconds, compile=True))


def fork_step(bench):
    """Time so-vits-svc-fork's training step beside `sing-44k`'s."""
    python, items = processes.peer(bench.fork, "--fork"), load_config("sing-44k").train.batch_size
    theirs = processes.call(python, "fork_process.step", bench.runs, items, bench.device.type)
    rows = [{"Preset": "so-vits-svc-fork", "Precision": "`32`", **_time_cell(theirs["seconds"])}]
    yield f"A step of {items} examples, on {bench.name}:", [*rows, *bench.rows(_step_seconds, ["sing-44k"])]
