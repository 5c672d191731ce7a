"""What started a run that has no checkpoint yet, so that the next call can tell whether config.yaml was edited."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any, Dict, Optional

from pydantic import BaseModel

from svc.checkpoint.runs import Run
from svc.utils import files
from svc.utils.text_files import read_text


class FirstCall(BaseModel):
    source: Optional[Dict[str, Any]] = None  # the settings that `-c` gave
    init_from: Optional[str] = None
    unedited: Optional[str] = None  # the text of config.yaml, unless it holds the user's edits

    @staticmethod
    def of(run: Run) -> FirstCall:
        with suppress(OSError, ValueError):
            return FirstCall.model_validate(json.loads(run.first_call.read_bytes()))
        return FirstCall()

    def is_edited(self, run: Run) -> bool:
        return run.config.is_file() and read_text(run.config) != self.unedited

    def write(self, run: Run) -> None:
        files.write_text(run.first_call, json.dumps(self.model_dump()))
