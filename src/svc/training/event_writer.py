"""Writes TensorBoard's event file.

`SummaryWriter`, and so Lightning's logger, writes from a thread that hangs or crashes the training on a full disk.
"""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter
from torch import Tensor
from torch.utils.tensorboard import summary

from svc.errors import printable


class EventWriter:
    """Hides what an earlier call logged from `first_step` on, since those steps are taken again."""

    def __init__(self, folder: Path, first_step: int) -> None:
        seconds, nanoseconds = divmod(time.time_ns(), 10**9)  # files are read in the order of their names
        self.path = folder / f"events.out.tfevents.{seconds}.{nanoseconds:09d}.{os.getpid()}"
        self._file: BinaryIO | None = None
        self._failed = False
        self._first_step = first_step

    def add_scalar(self, name: str, value: float, step: int) -> None:
        self._write(step, summary=summary.scalar(name, value))

    def add_image(self, name: str, picture: Tensor, step: int) -> None:
        self._write(step, summary=summary.image(name, picture, dataformats="CHW"))

    def add_audio(self, name: str, samples: Tensor, step: int, sample_rate: int) -> None:
        self._write(step, summary=summary.audio(name, samples, sample_rate))

    def _write(self, step: int, **content: Any) -> None:
        if self._failed:
            return
        try:
            if self._file is None:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._file = open(self.path, "wb")  # noqa: SIM115
                self._write(0, file_version="brain.Event:2")
                self._write(self._first_step, session_log=SessionLog(status=SessionLog.START))
            RecordWriter(self._file).write(Event(wall_time=time.time(), step=step, **content).SerializeToString())
            self._file.flush()
        except OSError as error:
            self._failed = True
            warning = f"\nWarning: the curves stop here. Cannot write {self.path}: {error.strerror}."
            print(printable(warning), file=sys.stderr)

    def close(self) -> None:
        if self._file is not None:
            with suppress(OSError):  # reported already
                self._file.close()
