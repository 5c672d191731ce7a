"""The only importer of poptorch."""

from __future__ import annotations

import platform
from typing import Any

import torch

from svc.config import Config
from svc.errors import UserError

_NEEDS = (
    "IPU training needs poptorch from the Poplar SDK 3.3 or 3.4, on Python 3.8 with torch 2.0.1 and torchaudio 2.0.2"
)


def load_poptorch() -> Any:
    try:
        import poptorch
    except (ImportError, AssertionError) as error:  # poptorch asserts that torch is the one it was built for
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise UserError(
            f"{_NEEDS}. This is Python {platform.python_version()} with torch {torch.__version__}, and "
            f"importing poptorch failed: {cause}\n"
            "Source the SDK's `enable` script, run pip install '.[ipu]', and install the SDK's poptorch wheel "
            "(docs/ipu.md). `svc doctor --ipu` checks a config without the SDK."
        ) from None
    if not hasattr(poptorch, "trainingModel"):
        raise UserError(f"{_NEEDS}, but {poptorch} is something else. Remove it and install the SDK's wheel.")
    return poptorch


def check_ready(config: Config) -> None:
    """Fail now, before any data is prepared, if the SDK or the IPUs are missing."""
    poptorch, wanted = load_poptorch(), config.ipu.per_replica * config.train.devices
    if config.ipu.target == "hardware" and not poptorch.ipuHardwareIsAvailable(wanted):
        raise UserError(
            f"This run needs {wanted} IPU{'s' * (wanted > 1)}, and the Poplar SDK finds no such device. Check "
            "`gc-monitor`, lower --devices, or use --set ipu.target=compile-only, or --set ipu.target=simulator "
            "with --devices 1."
        )
