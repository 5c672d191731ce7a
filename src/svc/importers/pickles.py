"""Reads torch's pickles without running any code that they hold."""

from __future__ import annotations

import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from svc import limits
from svc.errors import UserError
from svc.utils import torch_compat

PICKLE_SUFFIXES = (".pth", ".pt")
_EXPORT_ADVICE = (
    "On a machine with a newer torch, run `svc export -m G_123.pth -o voice.safetensors --trainable` "
    "and use that file here."
)


def require_safe_torch(name: object, advice: str = _EXPORT_ADVICE) -> None:
    if not torch_compat.unpickles_safely():
        raise UserError(f"{name} is a pickle, which torch before 2.6 cannot open safely. {advice}")


def read_pickle(path: Path, advice: str = _EXPORT_ADVICE, held: tuple[str, io.BytesIO] | None = None) -> Any:
    """Load a torch file that holds only tensors, plain values and NumPy arrays of floats.

    For one that is in memory, `held` gives its name and its bytes.
    """
    name, source = held or (path, path)
    require_safe_torch(name, advice)
    if not path.is_file():
        raise UserError(f"{path} does not exist. Check the path.")
    rebuild = np.zeros(0).__reduce__()[0]
    allowed: list[Any] = [np.ndarray, np.dtype, type(np.dtype("float32")), type(np.dtype("float64"))]
    allowed += [(rebuild, f"numpy.{core}.multiarray._reconstruct") for core in ("core", "_core")]
    try:
        if held:
            _require_bounded(*held)
        with torch.serialization.safe_globals(allowed):
            return torch.load(source, "cpu", weights_only=True, mmap=not held and zipfile.is_zipfile(path))
    except (UserError, MemoryError):
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        if isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error):
            raise UserError(
                f"{name} holds Python objects that could run code, so it is not opened. Get another copy."
            ) from None
        with io.BytesIO(held[1].getbuffer()[:1]) if held else open(path, "rb") as file:
            if "zipfile format" in str(error) and file.read(1) == pickle.PROTO:  # the newest torch takes only zips
                raise UserError(f"{name} is in an old format that could run code. {advice}") from None
        raise UserError(
            f"{name} is damaged or is not a torch file ({type(error).__name__}). Use an earlier one or another copy."
        ) from None


def _require_bounded(name: str, data: io.BytesIO) -> None:
    """A torch file is itself a zip, and so may hold far more than its size."""
    if zipfile.is_zipfile(data) and sum(x.file_size for x in zipfile.ZipFile(data).infolist()) > limits.MODEL_BYTES:
        raise UserError(f"{name} unpacks to over {limits.MODEL_BYTES >> 20:,} MB. Check that it is a voice's.")
    data.seek(0)
