"""The work that the page has asked for. It is kept here, so that any tab can follow it and cancel it."""

from __future__ import annotations

import secrets
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Iterator, Literal, NamedTuple

from svc.errors import Cancelled, UserError
from svc.gui.forms import Options
from svc.gui.wording import explained, plain
from svc.utils.progress import Progress, reporting

UNEXPECTED = "That failed unexpectedly. The terminal has the details; please report them."

_POLL_SECONDS = 0.05


class Outcome(NamedTuple):
    message: str = ""
    voice: str = ""  # one that has just got this name under logs/


class Task(NamedTuple):
    title: str
    work: Callable[[], Outcome]


@dataclass
class Job:
    form: str
    options: Options
    task: Task
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    status: Literal["waiting", "running", "finished", "cancelled", "failed"] = "waiting"
    progress: Progress | None = None
    outcome: Outcome = field(default_factory=Outcome)
    cancel: threading.Event = field(default_factory=threading.Event)

    @property
    def is_active(self) -> bool:
        return self.status in ("waiting", "running")

    def drawing(self) -> dict[str, Any]:
        status, now = self.status, self.progress or Progress("", 0)  # the status first, since it is set last
        return {
            "id": self.id,
            "form": self.form,
            "title": self.task.title,
            "status": "cancelling" if status == "running" and self.cancel.is_set() else status,
            "stage": plain(now.stage),
            "fraction": now.fraction,
            "detail": plain(now.detail),
            "message": plain(self.outcome.message),
            "made": self.outcome.voice,
            "voice": self.options["model"].name if "model" in self.options else "",
            "recordings": [path.parent.name for path in self.options.get("data", [])],
        }


class Jobs:
    """They take turns in one thread. One that has ended is listed until it is dismissed, or its form is used again."""

    def __init__(self) -> None:
        self._jobs: list[Job] = []
        self._lock = threading.Lock()
        self._worker = ThreadPoolExecutor(1, "svc-job")

    def __iter__(self) -> Iterator[Job]:
        return iter(list(self._jobs))

    def add(self, form: str, options: Options, task: Task) -> Job:
        """Queue a task. If the same one is under way, as after a double click, that is returned instead."""
        with self._lock:
            alike = [job for job in self._jobs if (job.form, job.options.get("model")) == (form, options.get("model"))]
            for job in alike:
                if job.is_active and not job.cancel.is_set() and job.options == options:
                    return job
            job = Job(form, options, task)
            self._jobs = [*(each for each in self._jobs if each.is_active or each not in alike), job]
        self._worker.submit(self._run, job)
        return job

    def cancel(self, job_id: str) -> None:
        with self._lock:
            for job in (job for job in self._jobs if job.id == job_id):
                job.cancel.set()
                if job.status == "waiting":
                    job.outcome, job.status = Outcome("Cancelled."), "cancelled"

    def dismiss(self, job_id: str) -> None:
        with self._lock:
            self._jobs = [job for job in self._jobs if job.is_active or job.id != job_id]

    def require_unused(self, voice: Path) -> None:
        for job in self._jobs:
            if job.is_active and voice in (job.options.get("model"), job.options.get("reader")):
                raise UserError(f"{voice} is in use: {job.task.title}. Wait for that, or cancel it.")

    def close(self) -> None:
        """Cancel them all, and wait until the one that is running has cleared up."""
        while active := [job for job in self if job.is_active]:
            for job in active:
                self.cancel(job.id)
            time.sleep(_POLL_SECONDS)  # on Windows, Ctrl-C cannot end a wait for a thread
        self._worker.shutdown()

    def _run(self, job: Job) -> None:
        with self._lock:
            if job.status != "waiting":
                return
            job.status = "running"
        try:
            with explained(job.form), reporting(lambda now: setattr(job, "progress", now), job.cancel):
                job.outcome, job.status = job.task.work(), "finished"
        except Cancelled:
            job.outcome, job.status = Outcome("Cancelled."), "cancelled"
        except UserError as error:
            job.outcome, job.status = Outcome(str(error)), "failed"
        except Exception:
            traceback.print_exc()
            job.outcome, job.status = Outcome(UNEXPECTED), "failed"
