"""The page names its own controls and the user's own files, and says only what still holds."""

import os
import re
from pathlib import Path

import pytest
import soundfile
from browsing import STORED, add, alert, chosen, field, press, tab, takes, unfold, write_mix
from helpers import band, write_song

import svc
from svc.cli import infer
from svc.errors import option
from svc.gui import wording
from svc.gui.commands import command
from svc.gui.controls import FORMS


@pytest.fixture
def expect():
    return pytest.importorskip("playwright.sync_api").expect


def test_a_message_leads_to_its_control_and_goes_with_its_cause(server, alto, visit, expect):
    page = visit()
    add(page, "Vocal or song", write_song(Path("my verse.wav"), 0))
    unfold(page, "Finer controls")
    field(page, "Variation").fill("50")
    press(page, "Convert")
    expect(alert(page)).to_have_text("“Variation” is 50. Give a number from 0 to 10, or leave it empty.")
    expect(alert(page)).to_be_in_viewport()
    field(page, "Variation").fill("")
    expect(alert(page)).to_have_count(0)

    field(page, "Convert from").fill("2:00")
    press(page, "Convert")
    expect(alert(page)).to_have_text("my verse.wav ends at 0:01.5. Give an earlier “Convert from”.")
    page.reload()
    press(alert(page), "“Convert from”")
    expect(field(page, "Convert from")).to_be_focused()
    page.keyboard.press("Backspace")
    expect(alert(page)).to_have_count(0)
    press(page, "Reset the finer controls")

    soundfile.write("band.wav", band(6), 22050)
    add(page, "Vocal or song", write_mix("mix.wav", 6))
    add(page, "Backing track", "band.wav")
    press(page, "Convert")
    expect(alert(page)).to_contain_text("mix.wav has accompaniment already. Leave out “Backing track”;")
    press(alert(page), "“Separate the vocal: Never”")
    expect(chosen(page, "Separate the vocal")).to_have_text("Never")
    expect(alert(page)).to_have_count(0)
    press(page, "Convert")
    expect(takes(page)).to_have_count(1)
    assert not re.search(r"svc-gui|logs|--|`", page.locator("body").inner_text())


def test_an_imported_voice_is_scored_only_on_recordings_that_a_control_gives(server, visit, expect):
    server.add_voice(STORED / "format-2" / "voice.safetensors", "guest.safetensors")
    page = visit()
    tab(page, "Voices")
    unfold(page, "Score")
    press(page, "Score the voice")
    expect(alert(page)).to_contain_text("guest was not trained here, so its recordings are not known.")
    expect(alert(page).get_by_role("button")).to_have_text(["“Test recordings”", "“The speaker's recordings”"])
    add(page, "Test recordings", write_song(Path("a.wav"), 0))
    press(page, "Score the voice")
    expect(page.locator("#scores")).to_contain_text("1 clip is too few to judge a voice by.")


@pytest.mark.parametrize(
    "path, shown",
    [
        ("svc-gui/sources/ca3dec8d/a b.wav", "a b.wav"),
        (r"svc-gui\recordings\12\my voice\a.wav", "a.wav"),
        ("svc-gui/recordings/12/हिंदी/alto/a.wav", "alto/a.wav"),
        ("svc-gui/checks/1/Your voice", "Your voice"),
        ("svc-gui/scores/3/sources/a.wav", "a.wav"),
        ("logs/Zoë 2/checkpoints/step-00000440.safetensors", "Zoë 2"),
        ("logs/guest.safetensors", "guest"),
        ("{here}logs/me", "me"),
        ("/home/me/logs/a.wav", "/home/me/logs/a.wav"),
        ("svc-gui/trainings/me/errors.txt", "svc-gui/trainings/me/errors.txt"),
    ],
)
def test_a_file_is_called_what_the_user_calls_it(path, shown):
    assert wording.plain(f"See {path.format(here=os.getcwd() + os.sep)} now.") == f"See {shown} now."


def test_advice_to_train_leads_to_the_tab():
    advice = "Train a better one with `svc train 'svc-gui/sources/ca3dec8d/a b.wav'`."
    assert wording.plain(advice) == "Train a better one on the Train tab."


def test_an_option_is_named_by_its_control_wherever_that_is():
    with wording.explained("speak"):
        assert option("transpose", -12) == "“Key: -12 semitones”"
        assert option("track") == "“Part” on the Sing tab"
        assert option("speaker", "a:1,b:2") == "“Blend of speakers: a:1,b:2”"
        assert option("init_from") == "the command line's --init-from"


def test_each_phrase_that_is_reworded_is_still_said():
    paths = [path for path in Path(svc.__file__).parent.rglob("*.py") if path.name != "wording.py"]
    source = re.sub(r'"\s+f?"', "", "".join(path.read_text("utf-8") for path in paths))
    assert [phrase for phrase in wording.PHRASES if phrase not in source] == []


def test_a_takes_command_has_a_flag_for_every_control():
    flags = {flag: each.name for each in infer.command.params for flag in each.opts}
    names = {name for form in ("convert", "sing", "speak") for name in FORMS[form].controls}
    for name in names - {"source", "score", "blend"}:
        assert flags.get(command(options={name: None}).split()[1]) == name
