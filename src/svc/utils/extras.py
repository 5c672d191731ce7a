"""Imports that need care: those of extras, of talkative libraries, and of a child process."""

from __future__ import annotations

import importlib
import logging
import sys
from contextlib import contextmanager
from typing import Any, Iterator

from svc.errors import UserError


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """Import `module`, or say which extra has it. `purpose` starts a sentence, as in "Reading a Piper voice"."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(
            f"{purpose} needs the {extra} extra ({error}). In svc's folder, run: pip install '.[{extra}]'"
        ) from None


def python_command(code: str) -> list[str]:
    """A command that runs `code` with this process's import path, which need not hold the working folder."""
    return [sys.executable, "-c", f"import sys; sys.path[:] = sys.argv[1:]; del sys.argv[1:]\n{code}", *sys.path]


@contextmanager
def errors_only(name: str) -> Iterator[None]:
    """Silence a library's logger below errors, and then restore its level."""
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
