"""Folders and recordings as people keep them prepare, train and convert as clean ones do."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from audio_forms import by_libsndfile
from helpers import decibels, svc, tone, write_song
from platforms import WINDOWS, native, needs_pipe_files, symlink

from svc.audio.reading import AudioFile
from svc.checkpoint.runs import find_model
from svc.config import load_config
from svc.data.corpus import find_corpus
from svc.data.prepare import prepare
from svc.features.analysis import measure
from svc.features.encoders import load_encoder

NAMES = [
    "Zoë [live] 100%s",
    "初音 v1.2",
    "{мария}",
    "no",
    "007",
    "x" * (60 if WINDOWS else 250),
]  # Windows limits the whole path


def found_in(folder):
    corpus = find_corpus(Path(folder))
    return {name: [path.relative_to(folder).as_posix() for path in paths] for name, paths in corpus.speakers.items()}


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def clips_of(folder, config_file):
    config = load_config(config_file, ["data.held_out_share=0"])
    (clips,) = prepare(find_corpus(Path(folder)), config, load_encoder(config.content, "cpu")).training.values()
    return sorted(clips, key=lambda clip: clip.index)


def test_names_in_any_script_train_and_convert(config_file):
    data = Path("my [voices] 50% {0}")
    for seed, name in enumerate(NAMES):
        for take in range(2):
            write_song(data / name / f"{name[:20]}.take {take}.WAV", 2 * seed + take, seconds=0.5)
    svc("train", data, "-c", config_file, "--max-steps", 1)
    assert [speaker.name for speaker in find_model("logs" / data).info.speakers] == sorted(NAMES)
    svc("infer", data, "-s", "007")
    made = {path.relative_to(f"{data}.out") for path in Path(f"{data}.out").rglob("*.wav")}
    assert made == {path.relative_to(data).with_suffix(".wav") for path in data.rglob("*.WAV")}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_name_that_is_not_unicode(config_file):
    data = Path(os.fsdecode(b"caf\xe9"))
    write_song(Path("plain/a.wav"), 0).rename(Path("plain", os.fsdecode(b"\xff.wav")))
    Path("plain").rename(data)
    assert "caf%E9: 0.0 minutes" in svc("train", data, "-c", config_file, "--max-steps", 1)
    svc("infer", data, "-o", "out")
    assert os.listdir(b"out") == [b"\xff.wav"]


def test_a_name_that_the_terminal_cannot_show():
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([sys.executable, "-m", "svc", "init", "声.yaml"], env=environment, capture_output=True)
    assert (done.returncode, done.stdout[:17]) == (0, rb"Wrote \u58f0.yaml")


def test_clutter_is_passed_over_and_a_loose_file_is_nobodys():
    touch("d/ann/a.wav", "d/ann/a.flac", "d/bo/a.wav", "d/loose.wav")
    touch("d/.DS_Store", "d/ann/._a.wav", "d/ann/cover.jpg", "d/notes.txt", "d/__MACOSX/ann/a.wav", "d/@eaDir/a.wav")
    assert found_in("d") == {"ann": ["ann/a.flac", "ann/a.wav"], "bo": ["bo/a.wav"]}
    assert find_corpus(Path("d")).skipped == [native("d/loose.wav is in no speaker's folder. Move it into one.")]


def test_links_are_followed_once_and_never_upwards():
    touch("d/ann/a.wav", "d/bo/b.wav", "disk/cy/c.wav", "disk/single.wav", "stranger.wav")
    links = {"d/cy": "../disk/cy", "d/bo/file.wav": "../../disk/single.wav", "d/ann/duets": "../bo"}
    loops = {"d/ann/here": ".", "d/ann/up": "..", "d/ann/far": "../..", "d/self": "self", "disk/cy/back": "../../d"}
    for name, target in {**links, **loops}.items():
        symlink(target, name)
    assert found_in("d") == {"ann": ["ann/a.wav"], "bo": ["bo/b.wav", "bo/file.wav"], "cy": ["cy/c.wav"]}


@needs_pipe_files
def test_broken_entries_are_listed_and_the_rest_is_trained_on(config_file):
    write_song(Path("d/good.wav"), 0)
    symlink("gone.wav", "d/dangling.wav")
    symlink("loop.wav", "d/loop.wav")
    os.mkfifo("d/pipe.wav")
    Path("d/empty.wav").touch()
    Path("d/cut.wav").write_bytes(Path("d/good.wav").read_bytes()[:30000])
    said = svc("train", "d", "-c", config_file, "--max-steps", 1, status=1)
    assert "Finished: 1 steps" in said and "5 of the recordings could not be read" in said
    assert all(f"d/{name}.wav " in said for name in ("dangling", "loop", "pipe", "empty", "cut"))


def test_a_read_only_data_set_is_left_as_it_is(duet, config_file):
    """Root may write anywhere, so the times of change are compared as well."""
    paths = [shutil.copytree(duet, Path("d")), *Path("d").rglob("*")]
    for path in paths:
        path.chmod(0o555)
    before = {path: path.stat().st_ctime_ns for path in paths}
    svc("train", "d", "-c", config_file, "--max-steps", 1)
    svc("infer", "d", "-s", 0)
    assert {path: path.stat().st_ctime_ns for path in [Path("d"), *Path("d").rglob("*")]} == before


def test_the_same_stem_never_shares_an_output(trained):
    for seed, name in enumerate(["a.flac", "a.ogg", "a.flac.wav"], 1):
        write_song(Path("in", name), seed, seconds=seed / 10)
    svc("infer", "in", "-m", trained, "-s", 0)
    lengths = {path.name: soundfile.info(path).duration for path in Path("in.out").iterdir()}
    assert lengths == {"a.flac.2.wav": 0.1, "a.ogg.wav": 0.2, "a.flac.wav": 0.3}


def test_a_faulty_recording_prepares_and_converts_as_the_clean_one(trained, config_file):
    clean = soundfile.read(write_song(Path("song.wav"), 0))[0]
    clean = (clean - clean.mean()) / np.abs(clean - clean.mean()).max()
    for name, samples in (("clean", clean), ("faulty", np.outer(clean, [3, -3]) + 0.5)):
        Path(name).mkdir()
        Path(name, "a.MP3").write_bytes(by_libsndfile(samples, 16000, subtype="FLOAT"))
        svc("infer", name, "-m", trained, "-s", 0)
    expected, found = (soundfile.read(f"{name}.out/a.wav")[0] for name in ("clean", "faulty"))
    assert decibels(found - expected + 1e-9) < decibels(expected) - 40
    for ours, theirs in zip(*(clips_of(name, config_file)[0].open() for name in ("clean", "faulty"))):
        np.testing.assert_allclose(ours, theirs, atol=0.01 * np.abs(ours).max())


def test_a_verse_25_db_below_the_chorus_is_learned_and_sung(trained, config_file):
    Path("d").mkdir()
    hiss = 1e-4 * np.random.default_rng(0).standard_normal(16 * 16000)
    soundfile.write("d/a.wav", np.r_[4 * tone(330, 8), 4 * 10 ** (-25 / 20) * tone(220, 8)] + hiss, 16000)
    f0_hz, voiced, *_ = np.concatenate([clip.open().pitch for clip in clips_of("d", config_file)], 1)
    assert len(f0_hz) == 2000 and np.mean(voiced[1000:] * (abs(f0_hz[1000:] - 220) < 1)) > 0.98
    svc("infer", "d", "-m", trained, "-s", 0)
    chorus, verse = soundfile.read("d.out/a.wav")[0].reshape(2, -1)[:, 8000:-8000]
    assert decibels(chorus) - decibels(verse) == pytest.approx(25, abs=1)
    assert np.mean(abs(measure(AudioFile(Path("d.out/a.wav"), 16000), 16000, 128).f0_hz[1000:] - 220) < 2) > 0.95


def test_ten_minutes_with_no_pause_are_all_kept(config_file):
    Path("d").mkdir()
    soundfile.write("d/a.wav", np.tile(tone(200, 1), 600), 16000)
    frames = [clip.frames for clip in clips_of("d", config_file)]
    assert sum(frames) == 600 * 125 and min(frames) >= 125 and max(frames) <= 3 * 125


@pytest.mark.parametrize("samples", [np.zeros(16000), np.full(16000, 0.5), np.array([0.1, -0.1, 0.2])], ids=range(3))
def test_silence_and_a_few_samples_convert(trained, samples):
    soundfile.write("a.wav", samples, 16000)
    svc("infer", "a.wav", "-m", trained, "-s", 0, "-t", "auto")
    made = soundfile.read("a.out.wav")[0]
    assert len(made) == len(samples) and (len(made) == 3 or not made.any())
