"""Starts Python on code of our own."""

from __future__ import annotations

import sys


def python_command(code: str) -> list[str]:
    """It imports from where this process does. By itself, Python would look in the working folder first."""
    return [sys.executable, "-c", f"import sys; sys.path[:] = sys.argv[1:]; del sys.argv[1:]\n{code}", *sys.path]
