"""Serves the page to this machine's browser, and to no other machine or site."""

from __future__ import annotations

import os
import socket
import tempfile
from typing import Any, Callable

import gradio as gr
import uvicorn
from fastapi import FastAPI
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import FileResponse, PlainTextResponse, Response

from svc import limits
from svc.errors import UserError, option
from svc.gui import views
from svc.gui.page import page_of
from svc.gui.session import Session

_HOST, _USUAL_PORT = "127.0.0.1", 7860
_POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'none'; form-action 'self'"
_REPORT_POLICY = (
    "sandbox allow-same-origin; default-src 'none'; style-src 'unsafe-inline'; img-src data:; media-src data:"
)
# Gradio would pass these on to another address.
_RELAYS = "/gradio_api/proxy=", "/gradio_api/file=http", "/gradio_api/file=//"


class _OwnPageOnly:
    """Refuses what another site asks for, and forbids the page to load anything from elsewhere.

    A site can point its own name at this machine, so the host is checked as well as the origin.
    """

    def __init__(self, app: Any, port: int) -> None:
        self._app = app
        self._hosts = {name + f":{port}" * (port != 80) for name in (_HOST, "localhost")}

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        async def send_with_policy(message: dict[str, Any]) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.append("Content-Security-Policy", _POLICY)
                headers.update({"X-Content-Type-Options": "nosniff", "Cross-Origin-Resource-Policy": "same-origin"})
            await send(message)

        app = self._app
        if scope["type"] != "lifespan" and not self._is_own(scope):
            app = PlainTextResponse("Only svc's own page may ask for this.", 403)
        await app(scope, receive, send_with_policy)

    def _is_own(self, scope: dict[str, Any]) -> bool:
        headers = Headers(scope=scope)
        own = f"http://{headers.get('host')}"
        is_link = scope["path"] == "/" and headers.get("sec-fetch-dest") == "document" and not scope["query_string"]
        return (
            headers.get("host") in self._hosts
            and headers.get("origin", own) == own
            and (headers.get("sec-fetch-site", "none") in ("none", "same-origin") or is_link)
            and not scope["path"].lower().startswith(_RELAYS)
        )


def _app_of(session: Session, port: int) -> Any:
    app = FastAPI(openapi_url=None)

    @app.get("/files/{token}")
    def file(token: str) -> Response:
        path = session.shown.get(token)
        if path is None or not path.is_file():
            return PlainTextResponse("There is no such file. Reload the page.", 404)
        if path.name == "eval.html" and path.parts[1] == "scores":
            return FileResponse(path, headers={"Content-Security-Policy": _REPORT_POLICY})
        return FileResponse(path, media_type="audio/wav" if path.suffix == ".wav" else "application/octet-stream")

    fonts: dict[str, Any] = {"font": ["system-ui", "sans-serif"], "font_mono": ["ui-monospace", "monospace"]}
    gr.mount_gradio_app(
        app,
        page_of(session),
        "",
        _HOST,
        port,
        footer_links=[],
        run_history=False,
        max_file_size=limits.UPLOAD_BYTES,
        ssr_mode=False,
        mcp_server=False,
        enable_monitoring=False,
        theme=gr.themes.Default(primary_hue="indigo", **fonts),
        css=views.STYLE,
    )
    return _OwnPageOnly(app, port)


def _listening(port: int | None) -> socket.socket:
    try:
        return socket.create_server((_HOST, _USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return socket.create_server((_HOST, 0))
        raise UserError(
            f"Cannot use port {port}: {os.strerror(error.errno or 0)}. Choose another {option('port')}."
        ) from None


def serve(port: int | None, separator: str | None, on_ready: Callable[[str], None]) -> None:
    """Serve until Ctrl-C. `on_ready` is given the address."""
    with _listening(port) as listener, tempfile.TemporaryDirectory(prefix="svc-gui-") as uploads:
        os.environ.update(GRADIO_TEMP_DIR=uploads, GRADIO_ALLOWED_PATHS="")
        port = listener.getsockname()[1]
        config = uvicorn.Config(
            _app_of(Session(separator), port), log_level="critical", timeout_graceful_shutdown=1, ws="none"
        )
        on_ready(f"http://{_HOST}:{port}")
        uvicorn.Server(config).run([listener])
