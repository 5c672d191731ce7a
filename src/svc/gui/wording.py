"""Puts the API's messages into the page's words: its own controls, and files by the names that the user gave them."""

from __future__ import annotations

import os
import re
from contextlib import contextmanager
from typing import Iterator

from svc.checkpoint.runs import RUNS_FOLDER
from svc.errors import UserError, printable, spelled_by
from svc.gui.commands import Flags
from svc.gui.controls import FORMS
from svc.gui.store import HOME
from svc.utils import memory

# Advice that names a command, and not an option, and so cannot go through a `Spelling`.
PHRASES = {
    " Ctrl-C saves and stops.": "",
    "Run the command again.": "Try again.",
    "Have it sung with `svc infer SCORE` alone, or `svc.sing`.": "Drop it on the Sing tab.",
    "To sing it, run `svc infer SCORE`, or call `svc.sing`.": "Drop it on the Sing tab.",
    "To convert it, run `svc infer RECORDING`, or call `svc.convert`.": "Drop it on the Convert tab.",
    "give it to `svc train`.": "drop it on the Train tab.",
    "Use it beside a voice, as in `svc infer song.wav -m VOICE -k FILE`.": "Give it to “Index” on the Convert tab.",
    "a result of `svc infer`": "a result of svc",
    "; `svc doctor --languages` lists them all": "",
    "text.language or ": "",
    "download it to beside the .onnx.": "add both.",
    "is not in a run's folder": "was not trained here",
    "Stop it, or name another run.": "Wait for it to end.",
    ", or an RVC voice's index, with": " with",
    "Make them with `svc train-cluster`, and give them": "Give an RVC voice's index",
}
_BOOKKEEPING = re.compile(r"(?m), \d+ held out$|^Recordings: \d+ prepared, \d+ from the cache\.\n|, mel [\d.]+$")
_TRAINING = re.compile(r"with `svc train( [^`]*)?`")
_SLASH = r"[/\\]"


class PageSpelling(Flags):
    """Names a form's controls. An option that it lacks is looked for on the other tabs."""

    def __init__(self, form: str) -> None:
        self._form = FORMS[form]

    def option(self, name: str, value: object) -> str:
        name = "blend" if name == "speaker" and ":" in str(value) else name
        for form in (self._form, *FORMS.values()):
            if control := form.controls.get(name):
                return control.named(value) + f" on the {form.tab} tab" * (form.tab != self._form.tab)
        return f"the command line's {super().option(name, value)}"

    def setting(self, key: str, value: object) -> str:
        return f"the command line's {super().setting(key, value)}"


@contextmanager
def explained(form: str) -> Iterator[None]:
    """Work for a form. Whatever the user can mend becomes a `UserError` that names its controls."""
    try:
        with spelled_by(PageSpelling(form)), memory.reported("working", "Close other programs, and try again."):
            yield
    except OSError as error:
        raise UserError(f"{error.filename or 'A file'}: {error.strerror}. Correct that, and try again.") from None


def plain(message: str) -> str:
    """Leave out what only a terminal needs, and the folders in which svc keeps things."""
    for theirs, ours in PHRASES.items():
        message = message.replace(theirs, ours)
    message = _TRAINING.sub("on the Train tab", message)
    start = rf"(?:{re.escape(os.path.join(os.getcwd(), ''))}|(?<![\w/\\]))"
    kept = rf"{start}{HOME}{_SLASH}(?:(?:sources|uploads|takes|exports|samples|scores){_SLASH}\w+{_SLASH})"
    gathered = rf"{start}{HOME}{_SLASH}(?:(?:recordings|checks){_SLASH}\d+|scores{_SLASH}\d+){_SLASH}"
    message = re.sub(rf"{gathered}[^/\\\n.:]+{_SLASH}|{gathered}|{kept}", "", message)
    saved = rf"(?:{_SLASH}checkpoints{_SLASH}[\w-]+)?\.safetensors"
    message = re.sub(rf"{start}{RUNS_FOLDER}{_SLASH}([^/\\\n]+?){saved}", r"\1", message)
    return printable(_BOOKKEEPING.sub("", re.sub(rf"{start}{RUNS_FOLDER}{_SLASH}", "", message)))
