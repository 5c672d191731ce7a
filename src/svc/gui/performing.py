"""The jobs that make takes: converting a recording, singing a score and speaking a text."""

from __future__ import annotations

import dataclasses
from pathlib import Path

import svc
from svc.api.library import name_of
from svc.audio.takes import with_stems
from svc.errors import UserError, option
from svc.gui import store
from svc.gui.commands import command
from svc.gui.controls import FORMS
from svc.gui.forms import Options
from svc.gui.jobs import Outcome, Task
from svc.gui.session import Session
from svc.gui.takes import Kind, Take

_TUNING = {each.name for each in dataclasses.fields(svc.Tuning)}
_UPLOADS = "source", "score", "text_file", "backing", "lexicon", "clusters"
_IN_THE_TITLE = "source", "score", "text", "text_file", "model"
_LONGEST_IN_COMMAND = 200
_LONGEST_IN_NAME = 100  # bytes


def convert(session: Session, options: Options) -> Task:
    def work() -> Outcome:
        with store.new_folder("takes") as folder:
            take = _Making("convert", folder, options, options["source"])
            call = {**take.call, **({} if "backing" in options else session.separating)}
            source = call.pop("source")
            done = svc.convert(source, take.output, say=take.notes.append, **_tuned(session, call))
            if done.failed:
                raise UserError(done.failed[0])
            if isinstance(call.get("transpose"), str) and not any("Making a cover" in x for x in take.notes):
                semitones = done.files[0].semitones
                take.notes.append(
                    f"The vocal {f'moves by {semitones:+.3g} semitones' if semitones else 'keeps its pitch'}."
                )
            take.record(with_stems(take.output), command("infer", source, options=call), source)
        return Outcome()

    return Task(f"Converting {_title(options, options['source'])}", work)


def sing(session: Session, options: Options) -> Task:
    def work() -> Outcome:
        with store.new_folder("takes") as folder:
            take = _Making("sing", folder, options, options["score"])
            score = take.call.pop("score")
            svc.sing(score, take.output, say=take.notes.append, **_tuned(session, take.call))
            take.record(with_stems(take.output), command("infer", score, options=take.quotable()))
        return Outcome()

    return Task(f"Singing {_title(options, options['score'])}", work)


def speak(session: Session, options: Options) -> Task:
    if "text" in options and "text_file" in options:
        raise UserError(f"There is both a {option('text')} and a {option('text_file')}. Take one of them out.")
    if "text" not in options and "text_file" not in options:
        raise UserError(f"There is nothing to speak. Type a {option('text')}, or add a {option('text_file')}.")

    def work() -> Outcome:
        with store.new_folder("takes") as folder:
            take = _Making("speak", folder, options, options.get("text_file"))
            call = {**take.call, "model": session.voice(options["model"])}
            made = svc.speak(output=take.output, say=take.notes.append, **call)
            results = sorted(made.glob("*.wav")) if made.is_dir() else [made]
            take.record(results, command("infer", options=take.quotable()))
        return Outcome()

    return Task(f"Speaking {_title(options, options.get('text_file'))}", work)


class _Making:
    """A take in its folder. `call` holds the arguments for the API, which name files that will stay."""

    def __init__(self, kind: Kind, folder: Path, options: Options, upload: Path | None) -> None:
        self._kind, self._folder, self._options = kind, folder, options
        self._title = _title(options, upload) if upload else name_of(options["model"])
        self.notes: list[str] = []
        self.call: Options = {name: store.kept(value) if name in _UPLOADS else value for name, value in options.items()}
        if "blend" in self.call:
            self.call["speaker"] = self.call.pop("blend")
        names = upload.stem if upload else "speech", name_of(options["model"])
        stem, voice = (name.encode(errors="replace")[:_LONGEST_IN_NAME].decode(errors="ignore") for name in names)
        self.output = folder / f"{stem} ({voice}, {folder.name}).wav"

    def quotable(self) -> Options:
        """Save the text, and give the arguments for a command. Windows's shells disagree about quotes."""
        if (text := self.call.get("text")) is None:
            return self.call
        (file := self._folder / "text.txt").write_text(text, "utf-8", "replace")
        if len(text) <= _LONGEST_IN_COMMAND and text.isprintable() and not set(text) & set('"\\'):
            return self.call
        return {"text_file": file, **{name: value for name, value in self.call.items() if name != "text"}}

    def record(self, results: list[Path], line: str, source: Path | None = None) -> None:
        hidden = *_IN_THE_TITLE, *["speaker"] * ("blend" in self._options)
        Take(
            kind=self._kind,
            title=self._title,
            settings=FORMS[self._kind].summary({x: value for x, value in self._options.items() if x not in hidden}),
            command=line,
            results=[str(path) for path in results if path.exists()],
            source=str(source) if source else None,
            text=self._options.get("text"),
            notes=self.notes,
        ).write(self._folder)


def _title(options: Options, upload: Path | None) -> str:
    return f"{upload.name if upload else 'a text'} as {name_of(options['model'])}"


def _tuned(session: Session, call: Options) -> Options:
    """Load the voice, and gather the finer controls as the API takes them."""
    tuning = svc.Tuning(**{name: call[name] for name in call.keys() & _TUNING})
    others = {name: call[name] for name in call.keys() - _TUNING}
    return {**others, "model": session.voice(call["model"]), "tuning": tuning}
