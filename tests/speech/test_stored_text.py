"""Text voices that a release stored must open in every later one. Change nothing in tests/stored."""

import shutil
from pathlib import Path

import pytest
import soundfile
from helpers import decibels, svc

FOLDERS = sorted((Path(__file__).parents[1] / "stored").glob("text-format-*/*"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_run_speaks_as_it_did_and_resumes(folder, tones):
    shutil.copytree(folder, "run")
    svc("infer", "--text", "abc ba.", "-m", "run", "-s", "low", "-n", 0, "--duration-noise", 0)
    wanted, found = soundfile.read("run/spoken.flac")[0], soundfile.read("speech.out.wav")[0]
    assert decibels(found - wanted) < decibels(wanted) - 50
    output = svc("train", tones, "-m", "run", "--max-steps", 8)
    assert "from step 6" in output and "afresh" not in output
