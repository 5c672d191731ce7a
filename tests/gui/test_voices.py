"""Looking after voices on the Voices tab."""

import json
import zipfile
from pathlib import Path

import pytest
import torch
from browsing import STORED, add, alert, choose, chosen, field, job, press, saved, start_cover, tab, unfold
from helpers import write_song
from so_vits_files import needs_safe_pickles
from support import rvc, rvc_voices

import svc

expect = pytest.importorskip("playwright.sync_api").expect

EXPORT = STORED / "format-2" / "voice.safetensors"


def test_an_import_gets_a_sample_and_every_picker_and_a_lost_voice_is_not_replaced(server, hub, alto, visit):
    hub["me/voice", "voice.safetensors"] = EXPORT
    page = visit()
    expect(chosen(page, "Voice")).to_have_text("alto")
    tab(page, "Voices")
    unfold(page, "Import a voice")
    field(page, "Or its name on Hugging Face").fill("me/voice")
    field(page, "Call it").fill("Alto")
    press(page, "Import the voice")
    expect(alert(page)).to_have_text("There is a voice called Alto already. Choose another name.")
    field(page, "Call it").fill("copy")
    page.get_by_role("button", name="Import the voice").dblclick()
    expect(page.locator("#about h2")).to_have_text("copy")
    field(page, "Sample").evaluate("audio => audio.play()")
    expect(alert(page)).to_have_count(0)
    expect(page.locator("#jobs .job")).to_have_count(0)
    assert [each["status"] for each in server.state()["jobs"]] == ["finished", "finished"]  # one import, and its sample
    for place in ("Sing", "Speak", "Convert"):
        tab(page, place)
        expect(chosen(page, "Voice")).to_have_text("copy")

    (server.folder / "logs" / "copy.safetensors").unlink()
    expect(chosen(page, "Voice")).to_have_text("Choose a voice")
    add(page, "Vocal or song", write_song(Path("a.wav"), 0, 0.5))
    press(page, "Convert")
    expect(alert(page)).to_contain_text("Choose a “Voice”.")


@needs_safe_pickles
def test_an_rvc_zip_is_imported_with_its_index(server, visit):
    torch.save(rvc_voices.voice(), "Singer.pth")
    with zipfile.ZipFile("Singer (RVC v2).zip", "w") as archive:
        archive.write("Singer.pth")
        archive.write(rvc.GOLDEN / "voice.index", "added_Singer.index")
    page = visit()
    tab(page, "Voices")
    add(page, "Model", "Singer (RVC v2).zip")
    press(page, "Import the voice")
    expect(page.locator("#about")).to_contain_text("Singer RVC v2Sings and speaks")
    expect(page.locator("#about")).to_contain_text("Has an index")
    assert svc.info(server.folder / "logs" / "Singer RVC v2.safetensors").has_index


def test_scores_and_exports_stay_with_their_voice_through_a_reload_a_renaming_and_its_removal(
    server, alto, duet_run, visit
):
    server.add_voice(duet_run, "duet")
    page = visit()
    tab(page, "Voices")
    choose(page, "Voice", "duet")
    unfold(page, "Export")
    press(page, "Export the voice")
    exported = saved(page, page.get_by_role("link", name="duet.safetensors"))
    assert svc.info(exported).speakers == svc.info(duet_run).speakers
    unfold(page, "Score")
    field(page, "Speaker").select_option("baritone")
    press(page, "Score the voice")
    expect(page.locator("#scores")).to_contain_text("Scores of duet, baritone, after 6 steps")
    (server.folder / "svc-gui/scores/1/made-of.json").unlink()  # as in an older folder, where the run's id tells
    page.reload()
    unfold(page, "Score")
    naturalness = json.loads((server.folder / "svc-gui/scores/1/eval.json").read_text())["result"]["naturalness"]
    expect(page.get_by_role("row", name="Naturalness")).to_contain_text(f"{naturalness:.2f}")
    with page.expect_popup() as report:
        page.get_by_role("link", name="Open the report").click()
    expect(report.value.locator("body")).to_contain_text("Naturalness")
    report.value.close()
    choose(page, "Voice", "alto")
    expect(page.locator("#scores")).to_be_empty()

    choose(page, "Voice", "duet")
    unfold(page, "Rename or remove")
    field(page, "New name").fill("ALTO")
    press(page, "Rename the voice")
    expect(alert(page)).to_contain_text("called ALTO already")
    field(page, "New name").fill("Zoë and Sam")
    press(page, "Rename the voice")
    expect(page.locator("#scores")).to_contain_text("Scores of Zoë and Sam, after")
    assert sorted(path.name for path in server.folder.glob("logs/*")) == ["Zoë and Sam", "alto"]

    press(page, "Remove the voice")
    press(page.get_by_role("dialog"), "Keep it")
    press(page, "Remove the voice")
    expect(page.get_by_role("dialog")).to_contain_text("Move Zoë and Sam to the trash folder")
    press(page.get_by_role("dialog"), "Move to the trash")
    expect(field(page, "Voice").locator("option")).to_have_text(["alto"])
    (trash,) = server.folder.glob("svc-gui/trash/*")
    assert svc.info(trash / "logs" / "Zoë and Sam").steps == 6
    assert (trash / "svc-gui/exports/1/duet.safetensors").read_bytes() == exported.read_bytes()
    assert (trash / "svc-gui/scores/1/eval.html").is_file()


def test_a_voice_in_use_is_not_moved_and_the_pickers_follow_its_new_name(server, alto, visit):
    page = visit()
    with server.holding_covers():
        start_cover(page, "song.wav")
        expect(job(page, "song.wav")).to_be_visible()
        tab(page, "Voices")
        unfold(page, "Rename or remove")
        field(page, "New name").fill("Ann")
        press(page, "Rename the voice")
        expect(alert(page)).to_have_text("alto is in use: Converting song.wav as alto. Wait for that, or cancel it.")
    expect(alert(page)).to_have_count(0)
    press(page, "Rename the voice")
    expect(page.locator("#about h2")).to_have_text("Ann")
    tab(page, "Convert")
    expect(chosen(page, "Voice")).to_have_text("Ann")


def test_with_nine_voices_every_control_is_on_the_first_screen_and_a_damaged_one_says_so(server, alto, visit):
    for number in range(7):
        server.add_voice(EXPORT, f"voice {number}.safetensors")
    (server.folder / "logs" / "broken.safetensors").write_text("half a file")
    page = visit()
    tab(page, "Voices")
    choose(page, "Voice", "alto")
    expect(field(page, "Voice").locator("option")).to_have_count(9)
    for summary in ("Improve", "Export", "Score", "Rename or remove", "Import a voice"):
        expect(page.locator("#voices").get_by_text(summary, exact=True).first).to_be_in_viewport()
    choose(page, "Voice", "broken")
    expect(alert(page)).to_contain_text("broken ")
    expect(alert(page)).not_to_contain_text("logs")


def test_a_clip_becomes_a_voice_that_is_chosen(server, visit):
    page = visit()
    unfold(page, "quick voice from a clip")
    add(page, "Clip", write_song(Path("word.wav"), 0, 1))
    press(page, "Make the voice")
    expect(alert(page)).to_contain_text("word.wav lasts under 2 s")
    add(page, "Clip", STORED / "speech.flac")
    field(page, "Call it").fill("me")
    press(page, "Make the voice")
    expect(page.get_by_text("me is ready")).to_be_visible()
    tab(page, "Convert")
    expect(chosen(page, "Voice")).to_have_text("me")
    assert svc.info(server.folder / "logs" / "me.safetensors").task == "convert"
    assert (
        next(server.folder.glob("svc-gui/sources/*/speech.flac")).read_bytes() == (STORED / "speech.flac").read_bytes()
    )
