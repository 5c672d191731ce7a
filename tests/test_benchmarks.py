"""The benchmarks take too long to run here, so this checks only that they start, and how they share out the clips."""

import importlib
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)


def exit_code(monkeypatch, script, *arguments):
    monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
    try:
        runpy.run_path(str(BENCHMARKS / script), run_name="__main__")
    except SystemExit as stop:
        return stop.code
    return 0


@pytest.mark.parametrize("script", ["quality.py", "speed.py", "peers.py"])
def test_each_script_shows_its_tasks(script, monkeypatch, capsys):
    assert exit_code(monkeypatch, script, "--help") == 0
    assert "tasks that run by default:" in capsys.readouterr().out


def test_what_the_support_code_takes_from_svc_is_still_there():
    in_rvcs_environment = {"rvc_process", "faiss_process"}  # which take nothing from svc
    stems = {path.stem for path in (BENCHMARKS / "support").glob("[a-z]*.py")} - in_rvcs_environment
    names = [f"support.{stem}" for stem in sorted(stems)]
    assert "support.networks" in [importlib.import_module(name).__name__ for name in names]


def test_a_task_that_lacks_something_or_fails_does_not_stop_the_rest(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SVC_TEST_DATA", str(tmp_path))
    assert exit_code(monkeypatch, "peers.py", "fork-speed", "piper-speed") == 0
    said = capsys.readouterr().out
    assert "Skipped: it needs --fork" in said and "Skipped: it needs --piper" in said

    (tmp_path / "data" / "speech" / "kathleen").mkdir(parents=True)
    for number in range(71):
        (tmp_path / "data" / "speech" / "kathleen" / f"{number}.wav").write_bytes(b"not audio")
    assert exit_code(monkeypatch, "speed.py", "voice", "long") == "Failed: voice"
    assert "pjs is missing" in capsys.readouterr().out


def test_references_own_recordings_and_training_share_no_clip(tmp_path, monkeypatch):
    monkeypatch.setenv("SVC_TEST_DATA", str(tmp_path))
    (folder := tmp_path / "data" / "singing" / "pjs").mkdir(parents=True)
    clips = [folder / f"{number:02}.wav" for number in range(20)]
    for clip in clips:
        soundfile.write(clip, np.zeros(8000), 8000)
    split = importlib.import_module("support.recordings").split
    assert split("pjs") == (clips[:11], clips[11:14], clips[14:])
    assert split("pjs", 4) == (clips[:4], clips[11:14], clips[14:])


def test_a_kept_folder_is_not_reused_with_other_settings_nor_taken_from_the_user(tmp_path, monkeypatch):
    monkeypatch.setenv("SVC_TEST_DATA", str(tmp_path / "nothing"))
    monkeypatch.setenv("SVC_CACHE_DIR", str(tmp_path / "cache"))  # so that it is put back
    trial = "speech", "--folder", tmp_path / "kept"
    assert exit_code(monkeypatch, "quality.py", *trial, "--set", "train.max_steps=2") == 0
    assert "--set train.max_steps=2" in exit_code(monkeypatch, "quality.py", *trial)
    assert "holds other files" in exit_code(monkeypatch, "quality.py", "--folder", tmp_path)
