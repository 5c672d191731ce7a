"""Only the server's own page can use it, and that reaches only its own files."""

import http.server
import json
import os
import socket
import threading
from pathlib import Path
from urllib.parse import quote

import pytest
from browsing import STORED
from helpers import write_song

from svc import UserError, limits
from svc.api.library import new_run
from svc.gui import store

REFUSED = 403, b"Only svc's own page may ask for this."


@pytest.fixture
def elsewhere():
    """Another local server, and the paths that it was asked for."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as other:
        threading.Thread(target=other.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{other.server_port}", asked
        other.shutdown()


def upload(server, name, data):
    status, answer = server.ask(f"/forms/convert/source?name={quote(name)}", data)
    assert status == 200, answer
    return json.loads(answer)


def test_it_listens_on_the_loopback_address_and_answers_only_to_its_own_name(server):
    assert server.address == f"http://127.0.0.1:{server.port}"
    with socket.socket() as other:  # which could not be bound if the server had every address
        try:
            other.bind(("127.0.0.2", 0))
        except OSError:  # a Mac has no second loopback address
            pass
        else:
            socket.create_server(("127.0.0.2", int(server.port))).close()
    assert server.ask("/state")[0] == server.ask("/state", Host=f"localhost:{server.port}")[0] == 200
    assert server.ask("/state", Host=f"example.com:{server.port}") == REFUSED
    assert server.ask("/forms/remove", {}, Origin="http://localhost:1") == REFUSED
    assert server.ask("/state", Sec_Fetch_Site="same-site") == REFUSED
    assert server.ask("/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document")[0] == 200
    assert server.ask("/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="iframe") == REFUSED


def test_another_site_in_the_browser_cannot_drive_it(server, alto, browser, elsewhere):
    with browser.new_context() as context:
        (visitor := context.new_page()).goto(elsewhere[0])
        network, answers = context.new_cdp_session(visitor), []
        network.on("Network.responseReceivedExtraInfo", lambda event: answers.append(event["statusCode"]))
        network.send("Network.enable")
        for path, more in (("/state", {}), ("/forms/remove", {"method": "POST", "body": '{"model": "alto"}'})):
            options = json.dumps({"mode": "no-cors", **more})
            visitor.evaluate(f"fetch('{server.address}{path}', {options}).then(() => 0, () => 0)")
        while len([status for status in answers if status != 404]) < 2:  # the other site has no icon
            visitor.evaluate("0")
    assert answers.count(403) == 2 and alto.exists()


def test_the_page_can_load_nothing_from_elsewhere(server, windows, elsewhere):
    ((page, _), faults), (address, asked) = windows, elsewhere
    page.goto(server.address)
    assert page.evaluate(f"fetch('{address}', {{mode: 'no-cors'}}).then(() => 'fetched', () => 'refused')") == "refused"
    while not faults:  # by which every other test would notice it
        page.evaluate("0")
    page.goto(f"{server.address}/static/0/memory.js")
    page.evaluate("sessionStorage.clear()")
    faults.clear()
    assert asked == []


def test_only_the_files_that_it_shows_are_served(server, alto):
    private = write_song(server.folder / "private.wav", 0, 0.5)
    record = {
        "title": "",
        "settings": "",
        "command": "",
        "source": "private.wav",
        "results": ["svc-gui/../private.wav"],
    }
    (folder := server.folder / "svc-gui" / "takes" / "1").mkdir(parents=True)
    (folder / "take.json").write_text(json.dumps(record))
    (take,) = server.state()["takes"]["convert"]["shown"]
    assert take["source"] is None and take["tracks"][0]["link"] is None
    for start in ("/", "/files/", "/uploads/", "/static/0/"):
        for name in ("private.wav", "../private.wav", "../../private.wav", "../routes.py", str(private)):
            for path in (name, quote(name, safe="")):
                assert server.ask(start + path)[0] in (400, 404)
    data = private.read_bytes()
    assert server.ask(f"/uploads/{upload(server, 'José 1.wav', data)['id']}") == (200, data)


def test_only_uploads_and_listed_voices_are_inputs_and_no_address_is_fetched(server, alto, hub, elsewhere):
    private, (address, asked) = write_song(server.folder / "private.wav", 0, 0.5), elsewhere
    (server.folder / "mine.safetensors").write_bytes((STORED / "format-2" / "voice.safetensors").read_bytes())
    good, requests = {"source": upload(server, "a.wav", private.read_bytes())["id"], "model": "alto"}, len(hub.requests)
    names = ["private.wav", "mine.safetensors", "logs/alto", "../logs/alto", str(alto), "../..", f"{address}/a.onnx"]
    for name in names:
        for form, values in [
            *(("convert", {**good, key: name}) for key in ("source", "model", "backing", "clusters")),
            *(("speak", {**good, "text": "a", key: name}) for key in ("reader", "lexicon")),
            ("import", {"hub_name": name}),
            ("import", {"files": [name]}),
            ("train", {"data": [name], "name": "new"}),
            ("resume", {"training": name}),
            ("discard", {"training": name}),
            ("remove_take", {"take": name}),
        ]:
            assert server.ask(f"/forms/{form}", values)[0] == 400, (form, values)
    for body in ("[", "3", '{"source": 3}', '{"source": ["a"]}'):
        assert server.ask("/forms/convert", body)[0] == 400
    assert server.state()["jobs"] == asked == hub.requests[requests:] == []
    assert server.ask("/forms/convert", good)[0] == 200


@pytest.mark.parametrize(
    "name, kept", [("../../a.wav", "_.._a.wav"), (r"C:\a.wav", "C__a.wav"), ("nul.wav", "_nul.wav"), ("", "file.wav")]
)
def test_an_uploads_name_cannot_leave_its_folder(server, name, kept):
    arrived = upload(server, name, write_song(Path("a.wav"), 0, 0.5).read_bytes())
    assert list(server.folder.glob("svc-gui/*/*/*")) == [server.folder / "svc-gui" / "uploads" / arrived["id"] / kept]


def test_too_much_is_refused_whether_or_not_its_size_is_stated(server):
    status, answer = server.ask("/forms/convert/source?name=a.wav", b"", Content_Length=str(limits.UPLOAD_BYTES + 1))
    assert status == 400 and b"a.wav is over the limit of 2,048 MB" in answer
    assert not list(server.folder.glob("svc-gui/uploads/*"))
    status, answer = server.ask("/forms/speak", iter([bytes(limits.SMALL_FILE_BYTES), b" "]))
    assert status == 400 and b"The text is over the limit" in answer


@pytest.mark.parametrize("name", ["", "..", "a/b", "a\\b", "/tmp", ".hidden", "-m", "a\nb", "NUL", "x" * 61, "Taken"])
def test_a_name_cannot_leave_logs_or_replace_a_voice(name):
    Path("logs/taken").mkdir(parents=True)
    with pytest.raises(UserError):
        new_run(name)


def test_only_old_uploads_and_unfinished_files_are_swept_away():
    gone = ["uploads/old/a.wav", "checks/1/a.wav", "takes/1/.a.wav.0123abcd-7.partial/new"]
    kept = ["uploads/new/a.wav", "takes/2/a.wav", "sources/0123abcd/a.wav", "trash/1/a.wav", "recordings/1/a.wav"]
    for path in (store.HOME / name for name in gone + kept):
        path.parent.mkdir(parents=True)
        path.touch()
        for each in (path, path.parent) if "uploads/new" not in path.as_posix() else ():
            os.utime(each, (0, 0))
    store.sweep()
    assert {path for path in store.HOME.rglob("*") if path.is_file()} == {store.HOME / name for name in kept}
    assert not (store.HOME / "takes" / "1").exists()
