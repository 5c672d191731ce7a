"""A real server and a real browser, each started once. Every test finds the server's folder empty."""

import os
import re
import shutil
from pathlib import Path

import pytest
from browsing import STORED, Server
from fake_hub import FakeHub
from helpers import TINY, svc

QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
FAKE_MICROPHONE = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
REFUSALS = r"Content.Security.Policy|status of (403|500)"
PATIENCE_MS = 120_000


@pytest.fixture(scope="package")
def tiny(tmp_path_factory):
    """A config with the stored encoder, which is there without importing transformers."""
    path = tmp_path_factory.mktemp("tiny") / "tiny.yaml"
    path.write_text(f"extends: {TINY}\ncontent:\n  encoder: {STORED / 'format-2' / 'encoder'}\n")
    return path


@pytest.fixture(scope="package")
def duet_run(tmp_path_factory, duet, tiny, _private_cache):
    """Six steps on two speakers."""
    svc("train", duet, "-c", tiny, "-m", run := tmp_path_factory.mktemp("runs") / "duet")
    return run


@pytest.fixture(scope="package")
def hub():
    with FakeHub() as files:
        yield files


@pytest.fixture(scope="package")
def running(tmp_path_factory, tiny, hub, _private_cache):
    pytest.importorskip("starlette")
    pytest.importorskip("uvicorn")
    folder = tmp_path_factory.mktemp("gui")
    shutil.copytree(STORED / "format-2" / "encoder", folder / "encoder")
    paths = filter(None, [str(Path(__file__).with_name("hooks")), os.environ.get("PYTHONPATH")])
    environment = {"PYTHONPATH": os.pathsep.join(paths), "SVC_TEST_CONFIG": str(tiny), "no_proxy": "127.0.0.1"}
    environment.update(HF_ENDPOINT=hub.url, HF_HUB_CACHE=str(tmp_path_factory.mktemp("hub")), HF_HUB_OFFLINE="0")
    (server := Server(folder, environment)).start()
    yield server
    server.stop()


@pytest.fixture
def server(running):
    yield running
    running.clear()
    assert "Traceback" not in running.terminal()


@pytest.fixture
def alto(server):
    """A run with one speaker."""
    return server.add_voice(STORED / "format-2" / "run", "alto")


@pytest.fixture
def reader(server):
    """A run that reads the letters a, b and c."""
    return server.add_voice(STORED / "text-format-2" / "tts-aligned", "reader")


@pytest.fixture(scope="package")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if (program := next(found, None)) is None:
        pytest.skip("Chromium is not on the PATH")
    playwright.expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET_BROWSER + FAKE_MICROPHONE)


@pytest.fixture(scope="package")
def windows(browser):
    """Two pages, which the tests share since opening one takes a second, and a list of their faults."""
    pages, faults = [browser.new_page(), browser.new_page()], []
    for page in pages:
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: re.search(REFUSALS, line.text) and faults.append(line.text))
    return pages, faults


@pytest.fixture
def visit(windows, server):
    """Opens the page once more. It must ask for nothing from elsewhere, be refused nothing, and raise no error."""
    (pages, faults), used = windows, []

    def open_page():
        used.append(page := pages[len(used)])
        page.set_viewport_size({"width": 1366, "height": 700})
        page.goto(server.address)
        page.locator("[role=tabpanel]:not([hidden])").wait_for()
        return page

    yield open_page
    for page in used:
        page.unroute_all()
        page.emulate_media(color_scheme="light")
        page.goto(f"{server.address}/static/0/memory.js")  # as plain text. Another site would need a new process
        page.evaluate("sessionStorage.clear()")
    found, faults[:] = list(faults), []
    assert found == []
