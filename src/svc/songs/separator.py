"""What takes the vocals out of a mix: Demucs, or a function that the user names."""

from __future__ import annotations

import hashlib
import importlib
import inspect
import os
import re
import sys
from functools import reduce
from pathlib import Path
from typing import Callable, Union

import numpy as np
import torch

from svc.errors import Cancelled, UserError, option
from svc.songs.demucs import REPOSITORY, Demucs

Separate = Callable[[np.ndarray, int], np.ndarray]
SeparatorName = Union[str, "os.PathLike[str]", Separate, None]


class Unavailable(UserError):
    """Demucs is not installed, or its weights cannot be had. Files that need no separating can go on."""


class Separator:
    """`name` is a function, `module:function`, or a folder of Demucs's weights. Those are loaded on first use.

    `key` tells its results from any other's, and is None if nothing shows when they would change.
    """

    def __init__(self, name: SeparatorName = None, device: torch.device | str = "cpu") -> None:
        self._device = torch.device(device)
        self._weights = REPOSITORY
        self._function: Separate | Unavailable | None = None
        self.key: str | None = REPOSITORY
        if name is None:
            return
        if callable(name):
            self._function, self.key = name, _key_of(name)
        elif not isinstance(name, (str, os.PathLike)):
            raise UserError(f"separator is a {type(name).__name__}. Give a function, module:function or a folder.")
        elif (folder := Path(name).expanduser()).is_dir():
            self._weights = str(folder)
            stamps = ((path.name, path.stat()) for path in sorted(folder.iterdir()) if path.is_file())
            self.key = str([os.path.realpath(folder), *((each, at.st_size, at.st_mtime_ns) for each, at in stamps)])
        else:
            self._function, self.key = _imported(os.fspath(name))

    def __call__(self, mix: np.ndarray, rate: int) -> np.ndarray:
        """Return the vocals of `[samples, channels]`, in that shape."""
        if self._function is None:
            try:
                self._function = Demucs(self._weights, self._device)
            except UserError as error:
                self._function = Unavailable(str(error))
        if isinstance(self._function, Unavailable):
            raise self._function
        advice = f"Correct it, or leave out {option('separator')}."
        try:
            vocals = np.asarray(self._function(mix.copy(), rate), np.float32)
        except Exception as error:
            if isinstance(self._function, Demucs) or isinstance(error, (Cancelled, MemoryError)):
                raise
            raise UserError(f"The separator failed ({type(error).__name__}: {error}). {advice}") from error
        if vocals.shape != mix.shape:
            raise UserError(f"The separator was given the shape {mix.shape}, but returned {vocals.shape}. {advice}")
        if not np.isfinite(vocals).all():
            raise UserError(f"The separator returned NaN or infinity. {advice}")
        return vocals


def _imported(name: str) -> tuple[Separate, str | None]:
    """Import `module:function`, also from the working folder, as a script there could. Returns its key too."""
    given = option("separator", name)
    if not (found := re.fullmatch(r"(\w[\w.]*):(\w[\w.]*)", name)):
        raise UserError(f"{given} is neither module:function nor a folder of Demucs's weights. Check the name.")
    sys.path.append(os.getcwd())
    try:
        module = importlib.import_module(found[1])
        function = reduce(getattr, found[2].split("."), module)
    except Exception as error:  # importing runs the module
        raise UserError(f"{given} cannot be imported ({type(error).__name__}: {error}). Check the name.") from error
    finally:
        sys.path.remove(os.getcwd())
    if not callable(function):
        raise UserError(f"{given} is not a function. Name one that takes (mix, rate) and returns the vocals.")
    return function, _versioned(name, module)


def _key_of(function: Separate) -> str | None:
    """Only a plain function is known by its name and its file. Any other may carry state."""
    if not inspect.isfunction(function) or "<" in function.__qualname__ or function.__closure__:
        return None
    return _versioned(f"{function.__module__}:{function.__qualname__}", sys.modules.get(function.__module__))


def _versioned(name: str, module: object) -> str | None:
    source = Path(getattr(module, "__file__", None) or "")
    return f"{name} {hashlib.sha256(source.read_bytes()).hexdigest()}" if source.is_file() else None
