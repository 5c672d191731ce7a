import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import save_encoder, svc, tone, write_song

from svc.audio.reading import AudioFile
from svc.checkpoint.runs import Run
from svc.features.analysis import measure
from svc.utils import shell


@pytest.fixture
def song(trained):
    shutil.copytree(trained, "logs/duet")
    return write_song(Path("song.wav"), 99, seconds=1)


def test_a_file_with_the_defaults(song):
    svc("infer", song, "-s", "baritone")
    result = soundfile.info("song.out.wav")
    assert (result.frames, result.samplerate, result.channels) == (16000, 16000, 1)


def test_speaker_by_name_or_number_and_model_by_run_or_file(song):
    svc("infer", song, "-s", "baritone", "-o", "name.flac")
    svc("infer", song, "-s", 1, "-o", "number.flac", "-m", Run(Path("logs/duet")).checkpoints()[-1])
    svc("infer", song, "-s", 0, "-o", "other.flac", "-m", "logs/duet")
    name, number, other = (soundfile.read(f"{stem}.flac")[0] for stem in ("name", "number", "other"))
    assert np.array_equal(name, number)
    assert not np.array_equal(name, other)


def test_a_folder_keeps_its_shape_and_outlives_a_bad_file(song):
    for name in ("in/a.flac", "in/take 2/b.v1.ogg", "in/c.wav", "in/c.flac"):
        write_song(Path(name), 0, seconds=0.5)
    Path("in/bad.wav").write_text("not audio")
    for _ in range(2):  # the second time, the results are inside the input folder
        message = svc("infer", "in", "-o", "in/out", "-s", 0, "-t", "-1.5", status=1)
        assert "1 of 5 files" in message
        assert "bad.wav cannot be decoded" in message
    made = sorted(path.relative_to("in/out").as_posix() for path in Path("in/out").rglob("*") if path.is_file())
    assert made == ["a.wav", "c.flac.wav", "c.wav.wav", "take 2/b.v1.wav"]


@pytest.mark.parametrize("rate", [8000, 44100, 48000])
@pytest.mark.parametrize("suffix", ["wav", "ogg"])
def test_duration_is_kept_at_any_rate(song, rate, suffix):
    soundfile.write("in.wav", tone(200, 0.777, rate), rate)
    svc("infer", "in.wav", "-s", 0, "-o", f"out.{suffix}")
    assert soundfile.info(f"out.{suffix}").duration == pytest.approx(soundfile.info("in.wav").duration, abs=0.5 / 16000)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([], "0: alto, 1: baritone"),
        (["-s", "altoo"], "Try -s alto"),
        (["-s", "2"], "no speaker 2"),
        (["-s", "0", "-o", "song.wav"], "would be overwritten"),
        (["-s", "0", "-o", "out.m4a"], "end the name with"),
        (["-s", "0", "-o", "song.wav/out.wav"], "Cannot write"),
        (["-m", "nowhere"], "nowhere does not exist"),
        (["-m", "song.wav", "-c", "config.json"], "song.wav is a clip, which takes no -c"),
    ],
)
def test_mistakes_leave_everything_as_it_was(song, arguments, message):
    before = song.read_bytes()
    assert message in svc("infer", song, *arguments, status=1)
    assert sorted(path.name for path in Path().iterdir()) == ["logs", "song.wav"]
    assert song.read_bytes() == before


@pytest.mark.parametrize("value", ["up", "nan", "100"])
def test_bad_transposition(value):
    assert "semitones from -48 to 48" in svc("infer", "song.wav", "-t", value, status=2)


def test_several_runs_are_listed_and_none_is_explained(song):
    shutil.copytree("logs/duet", "logs/second")
    assert shell.join("-m", Path("logs/second")) in svc("infer", song, status=1)
    shutil.rmtree("logs")
    assert "svc train" in svc("infer", song, status=1)


def test_an_encoder_may_move_but_not_change(song, encoder_folder):
    shutil.copytree(encoder_folder, "moved")
    svc("infer", song, "-s", 0, "--encoder", "moved")
    save_encoder("other", seed=1)
    assert "not the content encoder" in svc("infer", song, "-s", 0, "--encoder", "other", status=1)


def test_the_lines_of_one_song_move_by_the_same_octaves(song):
    Path("parts").mkdir()
    median = Run(Path("logs/duet")).latest().info.speakers[0].median_hz
    notes = [median * 2 ** (semitones / 12) for semitones in (-9, -8, -8, -7, -5)]  # the last alone would stay
    for number, hz in enumerate(notes):
        soundfile.write(f"parts/{number}.wav", tone(hz, 0.5), 16000)
    assert "every file by +12 semitones" in svc("infer", "parts", "-s", "alto", "-t", "octave")
    for number, hz in enumerate(notes):
        f0_hz = measure(AudioFile(Path(f"parts.out/{number}.wav"), 16000), 16000, 160).f0_hz
        assert np.median(f0_hz) == pytest.approx(2 * hz, rel=0.02)


def test_another_kind_of_file_given_as_clusters_is_named(song):
    assert "song.wav is a recording" in svc("infer", song, "-s", 0, "-k", song, "-r", 1, status=1)
