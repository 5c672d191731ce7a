"""Imports what only an extra installs."""

from __future__ import annotations

import importlib
from typing import Any

from svc.errors import UserError


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """`purpose` starts a sentence, as in "Reading a Piper voice"."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(
            f"{purpose} needs the {extra} extra ({error}). In svc's folder, run: pip install '.[{extra}]'"
        ) from None
