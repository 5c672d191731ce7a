"""Runs `svc gui`, and uses its page as a person does."""

import http.client
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import soundfile
from helpers import band
from platforms import WINDOWS

from svc.audio import synthetic

STORED = Path(__file__).with_name("stored")
MARKUP = "<img src=x onerror=document.title=1>${2+2}{{x}}"

_seeds = count(100)


class Server:
    def __init__(self, folder, environment):
        self.folder, self._environment, self.port = folder, environment, 0

    def start(self):
        """After a `stop`, it gets the same port again."""
        command = [sys.executable, "-m", "svc", "gui", "--port", str(self.port), "--no-browser"]
        with open(self.folder / "terminal.txt", "w") as errors:
            self.process = subprocess.Popen(
                [*command, "--separator", "halves:vocals"],
                cwd=self.folder,
                env={**os.environ, **self._environment},
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                # A background job ignores Ctrl-C, and so would its children.
                preexec_fn=None if WINDOWS else lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        line = self.process.stdout.readline()
        assert "The page is at" in line, self.terminal()
        self.address, self.port = re.search(r"(http://[\d.]+:(\d+))", line).groups()

    def stop(self):
        with self.process:
            self.process.send_signal(signal.SIGTERM if WINDOWS else signal.SIGINT)
        return self.process.returncode

    def terminal(self):
        return (self.folder / "terminal.txt").read_text()

    def ask(self, path, body=None, **headers):
        """Returns the status and the body. With a `body`, it is a POST."""
        connection = http.client.HTTPConnection("127.0.0.1", int(self.port))
        try:
            sent = json.dumps(body) if isinstance(body, dict) else body
            headers = {name.replace("_", "-"): value for name, value in headers.items()}
            connection.request("GET" if body is None else "POST", path, sent, headers)
            answer = connection.getresponse()
            return answer.status, answer.read()
        finally:
            connection.close()

    def state(self):
        return json.loads(self.ask("/state")[1])

    def clear(self):
        """End all work, and empty the folder."""
        for training in self.folder.glob("svc-gui/trainings/*"):
            (training / "stop").touch()
        while (state := self.state())["jobs"] or any(each["status"] == "stopping" for each in state["trainings"]):
            for job in state["jobs"]:
                self.ask(f"/jobs/{job['id']}/cancel", {})
                self.ask(f"/jobs/{job['id']}/dismiss", {})
            time.sleep(0.02)
        for name in ("logs", "svc-gui"):
            shutil.rmtree(self.folder / name, ignore_errors=True)

    def add_voice(self, source, name):
        target = self.folder / "logs" / name
        target.parent.mkdir(exist_ok=True)
        (shutil.copytree if source.is_dir() else shutil.copy)(source, target)
        return target

    def takes(self):
        return sorted(path.name for path in self.folder.glob("svc-gui/takes/*"))

    @contextmanager
    def holding_covers(self):
        (self.folder / "hold").touch()
        try:
            yield
        finally:
            (self.folder / "hold").unlink()


def write_mix(name, seconds=2):
    """A song with a band. Each is another, since a song is separated only once."""
    seed = next(_seeds)
    sung = synthetic.sing(synthetic.ALTO, seconds, seed)
    soundfile.write(name, band(seconds, seed=seed) + sung[:, None], synthetic.SAMPLE_RATE)
    return Path(name)


def tab(page, name):
    page.locator(f"[role=tab]:text-is('{name}')").click()


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def field(page, label):
    return page.get_by_label(label, exact=True).filter(visible=True)


def choose(page, label, option):
    field(page, label).select_option(label=option)


def chosen(page, label):
    return field(page, label).locator("option:checked")


def unfold(page, summary):
    page.locator("summary").filter(has_text=summary, visible=True).first.click()


def box(page, label):
    return page.get_by_role("group", name=label, exact=True)


def add(page, label, *paths):
    """Choose files for a box, and wait until each has been taken or refused."""
    box(page, label).locator("input[type=file]").set_input_files(paths)
    box(page, label).locator("progress").first.wait_for(state="detached")


def drop(page, target, *paths):
    """Drag files or folders onto an element, through the browser's own handling of a drop."""
    target.scroll_into_view_if_needed()
    place, session = target.bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": [os.path.abspath(path) for path in paths], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        at = {"x": place["x"] + place["width"] / 2, "y": place["y"] + place["height"] / 2}
        session.send("Input.dispatchDragEvent", {"type": kind, "data": data, **at})


def alert(page):
    return page.get_by_role("alert")


def takes(page):
    return page.locator(".takes article").filter(visible=True)


def job(page, title):
    return page.locator("#jobs .job").filter(has_text=title)


def start_cover(page, name):
    add(page, "Vocal or song", write_mix(name))
    if not field(page, "Separate the vocal").count():
        unfold(page, "Finer controls")
    choose(page, "Separate the vocal", "Always")
    press(page, "Convert")


def saved(page, link):
    with page.expect_download() as download:
        link.click()
    download.value.save_as(download.value.suggested_filename)
    return Path(download.value.suggested_filename).absolute()
