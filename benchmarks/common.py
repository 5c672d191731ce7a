"""Where the benchmarks find their recordings and their judge, and how they time. Peers import it too."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path


def reference_folder() -> Path:
    folder = Path(os.environ.get("SVC_TEST_DATA", Path(__file__).resolve().parents[2] / "shared")).resolve()
    if not (folder / "data").is_dir():
        print(f"Skipped: {folder} has no data/. Set SVC_TEST_DATA to the reference recordings (docs/quality.md).")
        sys.exit(0)
    return folder


def data_folder() -> Path:
    return reference_folder() / "data"


def median_seconds(work, runs):
    """After one run that is not counted."""
    times = []
    for _ in range(runs + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def time_steps(module, batches, warm_up=1, **options):
    """The median seconds of a step under Lightning's trainer, the fetching of its batch included."""
    import lightning as L
    import torch

    ends = []

    class Clock(L.Callback):
        def on_train_batch_end(self, *_):
            if module.device.type == "cuda":
                torch.cuda.synchronize()
            ends.append(time.perf_counter())

    quiet = dict.fromkeys(("enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
    options = {"accelerator": "cpu", "logger": False, **quiet, **options}
    L.Trainer(devices=1, max_epochs=1, limit_val_batches=0, callbacks=[Clock()], **options).fit(module, batches)
    return statistics.median(b - a for a, b in zip(ends[warm_up - 1 :], ends[warm_up:]))


def whole_process(command, **options):
    """Its seconds and its peak resident gigabytes, on Linux."""
    start = time.monotonic()
    process = subprocess.Popen(list(map(str, command)), stdout=sys.stderr, **options)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {' '.join(map(str, command))}")
    return time.monotonic() - start, usage.ru_maxrss * 1024 / 1e9
