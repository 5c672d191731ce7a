"""The processes of one training, and what they tell each other.

Numbers that steer the training go between the hosts over gloo, so they never wait for a GPU. Gradients on GPUs go
over NCCL.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence, TypeVar

import torch
from torch import Tensor
from torch import distributed as dist

from svc.errors import UserError
from svc.training.parallel.rank import Rank
from svc.utils.python_process import python_command

T = TypeVar("T")

_PATIENCE = timedelta(minutes=15)  # for a process that is silent without having ended
_WHILE_PREPARING = timedelta(days=7)
_SECONDS_TO_END = 30
# A terminal's Ctrl-C reaches every process. Until training begins, the first process alone acts on it.
_WORKER = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); from svc.cli import main; main(['train'])"
_LOOPBACK = {"linux": "lo", "darwin": "lo0"}


class LostContact(UserError):
    """Another process has ended or has stopped answering."""


class ProcessGroup:
    """One process on its own. With more, all must make the same calls in the same order."""

    place = Rank(0, 0, 1, 1, "")

    @property
    def leads(self) -> bool:
        return self.place.rank == 0

    def greatest(self, *numbers: float) -> list[float]:
        """Each number's maximum over the processes."""
        return list(numbers)

    def leaders(self, flag: bool) -> bool:
        return bool(self.greatest(flag and self.leads)[0])

    def averaging(self, tensors: Sequence[Tensor]) -> Callable[[], Sequence[Tensor]]:
        """Start averaging over the processes. Work may go on meanwhile; call the result for the means."""
        return lambda: tensors


class DistributedGroup(ProcessGroup):
    def __init__(self, place: Rank) -> None:
        self.place, self.awaits_job = place, True
        self._patient: Any = dist.new_group(timeout=_WHILE_PREPARING)
        self._devices: Any = None

    def use(self, device: torch.device) -> None:
        if device.type == "cuda" and self._devices is None:
            torch.cuda.set_device(device)
            with _in_contact():
                self._devices = dist.new_group(timeout=_PATIENCE, backend="nccl" if dist.is_nccl_available() else None)

    def greatest(self, *numbers: float) -> list[float]:
        values = torch.tensor(numbers, dtype=torch.float64)
        with _in_contact():
            dist.all_reduce(values, dist.ReduceOp.MAX)
        return values.tolist()

    def averaging(self, tensors: Sequence[Tensor]) -> Callable[[], Sequence[Tensor]]:
        flat = torch.cat([tensor.flatten().float() for tensor in tensors]).div_(self.place.size)
        with _in_contact():
            work = dist.all_reduce(flat, group=self._devices, async_op=True)

        def means() -> Sequence[Tensor]:
            with _in_contact():
                work.wait()
            pieces = flat.split([tensor.numel() for tensor in tensors])
            return [piece.view_as(tensor) for piece, tensor in zip(pieces, tensors)]

        return means

    def announce(self, value: Any = None) -> Any:
        """The leader's value, however long it takes to come."""
        holder = [value]
        with _in_contact():
            _interruptibly(lambda: dist.broadcast_object_list(holder, group=self._patient, device=torch.device("cpu")))
        return holder[0]

    def collect(self, value: T) -> list[T]:
        """Every process's value."""
        values = [value] * self.place.size
        with _in_contact():
            dist.all_gather_object(values, value)
        return values


@contextmanager
def _in_contact() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "out of memory" in str(error):
            raise
        raise LostContact(
            "Training stopped: another of its processes has ended, or does not answer. See that one's output for the "
            "cause. Checkpoints are unharmed, and the same command resumes."
        ) from None


@contextmanager
def on_this_machine(devices: int) -> Iterator[DistributedGroup]:
    """Lead `devices` processes, which nothing outside the machine can reach."""
    with ExitStack() as held:
        meeting = Path(held.enter_context(tempfile.TemporaryDirectory()), "meeting")
        if sys.platform in _LOOPBACK and "GLOO_SOCKET_IFNAME" not in os.environ:
            os.environ["GLOO_SOCKET_IFNAME"] = _LOOPBACK[sys.platform]
            held.callback(os.environ.pop, "GLOO_SOCKET_IFNAME")
        yield held.enter_context(joined(Rank(0, 0, devices, 1, f"file://{meeting}", starts_others=True)))


@contextmanager
def joined(place: Rank) -> Iterator[DistributedGroup]:
    """Meet the other processes. A leader that leaves without giving them a job sends them home."""

    def meet() -> DistributedGroup:
        dist.init_process_group("gloo", place.address, _PATIENCE, place.size, place.rank)
        return DistributedGroup(place)

    with ExitStack() as held:
        started = []
        if place.starts_others:
            held.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(max(1, torch.get_num_threads() // place.devices))
            started = [held.enter_context(_started(place, local)) for local in range(1, place.devices)]
        try:
            team = _interruptibly(meet, started)
        except (RuntimeError, OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0][:200]
            raise UserError(
                f"The {place.size} processes could not meet at {place.address} ({cause}). "
                "Check that all were started, and that the port is free and open between the machines."
            ) from None
        try:
            yield team
        except BaseException:
            for process in started:  # before they notice, and blame the connection
                process.kill()
            raise
        finally:
            if team.leads and team.awaits_job:
                with suppress(LostContact):
                    team.announce(None)
            if team._devices is None or sys.exc_info()[0] is None:  # NCCL would wait for a process that is gone
                dist.destroy_process_group()
        for process in started:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_TO_END)


def _interruptibly(wait: Callable[[], T], processes: Sequence[subprocess.Popen[bytes]] = ()) -> T:
    """Python acts on no signal while torch waits, so another thread waits. It gives up if a process ends."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(wait())
        except BaseException as error:
            future.set_exception(error)

    (thread := threading.Thread(target=run, daemon=True)).start()
    while thread.is_alive():
        thread.join(0.1)
        if any(process.poll() is not None for process in processes):
            raise OSError("one of them ended")
    return future.result()


@contextmanager
def _started(first: Rank, local_rank: int) -> Iterator[subprocess.Popen[bytes]]:
    place = replace(first, rank=first.rank + local_rank, local_rank=local_rank, starts_others=False)
    command = python_command(_WORKER)
    environment = {**place.environment(), "OMP_NUM_THREADS": str(torch.get_num_threads())}
    with subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()
