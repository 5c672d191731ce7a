"""A clip as a voice."""

import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import svc as command
from stored.takes import RECORDING

import svc
from svc.api import clips
from svc.errors import Cancelled
from svc.utils.files import cache_folder


@pytest.fixture(autouse=True)
def _briefly(monkeypatch):
    monkeypatch.setitem(clips._SETTINGS, "train.max_steps", 2)


def test_a_clip_sings_at_once_and_is_remembered_until_it_changes(whisper, monkeypatch):
    shutil.copy(RECORDING, "me.flac")
    samples, rate = soundfile.read(RECORDING)
    soundfile.write("song.wav", samples[:rate], rate)
    said = command("infer", "song.wav", "-m", "me.flac", "-o", "first.wav")
    assert "closer likeness" in said and not Path("logs").exists()

    fits = []
    monkeypatch.setattr(clips, "_fit", lambda *given: fits.append(given) or 1 / 0)
    assert "closer likeness" not in command("infer", "song.wav", "-m", "me.flac", "-o", "second.wav")
    first, second = (soundfile.read(name)[0] for name in ("first.wav", "second.wav"))
    assert np.array_equal(first, second) and first.std() > 0.3 * samples[:rate].std()
    svc.export("me.flac", "me.safetensors")
    assert [each.name for each in svc.info("me.safetensors").speakers] == ["me"] and not fits

    soundfile.write("me.flac", samples[::-1], rate)
    with pytest.raises(ZeroDivisionError):
        svc.load_voice("me.flac")


def test_a_cancelled_clip_is_not_remembered(whisper):
    cancel = threading.Event()
    shutil.copy(RECORDING, "cancelled.flac")
    before = set(cache_folder().glob("clips/*"))
    with pytest.raises(Cancelled):
        svc.convert(
            RECORDING, "out.wav", model="cancelled.flac", cancel=cancel,
            progress=lambda now: now.stage == "Training" and cancel.set(),
        )  # fmt: skip
    assert set(cache_folder().glob("clips/*")) == before


@pytest.mark.parametrize(
    "seconds, level, cause", [(1, 0.1, "too short"), (301, 0, "too long"), (4, 0, "no voice"), (4, 0.1, "no voice")]
)
def test_a_clip_that_cannot_be_a_voice(seconds, level, cause):
    soundfile.write("me.wav", np.random.normal(0, level, 8000 * seconds), 8000)
    said = command("infer", RECORDING, "-m", "me.wav", "-o", "out.wav", status=1)
    assert "me.wav" in said and cause in said
