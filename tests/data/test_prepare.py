import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import decibels, open_encoder, svc, tone, write_song

from svc.audio.reading import AudioFile
from svc.config import load_config
from svc.data.batches import BatchSampler, Example, collate
from svc.data.cache import Clip, unpack_audio
from svc.data.corpus import find_corpus
from svc.data.prepare import hold_out, prepare
from svc.dsp.level import WORKING_RMS, frame_rms


@pytest.fixture
def prepared(config_file, tmp_path, monkeypatch):
    monkeypatch.setenv("SVC_CACHE_DIR", str(tmp_path / "cache"))

    def run(folder, *settings):
        config = load_config(config_file, settings)
        return prepare(find_corpus(Path(folder)), config, open_encoder(config.content.encoder, config.content.layer))

    return run


@pytest.mark.parametrize("rate, suffix", [(8000, "wav"), (44100, "FLAC"), (48000, "ogg"), (96000, "aiff")])
def test_reading_mixes_down_and_resamples(rate, suffix):
    sine = 0.4 * np.sin(2 * np.pi * 300 * np.arange(2 * rate) / rate)
    soundfile.write(f"a.{suffix}", np.stack([sine, sine / 2], 1), rate)
    found = np.concatenate(list(AudioFile(Path(f"a.{suffix}"), 16000)))
    assert len(found) == 32000
    assert decibels((found - 0.3 * np.sin(2 * np.pi * 300 * np.arange(32000) / 16000))[500:-500]) < -40


@pytest.mark.parametrize(
    "files, speakers, skipped",
    [
        (["a.wav", "b.MP3", "notes.txt", "._a.wav"], {"voice": 2}, 0),
        (["wavs/a.wav", "metadata.csv"], {"voice": 1}, 0),
        (
            ["ann/a.wav", "ann/takes/b.wav", "bo/wavs/a.wav", "art/cover.png", "loose.wav"],
            {"ann": 2, "bo": 1},
            1,
        ),
        (["a.wav", "a.out.wav", "takes.out/a.wav"], {"voice": 1}, 2),
        (["a.wav", "logs/r/config.yaml", "logs/r/checkpoints/x", "logs/r/samples/1.wav"], {"voice": 1}, 0),
    ],
)
def test_layouts(files, speakers, skipped):
    for name in files:
        Path("voice", name).parent.mkdir(parents=True, exist_ok=True)
        Path("voice", name).touch()
    corpus = find_corpus(Path("voice"))
    assert {name: len(paths) for name, paths in corpus.speakers.items()} == speakers
    assert len(corpus.skipped) == skipped


def test_a_stray_subfolder_does_not_displace_the_recordings():
    for name in ("a.wav", "b.wav", "rejects/c.wav"):
        write_song(Path("voice", name), 0, seconds=0.1)
    assert "2 recordings of its own, and others in rejects" in svc("train", "voice", status=1)


def test_a_torchaudio_that_does_not_load_is_named(config_file, monkeypatch):
    write_song(Path("voice/a.wav"), 77)
    monkeypatch.setitem(sys.modules, "torchaudio", None)
    assert "svc doctor" in svc("prepare", "voice", "-c", config_file, status=1)


def test_cache_is_keyed_by_audio_and_settings(prepared, tmp_path):
    def counts(*settings):
        result = prepared("voice", *settings)
        return result.computed, result.reused

    for seed in range(3):
        write_song(Path(f"voice/{seed}.wav"), seed)
    assert counts() == (3, 0)
    Path("voice/0.wav").rename("voice/renamed.wav")
    assert counts("train.batch_size=2") == (0, 3)
    write_song(Path("voice/1.wav"), 10)
    write_song(Path("voice/new.wav"), 11)
    assert counts() == (2, 2)
    for path in (tmp_path / "cache").rglob("0.audio.npy"):
        path.write_bytes(path.read_bytes()[:200])
    assert counts() == (4, 0)
    assert counts("content.layer=1") == (4, 0)


def test_long_recordings_are_levelled_and_split_in_pauses(prepared):
    Path("voice").mkdir()
    phrase = np.r_[0.05 * tone(220, 2), np.zeros(6400)]
    soundfile.write("voice/long.wav", np.tile(phrase, 4), 16000, "FLOAT")
    clips = prepared("voice", "data.held_out_share=0").training["voice"]
    assert sum(clip.frames for clip in clips) == 4 * len(phrase) // 128
    assert len(clips) == 4
    for clip in clips:
        audio, (f0_hz, voiced, *_) = unpack_audio(clip.open().audio), clip.open().pitch
        assert np.abs(audio[-100:]).max() < 1e-3
        assert np.median(frame_rms(audio, 128)) == pytest.approx(WORKING_RMS, rel=0.05)
        assert np.median(f0_hz[voiced > 0]) == pytest.approx(220, rel=0.005)


def test_report_gives_minutes_and_reasons(config_file):
    write_song(Path("data/ann/good.wav"), 0, seconds=6)
    shutil.copy("data/ann/good.wav", "data/ann/twin.wav")
    write_song(Path("data/loose.wav"), 1)
    soundfile.write("data/ann/silent.wav", np.zeros(16000), 16000)
    soundfile.write("data/ann/blip.wav", tone(200, 0.1), 16000)
    soundfile.write("data/ann/nan.wav", np.full(16000, np.nan), 16000, "FLOAT")
    Path("data/ann/broken.wav").write_text("not audio")
    before = sorted(Path("data").rglob("*"))
    report = svc("prepare", "data", "-c", config_file, status=1)
    for expected in (
        "ann: 0.1 minutes",
        "Warning: ann has under 5 minutes",
        "twin.wav is a copy",
        "loose.wav is in no speaker's folder",
        "silent.wav is silent",
        "blip.wav is shorter",
        "nan.wav holds NaN",
        "broken.wav cannot be decoded",
    ):
        assert expected in report
    assert sorted(Path("data").rglob("*")) == before


def test_added_clips_never_move_others_across_the_split():
    clips = [Clip(Path(), number, 100, f"clip {number}", 0, 1.0) for number in range(400)]
    _, before = hold_out(clips[:200], 0.1)
    training, after = hold_out(clips[::-1], 0.1)
    assert set(before) == set(after) & set(clips[:200])
    assert 20 < len(after) < 60
    assert len({*training, *after}) == len(training) + len(after) == 400
    assert [len(side) for side in hold_out(clips[:1], 0.5)] == [1, 0]


def test_batches_are_aligned_masked_and_repeatable(prepared, config_file):
    write_song(Path("voice/short/a.wav"), 0, seconds=0.5)
    write_song(Path("voice/long/a.wav"), 1, seconds=2.5)
    config = load_config(config_file, ["train.window_frames=100", "model.loudness_frames=0"])
    examples = [Example(clips[0], number) for number, clips in enumerate(prepared("voice").training.values())]
    sampler = BatchSampler(examples, config)
    assert sampler.draw(3, 8) == BatchSampler(examples, config).draw(3, 8) != sampler.draw(4, 8)
    batch = collate(sampler.draw(0, 200), config)
    assert 80 < batch.speaker.sum() < 120
    assert set(batch.mask.sum(1).tolist()) == {63, 100}
    for audio, rms, mask, segment, cropped in zip(
        batch.audio, batch.rms, batch.mask, batch.segment, batch.segment_audio
    ):
        inner = slice(2, int(mask.sum()) - 2)
        assert frame_rms(audio.numpy(), 128)[inner] == pytest.approx(rms[inner].numpy(), rel=0.03, abs=1e-4)
        assert audio.reshape(100, 128)[segment].flatten().equal(cropped)
        assert mask[segment].all()
