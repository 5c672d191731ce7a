import threading
from pathlib import Path

import numpy as np
import pytest
import soundfile
from books import write_epub
from helpers import decibels, svc
from tone_speech import listen

import svc as api
from svc.inference.speaking import converting

RATE = 8000


@pytest.fixture
def voice(aligned_run):
    return api.load_voice(aligned_run)


def spoken(voice, text, **options):
    return voice.speak(text, speaker="low", duration_noise=0, **options).samples


def sounds(samples, rate=RATE, gap=0.15):
    """Give the start and the end of each stretch of sound, in seconds."""
    loud = np.flatnonzero(np.abs(samples) > 0.05 * np.abs(samples).max()) / rate
    breaks = np.flatnonzero(np.diff(loud) > gap)
    return np.stack([loud[np.r_[0, breaks + 1]], loud[np.r_[breaks, -1]]], 1)


def pause(voice, text):
    (_, end), (start, _) = sounds(spoken(voice, text))
    return start - end


def test_a_longer_break_has_a_longer_pause(voice):
    texts = "ab. cb.", "ab... cb.", "ab.\n\ncb.", "# ab\ncb.", "ab.\n\n* * *\n\ncb."
    assert np.diff([pause(voice, text) for text in texts]).min() > 0.1


def test_an_ssml_break_lasts_as_long_as_it_says(voice):
    assert pause(voice, 'ab <break time="1300ms"/> cb.') == pytest.approx(1.3, abs=0.03)


def test_ssml_chooses_the_speaker_pace_level_and_pitch(voice):
    plain = spoken(voice, "cab.")
    assert np.array_equal(
        spoken(voice, '<voice name="high">cab.</voice>'), voice.speak("cab.", speaker="high", duration_noise=0)[0]
    )
    assert np.array_equal(spoken(voice, '<prosody rate="50%">cab.</prosody>'), spoken(voice, "cab.", speed=0.5))
    assert decibels(spoken(voice, '<prosody volume="-6dB">cab.</prosody>')) == pytest.approx(
        decibels(plain) - 6, abs=0.1
    )
    usual, higher = spoken(voice, "a.", speed=2 ** (-3 / 12)), spoken(voice, '<prosody pitch="+3st">a.</prosody>')
    peaks = [np.abs(np.fft.rfft(each, RATE)).argmax() for each in (usual, higher)]
    assert peaks[1] / peaks[0] == pytest.approx(2 ** (3 / 12), rel=0.02)
    with pytest.raises(api.UserError, match=r"<voice> that names no speaker.*low"):
        spoken(voice, '<voice name="Jenny">cab.</voice>')


def subtitles(*cues):
    return "".join(f"00:00:{start:06.3f} --> 00:00:{end:06.3f}\n{text}\n\n" for start, end, text in cues)


def test_each_cue_starts_at_its_time_and_is_hurried_only_if_it_must_be(voice):
    natural = np.ptp(sounds(spoken(voice, "abcabc.")))
    cues = (0, 3, "abcabc."), (3, 3 + 0.8 * natural - 0.5, "abcabc."), (6.25, 9, "b.")
    samples = spoken(voice, subtitles(*cues))
    starts, ends = sounds(samples).T
    assert starts == pytest.approx([0, 3, 6.25], abs=0.03) and len(samples) == 9 * RATE
    assert ends[0] == pytest.approx(natural, abs=0.05) and 0.65 * natural < ends[1] - 3 <= 0.8 * natural


def test_a_cue_that_cannot_fit_is_reported_and_delays_no_other(aligned_run):
    Path("a.srt").write_text(subtitles((1, 1.2, "abcabcabc."), (1.2, 2, "a."), (5, 6, "b.")))
    assert "said faster: 00:00:01.000 (" in svc("infer", "--text-file", "a.srt", "-m", aligned_run, "-s", "low")
    assert sounds(soundfile.read("a.out.wav")[0])[:, 0] == pytest.approx([1, 5], abs=0.03)


def test_a_converting_voice_keeps_the_times_and_the_speakers_over_several_batches(voice, trained, monkeypatch):
    monkeypatch.setattr(converting, "_BATCH_SECONDS", 1)
    singer = api.load_voice(trained)
    one, other = singer.speakers
    starts = 0.5 + 1.5 * np.arange(6)
    samples, rate = singer.speak(subtitles(*((x, x + 1, "cab.") for x in starts)), reader=voice, speaker=one)
    assert sounds(samples, rate)[:, 0] == pytest.approx(starts, abs=0.05)

    monkeypatch.setattr(converting, "_BATCH_SECONDS", 60)
    both = singer.speak(f'cab. <voice name="{other}">cab.</voice>', reader=voice, speaker=one).samples
    alone = [singer.speak("cab. cab.", reader=voice, speaker=each).samples for each in (one, other)]
    first, second = (slice(*(rate * each).astype(int)) for each in sounds(both, rate))
    assert np.allclose(both[first], alone[0][first], atol=1e-3) and np.allclose(
        both[second], alone[1][second], atol=1e-3
    )
    assert not np.allclose(alone[0][second], alone[1][second], atol=1e-2)


def test_a_book_gives_a_file_for_each_chapter_and_goes_on_where_it_stopped(voice):
    pages = {"1.xhtml": "<h1>a/b: c?</h1>", "2.xhtml": "<p>❦ ...</p>", "3.xhtml": "<p>ba</p>", "4.xhtml": "<p>cb.</p>"}
    book, cancel, said, stages = write_epub(Path("book.epub"), pages), threading.Event(), [], set()
    options = {"text_file": book, "model": voice, "speaker": "low", "duration_noise": 0, "say": said.append}
    with pytest.raises(api.Cancelled):
        api.speak(**options, cancel=cancel, progress=lambda each: each.stage == "Chapter 4 of 4" and cancel.set())
    assert sorted(path.name for path in Path("book.out").iterdir()) == ["01 a b c.wav", "03 ba.wav"]
    assert api.speak(**options, progress=lambda each: stages.add(each.stage)) == Path("book.out")
    assert stages == {"Chapter 4 of 4"} and "2 of the 4 chapters are there already." in said
    assert [letter for letter, _ in listen("book.out/04 cb.wav")] == ["c", "b"]

    Path("names.txt").write_text("ba = ab")
    stages.clear()
    api.speak(**options, lexicon="names.txt", progress=lambda each: stages.add(each.stage))
    assert stages == {"Chapter 3 of 4"}
    Path("book.out/03 ba.kept-1.wav").unlink()

    api.speak(**options, speed=0.5)  # another reading keeps the first
    assert len(list(Path("book.out").glob("*.kept-1.wav"))) == 3
    assert len(list(api.speak(**options, output="small.flac").glob("*.flac"))) == 3


def test_a_lexicon_respells_and_is_part_of_the_take(aligned_run):
    for respelling in ("cab", "[[ba]]"):
        Path("names.txt").write_text(f"Zed = {respelling}")
        svc("infer", "--text", "Zed.", "--lexicon", "names.txt", "-m", aligned_run, "-s", "low", "--duration-noise", 0)
        assert "".join(letter for letter, _ in listen("speech.out.wav")) == respelling.strip("[]")
    assert Path("speech.out.kept-1.wav").exists()


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["story.txt"], "is a text, not a recording. To have it spoken, give it to --text-file"),
        (["talk.xml"], "is SSML, not a score. To have it spoken, give it to --text-file"),
        (["a.mid", "b.mid"], "is a score"),
    ],
)
def test_a_text_or_a_score_in_a_recordings_place_is_named(trained, names, message):
    for name in names:
        Path(name).write_text("<speak>Hello there.</speak>")
    assert message in svc("infer", *names, "-m", trained, "-s", 0, status=1)
