"""Audio that waits on disk as bare numbers, so that it can be read many times in little memory."""

from __future__ import annotations

import tempfile
from contextlib import suppress
from typing import IO, Iterable, Iterator

import numpy as np

from svc.dsp.chunks import BLOCK_SAMPLES
from svc.utils.files import no_temporary_room


class Spool:
    """Blocks of float32 `[samples, channels]`. It owns the `file`."""

    def __init__(self, file: IO[bytes], channels: int) -> None:
        self._file, self.channels = file, channels

    @staticmethod
    def of(blocks: Iterable[np.ndarray]) -> Spool:
        """Keep a stream in a temporary file."""
        with no_temporary_room():
            spool = Spool(tempfile.TemporaryFile(), 1)  # noqa: SIM115
        for block in blocks:
            spool.channels = block.shape[1]
            with no_temporary_room():
                spool._file.write(block.astype(np.float32).tobytes())
                spool._file.flush()
        return spool

    def __iter__(self) -> Iterator[np.ndarray]:
        offset = 0
        while self._file.seek(offset) == offset and (data := self._file.read(4 * self.channels * BLOCK_SAMPLES)):
            offset += len(data)
            yield np.frombuffer(data, np.float32).reshape(-1, self.channels)

    def __del__(self) -> None:
        with suppress(OSError):  # on a full disk it tries the failed write again
            self._file.close()
