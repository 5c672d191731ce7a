"""A Hugging Face hub on the loopback interface, for the real client to talk to."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit


class FakeHub(dict):
    """Maps (repository, name) to a path or bytes. A third item in a key is a revision other than main."""

    def __init__(self):
        self.requests, self.sent = [], []  # every path asked for, and the names of the files sent
        self.locked = {}  # "gated" or "private", by repository: only TOKEN opens it
        self.cut = set()  # the names of files that arrive incomplete
        self.state = "up"  # or "down", which drops every connection, or "silent", which never answers
        self.closed = threading.Event()

    def __enter__(self):
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.hub, self.url = self, f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self.server.shutdown()
        self.server.server_close()

    def files(self, repository, revision):
        wanted = () if revision == "main" else (revision,)
        found = {key[1]: value for key, value in self.items() if key[0] == repository and key[2:] == wanted}
        return {name: value if isinstance(value, bytes) else Path(value).read_bytes() for name, value in found.items()}


TOKEN = "let-me-in"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server.hub, unquote(urlsplit(self.path).path)
        match = re.fullmatch(r"/(?:api/models/|datasets/)?([^/]+/[^/]+)(?:/resolve/([^/]+)/(.+))?", path)
        if match is None or match[1].startswith("api/"):
            return self.reply(404)
        hub.requests.append(path)
        if hub.state != "up":
            return hub.closed.wait(30 if hub.state == "silent" else 0)
        repository, revision, name = match[1], match[2] or "main", match[3]
        files = hub.files(repository, revision)
        lock = None if self.headers["Authorization"] == f"Bearer {TOKEN}" else hub.locked.get(repository)
        if not files or lock == "private":
            return self.reply(401, {"X-Error-Code": "RepoNotFound"})
        if name is None:
            listing = {"id": repository, "siblings": [{"rfilename": each} for each in files]}
            return self.reply(200, body=json.dumps(listing).encode())
        if lock == "gated":
            return self.reply(401, {"X-Error-Code": "GatedRepo"})
        digests = {each: hashlib.sha1(data).hexdigest() for each, data in files.items()}
        commit = hashlib.sha1(json.dumps(digests).encode()).hexdigest() if revision == "main" else revision
        if name not in files:
            return self.reply(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        body = files[name]
        if self.command == "GET":
            hub.sent.append(name)
            body = body[:1] if name in hub.cut else body
        self.reply(200, {"X-Repo-Commit": commit, "ETag": f'"{digests[name]}"'}, body)

    do_HEAD = do_GET

    def reply(self, status, headers=None, body=b""):
        self.send_response(status)
        for header in {**(headers or {}), "Content-Length": str(len(body))}.items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass
