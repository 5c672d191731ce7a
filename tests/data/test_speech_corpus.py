import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import reference, svc
from tone_speech import ALIGNED, LETTERS, PAUSE, SHARDS, TTS, write_alignment, write_clip

from svc.config import load_config
from svc.data.batches import Example, SpeechSampler
from svc.data.prepare_speech import prepare_speech
from svc.data.speech_corpus import find_texts
from svc.training.tasks import task_for


def find_data(folder, config):
    return task_for(config).find_corpus(folder)


def utterances(folder, source=TTS, *settings):
    config = load_config(source, ["data.held_out_share=0", *settings])
    prepared, _ = prepare_speech(find_data(Path(folder), config), config)
    return prepared.training


def texts(folder):
    return {(name, clip.source.name): "".join(clip.symbols) for name, own in utterances(folder).items() for clip in own}


def test_ids_are_found_with_or_without_folder_and_extension():
    names = ["wavs/1.wav", "wavs/2.v2.flac", "wavs/3.wav", "wavs/4.flac", "wavs/5.wav"]
    for name in names:
        write_clip(Path("me", name), "ab.")
    ids = ["1", "2.v2", "wavs/3.wav", "4.wav", r"C:\old\wavs\5.wav"]
    Path("me/metadata.csv").write_text("".join(f"{name}|{'a' * count}\n" for count, name in enumerate(ids, 1)))
    assert texts("me") == {("me", Path(name).name): "a" * count for count, name in enumerate(names, 1)}


def write_files(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def matched(recordings, table):
    write_files({"d/metadata.csv": table, **{f"d/{name}": "" for name in recordings}})
    if len(list(Path("d").rglob("*.*"))) <= len(recordings):
        pytest.skip("This file system ignores letter case.")
    corpus = find_data(Path("d"), load_config(TTS))
    return {path.relative_to("d").as_posix(): each.text for path, each in corpus.transcripts.items()}, corpus.skipped


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("lj001|a\nTAKE.WAV|b\n", {"LJ001.wav": "a", "take.flac": "b"}),
        ("1|a\n10|b\n0|c\n", {"001.wav": "a", "010.wav": "b", "000.wav": "c"}),
        ("1|a\n001|b\n", {"1.wav": "a", "001.wav": "b"}),
        ("take|a\nTake.wav|b\n", {"take.wav": "a", "Take.flac": "b"}),
        ("ANN/1|a\nbob/1.wav|b\ncy/1|c\n", {"ann/001.wav": "a", "bob/1.flac": "b", "cy/1.wav": "c"}),
        ("id|speaker|text\n1|7|a\n1|Bob|b\n", {"007/001.wav": "a", "bob/1.wav": "b"}),
    ],
)
def test_ids_match_in_any_case_and_without_their_zeros(table, expected):
    assert matched(expected, table) == (expected, [])


def test_an_exact_id_wins_and_an_ambiguous_one_is_reported():
    found, skipped = matched(["01.wav", "001.wav", "002.wav"], "1|a\n2|b\n002|c\n")
    assert found == {"002.wav": "c"}
    assert "line 1: 1 names several recordings" in skipped[0] and "line 2: 2 is listed twice; line 3" in skipped[1]


@pytest.mark.parametrize("layout", ["speaker column", "paths", "a table each"])
def test_matching_is_linear_in_speakers_who_share_file_names(layout):
    def calls(count):
        folder, names = Path(f"d{count}"), [f"s{number}" for number in range(count)]
        write_files({folder / name / file: "" for name in names for file in ("1.wav", "1.TextGrid", "1.json")})
        if layout == "a table each":
            write_files({folder / name / "metadata.csv": f"1|{name}" for name in names})
        else:
            heading, row = ("id|text\n", "{0}/1|{0}\n") if layout == "paths" else ("id|speaker|text\n", "1|{0}|{0}\n")
            write_files({folder / "metadata.csv": heading + "".join(map(row.format, names))})
        config, events = load_config(ALIGNED), []
        sys.setprofile(lambda *_: events.append(None))
        try:
            corpus = find_data(folder, config)
        finally:
            sys.setprofile(None)
        assert corpus.transcripts == {folder / name / "1.wav": (name, folder / name / "1.TextGrid") for name in names}
        return len(events)

    calls(2)  # what is imported or compiled on first use is not counted
    assert calls(100) < 12 * calls(10)


@pytest.mark.parametrize("name, text", [("a.TXT", "one two"), ("a.lab", "one two"), ("ab.txt", "")])
def test_a_single_recording_takes_the_transcript_of_its_name(name, text):
    Path(name).write_text("one\ntwo\n")
    assert find_texts(Path("a.wav"), "en").get(Path("a.wav"), "") == text


def test_speaker_folders_keep_their_own_texts_and_alignments():
    for speaker, text, suffix in (("low", "ab", ".txt"), ("high", "ca", ".lab")):
        phones = write_clip(Path("two", speaker, "1.wav"), text, speaker)
        Path("two", speaker, f"1{suffix}").write_text(text.upper())
        write_alignment(Path("timed", speaker, "1.json"), phones, phones[-1][1])
    assert texts("two") == {("low", "1.wav"): "ab", ("high", "1.wav"): "ca"}
    timed = utterances("two", ALIGNED, "data.alignments=timed")
    assert (timed["low"][0].durations, timed["high"][0].durations) == ((0, 10, 15, 0), (0, 20, 10, 0))
    Path("timed/high/1.json").unlink()
    assert set(utterances("two", ALIGNED, "data.alignments=timed")) == {"low"}


def test_every_unusable_clip_is_reported_before_training():
    sounds = {"good": "ab", "crowded": "ab", "long": "abc" * 5, "untold": "ab", "mute": "ab", "broken": "ab"}
    for name, sound in sounds.items():
        write_clip(Path(f"me/{name}.wav"), sound)
    Path("me/broken.wav").write_bytes(b"RIFF")
    Path("me/metadata.csv").write_text(f"good|ab\ncrowded|{'ab' * 9}\nlong|a\nmute|...\ngone|a\nbroken|a\ngood|ba\n")
    output = svc("prepare", "me", "-c", TTS, status=1)
    for expected in (
        "in 1 clip\n",
        "crowded.wav has more symbols (39) than frames (25)",
        "long.wav lasts 3.6 s",
        "untold.wav has no transcript",
        "mute.wav has no words",
        "line 5: gone names no recording",
        "line 7: good is listed twice",
        "broken.wav cannot be decoded",
    ):
        assert expected in output


def test_an_alignment_of_something_else_is_reported():
    for name in ("good", "short", "other"):
        phones = write_clip(Path(f"me/{name}.wav"), "abcab")
        Path(f"me/{name}.txt").write_text("o o o o o o" if name == "other" else "abcab")
        write_alignment(
            Path(f"me/{name}.json"), phones[:1] if name == "short" else phones, 0.2 if name == "short" else 1.12
        )
    output = svc("prepare", "me", "-c", ALIGNED)
    assert "in 1 clip\n" in output and "it covers 0.2 s, not 1.1" in output and "not those of the transcript" in output


def test_a_corpus_without_texts_or_alignments_says_what_to_add():
    write_clip(Path("me/1.wav"), "ab")
    assert "Add a metadata.csv" in svc("train", "me", "-c", ALIGNED, status=1)
    Path("me/1.txt").write_text("ab")
    assert "`svc align`" in svc("train", "me", "-c", ALIGNED, status=1)
    assert "nowhere does not exist" in svc("train", "me", "-c", ALIGNED, "--alignments", "nowhere", status=1)
    assert not Path("logs").exists()


def test_durations_are_the_recordings(tones):
    for clip in utterances(tones, ALIGNED)["low"]:
        seconds = [LETTERS.get(symbol, (0, PAUSE))[1] for symbol in clip.symbols]
        assert clip.durations == (0, *(round(62.5 * each) for each in seconds[:-1]), 0, 8)


@pytest.mark.parametrize("with_texts", [True, False])
def test_the_real_textgrids_load(with_texts):
    folder = Path(shutil.copytree(reference("data", "textgrids"), "real", copy_function=shutil.copyfile))
    if not with_texts:
        folder.chmod(0o755)
        (folder / "metadata.csv").unlink()
    clips = utterances(folder, "tts-aligned")["real"]
    assert len(clips) == 4 and all(sum(clip.durations) == clip.frames for clip in clips)
    for clip in clips:  # the aligner's vowels are the loud frames
        vowel = np.repeat([symbol in "aeiouæɑɐɔəɛ\u026aʌ" for symbol in ("^", *clip.symbols, "$")], clip.durations)  # noqa: RUF001
        rms = clip.open().pitch[2]
        assert rms[vowel].mean() > 1.5 * rms[~vowel].mean()


def test_shards_are_resampled_and_their_test_split_is_held_out():
    config = load_config(ALIGNED, ["audio.sample_rate=16000"])
    prepared, symbols = prepare_speech(find_data(SHARDS, config), config)
    (held,) = prepared.held_out["shards"]
    assert len(prepared.training["shards"]) == 3 and "".join(held.symbols) == "ca b."
    assert held.durations == (7, 16, 17, 0, 16, 8, 0)  # 125 frames a second, ending at 0.06, 0.19, 0.32, 0.45 s
    peaks = [np.abs(np.fft.rfft(held.open().audio[128 * start :][:1600])).argmax() * 10 for start in (8, 25, 41)]
    assert peaks == [400, 200, 300]
    assert set(symbols.ids) == set("_^$ abc,.")


def test_batches_hold_clips_of_like_length_and_every_clip_equally_often(tones):
    examples = [Example(clip, 0) for clip in utterances(tones)["low"]]
    sampler = SpeechSampler(examples, load_config(TTS))
    batches = [sampler.draw(step, 4) for step in range(320)]
    lengths = np.array([[window.frames for window in batch] for batch in batches])
    assert lengths.std(1).mean() < 0.15 * lengths.std()
    counts = np.unique([window.example.clip.identity for batch in batches for window in batch], return_counts=True)[1]
    assert len(counts) == len(examples) and counts.max() < 1.5 * counts.min()
    assert sampler.draw(37, 4) == batches[37]


def test_only_a_fixed_shape_pads_every_batch_alike(tones):
    examples = [Example(clip, 0) for clip in utterances(tones)["low"]]

    def shapes(fixed_shape):
        sampler = SpeechSampler(examples, load_config(TTS), fixed_shape)
        batches = (sampler.collate(sampler.draw(step, 2)) for step in range(16))
        return {(batch.mask.shape[1], batch.content.shape[1]) for batch in batches}

    ((frames, tokens),) = shapes(True)
    assert all(clip.frames <= frames and len(clip.ids) <= tokens for clip, *_ in examples)
    assert len(shapes(False)) > 1


def test_a_corpus_with_nothing_usable_lists_each_cause():
    write_clip(Path("me/mute.wav"), "ab")
    soundfile.write("me/silent.wav", np.zeros(8000), 8000)
    Path("me/metadata.csv").write_text("silent|ab\nmute|...\n")
    output = svc("prepare", "me", "-c", TTS, status=1)
    assert "silent.wav is silent" in output and "mute.wav has no words" in output
