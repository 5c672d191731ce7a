"""What a form is. The browser draws it from this description, and what it sends back is checked against the same."""

from __future__ import annotations

import math
import re
from pathlib import Path
from types import MappingProxyType
from typing import Any, Dict, Literal, Mapping, NamedTuple, Sequence

import svc
from svc.api.library import name_of
from svc.errors import UserError
from svc.gui import uploads

Options = Dict[str, Any]  # arguments of the API, without those that were left as they are

_Kind = Literal[
    "text", "lines", "number", "whole", "slider", "switch", "choice", "choices", "file", "files", "voice", "speaker"
]


class Control(NamedTuple):
    name: str  # of the API's argument
    label: str
    kind: _Kind
    hint: str = ""
    empty: str = ""  # what it shows while it is empty
    choices: Mapping[str, object] = MappingProxyType({})  # by label. A choice begins at the first
    span: tuple[float, float] = (0, 10**9)
    usual: float = 0  # where a slider begins
    step: float = 0.05
    holds: str = ""  # a kind of upload; or for a voice, the task that it must have
    is_needed: bool = False
    can_record: bool = False

    def named(self, value: object = None) -> str:
        """Write it as messages do. The browser turns these words into a button that leads to the control."""
        return f"“{self.label}”" if value is None or self.kind == "switch" else f"“{self.label}: {self.shown(value)}”"

    def shown(self, value: Any) -> str:
        if isinstance(value, list):
            return " and ".join(map(self.shown, value))
        if isinstance(value, Path):
            return name_of(value) if self.kind == "voice" else value.name
        labels = (label for label, each in self.choices.items() if each == value)
        return next(labels, f"{value:g}" if isinstance(value, float) else str(value))

    def read(self, sent: Any) -> Any:
        """Check what the browser sent. Returns None for a control that was left as it is."""
        if sent is None or sent is False or sent == [] or (isinstance(sent, str) and not sent.strip()):
            if self.is_needed:
                raise UserError(self._lack())
            return None
        if self.kind == "switch":
            return True
        texts = sent if self.kind in ("choices", "files") else [sent]
        if not (isinstance(texts, list) and all(isinstance(each, str) for each in texts)):
            raise UserError(f"{self.named()} was not understood. Reload the page.")
        values = [self._value(each) for each in texts]
        return values if texts is sent else values[0]

    def _lack(self) -> str:
        if self.kind == "voice":
            return f"Choose a {self.named()}. If there is none, make one on the Train tab."
        return f"{self.named()} is empty. {'Add a file' if self.kind in ('file', 'files') else 'Fill it in'} first."

    def _value(self, text: str) -> object:
        if self.kind in ("file", "files"):
            return uploads.find(text)
        if self.kind in ("number", "whole", "slider"):
            number = self._number(text)
            return None if self.kind == "slider" and number == self.usual else number
        if self.kind == "voice":
            return voice_called(text)
        if self.choices and text not in self.choices:
            raise UserError(f"{self.named()} has no choice {text[:60]}. Reload the page.")
        return self.choices[text] if self.choices else text if self.kind == "lines" else text.strip()

    def _number(self, text: str) -> float:
        (lowest, highest), is_whole = self.span, self.kind == "whole"
        has_thousands = is_whole and re.fullmatch(r"\d{1,3}([,.\s]\d{3})+", text.strip())
        try:
            number = float(re.sub(r"\D", "", text) if has_thousands else text.replace(",", "."))
        except ValueError:
            number = math.nan
        if not lowest <= number <= highest or (is_whole and not number.is_integer()):
            wanted = f"{'a whole' if is_whole else 'a'} number from {lowest:,} to {highest:,}"
            raise UserError(f"{self.named()} is {text.strip()[:60]}. Give {wanted}, or leave it empty.")
        return int(number) if is_whole else number


class Form(NamedTuple):
    tab: str
    button: str
    main: Sequence[Control] = ()
    finer: Sequence[Control] = ()  # folded away at first
    given: Sequence[Control] = ()  # which the tab supplies, such as the voice that is shown

    @property
    def controls(self) -> dict[str, Control]:
        return {each.name: each for each in (*self.given, *self.main, *self.finer)}

    def read(self, sent: Mapping[str, Any]) -> Options:
        values = {name: control.read(sent.get(name)) for name, control in self.controls.items()}
        return {name: value for name, value in values.items() if value is not None}

    def summary(self, options: Options) -> str:
        """Say what was set, in the page's own words."""
        found = ((each, options[name]) for name, each in self.controls.items() if name in options)
        return "; ".join(x.label if x.kind == "switch" else f"{x.label}: {x.shown(value)}" for x, value in found)

    def drawing(self) -> dict[str, Any]:
        def plain(controls: Sequence[Control]) -> list[dict[str, Any]]:
            return [{**each._asdict(), "choices": list(each.choices)} for each in controls]

        return {"tab": self.tab, "button": self.button, "main": plain(self.main), "finer": plain(self.finer)}


def voice_called(name: str) -> Path:
    """Find a voice by its name under logs/. Nothing else can be given as a model."""
    if found := next((path for path in svc.list_voices() if path.name == name), None):
        return found
    raise UserError(f"There is no voice called {name[:80]} any more. Choose another.")
