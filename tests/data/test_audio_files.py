"""Any ordinary recording reads as the clean one does, and a broken one is refused by name."""

import itertools
import os
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from audio_forms import by_ffmpeg, by_libsndfile, chord, with_sizes
from helpers import decibels

from svc.data import decoding
from svc.data.audio import AudioFile
from svc.errors import AudioError

SOUND, CLEAN = chord(48000, 4), chord(16000, 4)
WAV = by_libsndfile(SOUND, 48000)
TAG = b"ID3\x03\0\0\0\0\x01\0" + bytes(128)


def read(data, name="a.wav"):
    Path(name).write_bytes(data)
    return np.concatenate(list(AudioFile(Path(name), 16000)))


def assert_clean(found, within_db=-60, clean=CLEAN):
    assert found.dtype == np.float32 and len(found) == len(clean)
    assert decibels(found - clean + 1e-12) < decibels(clean) + within_db


FORMS = {
    "8-bit": (lambda: by_libsndfile(SOUND, 48000, "WAV", "PCM_U8"), -25),
    "16-bit": (lambda: WAV, -60),
    "24-bit": (lambda: by_libsndfile(SOUND, 48000, "WAV", "PCM_24"), -60),
    "32-bit": (lambda: by_libsndfile(SOUND, 48000, "WAV", "PCM_32"), -60),
    "float": (lambda: by_libsndfile(SOUND, 48000, "WAV", "FLOAT"), -60),
    "double": (lambda: by_libsndfile(SOUND, 48000, "WAV", "DOUBLE"), -60),
    "mu-law": (lambda: by_libsndfile(SOUND, 48000, "WAV", "ULAW"), -35),
    "big-endian": (lambda: by_libsndfile(SOUND, 48000, endian="BIG"), -60),
    "extensible": (lambda: by_libsndfile(SOUND, 48000, "WAVEX", "PCM_24"), -60),
    "RF64": (lambda: by_libsndfile(SOUND, 48000, "RF64"), -60),
    "FLAC": (lambda: by_libsndfile(SOUND, 48000, "FLAC"), -60),
    "Vorbis": (lambda: by_libsndfile(SOUND, 48000, "OGG", "VORBIS"), -25),
    "Opus": (lambda: by_libsndfile(SOUND, 48000, "OGG", "OPUS"), -25),
    "MP3": (lambda: by_libsndfile(SOUND, 48000, "MP3"), -25),
    "tagged MP3": (lambda: TAG + by_libsndfile(SOUND, 48000, "MP3"), -25),
    "MP3 with two padded tags": (lambda: 2 * (TAG + bytes(500)) + by_libsndfile(SOUND, 48000, "MP3"), -25),
    "FLAC with a closing tag": (lambda: by_libsndfile(SOUND, 48000, "FLAC") + b"TAG" + bytes(125), -60),
    "WAV with a closing tag": (lambda: WAV + TAG * 50, -60),
    "AIFF": (lambda: by_libsndfile(SOUND, 48000, "AIFF"), -60),
    "M4A": (lambda: by_ffmpeg(SOUND, 48000, "ipod", "aac"), -25),
    "lossless M4A": (lambda: by_ffmpeg(SOUND, 48000, "ipod", "alac"), -60),
}
STREAMED = {
    "zero sizes": lambda: with_sizes(WAV, 0, 0),
    "a recorder that crashed": lambda: with_sizes(WAV, 36, 0),
    "one that crashed between updates": lambda: with_sizes(WAV, 96036, 96000),
    "sox": lambda: with_sizes(WAV, 0x7FFFF024, 0x7FFFF000),
    "arecord": lambda: with_sizes(WAV, 0x80000024, 0x80000000),
    "ffmpeg": lambda: by_ffmpeg(SOUND, 48000, "wav", "pcm_s16le", piped=True),
    "RF64": lambda: by_ffmpeg(SOUND, 48000, "wav", "pcm_s16le", piped=True, rf64="always"),
    "AIFF": lambda: by_ffmpeg(SOUND, 48000, "aiff", "pcm_s16be", piped=True),
    "FLAC": lambda: by_ffmpeg(SOUND, 48000, "flac", "flac", piped=True),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_format_under_a_wrong_name_and_with_no_ffmpeg_installed(form, monkeypatch):
    monkeypatch.setenv("PATH", "")
    make, within_db = FORMS[form]
    assert_clean(read(make(), "a.OGG" if "bit" in form else "a.wav"), within_db)


@pytest.mark.parametrize("form", STREAMED)
def test_a_header_with_no_length(form):
    assert_clean(read(STREAMED[form]()))
    assert AudioFile(Path("a.wav"), 16000).seconds() == 4


def test_an_mp3_read_in_blocks_is_the_same_as_read_at_once():
    found = read(by_libsndfile(chord(16000, 20), 16000, "MP3"))
    np.testing.assert_allclose(found, soundfile.read("a.wav")[0], atol=1e-6)


def without_length(mp3):
    return mp3[mp3.index(mp3[:2], mp3.index(b"Xing")) :]


@pytest.mark.parametrize("lost_bytes", [0, 50])
def test_an_mp3_of_variable_rate_with_no_length_is_read_to_its_end(lost_bytes):
    """Its first frames are its largest, so an estimate from them falls short."""
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 24000)
    data = without_length(by_libsndfile(np.r_[noise, SOUND], 48000, "MP3"))
    assert len(read(data[: len(data) - lost_bytes])) / 16000 == pytest.approx(4.5, abs=0.06)


def test_joined_files_are_never_read_as_the_first_alone():
    assert len(read(2 * (TAG + FORMS["MP3"][0]()))) / 16000 == pytest.approx(8, abs=0.2)
    with pytest.raises(AudioError, match="several Ogg files joined"):
        read(FORMS["Vorbis"][0]() + FORMS["Opus"][0]())


def test_ctrl_c_is_not_taken_for_the_end_of_the_file(monkeypatch, request):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    original, calls = decoding._Corrected.read, itertools.count()

    def interrupted(self, count):
        if next(calls) == 100:
            os.kill(os.getpid(), signal.SIGINT)
        return original(self, count)

    monkeypatch.setattr(decoding._Corrected, "read", interrupted)
    with pytest.raises(KeyboardInterrupt):
        read(without_length(FORMS["MP3"][0]()))


@pytest.mark.parametrize("rate", [8000, 11025, 22050, 44100, 96000, 192000])
def test_any_sample_rate(rate):
    assert_clean(read(by_libsndfile(chord(rate, 4), rate)))


@pytest.mark.parametrize(
    "channels", [[1, 1], [1, -1], [1.2, -0.8], [0, 1], [0, 0, 1, 0, 0, 0], [1, 1, -1, -1], [1] * 18], ids=str
)
def test_any_channels_even_those_that_cancel(channels):
    assert_clean(read(by_libsndfile(np.outer(SOUND, channels), 48000, subtype="FLOAT")))


def test_two_different_channels_are_averaged():
    other = 0.1 * np.random.default_rng(0).standard_normal(len(CLEAN))
    assert_clean(read(by_libsndfile(np.stack([CLEAN, other], 1), 16000)), clean=(CLEAN + other) / 2)


@pytest.mark.parametrize("offsets", [[0.3], [-0.02], [0.3, -0.1]], ids=str)
def test_an_offset_is_taken_out(offsets):
    assert_clean(read(by_libsndfile(SOUND[:, None] + offsets, 48000)))


@pytest.mark.parametrize("peak", [1.5, 32768, 3e38])
def test_peaks_above_one_are_brought_down_unclipped(peak):
    loudest = np.abs(SOUND).max()
    assert_clean(read(by_libsndfile(SOUND / loudest * peak, 48000, subtype="FLOAT")), clean=CLEAN / loudest)


def test_a_clean_recording_is_not_touched():
    found = read(by_libsndfile(CLEAN + 1e-4, 16000))
    assert np.array_equal(found, soundfile.read("a.wav", dtype="float32")[0])


@pytest.mark.parametrize(("samples", "expected"), [(1, 1), (2, 1), (9, 3)])
def test_a_few_samples_or_silence(samples, expected):
    assert read(by_libsndfile(np.zeros((samples, 2)), 48000)).tolist() == [0] * expected


@pytest.mark.parametrize("share", [0.3, 0.9])
@pytest.mark.parametrize("form", FORMS)
def test_a_file_that_was_cut_short_is_refused(form, share):
    data = FORMS[form][0]()
    with pytest.raises(AudioError, match=r"a\.wav (is cut short|cannot be decoded)"):
        read(data[: round(share * len(data))])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (by_libsndfile(np.zeros(0), 16000), "holds no samples"),
        (WAV[:30], "cannot be decoded"),
        (b"<html>Not found</html>", "cannot be decoded"),
        (b"\0\0\0\x18ftypM4A " + bytes(100), "cannot be decoded"),
        (b"#EXTM3U\n#EXTINF:1,\nother.wav\n", "cannot be decoded"),
        (by_libsndfile(np.r_[SOUND, np.nan], 48000, subtype="FLOAT"), "holds NaN"),
        (by_libsndfile(np.r_[SOUND, -np.inf], 48000, subtype="FLOAT"), "holds NaN or infinite"),
        (by_libsndfile(SOUND, 1), "has a sample rate of 1 Hz"),
    ],
    ids=range(9),
)
def test_what_is_not_a_recording_is_refused_before_the_first_block(data, message):
    Path("a.wav").write_bytes(data)
    with pytest.raises(AudioError, match=f"a.wav {message}"):
        next(iter(AudioFile(Path("a.wav"), 16000)))


def test_a_pipe_is_refused_without_waiting():
    os.mkfifo("a.wav")
    with pytest.raises(AudioError, match="is a pipe"):
        list(AudioFile(Path("a.wav"), 16000))


def test_a_missing_extra_is_named(monkeypatch):
    data = FORMS["M4A"][0]()
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(AudioError, match=r"a\.m4a needs the m4a extra.*pip install '\.\[m4a\]'"):
        read(data, "a.m4a")
