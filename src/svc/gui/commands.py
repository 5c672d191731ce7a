"""Writes a call as the command that does the same, and words errors as the command line does."""

from __future__ import annotations

import json
from typing import Any, Mapping

from svc.errors import Spelling
from svc.utils import shell

_FLAGS = {"model": "-m", "run": "-m", "output": "-o", "speaker": "-s", "transpose": "-t", "noise_scale": "-n"}
_FLAGS.update({"config": "-c", "overwrite": "--force", "data": "DATA"})
_FLAGS.update({"clusters": "-k", "cluster_ratio": "-r", "predict_pitch": "-a"})


def _words(name: str, value: object) -> list[str]:
    if isinstance(value, (list, tuple)):
        return [word for each in value for word in _words(name, each)]
    if isinstance(value, dict):  # of settings
        return [word for key, each in value.items() for word in ("--set", f"{key}={json.dumps(each)}")]
    flag = _FLAGS.get(name, f"--{'no-' * (value is False)}{name.replace('_', '-')}")
    return [flag] if value is None or isinstance(value, bool) else [flag, str(value)]


class Flags(Spelling):
    def option(self, name: str, value: object) -> str:
        return shell.join(*_words(name, value))

    def setting(self, key: str, value: object) -> str:
        return shell.join("--set", f"{key}={value}")


def command(*start: object, options: Mapping[str, Any]) -> str:
    return shell.join("svc", *start, *(word for each in options.items() for word in _words(*each)))
