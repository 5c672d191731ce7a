"""Making takes of every kind, and comparing them."""

import os
import shlex
import shutil
from pathlib import Path

import av
import mido
import numpy as np
import pytest
import soundfile
from books import write_epub
from browsing import MARKUP, add, alert, choose, chosen, field, press, saved, tab, takes, unfold
from helpers import band, svc, tone, write_song

from svc import UserError
from svc.features.analysis import measure
from svc.importers.opening import locate

expect = pytest.importorskip("playwright.sync_api").expect

PIPER = "en_US-ljspeech-medium"


def convert(page, count):
    press(page, "Convert")
    expect(takes(page)).to_have_count(count)
    return takes(page).first


def until(audio, condition):
    audio.page.wait_for_function(f"audio => {condition}", arg=audio.element_handle())


def by_its_command(server, card):
    """Run a take's command, and read what it makes."""
    words, again, before = shlex.split(card.locator(".code").text_content()), Path("again.wav").absolute(), os.getcwd()
    os.chdir(server.folder)
    try:
        svc(*words[1:], "-o", again)
    finally:
        os.chdir(before)
    return soundfile.read(again)[0]


def test_one_player_sounds_at_a_time_from_the_same_place_and_a_new_take_stops_none(server, alto, visit):
    page = visit()
    soundfile.write("long.wav", tone(110, 12), 16000)
    add(page, "Vocal or song", "long.wav")
    choose(page, "Key", "Into the voice's range, by octaves")
    first = page.get_by_role("article").filter(has_text="1. long.wav")
    expect(convert(page, 1)).to_contain_text("The vocal moves by +12 semitones.")
    source, take = (first.get_by_label(label, exact=True) for label in ("Source", "Take"))
    source.evaluate("audio => { audio.currentTime = 7; audio.playbackRate = 0.0625; return audio.play(); }")
    take.evaluate("audio => { audio.playbackRate = 0.0625; audio.loop = true; return audio.play(); }")
    until(source, "audio.paused")
    assert source.evaluate("audio => audio.currentTime") >= 7
    assert take.evaluate("audio => audio.currentTime") >= 7

    playing = take.element_handle()
    choose(page, "Key", "-2 semitones")
    second = convert(page, 2).get_by_label("Take", exact=True)
    assert playing.evaluate("audio => audio.isConnected && !audio.paused")
    playing.evaluate("audio => { audio.currentTime = 3; }")
    second.evaluate("audio => { audio.playbackRate = 0.0625; return audio.play(); }")
    until(take, "audio.paused")
    assert 3 <= second.evaluate("audio => audio.currentTime") < 7


def test_a_source_plays_in_any_format_and_older_takes_can_be_reached(server, alto, visit):
    samples = tone(220, 0.5)
    soundfile.write("a.aiff", samples, 16000)
    soundfile.write("b.caf", samples, 16000)
    with av.open("c.m4a", "w") as file:
        stream = file.add_stream("alac", 16000, layout="mono")
        frame = av.AudioFrame.from_ndarray((samples[None] * 32767).astype(np.int16), "s16p", "mono")
        frame.sample_rate = 16000
        file.mux([*stream.encode(frame), *stream.encode(None)])
    page = visit()
    for count, name in enumerate(["a.aiff", "b.caf", "c.m4a"], 1):
        add(page, "Vocal or song", name)
        source = convert(page, count).get_by_label("Source")
        source.evaluate("audio => audio.play()")
        assert source.evaluate("audio => audio.duration") == pytest.approx(0.5, abs=0.01)

    folder = server.folder / "svc-gui" / "takes"
    for number in range(4, 33):
        shutil.copytree(folder / "1", folder / str(number))
    page.reload()
    expect(takes(page)).to_have_count(30)
    page.locator("#convert").get_by_text("Show older takes").click()
    expect(takes(page)).to_have_count(32)
    expect(takes(page).last).to_contain_text("1. a.aiff")
    expect(page.locator("#convert").get_by_text("Show older takes")).to_be_hidden()


def test_a_take_is_removed_only_when_that_is_confirmed_and_is_in_the_trash(server, alto, visit):
    page = visit()
    add(page, "Vocal or song", write_song(Path("a.wav"), 0, 0.5))
    take = saved(page, convert(page, 1).get_by_text("Download"))
    press(takes(page), "Remove")
    press(page.get_by_role("dialog"), "Keep it")
    assert server.takes() == ["1"]
    press(takes(page), "Remove")
    press(page.get_by_role("dialog"), "Move to the trash")
    expect(takes(page)).to_have_count(0)
    trashed = server.folder / "svc-gui/trash/1/svc-gui/takes/1"
    assert (trashed / take.name).read_bytes() == take.read_bytes()
    expect(convert(page, 1)).to_contain_text("2. a.wav")  # so that the first can be put back
    trashed.rename(server.folder / "svc-gui/takes/1")
    expect(takes(page)).to_have_count(2)


def test_harmonies_a_double_and_a_section_over_a_band_are_as_the_command_makes_them(server, duet_run, visit):
    server.add_voice(duet_run, "duet")
    page = visit()
    add(page, "Vocal or song", write_song(Path("it's a song.wav"), 0, 3))
    field(page, "Speaker").select_option("baritone")
    unfold(page, "Finer controls")
    soundfile.write("True Love (False Start).wav", band(3), 22050)
    add(page, "Backing track", "True Love (False Start).wav")
    for label in ("Third above", "Fifth below", "Double the vocal", "Also give each track"):
        field(page, label).check()
    field(page, "Convert from").fill("0:01")
    field(page, "Variation").fill("0,5")
    choose(page, "Separate the vocal", "Never")
    page.reload()
    expect(page.get_by_text("Finer controls (7 set)")).to_be_visible()
    card = convert(page, 1)
    expect(card).to_contain_text(
        "Speaker: baritone; Harmony: Third above and Fifth below; Double the vocal; Also give each track; "
        "Backing track: True Love (False Start).wav; Convert from: 0:01; Separate the vocal: Never; Variation: 0.5"
    )
    card.get_by_text("Each track", exact=True).click()
    labels = ["Source", "Take", "Vocal", "Band", "Fifth below", "Third above", "Double"]
    expect(card.locator(".player span")).to_have_text(labels)
    take = soundfile.read(saved(page, card.get_by_text("Download").first))[0]
    np.testing.assert_allclose(take, by_its_command(server, card), atol=1e-4)


def test_text_stays_text_and_subtitles_and_a_book_are_read(server, reader, visit):
    page = visit()
    tab(page, "Speak")
    field(page, "Text").fill(f"abc {MARKUP}")
    press(page, "Speak")
    expect(takes(page)).to_contain_text(MARKUP)
    assert page.title() == "svc" and not page.locator("main img").count()
    take = soundfile.read(saved(page, takes(page).get_by_text("Download")))[0]
    assert take.any()
    np.testing.assert_allclose(take, by_its_command(server, takes(page)), atol=1e-4)

    field(page, "Text").fill("")
    Path("film.srt").write_text("1\n00:00:05,000 --> 00:00:09,000\nab.\n")
    add(page, "Document", "film.srt")
    press(page, "Speak")
    expect(takes(page).first).to_contain_text("2. film.srt as reader")
    samples, rate = soundfile.read(saved(page, takes(page).first.get_by_text("Download")))
    assert len(samples) / rate == pytest.approx(9, abs=0.01) and not samples[: 4 * rate].any() and samples.any()

    contents = '<li><a href="a.xhtml">Cab</a></li><li><a href="b.xhtml">Abba</a></li>'
    add(page, "Document", write_epub("book.epub", {"a.xhtml": "<p>cab.</p>", "b.xhtml": "<p>abba.</p>"}, contents))
    press(page, "Speak")
    expect(takes(page)).to_have_count(3)
    expect(takes(page).first.locator(".player span")).to_have_text(["01 Cab", "02 Abba"])


def test_a_score_is_sung_with_an_imported_piper_voice_as_its_reader(server, alto, visit):
    try:
        piper = locate(Path(PIPER))
    except UserError as error:
        pytest.skip(str(error))
    page = visit()
    tab(page, "Voices")
    unfold(page, "Import a voice")
    add(page, "Model", *(shutil.copy(path, ".") for path in (piper.path, piper.companions["config"])))
    field(page, "Call it").fill("Linda")
    press(page, "Import the voice")
    expect(chosen(page, "Voice")).to_have_text("Linda")

    def part(name, pitch):
        notes = [mido.Message(kind, note=pitch, time=time) for kind, time in (("note_on", 240), ("note_off", 720))]
        return mido.MidiTrack([mido.MetaMessage("track_name", name=name), *notes])

    mido.MidiFile(tracks=[part("High", 64), part("Low", 57)]).save("tune.mid")
    tab(page, "Sing")
    expect(chosen(page, "Voice")).to_have_text("alto")  # the only one that sings
    add(page, "Score", "tune.mid")
    field(page, "Lyrics").fill("Love")
    press(page, "Sing")
    expect(alert(page)).to_contain_text("tune.mid has several parts. Give “Part” the number or the name of one")
    press(alert(page), "“Part”")
    page.keyboard.type("Low")
    choose(page, "Reader", "Linda")
    press(page, "Sing")
    expect(takes(page)).to_contain_text("Part: Low; Reader: Linda")
    samples, rate = soundfile.read(saved(page, takes(page).get_by_text("Download")))
    f0_hz = measure([samples.astype(np.float32)], rate, rate // 100).f0_hz
    assert np.median(f0_hz[f0_hz > 0]) == pytest.approx(220, rel=0.03)  # and the tests' hub has no other reader
