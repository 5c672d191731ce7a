"""Every file is either used, or refused with a reason."""

import re
import zipfile
from pathlib import Path

import pytest
import soundfile
from browsing import add, alert, box, drop, field, press, saved, tab, takes
from helpers import write_song

from svc.audio.reading import AudioFile

expect = pytest.importorskip("playwright.sync_api").expect


def names(page, label):
    return box(page, label).locator(".name")


def test_a_dropped_file_takes_the_place_of_the_one_in_the_box(server, alto, visit):
    page = visit()
    old, new = write_song(Path("old.wav"), 0, 0.5), write_song(Path("new.wav"), 1, 1)
    drop(page, box(page, "Vocal or song"), old)
    expect(names(page, "Vocal or song")).to_have_text(["old.wav"])
    drop(page, box(page, "Vocal or song"), new)
    expect(names(page, "Vocal or song")).to_have_text(["new.wav"])
    press(page, "Convert")
    assert soundfile.info(saved(page, takes(page).get_by_text("Download"))).duration == 1

    drop(page, box(page, "Vocal or song"), old, new)
    expect(alert(page)).to_have_text("This box takes one file, and that was 2. Nothing was changed.")
    drop(page, page.get_by_role("heading", name="svc"), old)  # beside every box
    expect(names(page, "Vocal or song")).to_have_text(["old.wav"])

    Path("tune.mid").write_bytes(b"MThd")
    drop(page, box(page, "Vocal or song"), "tune.mid")
    expect(alert(page)).to_have_text("tune.mid is a score, not a recording. Drop it on the Sing tab.")
    press(page, "Convert")
    expect(alert(page).last).to_have_text("“Vocal or song” is empty. Add a file first.")
    assert server.takes() == ["1"]


def test_a_folder_is_unpacked_and_what_is_no_recording_is_named(server, visit):
    folder = Path("my takes")
    write_song(folder / "inner" / "a.wav", 0)
    write_song(folder / "a.wav", 1)
    write_song(folder / "b.wav", 2).rename(folder / "no extension")
    (folder / "notes.txt").write_text("Sing it slower.")
    (folder / ".DS_Store").write_text("hidden")
    with zipfile.ZipFile(folder / "more.zip", "w") as archive:
        archive.write(folder / "a.wav")
    page = visit()
    drop(page, box(page, "Recordings"), folder)
    expect(page.locator("#report")).to_contain_text("Your voice: 0.1 minutes in 3 clips")
    expect(names(page, "Recordings")).to_have_text(["a.wav", "a.wav", "no extension"])
    assert alert(page).inner_text().splitlines() == [
        "more.zip is an archive. Unpack it, and drop its folder. If it is a voice, import it in Voices.",
        "notes.txt is a text, not a recording. To have it spoken, give it to “Document” on the Speak tab.",
    ]

    press(alert(page), "“Document”")
    expect(box(page, "Document").get_by_role("button")).to_be_focused()
    tab(page, "Train")
    add(page, "Recordings", folder / "a.wav")
    expect(alert(page)).to_have_text("a.wav is here already.")
    page.reload()
    expect(names(page, "Recordings")).to_have_count(3)
    expect(page.locator("#report")).to_contain_text("3 clips")
    press(page, "Take all 3 out")
    expect(page.locator("#report")).to_be_empty()
    Path("empty").mkdir()
    drop(page, box(page, "Recordings"), "empty")
    expect(alert(page)).to_contain_text("There is no file in that.")


def test_each_box_refuses_what_belongs_in_another(server, reader, visit):
    page, song = visit(), write_song(Path("song.wav"), 0, 0.5)
    for place, label, words in [
        ("Sing", "Score", "song.wav is not a score. Give a file that ends in one of .mid,"),
        ("Speak", "Document", "song.wav is a recording. Drop it on the Convert tab."),
        ("Voices", "Model", "song.wav is a recording, not an svc model."),
    ]:
        tab(page, place)
        if place == "Voices":
            page.get_by_text("Import a voice").click()
        add(page, label, song)
        expect(alert(page)).to_contain_text(words)
        expect(alert(page)).not_to_contain_text("`")
        expect(names(page, label)).to_have_count(0)

    tab(page, "Speak")
    Path("story.txt").write_text("abc.")
    add(page, "Document", "story.txt")
    field(page, "Text").fill("cba.")
    press(page, "Speak")
    expect(alert(page)).to_have_text("There is both a “Text” and a “Document”. Take one of them out.")


def test_someone_with_nothing_gets_a_text_and_a_scale_and_keeps_what_they_record(server, visit):
    page = visit()
    expect(page.get_by_role("tab", name="Train")).to_have_attribute("aria-selected", "true")
    expect(page.locator("blockquote")).to_be_in_viewport()
    page.evaluate("""() => {
        window.heard = [];
        const { start } = OscillatorNode.prototype;
        OscillatorNode.prototype.start = function (at) { heard.push(this.frequency.value); start.call(this, at); };
    }""")
    press(page, "Play it high")
    upwards = [261.6, 293.7, 329.6, 349.2, 392.0, 440.0, 493.9, 523.3]
    assert page.evaluate("heard") == pytest.approx(upwards + upwards[-2::-1], abs=0.1)

    press(page.locator("#practice"), "Record")
    expect(box(page, "Recordings")).to_contain_text(re.compile(r"Stop recording \((?!0:00)"))
    page.locator("#practice").get_by_role("button", name="Stop recording").click()
    expect(box(page, "Recordings").get_by_role("button", name="Listen to Recording")).to_be_visible()
    (kept,) = server.folder.glob("svc-gui/sources/*/Recording *.wav")
    assert soundfile.read(kept)[0].any()

    page.route("**/forms/train/data?*", lambda route: route.abort())  # as if svc had been stopped meanwhile
    press(box(page, "Recordings"), "Record")
    expect(box(page, "Recordings")).to_contain_text(re.compile(r"Stop recording \((?!0:00)"))
    rescued = saved(page, box(page, "Recordings").get_by_role("button", name="Stop recording"))
    assert AudioFile(rescued, 16000).seconds() > 0
    expect(alert(box(page, "Recordings"))).to_contain_text("The recording is in your browser's downloads.")
