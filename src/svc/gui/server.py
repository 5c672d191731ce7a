"""Serves the page to this machine's browser, until Ctrl-C."""

from __future__ import annotations

import os
import signal
import socket
import tempfile
from pathlib import Path
from typing import Callable

import uvicorn

from svc.errors import UserError, option
from svc.gui import store
from svc.gui.guard import HOST, OwnPageOnly
from svc.gui.routes import app_of
from svc.gui.session import Session
from svc.utils import files

_USUAL_PORT = 7860


def serve(port: int | None, separator: str | None, on_ready: Callable[[str], None], say: Callable[[str], None]) -> None:
    """`on_ready` is given the address."""
    with _listening(port) as listener:
        store.sweep()
        port, scratch = listener.getsockname()[1], Path(tempfile.mkdtemp(prefix="svc-gui-"))
        session = Session(separator, scratch)
        try:
            app = OwnPageOnly(app_of(session), port)
            config = uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1, ws="none", lifespan="off")
            on_ready(f"http://{HOST}:{port}")
            uvicorn.Server(config).run([listener])
        finally:
            files.remove(scratch)
            _end_jobs(session, say)


def _listening(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, _USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return socket.create_server((HOST, 0))
        raise UserError(
            f"Cannot use port {port}: {os.strerror(error.errno or 0)}. Choose another {option('port')}."
        ) from None


def _end_jobs(session: Session, say: Callable[[str], None]) -> None:
    """Let a job clear up after itself. Python would abort if it ended while a thread is inside torch."""
    try:
        if any(job.is_active for job in session.jobs):
            say("Cancelling what is under way. Ctrl-C again does not wait.")
        session.jobs.close()
    except KeyboardInterrupt:
        os._exit(128 + signal.SIGINT)
