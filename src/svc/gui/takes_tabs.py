"""The tabs that make takes: Convert and Speak."""

from __future__ import annotations

import dataclasses
import itertools
from pathlib import Path
from typing import Any

import gradio as gr

import svc
from svc import limits
from svc.audio.takes import with_stems
from svc.gui import store, views
from svc.gui.commands import command
from svc.gui.pickers import VoicePicker, title
from svc.gui.session import QUIET, Session, given

_KEYS = [
    ("As it is, or by octaves for a cover", ""),
    ("Into the voice's range, by octaves", "octave"),
    ("To the voice's usual pitch, for speech", "auto"),
    *((f"{step:+d} semitones", str(step)) for step in range(12, -13, -1)),
]
_NOTES = "C", "C#", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B"
_SCALES = [("Off", ""), ("Nearest semitone", "chromatic")]
_SCALES += [(note + name, note + mark) for name, mark in ((" major", ""), (" minor", "m")) for note in _NOTES]
_INTERVALS = {2: "A third", 3: "A fourth", 4: "A fifth", 5: "A sixth", 7: "An octave"}
_HARMONIES = [(f"{name} above", steps) for steps, name in _INTERVALS.items()]
_HARMONIES += [(f"{name} below", -steps) for steps, name in _INTERVALS.items()]
_SEPARATING = {"If a band is heard": None, "Always": True, "Never": False}
_TUNING = {each.name for each in dataclasses.fields(svc.Tuning)}
_MOST_SHOWN = 30
_LONGEST_IN_COMMAND = 200


def _listed(page: gr.Blocks, session: Session, job: Any, spoken: bool) -> None:
    def show() -> str:
        own = (each for each in store.takes() if (each[1].text is not None) == spoken)
        return views.takes(session.link, itertools.islice(own, _MOST_SHOWN))

    shown = gr.HTML(elem_id="spoken" if spoken else "takes")
    job.then(show, None, shown, **QUIET)
    page.load(show, None, shown, **QUIET)


def _settings(options: dict[str, Any]) -> str:
    shown = {name: value for name, value in options.items() if name != "separator"}
    words = (f"{name.replace('_', ' ')}: {getattr(value, 'name', value)}" for name, value in shown.items())
    return ", ".join(words).replace("True", "yes").replace("False", "no") or "Default settings"


def _seed() -> gr.Number:
    return gr.Number(0, label="Seed", info="Another gives another take", precision=0)


def convert_tab(page: gr.Blocks, tab: gr.Tab, session: Session, size: str) -> VoicePicker:
    source = gr.File(label=f"A vocal or a whole song, up to {size}", height=150, elem_id="source")
    picker = VoicePicker(page, tab, converting=True)
    key = gr.Dropdown(_KEYS, value="", label="Key", filterable=False)
    with gr.Accordion("Finer controls", open=False):
        with gr.Row():
            scale = gr.Dropdown(_SCALES, value="", label="Autotune", filterable=False)
            strength = gr.Slider(0, 1, 1, step=0.05, label="Autotune strength")
            reach = limits.FORMANT_SEMITONES
            formant = gr.Slider(-reach, reach, 0, step=0.5, label="Formant", info="Above 0 the singer sounds smaller")
        with gr.Row():
            harmony = gr.Dropdown(_HARMONIES, multiselect=True, label="Harmony", filterable=False)
            double = gr.Checkbox(label="Double the vocal")
        with gr.Row():
            start = gr.Textbox(label="Convert from", info="Such as 1:23.5", placeholder="The start")
            end = gr.Textbox(label="Convert up to", info="The rest stays as it is", placeholder="The end")
        with gr.Row():
            seed = _seed()
            noise = gr.Textbox(label="Variation", info="0 is steadiest", placeholder="The voice's own")
            contrast = gr.Textbox(label="Contrast", info="From 0.5 to 2", placeholder="The voice's own")
        separate = gr.Radio(list(_SEPARATING), value=next(iter(_SEPARATING)), label="Separate the vocal")
        stems = gr.Checkbox(label="Also give the vocal, the band and each added line")
        backing = gr.File(label="A band to mix the vocal over", height=150, elem_id="backing")

    def convert(watch: dict[str, Any], upload: str | None, name: str, speaker: str | None, key: str, *rest: Any) -> str:
        if not upload:
            raise svc.UserError("Drop a vocal or a song first.")
        scale, strength, formant, harmony, double, start, end, seed, noise, contrast, separate, stems, backing = rest
        voice, recording = session.voice(name), store.kept(upload)
        options = given(
            speaker=(speaker, None),
            transpose=(key if key in ("", "auto", "octave") else int(key), None),
            autotune=(scale, None),
            autotune_strength=(strength if scale else 1, 1),
            formant=(formant, 0),
            harmony=(harmony or None, None),
            double=(double, False),
            start=((start or "").strip(), None),
            end=((end or "").strip(), None),
            seed=(seed, 0),
            noise_scale=(_number("Variation", noise), None),
            contrast=(_number("Contrast", contrast), None),
            separate=(_SEPARATING[separate], None),
            stems=(stems, False),
            backing=(backing and store.kept(backing), None),
            separator=(None if backing else session.separator, None),
        )
        tuning = svc.Tuning(**{each: options[each] for each in options.keys() & _TUNING})
        plain = {each: options[each] for each in options.keys() - _TUNING}
        notes: list[str] = []
        with store.new_folder("takes") as folder:
            output = folder / f"{recording.stem[:60]} ({title(Path(name))}, {folder.name}).wav"
            done = svc.convert(recording, output, model=voice, tuning=tuning, say=notes.append, **plain, **watch)
            if done.failed:
                raise svc.UserError(done.failed[0])
            results = [str(path) for path in with_stems(output) if path.exists()]
            line = command("infer", recording, options={"model": name, **options})
            notes = [note.replace(str(recording), recording.name) for note in notes]
            heading = f"{recording.name} as {title(Path(name))}"
            store.record(folder, store.Take(heading, _settings(options), line, results, str(recording), None, notes))
        return ""

    finer = [scale, strength, formant, harmony, double, start, end, seed, noise, contrast, separate, stems, backing]
    job = session.job(gr.Button("Convert", variant="primary").click, convert, [source, *picker.inputs, key, *finer])
    _listed(page, session, job, spoken=False)
    return picker


def _number(label: str, text: str | None) -> float | None:
    try:
        return float(text.replace(",", ".")) if text and text.strip() else None
    except ValueError:
        raise svc.UserError(f"{label} is {text!r}. Give a number, or leave it empty.") from None


def speak_tab(page: gr.Blocks, tab: gr.Tab, session: Session) -> VoicePicker:
    text = gr.Textbox(label="Text", lines=5, placeholder="Type or paste anything, with its numbers and lists.")
    picker = VoicePicker(page, tab)
    with gr.Accordion("Finer controls", open=False):
        with gr.Row():
            speed, seed = gr.Slider(0.5, 2, 1, step=0.05, label="Speed"), _seed()
        with gr.Row():
            language = gr.Textbox(label="Language", info="Such as de or en-gb", placeholder="The voice's own")
            reader = gr.Textbox(label="Reader", info="A Piper voice, if yours converts", placeholder="The language's")

    def speak(watch: dict[str, Any], text: str, name: str, speaker: str | None, *rest: Any) -> str:
        speed, seed, language, reader = rest
        options = given(
            speaker=(speaker, None),
            speed=(speed, 1),
            seed=(seed, 0),
            language=((language or "").strip(), None),
            reader=((reader or "").strip(), None),
        )
        notes: list[str] = []
        voice, text = session.voice(name), text or ""
        with store.new_folder("takes") as folder:
            output = folder / f"speech ({title(Path(name))}, {folder.name}).wav"
            svc.speak(text, output, model=voice, say=notes.append, **options, **watch)
            (folder / "text.txt").write_text(text, "utf-8", "replace")
            # Windows's shells disagree about quotes and backslashes.
            is_short = len(text) <= _LONGEST_IN_COMMAND and text.isprintable() and not set(text) & set('"\\')
            words = {"text": text} if is_short else {"text_file": folder / "text.txt"}
            line = command("infer", options={**words, "model": name, **options})
            store.record(
                folder, store.Take(title(Path(name)), _settings(options), line, [str(output)], None, text, notes)
            )
        return ""

    inputs = [text, *picker.inputs, speed, seed, language, reader]
    _listed(page, session, session.job(gr.Button("Speak", variant="primary").click, speak, inputs), spoken=True)
    return picker
