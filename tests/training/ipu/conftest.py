import importlib
import sys
from functools import partial
from pathlib import Path

import pytest
from torch.nn import functional as F


@pytest.fixture
def stand_in(monkeypatch):
    """The stand-in as `poptorch`, for one test, even where the real one is installed."""

    def forget():
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == "poptorch"}

    real = forget()
    monkeypatch.syspath_prepend(str(Path(__file__).parents[2] / "stand_in"))
    yield importlib.import_module("poptorch")
    forget()
    sys.modules.update(real)


@pytest.fixture
def tanh_gelu(monkeypatch):
    """A function that gives the networks the IPU's GELU from then on, for a reference on the CPU."""
    return lambda: monkeypatch.setattr(F, "gelu", partial(F.gelu, approximate="tanh"))
