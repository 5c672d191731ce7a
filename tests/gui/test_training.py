"""Trainings, which run in processes of their own. Each takes seconds to start, so a test does much with it."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile
from browsing import add, box, chosen, field, job, press, tab, unfold
from helpers import write_song

import svc
from svc.checkpoint.runs import find_model

expect = pytest.importorskip("playwright.sync_api").expect


def card(page, name):
    return page.locator(".training").filter(has_text=name, visible=True)


def write_failure(server, name):
    """Leave what a training from the page leaves when it fails."""
    (folder := server.folder / "svc-gui" / "trainings" / name).mkdir(parents=True)
    (folder / "call.json").write_text("{}")
    (folder / "news.json").write_text(json.dumps({"lines": ["svc train", "It went wrong."], "outcome": "failed"}))


def test_a_second_voice_is_trained_through_a_reload_and_stopped_and_a_short_one_gets_a_sample(server, visit):
    write_failure(server, "first")
    page = visit()
    add(page, "Recordings", write_song(Path("first.wav"), 0))
    expect(page.locator("#report")).to_contain_text("in 1 clip\n", use_inner_text=True)
    expect(page.locator("#report")).not_to_contain_text("held out")
    field(page, "Name").fill("Zoë 2")
    unfold(page, "Finer controls")
    field(page, "Steps").fill("100,000")
    page.get_by_role("button", name="Start training").dblclick()
    expect(page.locator("#trainings h2")).to_have_text(["Zoë 2 is training", "first could not be finished"])
    expect(card(page, "Zoë 2")).to_be_in_viewport()
    expect(box(page, "Recordings").locator(".name")).to_have_count(0)
    press(card(page, "first could not"), "Remove")
    press(page.get_by_role("dialog"), "Move to the trash")
    expect(page.locator("#trainings h2")).to_have_text(["Zoë 2 is training"])
    page.reload()
    expect(job(page, "Training Zoë 2")).to_contain_text("step ")
    press(job(page, "Training Zoë 2"), "Stop and save")
    expect(card(page, "Zoë 2 is stopped")).to_contain_text("Stopped and saved")
    assert find_model(server.folder / "logs" / "Zoë 2").info.config.train.max_steps == 100_000
    assert not list(server.folder.glob("logs/*/samples/*"))  # since one clip leaves none to set aside
    field(page, "Newest sample").evaluate("audio => audio.play().then(() => audio.pause())")

    add(page, "Recordings", write_song(Path("second.wav"), 1), write_song(Path("third.wav"), 2))
    press(card(page, "Zoë 2"), "Resume")
    expect(page.get_by_role("dialog")).to_contain_text("2 new recordings")
    (server.folder / "cut-off").touch()
    try:
        press(page.get_by_role("dialog"), "Add and resume")
        expect(card(page, "Zoë 2 could not be finished")).to_contain_text("The training was cut off")
    finally:
        (server.folder / "cut-off").unlink()
    data = json.loads((server.folder / "svc-gui/trainings/Zoë 2/call.json").read_text())["data"]
    assert sorted(os.listdir(server.folder / data)) == ["first.wav", "second.wav", "third.wav"]
    press(page, "Use this voice")
    expect(page.get_by_role("tab", name="Convert")).to_have_attribute("aria-selected", "true")
    expect(chosen(page, "Voice")).to_have_text("Zoë 2")


def test_a_finished_voice_learns_more_of_one_speaker_and_the_users_folder_is_left_alone(server, duet, duet_run, visit):
    run, before = server.add_voice(duet_run, "duet"), sorted(duet.rglob("*"))
    page = visit()
    tab(page, "Voices")
    field(page, "Speaker").select_option("baritone")
    unfold(page, "Improve")
    soundfile.write("hush.wav", np.zeros(16000), 16000)
    add(page, "More recordings", write_song(Path("new.wav"), 9), "hush.wav")
    field(page, "More steps").fill("2")
    (server.folder / "wait").touch()
    try:
        press(page, "Train further")
        expect(job(page, "Training duet")).to_be_visible()
        tab(page, "Sing")
        page.reload()
        expect(job(page, "Training duet")).to_be_visible()
    finally:
        (server.folder / "wait").unlink()
    expect(page.locator("#jobs")).to_contain_text("Training duet: finished.")
    tab(page, "Voices")
    expect(card(page, "duet is ready")).to_contain_text("Finished: 8 steps")
    expect(card(page, "duet").locator(".message")).to_contain_text("hush.wav is silent.")
    expect(page.locator("#about")).to_contain_text("Trained for 8 steps")
    origin = find_model(run).training
    assert origin["progress"]["first_step"] == 6  # so the learning rate began again
    assert len(origin["recordings"]) == 10 and (Path(origin["data"]) / "baritone" / "new.wav").is_file()
    assert len(svc.info(run).speakers) == 2 and sorted(duet.rglob("*")) == before


def test_a_training_in_a_terminal_is_shown_as_that_and_is_left_alone(server, duet, duet_run, visit):
    run, cancel, began = server.add_voice(duet_run, "duet"), threading.Event(), threading.Event()
    write_failure(server, "duet")
    page = visit()
    tab(page, "Train")
    expect(card(page, "duet could not be finished")).to_contain_text("It went wrong.")

    def hold(now):
        if now.stage == "Training":
            began.set()
            cancel.wait()

    with ThreadPoolExecutor() as terminal:
        training = terminal.submit(svc.train, run=run, max_steps=1000, progress=hold, cancel=cancel, say=len)
        try:
            expect(card(page, "duet is being trained in a terminal")).to_contain_text("last save was at step 6")
            expect(card(page, "duet").get_by_role("button", name="Resume")).to_have_count(0)
            for form in ("resume", "remove"):
                status, answer = server.ask(f"/forms/{form}", {"training": "duet", "model": "duet"})
                assert status == 400 and b"duet is being trained" in answer
            assert began.wait(120)
        finally:
            cancel.set()
    expect(card(page, "duet is stopped")).to_contain_text(f"last save was at step {training.result().steps}")
    expect(card(page, "duet").get_by_role("button", name="Resume")).to_be_visible()
