"""What the server answers. The page sends forms and files, and draws everything from `/state`."""

from __future__ import annotations

import json
import traceback
from pathlib import Path
from typing import Any, AsyncIterator, Callable, Union

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.routing import Route

from svc import limits
from svc.errors import UserError
from svc.gui import performing, results, store, takes, trainings, uploads, voices
from svc.gui.controls import FORMS
from svc.gui.forms import Options
from svc.gui.jobs import UNEXPECTED, Outcome, Task
from svc.gui.session import Session
from svc.gui.wording import explained, plain

# What each form does. A task waits for its turn as a job; anything else is done at once.
ACTIONS: dict[str, Callable[[Session, Options], Union[Task, Outcome]]] = {
    "convert": performing.convert,
    "sing": performing.sing,
    "speak": performing.speak,
    "remove_take": takes.remove,
    "check": trainings.check,
    "train": trainings.start,
    "stop": trainings.stop,
    "resume": trainings.resume,
    "improve": trainings.improve,
    "discard": trainings.discard,
    "sample": voices.sample,
    "export": voices.export,
    "score": voices.score,
    "import": voices.import_model,
    "clip": voices.from_clip,
    "rename": voices.rename,
    "remove": voices.remove,
}

_STATIC = {path.name: path for path in Path(__file__).with_name("static").iterdir()}
# Python would ask Windows's registry, which may call a script plain text.
_TYPES = {".css": "text/css", ".js": "text/javascript"}
_AUDIO_TYPES = {".wav": "audio/wav", ".flac": "audio/flac", ".mp3": "audio/mpeg"}
_REPORT_POLICY = (
    "sandbox allow-same-origin; default-src 'none'; style-src 'unsafe-inline'; img-src data:; media-src data:; "
    "frame-ancestors 'none'"
)


def app_of(session: Session) -> Starlette:
    routes = [
        Route("/", _page),
        Route("/static/{server}/{name}", _static),
        Route("/forms", _forms),
        Route("/forms/{form}", _submit, methods=["POST"]),
        Route("/forms/{form}/{control}", _upload, methods=["POST"]),
        Route("/state", _state),
        Route("/jobs/{job}/cancel", _cancel, methods=["POST"]),
        Route("/jobs/{job}/dismiss", _dismiss, methods=["POST"]),
        Route("/files/{token}", _file),
        Route("/uploads/{upload}", _uploaded),
    ]
    app = Starlette(routes=routes, exception_handlers={UserError: _refusal, Exception: _failure})
    app.state.session = session
    return app


def _session(request: Request) -> Session:
    return request.app.state.session


def _json(content: object, status: int = 200) -> Response:
    """In ASCII, since a file's name may not be valid Unicode."""
    return Response(json.dumps(content), status, {"Cache-Control": "no-store"}, "application/json")


def _refusal(_: Request, error: Exception) -> Response:
    return _json({"error": plain(str(error))}, 400)


def _failure(_: Request, error: Exception) -> Response:
    if not isinstance(error, ClientDisconnect):
        traceback.print_exception(type(error), error, error.__traceback__)
    return _json({"error": UNEXPECTED}, 500)


def _page(request: Request) -> Response:
    """Each start gives the scripts new addresses, so a browser may keep them and still never mixes two releases."""
    page = _STATIC["index.html"].read_text("utf-8").replace("/static/", f"/static/{_session(request).id}/")
    return HTMLResponse(page, headers={"Cache-Control": "no-store"})


def _static(request: Request) -> Response:
    path = _STATIC.get(request.path_params["name"])
    if path is None or path.suffix not in _TYPES:
        raise HTTPException(404)
    return FileResponse(path, headers={"Cache-Control": "max-age=86400, immutable"}, media_type=_TYPES[path.suffix])


def _forms(_: Request) -> Response:
    forms = {name: form.drawing() for name, form in FORMS.items()}
    return _json({"forms": forms, "upload_bytes": limits.UPLOAD_BYTES})


def _state(request: Request) -> Response:
    session = _session(request)
    oldest = {kind: int(text) for kind, text in request.query_params.items() if text.isdecimal() and len(text) < 10}
    with session.lock, explained("voice"):
        jobs = [job.drawing() for job in session.jobs]  # first, so that whatever a finished one made is listed
        state = {"server": session.id, "jobs": jobs, "trainings": trainings.listing()}
        return _json({**state, **voices.listing(session.links), "takes": takes.listing(session.links, oldest)})


async def _submit(request: Request) -> Response:
    session, form = _session(request), request.path_params["form"]
    if form not in ACTIONS:
        raise HTTPException(404)
    body = b"".join([chunk async for chunk in _limited(request, limits.SMALL_FILE_BYTES, "The text")])

    def act() -> dict[str, Any]:
        with session.lock, explained(form):
            options = FORMS[form].read(_object(body))
            done = ACTIONS[form](session, options)
            return {"job": session.jobs.add(form, options, done).id} if isinstance(done, Task) else {"made": done.voice}

    return _json(await run_in_threadpool(act))


def _object(body: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(body))
    except (ValueError, TypeError, RecursionError):
        raise UserError("The form was not understood. Reload the page.") from None


async def _upload(request: Request) -> Response:
    form, name = request.path_params["form"], request.query_params.get("name", "")
    control = FORMS[form].controls.get(request.path_params["control"]) if form in FORMS else None
    if control is None or control.kind not in ("file", "files"):
        raise HTTPException(404)
    with explained(form), uploads.arriving(name) as path:
        with open(path, "wb") as file:
            async for chunk in _limited(request, limits.UPLOAD_BYTES, path.name):
                file.write(chunk)
        kept = await run_in_threadpool(uploads.accept, path, control.holds, "recorded" in request.query_params)
    return _json({"id": kept.parent.name, "name": kept.name})


async def _limited(request: Request, most: int, name: str) -> AsyncIterator[bytes]:
    error, size = UserError(f"{name} is over the limit of {most >> 20:,} MB. Split it, or make it smaller."), 0
    if int(request.headers.get("content-length", 0)) > most:
        raise error
    async for chunk in request.stream():
        if (size := size + len(chunk)) > most:
            raise error
        yield chunk


def _cancel(request: Request) -> Response:
    _session(request).jobs.cancel(request.path_params["job"])
    return _json({})


def _dismiss(request: Request) -> Response:
    _session(request).jobs.dismiss(request.path_params["job"])
    return _json({})


def _file(request: Request) -> Response:
    if (path := _session(request).links.file(request.path_params["token"])) is None:
        raise HTTPException(404, "There is no such file. Reload the page.")
    if path.name == results.REPORT and path.parent.parent == store.HOME / "scores":
        return FileResponse(path, headers={"Content-Security-Policy": _REPORT_POLICY}, media_type="text/html")
    return _download(path)


def _uploaded(request: Request) -> Response:
    """Play a recording that is in a box."""
    path = uploads.find(request.path_params["upload"])
    return _download(_session(request).links.playable(path, path.parent.name))


def _download(path: Path) -> Response:
    return FileResponse(path, media_type=_AUDIO_TYPES.get(path.suffix.lower(), "application/octet-stream"))
