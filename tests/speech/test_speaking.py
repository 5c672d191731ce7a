import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from helpers import svc
from tone_speech import LETTERS, listen

from svc.cli import main


@pytest.fixture(params=["searched_run", "aligned_run"])
def run(request):
    return request.getfixturevalue(request.param)


def say(run, text, *options, speaker="low"):
    svc("infer", "--text", text, "-m", run, "-s", speaker, "-o", "said.wav", *options)
    return soundfile.read("said.wav")[0]


@pytest.mark.parametrize("speaker", ["low", "high"])
def test_an_aligned_voice_says_a_new_text_in_each_speakers_pitch(aligned_run, speaker):
    say(aligned_run, "cab acb.", "--duration-noise", 0, speaker=speaker)
    letters, seconds = zip(*listen("said.wav", speaker))
    assert "".join(letters) == "cabacb"
    assert seconds == pytest.approx([LETTERS[letter][1] for letter in letters], abs=0.07)


def test_speed_seed_and_noise(run):
    text = "abc cab."
    usual = say(run, text)
    assert np.array_equal(usual, say(run, text)) and not np.array_equal(usual, say(run, text, "--seed", 1))
    assert len(say(run, text, "--speed", 0.5)) / len(usual) == pytest.approx(2, rel=0.2)
    steady = [say(run, text, "--duration-noise", 0, *more) for more in ([], ["--seed", 1], ["-n", 0])]
    assert len(set(map(len, steady))) == 1 and not np.array_equal(steady[0], steady[2])
    assert np.abs(say(run, text, "--normalize")).max() == pytest.approx(0.99, abs=0.02)


def test_sentences_are_spoken_apart_with_a_pause(run):
    first, both = say(run, "ab."), say(run, "ab. Cb!", "--sentence-pause", 0.5)
    assert np.array_equal(both[: len(first)], first)
    assert not both[len(first) :][:4000].any() and both[len(first) + 4000 :].any()


def test_a_file_and_standard_input_say_the_same(aligned_run):
    options = ["-m", str(aligned_run), "-s", "low"]
    Path("story.txt").write_bytes("ab\r\nca.".encode("utf-16"))
    assert svc("infer", "--text-file", "story.txt", *options).strip() == "story.out.wav"
    for source in ([], ["-"], ["--text-file", "-"]):
        assert CliRunner().invoke(main, ["infer", *source, *options], input="ab ca.\n").exit_code == 0
        assert np.array_equal(soundfile.read("speech.out.wav")[0], soundfile.read("story.out.wav")[0])
        Path("speech.out.wav").unlink()


def test_a_symbol_that_the_voice_lacks_is_reported(aligned_run):
    output = svc("infer", "--text", "aßb.", "-m", aligned_run, "-s", 0, "-o", "a.wav")
    assert "lacks them: 'ß' (U+00DF)" in output
    assert np.array_equal(soundfile.read("a.wav")[0], say(aligned_run, "ab.", speaker=0))


def test_an_exported_voice_says_the_same(run):
    svc("export", "-m", run, "-o", "voice.safetensors")
    assert np.array_equal(say("voice.safetensors", "abc."), say(run, "abc."))


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--text", "xyz"], 1, "since the voice lacks them: 'x'"),
        (["--text", " ... "], 1, "holds no words"),
        ([], 1, "nothing to do"),
        (["--text-file", "absent.txt"], 1, "Cannot read absent.txt: No such file"),
        (["--text-file", "song.wav"], 1, "is a recording. To convert it"),
        (["--text", "ab", "-o", "a.xyz"], 1, "Cannot write a.xyz"),
        (["--text", "ab", "ca"], 2, "needs quotes"),
        (["--text", "ab", "-t", "2"], 1, "-t is for converting"),
        (["song.wav", "--speed", "2"], 2, "--speed is for speaking"),
        (["song.wav"], 1, "reads text, and cannot convert"),
    ],
)
def test_mistakes_are_named(aligned_run, tones, arguments, status, message):
    shutil.copy(tones / "wav" / "low0.wav", "song.wav")
    assert message in svc("infer", *arguments, "-m", aligned_run, "-s", "low", status=status)
    assert [path.name for path in Path().iterdir()] == ["song.wav"]


def test_options_and_commands_of_the_other_task_are_refused(aligned_run, duet):
    assert "reads text" in svc("train-cluster", "--model", aligned_run, status=1)
    assert "only -c tts-aligned" in svc("train", duet, "--alignments", duet, status=1)
