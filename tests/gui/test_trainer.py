"""What the page asks of a training's process. The process itself runs in test_training.py."""

import json
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import pytest
from helpers import write_song
from platforms import WINDOWS

import svc
from svc.config import load_config
from svc.data.corpus import find_corpus
from svc.data.speech_corpus import find_speech
from svc.gui import recordings, trainer, trainings, voices
from svc.gui.session import Session


@pytest.fixture
def process(monkeypatch):
    popen = mock.Mock()
    popen.return_value.poll.return_value = None
    monkeypatch.setattr(trainer, "subprocess", mock.Mock(wraps=subprocess, spec=subprocess, Popen=popen))
    if WINDOWS:
        trainer.subprocess.CREATE_NO_WINDOW = subprocess.CREATE_NO_WINDOW
    monkeypatch.setattr(trainer, "_children", {})
    return popen


@pytest.fixture
def session():
    return Session(None, Path())


def call(name):
    return json.loads((trainer.FOLDER / name / "call.json").read_text())


def test_it_runs_apart_with_no_window_and_one_that_is_cut_off_can_be_resumed_or_removed(process, session):
    data = str(write_song(Path("me/a.wav"), 0).parent)
    trainer.start("me", {"data": data, "max_steps": 3, "separator": "os:system"})
    assert process.call_args.kwargs["start_new_session"]
    assert process.call_args.kwargs["creationflags"] == (subprocess.CREATE_NO_WINDOW if WINDOWS else 0)
    with pytest.raises(svc.UserError, match="me is being trained"):
        trainings.discard(session, {"training": "me"})

    process.return_value.poll.return_value = -9
    (shown,) = trainings.listing()
    assert shown["status"] == "failed" and "cut off" in shown["message"]
    trainings.resume(session, {"training": "me"})
    assert call("me") == {"data": data, "max_steps": 3, "run": str(Path("logs/me"))}  # and no code from a file
    trainings.discard(session, {"training": "me"})
    assert trainings.listing() == [] and Path("svc-gui/trash/1/svc-gui/trainings/me/call.json").is_file()


def test_a_training_of_release_0859f41_is_resumed_as_it_was_begun(process, session):
    shutil.copytree(Path(__file__).with_name("stored-0859f41"), ".", dirs_exist_ok=True)
    trainings.resume(session, {"training": "Early"})
    assert process.call_count == 1 and Path(call("Early")["data"], "me.flac").is_file()
    assert call("Early")["max_steps"] == 4


def test_a_finished_voice_with_no_new_recordings_gets_its_usual_steps_again(process, session, duet, duet_run):
    run = Path(shutil.copytree(duet_run, "logs/duet"))
    trainer.start("duet", {})  # a call that found nothing to do must not be made again
    (trainer.FOLDER / "duet" / "news.json").write_text('{"outcome": "finished"}')
    trainings.improve(session, {"model": run})
    more = call("duet")["max_steps"] - 6
    assert 200 <= more <= 450 and Path(call("duet")["data"]) == duet  # for 12 s of audio


def test_a_voice_whose_recordings_are_gone_asks_for_them_and_keeps_its_speaker(process, session):
    run = Path(shutil.copytree(Path(__file__).parents[1] / "stored" / "format-2" / "run", "logs/old"))
    with pytest.raises(svc.UserError, match="The recordings of old have moved or changed"):
        trainings.improve(session, {"model": run})
    trainings.improve(session, {"model": run, "data": [write_song(Path("a.wav"), 0)]})
    found = find_corpus(Path(call("old")["data"])).speakers
    assert {name: [path.name for path in paths] for name, paths in found.items()} == {"alto": ["a.wav"]}


@pytest.mark.parametrize("table", ["metadata.csv", "001.txt"])
def test_added_transcripts_go_with_their_own_recordings_whatever_they_are_called(table):
    data = None
    for number, text in enumerate(["First.", "Second.", "Third."]):
        new = [write_song(Path(str(number), "001.wav"), number, seconds=1), Path(str(number), table)]
        new[1].write_text(f"001|{text}" if table == "metadata.csv" else text)
        data = recordings.extended("me", data, new, ["me"], None, True)
    corpus = find_speech(data, load_config("tts"))
    assert list(corpus.speakers) == ["me"] and not corpus.skipped
    said = {path.read_bytes(): corpus.transcripts[path].text for path in corpus.files()}
    found = [said[Path(number, "001.wav").read_bytes()] for number in "012"]
    assert [x.read_text() if isinstance(x, Path) else x for x in found] == ["First.", "Second.", "Third."]


def test_a_voice_is_named_after_its_file_in_any_script():
    assert [voices._usual_name(each) for each in ("मेरी आवाज़.wav", "_me (take 2).wav")] == ["मेरी आवाज़", "me take 2"]
