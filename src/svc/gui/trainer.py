"""Runs each training in a process of its own, which outlives the page and its server.

They talk through svc-gui/trainings/NAME: the process holds a lock and writes its news, and a file asks it to stop.
"""

from __future__ import annotations

import json
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

import svc
from svc.api.library import move_whole, newest_sample
from svc.checkpoint.runs import RUNS_FOLDER, Run
from svc.errors import Cancelled, UserError
from svc.gui import results, store
from svc.gui.commands import command
from svc.gui.wording import explained
from svc.utils import files, memory
from svc.utils.extras import python_command
from svc.utils.progress import Stage, reporting

FOLDER = store.HOME / "trainings"

_POLL_SECONDS = 0.3
_ENDING_SECONDS = 30
# They make many lasting objects, and collecting garbage among those would take seconds.
_IMPORTS = "import gc; gc.disable(); import svc.api.training, svc.gui.trainer; gc.freeze(); gc.enable()"

_children: dict[str, subprocess.Popen[bytes]] = {}


@dataclass
class News:
    stage: str = "Starting"
    fraction: float = 0.0
    detail: str = ""
    seconds_left: float | None = None
    lines: list[str] = field(default_factory=list)  # the command, and then what it has said
    outcome: str = ""  # finished, stopped or failed; empty while it runs


def is_running(name: str) -> bool:
    """A process that has told its outcome may take some seconds more to end."""
    found = news(name)
    return bool(found and not found.outcome)


def is_stopping(name: str) -> bool:
    return (FOLDER / name / "stop").exists()


def require_ended(name: str) -> None:
    """Refuse a training that is running, and wait for a process that is only ending: Windows cannot move its files."""
    if is_running(name):
        raise UserError(f"{name} is being trained. Wait for that, or stop it on the Train tab.")
    if child := _children.get(name):
        with suppress(subprocess.TimeoutExpired):
            child.wait(_ENDING_SECONDS)


def _is_alive(name: str) -> bool:
    if name in _children and _children[name].poll() is None:  # it may not have its lock yet
        return True
    with suppress(Timeout), FileLock(FOLDER / name / "lock", timeout=0):
        return False
    return True


def news(name: str) -> News | None:
    if not (FOLDER / name / "news.json").is_file():
        return None
    is_alive = _is_alive(name)
    try:
        with _news_lock(FOLDER / name):
            found = News(**json.loads((FOLDER / name / "news.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
    if not found.outcome and not is_alive:
        found.outcome = "failed"
        found.lines.append(
            f"The training was cut off; see {FOLDER / name / 'errors.txt'}. Resume goes on from its last save."
        )
    return found


def last_call(name: str) -> dict[str, Any]:
    """The arguments that the page last trained it with. A separator is code, and so never comes from a file."""
    return {key: value for key, value in store.read_record(FOLDER / name / "call.json").items() if key != "separator"}


def is_newer(name: str, file: str) -> bool:
    """Whether that file of the training's was written since the run last saved, here or in a terminal."""
    run, own = Run(RUNS_FOLDER / name), FOLDER / name / file
    return own.is_file() and ((saved := run.newest()) is None or own.stat().st_mtime_ns >= saved.stat().st_mtime_ns)


def start(name: str, call: dict[str, Any]) -> None:
    """`call` holds arguments of `svc.train`."""
    folder, call = FOLDER / name, {**call, "run": str(RUNS_FOLDER / name)}
    options = {key: value for key, value in call.items() if key != "data"}
    store.write_record(folder / "call.json", call)
    _write(folder, News(lines=[command("train", *filter(None, [call.get("data")]), options=options)]))
    (folder / "stop").unlink(missing_ok=True)
    with open(folder / "errors.txt", "wb") as errors:
        code = python_command(f"{_IMPORTS}; svc.gui.trainer.run({name!a})")
        # A hidden console of its own. With none, each program that it starts, as a venv's python.exe does, opens one.
        apart = getattr(subprocess, "CREATE_NO_WINDOW", 0)
        _children[name] = subprocess.Popen(
            code, stdin=subprocess.DEVNULL, stdout=errors, stderr=errors, start_new_session=True, creationflags=apart
        )


def stop(name: str) -> None:
    if is_running(name):
        (FOLDER / name / "stop").touch()


def rename(name: str, new_name: str) -> None:
    if (FOLDER / name).is_dir():
        if name.casefold() != new_name.casefold() and (FOLDER / new_name).exists():  # of a voice that is gone
            store.discard([FOLDER / new_name], store.new_trash())
        move_whole(FOLDER / name, FOLDER / new_name)


def _news_lock(folder: Path) -> FileLock:
    """Windows cannot replace a file that is being read, nor read one that is being replaced."""
    return FileLock(folder / "news.lock")


def _write(folder: Path, latest: News) -> None:
    # The training says what is wrong with the disk, if it matters.
    with suppress(files.WriteError, OSError), _news_lock(folder):
        files.write_text(folder / "news.json", json.dumps(asdict(latest)))


def run(name: str) -> None:
    """The process's whole work."""
    folder, cancel, ended = FOLDER / name, threading.Event(), threading.Event()
    latest = News(**json.loads((folder / "news.json").read_bytes()))
    began = (0.0, 0.0)  # the time and the fraction at which the stage was first seen

    def note(now: svc.Progress) -> None:
        nonlocal began
        if now.stage != latest.stage:
            began = time.monotonic(), now.fraction
        latest.stage, latest.fraction, latest.detail = now
        gained = now.fraction - began[1]
        latest.seconds_left = (time.monotonic() - began[0]) * (1 - now.fraction) / gained if gained > 0.01 else None

    def keep_in_touch() -> None:
        while not ended.wait(_POLL_SECONDS):
            if is_stopping(name):
                cancel.set()
            _write(folder, latest)

    with FileLock(folder / "lock"), memory.owning_the_process():
        (thread := threading.Thread(target=keep_in_touch, daemon=True)).start()
        try:
            with explained("train"), reporting(note, None):
                done = svc.train(**store.read_record(folder / "call.json"), say=latest.lines.append, cancel=cancel)
                assert done is not None
                latest.lines += _ensure_sample(done.run)
            outcome, ending = "finished" if done.finished else "stopped", _ending(done)
        except Cancelled:
            outcome, ending = "stopped", "Stopped before the first step."
        except UserError as error:
            outcome, ending = "failed", str(error)
        finally:
            ended.set()
            thread.join()
        latest.lines.append(ending)
        latest.outcome = outcome
        _write(folder, latest)


def _ensure_sample(run: Path) -> list[str]:
    """Training makes its samples from clips that it sets aside, and a short recording has none. Returns any problem."""
    try:
        if Run(run).is_trained() and not newest_sample(run):
            with Stage("Making a sample"):
                results.make_sample(run, svc.load_voice(run))
    except UserError as error:
        return [f"There is no sample. {error}"]
    return []


def _ending(done: svc.Training) -> str:
    if done.did == "nothing":
        return "It has learned all these recordings already. Add others, or give it more steps."
    extent = f"{done.steps:,} step{'s' * (done.steps != 1)} in {done.seconds / 60:.1f} minutes"
    return f"Finished: {extent}." if done.finished else f"Stopped and saved after {extent}."
