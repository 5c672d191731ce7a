"""The choice of a voice and of its speaker."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr

import svc
from svc.gui.session import QUIET


def title(voice: Path) -> str:
    return voice.name if voice.is_dir() else voice.stem


def _described(voice: Path) -> svc.ModelInfo | None:
    with suppress(svc.UserError):  # using it will say what is wrong
        return svc.info(voice)
    return None


class VoicePicker:
    """Lists the voices anew when its `tab` is opened. With `converting`, it leaves out those that only read text."""

    def __init__(self, page: gr.Blocks, tab: gr.Tab, converting: bool = False) -> None:
        self._converting = converting
        with gr.Row():
            # The choices change while the page is open, so it is the session that checks them.
            self.voice = gr.Dropdown(label="Voice", interactive=True, allow_custom_value=True, filterable=True)
            self.speaker = gr.Dropdown(label="Speaker", interactive=True, allow_custom_value=True, visible=False)
        self.inputs = [self.voice, self.speaker]
        gr.on([page.load, tab.select], self.refresh, self.inputs, self.inputs, **QUIET)
        self.voice.input(self.refresh, self.inputs, self.inputs, **QUIET)

    def refresh(self, voice: str | None, speaker: str | None) -> tuple[Any, Any]:
        found = {path: _described(path) for path in svc.list_voices()}
        found = {path: info for path, info in found.items() if not (self._converting and info and info.task == "speak")}
        chosen = Path(voice) if voice and Path(voice) in found else next(iter(found), None)
        info = found[chosen] if chosen else None
        names = [each.name for each in info.speakers] if info and len(info.speakers) > 1 else []
        speaker = speaker if speaker in names else next(iter(names), None)
        return (
            gr.Dropdown([(title(path), str(path)) for path in found], value=str(chosen) if chosen else None),
            gr.Dropdown(names, value=speaker, visible=bool(names)),
        )
