"""A folder that the page of release 0859f41 made still opens whole.

It was made in a browser, from svc's made-up alto and the tiny voices in tests/stored. Its sample was then shortened,
its errors.txt was emptied, and the run of its training was left out.
"""

import shutil
from pathlib import Path

import pytest
from browsing import STORED, choose, field, saved, tab, takes, unfold

import svc

expect = pytest.importorskip("playwright.sync_api").expect

FOLDER = Path(__file__).with_name("stored-0859f41") / "svc-gui"


def seconds(audio):
    return audio.evaluate("audio => audio.play().then(() => audio.duration)")


def test_its_takes_exports_scores_samples_and_training_are_all_there(server, reader, visit):
    server.add_voice(STORED / "format-2" / "run", "duet")
    home = shutil.copytree(FOLDER, server.folder / "svc-gui")
    page = visit()
    expect(takes(page)).to_contain_text("1. verse.flac as duet")
    expect(takes(page)).to_contain_text("svc infer svc-gui/sources/8d83bbb4/verse.flac -m logs/duet -t -2")
    assert [seconds(field(page, label)) for label in ("Source", "Take")] == pytest.approx([0.8, 0.8])
    tab(page, "Speak")
    expect(takes(page)).to_contain_text("ab c.")
    take = saved(page, takes(page).get_by_text("Download"))
    assert take.read_bytes() == (FOLDER / "takes" / "2" / take.name).read_bytes()

    tab(page, "Voices")
    choose(page, "Voice", "duet")
    for summary in ("Export", "Earlier samples"):
        unfold(page, summary)
    assert svc.info(saved(page, page.get_by_role("link", name="duet.safetensors"))).task == "convert"
    expect(page.locator("#strays")).to_contain_text("Scores 1, after 60 steps")  # that run's id was its old place
    expect(page.get_by_role("row", name="Naturalness")).to_contain_text("0.80")
    assert server.ask(page.get_by_role("link", name="Open the report").get_attribute("href"))[0] == 200
    assert seconds(field(page, "Sample 1")) == 0.5

    tab(page, "Train")
    expect(page.locator("#trainings")).to_contain_text("Early is stopped")
    expect(page.get_by_role("button", name="Resume")).to_be_visible()  # which test_trainer.py follows up
    for path in FOLDER.rglob("*"):
        if path.is_file() and path.name != "lock":
            assert (home / path.relative_to(FOLDER)).read_bytes() == path.read_bytes()
