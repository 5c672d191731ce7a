"""Puts the four tabs together."""

from __future__ import annotations

from typing import Any

import gradio as gr

import svc
from svc import limits
from svc.checkpoint.runs import RUNS_FOLDER
from svc.gui import trainer
from svc.gui.session import QUIET, Session
from svc.gui.takes_tabs import convert_tab, speak_tab
from svc.gui.train_tab import train_tab
from svc.gui.voices_tab import voices_tab


def page_of(session: Session) -> gr.Blocks:
    size = f"{limits.UPLOAD_BYTES >> 30} GB"
    with gr.Blocks(title="svc", analytics_enabled=False) as page:
        gr.Markdown("# svc")
        with gr.Tabs() as tabs:
            with gr.Tab("Convert", id="convert") as tab:
                converting = convert_tab(page, tab, session, size)
            with gr.Tab("Speak", id="speak") as tab:
                speaking = speak_tab(page, tab, session)
            with gr.Tab("Train", id="train"):
                onward, trained = train_tab(page, session, size)
            with gr.Tab("Voices", id="voices") as tab:
                voices_tab(page, tab, session, size)

        def first_tab() -> Any:
            is_busy = any(map(trainer.is_running, trainer.names()))
            return gr.skip() if svc.list_voices() and not is_busy else gr.Tabs(selected="train")

        def use(name: str) -> list[Any]:
            run = str(RUNS_FOLDER / name)
            place = "speak" if svc.info(session.chosen(run)).task == "speak" else "convert"
            return [gr.Tabs(selected=place), *converting.refresh(run, None), *speaking.refresh(run, None)]

        page.load(first_tab, None, tabs, **QUIET)
        onward.click(use, trained, [tabs, *converting.inputs, *speaking.inputs], **QUIET)
    return page
