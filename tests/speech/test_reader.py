"""A converting voice with a reader. Here the reader is a small voice of the tone language, at half its frame rate."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import tone_speech
import torch
from helpers import TINY, save_whisper, svc
from safetensors.torch import save_file
from tone_speech import LETTERS, listen, sentence, train_searching, write_clip

from svc import UserError, load_voice
from svc.checkpoint.runs import find_model
from svc.data.alignments import read_alignment
from svc.exporters.graphs import graph_of
from svc.training.prosody import _timing_loss

# The reader says a for half as long as c, and this speaker the other way round.
OWN_SECONDS = {"a": 0.32, "b": 0.24, "c": 0.16}

SENTENCES = [
    "A young boy found five smooth shells on the beach.",
    "She thought the orange moon would rise above the church.",
    "We usually enjoy cooking fresh vegetables at home.",
    "Nobody knew why the old dog was singing so loudly.",
    "The last train left the station just before midnight.",
    "His brother keeps a small boat down by the river.",
    "Please bring the yellow flowers into the kitchen before dinner.",
    "They walked along the narrow road until it grew dark.",
    "My teacher wrote a long letter to her oldest friend.",
    "The children were playing with a kite in the garden.",
]


def write_speaker(folder, speaker, clips):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tone_speech, "LETTERS", {name: (hz, OWN_SECONDS[name]) for name, (hz, _) in LETTERS.items()})
        for number in range(clips):
            write_clip(folder / speaker / f"{number}.wav", sentence(100 + number), speaker)
            (folder / speaker / f"{number}.txt").write_text(sentence(100 + number))


def train_reading(folder, searched_run):
    write_speaker(folder / "data", "high", 24)
    whisper = save_whisper(folder / "encoder")  # even a random one tells the tones apart, since it starts from a mel
    whisper.embed_positions.weight.data.zero_()
    save_file({f"encoder.{name}": x for name, x in whisper.state_dict().items()}, folder / "encoder/model.safetensors")
    common = "train", folder / "data", "-c", TINY, "--set", f"content.encoder={folder / 'encoder'}"
    svc(*common, "-m", folder / "start", "--max-steps", 1)
    reader = f"reader={{voice: '{searched_run}', steps: 200, channels: 32, layers: 2}}"
    svc(*common, "-m", folder / "run", "--init-from", folder / "start", "--set", reader, "--max-steps", 60)
    return folder / "run"


@pytest.fixture(scope="module")
def run(tmp_path_factory, searched_run):
    return train_reading(tmp_path_factory.mktemp("reading"), searched_run)


def heard(model, speaker, text="cab acb."):
    svc("infer", "--text", text, "-m", model, "-s", speaker, "--duration-noise", 0, "-o", "said.wav")
    return listen("said.wav", speaker)


def test_it_says_a_new_text_at_the_speakers_pitch_and_in_their_rhythm(run):
    """This small reader's tokens straddle its letters, so only their ratio is right. The next test has lengths."""
    assert "".join(letter for letter, _ in heard(run, "high")) == "cabacb"
    said = heard(run, "high", "cab acb. abc bca. bac abc. cba bac. bca cba.")
    means = {name: np.mean([seconds for letter, seconds in said if letter == name]) for name in "ac"}
    assert means["a"] / means["c"] == pytest.approx(OWN_SECONDS["a"] / OWN_SECONDS["c"], rel=0.3)


def sounding_seconds(samples, rate):
    loud = np.flatnonzero(np.abs(samples) > 0.05 * np.abs(samples).max())
    return (loud[-1] - loud[0]) / rate


def test_with_a_real_reader_new_sentences_last_as_long_as_each_speakers_own(whisper):
    """The speakers are the reader itself, hurrying and dawdling, so the right lengths are known."""
    try:
        piper = load_voice("en_US-ljspeech-medium", device="cpu")
    except UserError as error:
        pytest.skip(str(error).splitlines()[0])
    speeds, wanted = {"quick": 1.4, "slow": 0.7}, {}
    for speaker, speed in speeds.items():
        takes = [piper.speak(text, speed=speed, duration_noise=0, noise_scale=0.3) for text in SENTENCES]
        Path("data", speaker).mkdir(parents=True)
        for number, text in enumerate(SENTENCES[:6]):
            soundfile.write(f"data/{speaker}/{number}.wav", *takes[number])
            Path(f"data/{speaker}/{number}.txt").write_text(text)
        wanted[speaker] = [sounding_seconds(*take) for take in takes[6:]]
    reader = "reader={voice: en_US-ljspeech-medium, steps: 40}"
    svc("train", "data", "-c", "tts", "--set", reader, "--max-steps", 1, "--accelerator", "cpu", "--precision", 32)
    voice = load_voice("logs/data", device="cpu")
    for speaker in speeds:
        found = [sounding_seconds(*voice.speak(text, speaker=speaker, duration_noise=0)) for text in SENTENCES[6:]]
        assert found == pytest.approx(wanted[speaker], rel=0.15)
        assert sum(found) == pytest.approx(sum(wanted[speaker]), rel=0.1)


def test_a_token_that_is_shorter_than_a_frame_can_still_learn_to_be_long():
    """Otherwise a quick speaker's voice hurries. Poisson's slope at a guess of one frame is 1 - found."""
    guessed, found = torch.full((1, 7), 0.2, requires_grad=True), torch.tensor([[1.0, 1, 1, 2, 4, 1, 1]])
    generator = SimpleNamespace(reader=SimpleNamespace(timed=lambda *_: guessed))
    clip = SimpleNamespace(durations=found, text=SimpleNamespace(durations=torch.ones(1, 7)))
    _timing_loss(generator, clip, None).backward()
    assert (3 * guessed.grad[0, 2:5]).tolist() == pytest.approx([0, -1, -3], abs=1e-5)


def test_a_speaker_who_joins_later_gets_their_own_pitch(run):
    shutil.copytree(run.parent, "copy")
    write_speaker(Path("copy/data"), "low", 12)
    assert "New speakers: low" in svc("train", "copy/data", "-m", "copy/run", "--max-steps", 80)
    for speaker in ("low", "high"):
        assert "".join(letter for letter, _ in heard("copy/run", speaker)) == "cabacb"
    for speaker, octaves in {"low": 0, "low:1,high:1": 0.25 / 2}.items():
        svc("infer", "--text", "b b.", "-m", "copy/run", "-s", speaker, "-o", "note.wav")
        samples, rate = soundfile.read("note.wav")
        peak_hz = np.abs(np.fft.rfft(samples, 4 * rate)[150 * 4 : 350 * 4]).argmax() / 4 + 150
        assert peak_hz == pytest.approx(LETTERS["b"][0] * 2**octaves, rel=0.04)


def test_its_exports_speak_alike_and_hold_no_path(run, searched_run):
    wanted = heard(run, "high")
    for name in ("voice.onnx", "voice.safetensors"):
        svc("export", "-m", run, "-o", name)  # which compares onnxruntime with the model
        assert heard(name, "high") == wanted
        assert str(searched_run.parent).encode() not in Path(name).read_bytes()
    assert graph_of(find_model(run).voice()).example(3, 0).keys() == {"input", "input_lengths", "scales"}


def test_a_new_run_keeps_its_reader(run):
    svc("train", run.parent / "data", "--init-from", run, "-m", "next", "--max-steps", 1)
    before, after = (find_model(Path(each)).tensors("generator") for each in (run, "next"))
    kept = [name for name in before if name.startswith(("reader.bridge.", "reader.prior."))]
    assert kept and all(before[name].equal(after[name]) for name in kept)


def test_it_aligns(tmp_path, tones):
    """So small a reader learns the tones' edges well from only some seeds, and the shared one's is borderline."""
    run = train_reading(tmp_path, train_searching(tones, tmp_path / "searched", seed=1))
    phones = write_clip(Path("new/1.wav"), "bca ab.", "high")
    Path("new/1.txt").write_text("bca ab.")
    svc("align", "new", "-m", run, "-o", "found")
    found = [each for each in read_alignment(Path("found/1.TextGrid")).phones if each.label]
    assert [each.label for each in found] == list("bcaab")
    assert [(each.start + each.end) / 2 for each in found] == pytest.approx(
        [(a + b) / 2 for a, b, _ in phones], abs=0.08
    )


def test_only_a_voice_with_pipers_networks_can_be_the_reader(tones, trained, config_file):
    options = "-c", config_file, "--set", f"reader.voice={trained}"
    assert "is not a Piper voice" in svc("train", tones, *options, "--init-from", trained, status=1)
    assert "cannot start from nothing" in svc("train", tones, *options, status=1)
