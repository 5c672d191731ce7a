"""The tab that checks recordings, and starts, stops and watches trainings."""

from __future__ import annotations

import os
import tempfile
from functools import partial
from pathlib import Path
from typing import Any, Callable

import gradio as gr

import svc
from svc.api.library import new_run, newest_sample
from svc.checkpoint.runs import RUNS_FOLDER
from svc.gui import store, trainer, views
from svc.gui.session import QUIET, Session, attempt, given

_KINDS = [("Sings and speaks: a few minutes", ""), ("Reads text in Piper: about half an hour", "tts")]
_OUTCOMES = {"finished": "is ready", "stopped": "is stopped", "failed": "could not be finished"}


def train_tab(page: gr.Blocks, session: Session, size: str) -> tuple[gr.Button, gr.Dropdown]:
    """Returns the button that leads on to using a voice, and the choice of that voice."""
    gr.Markdown(
        "Give a minute or more of **one voice alone**, spoken or sung. "
        "Use only your own, or one whose owner has agreed."
    )
    with gr.Row(equal_height=True):
        uploads = gr.File(
            label=f"Recordings, each up to {size}", file_count="multiple", height=190, elem_id="recordings"
        )
        microphone = gr.Audio(label="Or record some", sources=["microphone"], type="filepath", elem_id="microphone")
    microphone.stop_recording(
        lambda new, old: (None, [*(old or []), new]), [microphone, uploads], [microphone, uploads], **QUIET
    )

    def check(watch: dict[str, Any], paths: list[str] | None) -> str:
        if not paths:
            return ""
        with tempfile.TemporaryDirectory() as holder:
            folder = store.gather(paths, Path(holder, "Your voice"))
            try:
                report = svc.prepare(folder, separator=session.separator, **watch).report
            except svc.UserError as error:
                raise svc.UserError(str(error).replace(f"{folder}{os.sep}", "").replace(str(folder), "That")) from None
        return views.card("The recordings", views.message(report.replace(f"{folder}{os.sep}", "")))

    session.job(uploads.change, check, [uploads])
    name = gr.Textbox(label="Name", placeholder="my voice", max_lines=1)
    with gr.Accordion("Finer controls", open=False):
        kind = gr.Radio(_KINDS, value="", label="Kind of voice")
        steps = gr.Number(0, label="Steps", info="0 chooses them from the amount of audio", precision=0)
    begin, problem = gr.Button("Start training", variant="primary"), gr.HTML()

    with gr.Column(visible=False) as watching:
        chosen = gr.Dropdown(label="Training", interactive=True, allow_custom_value=True)
        status, sample = gr.HTML(elem_id="training"), gr.HTML(elem_id="sample")
        with gr.Row():
            stop, resume = gr.Button("Stop and save", variant="stop", visible=False), gr.Button("Resume", visible=False)
            onward = gr.Button("Use this voice", variant="primary", visible=False)
        log = gr.HTML(elem_id="log")
    parts, drawn = [watching, chosen, status, sample, stop, resume, onward, log], gr.State([])

    def start(paths: list[str] | None, name: str, kind: str, steps: int) -> tuple[str, Any]:
        started = []

        def work() -> str:
            if not paths:
                raise svc.UserError("Drop or record some recordings first.")
            run = new_run(name or "")
            with store.new_folder("recordings") as folder:
                options = given(config=(kind, None), max_steps=(steps, 0), separator=(session.separator, None))
                trainer.start(run.name, {"data": str(store.gather(paths, folder / run.name)), **options})
            started.append(run.name)
            return ""

        return attempt(work), started[0] if started else gr.skip()

    def draw(name: str | None, before: list[Any]) -> list[Any]:
        """Send only what has changed, or a sample would stop playing."""
        names = trainer.names()
        now = _state(session, name if name in names else next(iter(names), None), names)
        return [
            *(gr.skip() if [each] == before[at : at + 1] else gr.update(**each) for at, each in enumerate(now)),
            now,
        ]

    def order(action: Callable[[str], None], name: str) -> str:
        if name not in trainer.names():
            raise svc.UserError("Choose a training.")
        action(name)
        return ""

    begin.click(start, [uploads, name, kind, steps], [problem, chosen], **QUIET)
    for button, action in ((stop, trainer.stop), (resume, partial(trainer.resume, separator=session.separator))):
        button.click(partial(attempt, order, action), chosen, problem, **QUIET)
    gr.on([page.load, gr.Timer(1).tick], draw, [chosen, drawn], [*parts, drawn], **QUIET)
    return onward, chosen


def _state(session: Session, name: str | None, names: list[str]) -> list[dict[str, Any]]:
    """The properties of each part that watches a training."""
    news, run = trainer.news(name) if name else None, RUNS_FOLDER / (name or "")
    is_running = bool(news and not news.outcome)
    status = ""
    if news and is_running:
        status = views.progress(news.stage, news.fraction, news.detail, news.seconds_left)
    elif news:
        show = views.error if news.outcome == "failed" else views.message
        status = views.card(f"{name} {_OUTCOMES[news.outcome]}", show(news.lines[-1]))
    sample = newest_sample(run) if name else None
    return [
        {"visible": bool(name)},
        {"choices": names, "value": name},
        {"value": status},
        {"value": views.player(session.link, sample, "Newest sample") if sample else ""},
        {"visible": is_running},
        {"visible": not is_running and not (news and news.outcome == "finished")},
        {"visible": not is_running and run in svc.list_voices()},
        {"value": views.code("\n".join(news.lines[: None if is_running else -1])) if news else ""},
    ]
