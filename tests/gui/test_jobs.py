"""Work stays on the server: it outlasts a reload, and each job is its own."""

import re
import threading
from pathlib import Path

import fake_hub
import pytest
import soundfile
from browsing import add, alert, box, choose, field, job, press, saved, start_cover, tab, takes
from helpers import write_song
from platforms import needs_signals

expect = pytest.importorskip("playwright.sync_api").expect


def test_a_cover_is_followed_through_a_reload_and_from_a_new_tab(server, alto, visit):
    page = visit()
    with server.holding_covers():
        start_cover(page, "song.wav")
        expect(job(page, "Converting song.wav as alto")).to_contain_text("Separating song.wav")
        page.reload()
        other = visit()
        for each in (page, other):
            expect(job(each, "song.wav").get_by_role("button", name="Cancel")).to_be_enabled()
            expect(job(each, "song.wav").get_by_role("progressbar")).to_be_in_viewport()
        expect(box(page, "Vocal or song")).to_contain_text("song.wav")
        tab(other, "Voices")
    expect(takes(page)).to_contain_text("Making a cover of song.wav")
    assert soundfile.info(saved(page, takes(page).get_by_text("Download"))).channels == 2
    expect(page.locator("#jobs > *")).to_have_count(0)
    press(other.locator("#jobs"), "Show")
    expect(takes(other)).to_contain_text("1. song.wav as alto")


def test_cancel_ends_only_its_own_job_and_a_double_click_counts_once(server, alto, visit):
    page, other = visit(), visit()
    with server.holding_covers():
        start_cover(page, "first.wav")
        expect(job(page, "first.wav")).to_contain_text("Separating")
        press(page, "Convert")  # the same again, while it is under way
        start_cover(other, "second.wav")
        expect(job(other, "second.wav")).to_contain_text("Waiting for its turn")
        start_cover(other, "third.wav")
        expect(page.locator("#jobs .job")).to_have_count(3)
        job(other, "third.wav").get_by_role("button").dblclick(delay=200)  # by then, another Cancel is in its place
        expect(page.locator("#jobs .job")).to_have_count(2)
        press(job(page, "first.wav"), "Cancel")
        expect(page.locator("#jobs .job")).to_have_text(
            ["Converting second.wav as altoSeparating second.wav: 0%Cancel"]
        )
    expect(takes(page).get_by_role("heading")).to_have_text(["1. second.wav as alto"])

    add(page, "Vocal or song", write_song(Path("short.wav"), 0, 0.5))
    choose(page, "Separate the vocal", "Never")
    page.get_by_role("button", name="Convert", exact=True).hover()
    for clicks in (1, 2):  # the second comes when the first has been done
        page.mouse.down(click_count=clicks)
        page.mouse.up(click_count=clicks)
        expect(takes(page)).to_have_count(2)
    choose(page, "Key", "+1 semitone")
    press(page, "Convert")
    expect(takes(page).first).to_contain_text("+1 semitone")
    assert server.takes() == ["1", "2", "3"]


def test_a_reading_is_followed_through_a_reload_and_can_be_cancelled(server, reader, visit):
    page = visit()
    tab(page, "Speak")
    field(page, "Text").fill("abc bca. " * 6000)  # hours of speech
    press(page, "Speak")
    expect(job(page, "Speaking a text as reader")).to_contain_text("Speaking: ")
    page.reload()
    press(job(page, "Speaking a text"), "Cancel")
    expect(page.get_by_text("Cancelled.")).to_be_visible()
    assert server.takes() == []


def test_a_download_shows_its_progress_and_can_be_cancelled_while_it_stalls(server, hub, visit, monkeypatch):
    hub["me/big", "big.safetensors"], released, reply = bytes(30_000_000), threading.Event(), fake_hub._Handler.reply

    def stalling(self, status, headers=None, body=b""):
        if self.command == "HEAD" or len(body) < 1e6:
            return reply(self, status, headers, body)
        self.command = "HEAD"
        reply(self, status, headers, body)
        self.wfile.write(body[: len(body) // 2])
        released.wait()

    monkeypatch.setattr(fake_hub._Handler, "reply", stalling)
    page = visit()
    tab(page, "Voices")
    field(page, "Or its name on Hugging Face").fill("me/big")
    try:
        press(page, "Import the voice")
        expect(job(page, "Importing big")).to_contain_text(re.compile(r"big.safetensors: [1-5]\d%, \d+ of 30 MB"))
        press(job(page, "Importing big"), "Cancel")
        expect(page.get_by_text("Cancelled.")).to_be_visible()
    finally:
        released.set()
    assert not list(server.folder.glob("logs/*"))


@needs_signals
def test_ctrl_c_leaves_no_partial_take_and_an_open_tab_goes_on_after_a_restart(server, alto, visit):
    page = visit()
    with server.holding_covers():
        start_cover(page, "song.wav")
        expect(job(page, "song.wav")).to_contain_text("Separating")
        assert server.takes() == ["1"]
        try:
            assert server.stop() == 130 and "Traceback" not in server.terminal()
            assert server.takes() == []
            expect(page.locator("#notice")).to_contain_text("svc is not running")
            press(page, "Convert")
            expect(alert(page)).to_contain_text("svc is not running")
        finally:
            server.start()
    expect(page.locator("#notice")).to_contain_text("svc was restarted")
    expect(alert(page)).to_have_count(0)
    press(page, "Convert")
    expect(takes(page)).to_contain_text("1. song.wav as alto")
    expect(page.locator("#notice")).to_be_empty()
