"""Times svc's networks on random input, and counts their arithmetic. Each function expects a process of its own."""

import math

import torch
from torch.nn import functional as F

from support.processes import median_seconds
from support.random_work import synthesis, training, voice_info
from support.steps import FRAMES, ITEMS, SYNTHESIS_FRAMES, time_steps
from svc.config import load_config
from svc.inference.optimise import optimise_for_inference
from svc.utils import devices, memory

CPU = torch.device("cpu")


def _as_the_command_does():
    with memory.owning_the_process():
        memory.keep_freed_memory()
    torch.manual_seed(0)


def _convolution_gradients(output, given, weight, *rest, **_):
    """Each gradient takes the forward pass's work. torch's own formula overlooks groups."""
    is_transposed, wanted = rest[4], rest[7]
    places = given if is_transposed else output
    return 2 * sum(wanted[:2]) * math.prod(weight) * math.prod(places) // places[1]


def _gigaflops(work):
    from torch.utils.flop_counter import FlopCounterMode  # from torch 2.1

    torch.set_num_threads(1)  # the counter sees no other
    formulas = {torch.ops.aten.convolution_backward: _convolution_gradients}
    with FlopCounterMode(display=False, custom_mapping=formulas) as counter:
        work()
    return counter.get_total_flops() / 1e9


def precisions():
    return list(dict.fromkeys(["32", devices.choose_precision("auto", CPU)]))


def limit(runs, precision):
    _as_the_command_does()
    x, weight = (torch.randn(n, 1, size, 128).permute(0, 3, 1, 2) for n, size in ((1, 8000), (128, 7)))
    with devices.autocast(precision, CPU):
        seconds = median_seconds(lambda: F.conv2d(x, weight, padding=(0, 3)), 50 * runs)
    return {"seconds": seconds, "gigaflops": 2 * 128 * 128 * 7 * 8000 / 1e9}


def full_synthesis(runs, precision):
    _as_the_command_does()
    config = load_config("sing-44k")
    work = synthesis(optimise_for_inference(voice_info(config).build(), CPU, precision), config, SYNTHESIS_FRAMES)
    return {"seconds": median_seconds(work, runs), "gigaflops": _gigaflops(work)}


def full_step(runs, precision):
    _as_the_command_does()
    module, batch = training(load_config("sing-44k", [f"train.batch_size={ITEMS}"]), FRAMES, precision)
    seconds = time_steps(module, iter([batch] * (runs + 1)))
    return {"seconds": seconds, "gigaflops": _gigaflops(lambda: module.training_step(batch, 0))}


def default_step(runs, precision):
    _as_the_command_does()
    config = load_config("sing-fast", ["train.adversarial_start=0"])
    module, batch = training(config, config.train.window_frames, precision, width=512)
    module.state.fine_tuning = True
    seconds = time_steps(module, iter([batch] * (10 * runs + 3)), 3)
    return {"seconds": seconds, "gigaflops": _gigaflops(lambda: module.training_step(batch, 0))}
