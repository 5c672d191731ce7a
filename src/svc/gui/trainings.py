"""What the page does about trainings: checks recordings, and starts, stops, continues and lists them."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

import svc
from svc.api.library import move_voice, new_run
from svc.checkpoint.runs import RUNS_FOLDER, Run
from svc.errors import UserError, option
from svc.gui import catalogue, recordings, store, trainer
from svc.gui.forms import Options
from svc.gui.jobs import Outcome, Task
from svc.gui.session import Session
from svc.gui.wording import plain
from svc.training.origin import is_project

_FINISHED_SHOWN = 3
_LEFT_OUT = re.compile(r"(?m)^(?:Skipped|Failed) \(\d+\):(?:\n  .*)+")  # in the report on the recordings
_REPEATED = "config", "max_steps", "separate", "settings"


def listing() -> list[dict[str, Any]]:
    """Those that are under way or unfinished, wherever they began, and the last few that the page finished."""
    drawn = [each for each in map(_drawing, _names()) if each]
    finished = [each for each in drawn if each["status"] == "finished"]
    return [each for each in drawn if each not in finished[_FINISHED_SHOWN:]]


def _names() -> list[str]:
    """The trainings that were started here, the newest first, and then the other runs."""
    own = sorted(trainer.FOLDER.glob("*/call.json"), key=os.path.getmtime, reverse=True)
    runs = (Run(path) for path in sorted(RUNS_FOLDER.glob("[!.]*")))
    begun = (run.folder.name for run in runs if run.is_trained() or run.stages.exists() or run.is_claimed())
    return list(dict.fromkeys([*(path.parent.name for path in own), *begun]))


def _drawing(name: str) -> dict[str, Any] | None:
    """The run itself is the last word, since a terminal may have trained it after the page did."""
    run, news = Run(RUNS_FOLDER / name), trainer.news(name)
    if news and not news.outcome:
        status = "stopping" if trainer.is_stopping(name) else "running"
    elif run.is_claimed():
        status, news = "elsewhere", None
    elif news and trainer.is_newer(name, "news.json"):
        status = news.outcome
        if status == "finished" and not run.is_trained():  # and has been taken away since
            return None
    else:
        status, news = "stopped", None
    if news is None:
        entry = catalogue.entry(run.folder) if run.is_trained() else None
        if status == "stopped" and entry and (entry.done is None or entry.done >= 1):
            return None
        steps = entry and entry.info and entry.info.steps
        saved = f"Its last save was at step {steps:,}." if steps else "It has not saved a voice yet."
        news = trainer.News("", (entry and entry.done) or 0.0, lines=["", saved], outcome=status)
    command, *lines = news.lines or [""]
    message = plain(lines.pop()) if news.outcome and lines else ""
    log = plain("\n".join(lines))
    return {
        "id": name,
        "status": status,
        "stage": plain(news.stage),
        "fraction": news.fraction,
        "detail": plain(news.detail),
        "seconds_left": news.seconds_left,
        "message": message,
        "left_out": "\n".join(_LEFT_OUT.findall(log)),
        "log": log,
        "command": command,
    }


def check(session: Session, options: Options) -> Task:
    def work() -> Outcome:
        with store.scratch_folder() as folder:
            data = store.gather(options["data"], folder / "Your voice")
            return Outcome(svc.prepare(data, separate=options.get("separate"), separator=session.separator).report)

    return Task("Checking the recordings", work)


def start(session: Session, options: Options) -> Outcome:
    name = new_run(options["name"]).name
    trainer.require_ended(name)
    given = _uploads(options, reads_text="config" in options)
    for other in trainer.FOLDER.glob("*"):  # on Windows, that is the same folder
        if other.name != name and other.name.casefold() == name.casefold():
            trainer.require_ended(other.name)
            store.discard([other], store.new_trash())
    with store.new_folder("recordings") as folder:
        call = {key: options[key] for key in _REPEATED if key in options}
        trainer.start(name, {"data": str(store.gather(given, folder / name)), **call, **session.separating})
    return Outcome()


def stop(session: Session, options: Options) -> Outcome:
    trainer.stop(_known(options["training"]))
    return Outcome()


def resume(session: Session, options: Options) -> Outcome:
    return _continue(session, _known(options["training"]), options)


def improve(session: Session, options: Options) -> Outcome:
    if catalogue.entry(voice := options["model"]).done is None:
        raise UserError(f"{voice} was not trained here, so it cannot be trained further. Train a new voice instead.")
    return _continue(session, voice.name, options)


def discard(session: Session, options: Options) -> Outcome:
    """Remove a training that has not saved a voice. Its recordings stay."""
    run = RUNS_FOLDER / (name := _known(options["training"]))
    trainer.require_ended(name)
    trash = store.new_trash()
    if run.exists():
        move_voice(run, trash / run)
    store.discard([trainer.FOLDER / name], trash)
    return Outcome()


def _known(name: str) -> str:
    if name not in _names():
        raise UserError(f"There is no training called {name[:80]} any more.")
    return name


def _uploads(options: Options, reads_text: bool) -> list[Path]:
    if "transcripts" in options and not (reads_text and "data" in options):
        raise UserError(f"{option('transcripts')} go with the recordings of a voice that reads text. Take them out.")
    return [*options.get("data", []), *options.get("transcripts", [])]


def _continue(session: Session, name: str, options: Options) -> Outcome:
    """Train a run on, with any new recordings. One that has finished, and gets none, is given more steps."""
    run = Run(RUNS_FOLDER / name)
    trainer.require_ended(name)
    if run.is_claimed():
        raise UserError(f"{name} is being trained in a terminal. Wait for that, or stop it there.")
    entry = catalogue.entry(run.folder) if run.is_trained() else catalogue.Entry(None)

    # A run remembers a call once it has saved. Until then, that call is made again.
    last, news = trainer.last_call(name), trainer.news(name)
    is_pending = trainer.is_newer(name, "call.json") and not (news and news.outcome == "finished")
    call = {key: last[key] for key in _REPEATED if key in last and is_pending}
    call.update({key: options[key] for key in options.keys() & {"separate"}}, **session.separating)

    reads_text = entry.info.task == "speak" if entry.info else "config" in last
    given = _uploads(options, reads_text)
    is_idle = (entry.done or 0) >= 1 and not (given or is_pending)
    if entry.info and ("steps" in options or is_idle):
        more, done = options.get("steps") or entry.usual_steps, entry.info.steps or 0
        # With new recordings, a budget that is used up already is given afresh, and with a whole schedule.
        is_renewed = given and (entry.done or 0) >= 1 and more <= done
        call.update(max_steps=more if is_renewed else done + more, settings={"train.max_minutes": None})

    data = recordings.of(run, last.get("data"), is_pending)
    if given:
        speakers = [each.name for each in entry.info.speakers] if entry.info else []
        data = recordings.extended(name, data, given, speakers, options.get("speaker"), reads_text)
    elif data is None and not run.stages.exists():
        raise UserError(f"The recordings of {name} have moved or changed. Add them again, and then go on.")
    trainer.start(name, {**({"data": str(data)} if data and not is_project(data) else {}), **call})
    return Outcome()
