"""The tab that lists, imports, exports and scores voices."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path
from typing import Any

import gradio as gr

import svc
from svc.api.library import newest_sample
from svc.audio.writing import Purpose, write_audio
from svc.gui import store, views
from svc.gui.pickers import VoicePicker, title
from svc.gui.session import QUIET, Session, attempt
from svc.utils.progress import reporting

_FORMATS = [("For svc", ".safetensors"), ("ONNX, for Piper or onnxruntime", ".onnx")]


def voices_tab(page: gr.Blocks, tab: gr.Tab, session: Session, size: str) -> None:
    def describe(voice: Path) -> str:
        sample = newest_sample(voice)
        return views.code(str(svc.info(voice))) + (views.player(session.link, sample, "Sample") if sample else "")

    def show() -> str:
        cards = "".join(views.card(title(voice), attempt(describe, voice)) for voice in svc.list_voices())
        return cards or views.message("There are no voices yet. Train one, or import one here.")

    listing = gr.HTML(elem_id="voices")
    gr.on([page.load, tab.select], show, None, listing, **QUIET)
    picker = VoicePicker(page, tab)

    def sample(watch: dict[str, Any], name: str, speaker: str | None) -> str:
        with reporting(**watch):
            samples, rate = session.voice(name).sample(speaker)
        with store.new_folder("samples") as folder:
            write_audio(folder / "sample.wav", [samples], rate, Purpose.SAMPLE)
        return views.player(session.link, folder / "sample.wav", title(Path(name)))

    session.job(gr.Button("Make a sample").click, sample, picker.inputs)

    def export(watch: dict[str, Any], name: str, suffix: str) -> str:
        with store.new_folder("exports") as folder:
            done = svc.export(session.chosen(name), folder / f"{title(Path(name))}{suffix}", **watch)
        return "<br>".join(
            [*(views.download(session.link, path) for path in done.files), *map(views.message, done.notes)]
        )

    with gr.Accordion("Export", open=False):
        suffix = gr.Radio(_FORMATS, value=_FORMATS[0][1], label="Format")
        session.job(gr.Button("Export the voice").click, export, [picker.voice, suffix])

    def score(watch: dict[str, Any], name: str, speaker: str | None, paths: list[str] | None) -> str:
        with store.new_folder("scores") as folder:
            data = store.gather(paths, folder / "sources") if paths else None
            done = svc.evaluate(session.chosen(name), data, output=folder / "eval.html", speaker=speaker, **watch)
        notes = map(views.message, (done.verdict.sentence, *done.shared_notes()))
        return "".join([views.code(done.table()), *notes, views.opener(session.link, done.files[0], "Open the report")])

    with gr.Accordion("Score", open=False):
        label = "DATA: other people's recordings, for a harder test"
        sources = gr.File(label=label, file_count="multiple", height=150, elem_id="others")
        session.job(gr.Button("Score the voice").click, score, [*picker.inputs, sources])

    def add(watch: dict[str, Any], paths: list[str] | None, hub_name: str, name: str) -> str:
        hub_name = (hub_name or "").strip()
        with tempfile.TemporaryDirectory() as holder:
            given = sorted(store.gather(paths or [], Path(holder)).iterdir())
            configs = [path for path in given if path.suffix.lower() == ".json" and path.name != "model_info.json"]
            models = [
                *(str(path) for path in given if path.suffix.lower() not in (".json", ".index")),
                *[hub_name] * bool(hub_name),
            ]
            if len(models) != 1 or len(configs) > 1:
                raise svc.UserError("Give one model, as a file or a hub name, with its .json or .index if it has one.")
            usual = " ".join(re.findall(r"[^\W_][\w-]*", Path(models[0]).stem))
            try:
                voice = svc.import_voice(models[0], name or usual, config=min(configs, default=None), **watch)
            except svc.UserError as error:
                raise svc.UserError(str(error).replace(str(Path(holder, "_"))[:-1], "")) from None
        return views.message(" ".join([f"Imported as {voice}.", *svc.info(voice).notes]))

    with gr.Accordion("Import", open=False):
        label = f"An svc, RVC, so-vits-svc or Piper model with any .json or .index, up to {size}"
        uploads = gr.File(label=label, file_count="multiple", height=150, elem_id="model")
        with gr.Row():
            hub_name = gr.Textbox(label="Or a hub name", placeholder="owner/repository, or en_US-ljspeech-medium")
            name = gr.Textbox(label="Call it", placeholder="As its file is called")
        added = session.job(gr.Button("Import the voice").click, add, [uploads, hub_name, name])
    added.then(show, None, listing, **QUIET).then(picker.refresh, picker.inputs, picker.inputs, **QUIET)
