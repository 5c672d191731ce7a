"""Keeps other sites from using the server, and the page from loading anything from elsewhere."""

from __future__ import annotations

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOST = "127.0.0.1"

_POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"


class OwnPageOnly:
    """A site can point its own name at this machine, so the host is checked as well as the origin."""

    def __init__(self, app: ASGIApp, port: int) -> None:
        self._app = app
        self._hosts = {name + f":{port}" * (port != 80) for name in (HOST, "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.setdefault("Content-Security-Policy", _POLICY)
                headers.update({"X-Content-Type-Options": "nosniff", "Cross-Origin-Resource-Policy": "same-origin"})
            await send(message)

        app = self._app if self._is_own(scope) else PlainTextResponse("Only svc's own page may ask for this.", 403)
        await app(scope, receive, send_with_policy)

    def _is_own(self, scope: Scope) -> bool:
        headers = Headers(scope=scope)
        own = f"http://{headers.get('host')}"
        is_link = scope["path"] == "/" and headers.get("sec-fetch-dest") == "document" and not scope["query_string"]
        return (
            headers.get("host") in self._hosts
            and headers.get("origin", own) == own
            and (headers.get("sec-fetch-site", "none") in ("none", "same-origin") or is_link)
        )
