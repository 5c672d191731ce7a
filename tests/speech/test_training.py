import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from helpers import svc
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tone_speech import ALIGNED, SHARDS, TTS, write_clip

from svc.checkpoint.model_file import ADDED_PARTS
from svc.checkpoint.runs import Run, find_model
from svc.data.alignments import read_alignment
from svc.training.module import VoiceModule

BOTH = pytest.mark.parametrize("file", [TTS, ALIGNED], ids=["tts", "tts-aligned"])


def weights(model):
    return find_model(Path(model)).tensors("generator")


def curve(run, name):
    return [event.value for event in EventAccumulator(str(Path(run, "tensorboard"))).Reload().Scalars(name)]


@pytest.fixture
def exported(searched_run):
    svc("export", "-m", searched_run, "-o", "voice.safetensors")
    return "voice.safetensors"


def test_alignment_search_finds_the_letters_and_its_textgrids_train(searched_run, tones):
    output = svc("align", tones, "-m", searched_run, "-o", "grids")
    assert "Wrote 24 TextGrids" in output and "-c tts-aligned --alignments grids" in output
    errors = []
    for path in sorted((tones / "aligned").iterdir()):
        truth = json.loads(path.read_text())["tiers"]["phones"]["entries"]
        found = read_alignment(Path("grids", "wav", f"{path.stem}.TextGrid"))
        phones = [phone for phone in found.phones if phone.label]
        assert [phone.label for phone in phones] == [label for *_, label in truth]
        assert found.seconds == pytest.approx(soundfile.info(tones / "wav" / f"{path.stem}.wav").duration)
        errors += [abs(phone.end - end) for phone, (_, end, _) in zip(phones, truth)]
    assert np.median(errors) < 0.05
    assert "already exists" in svc("align", tones, "-m", searched_run, "-o", "grids", status=1)
    assert "Skipped" not in svc("train", tones, "-c", ALIGNED, "--alignments", "grids")


def test_the_stochastic_predictor_learns_how_long_letters_are(searched_run):
    def seconds(text):
        """The mean of many draws. With less noise the rare long durations go, and speech is faster."""
        options = ["-m", searched_run, "-s", "low", "--duration-noise", 1, "--sentence-pause", 0]
        svc("infer", "--text", f"{text} " * 60, *options)
        return soundfile.info("speech.out.wav").duration / 60

    assert seconds("a a.") == pytest.approx(0.576, rel=0.3) and seconds("cb bc.") == pytest.approx(1.376, rel=0.3)


def test_only_a_whole_tts_voice_aligns(exported, aligned_run, tones):
    for model in (exported, aligned_run):
        assert "cannot align" in svc("align", tones, "-m", model, status=1)


@pytest.mark.parametrize("start", ["tts", "tts-aligned", "fine-tuned"])
def test_a_stopped_and_resumed_run_equals_an_unbroken_one(tones, start, request, monkeypatch):
    options = [tones, "-c", ALIGNED if start == "tts-aligned" else TTS]
    options += ["--init-from", request.getfixturevalue("exported")] if start == "fine-tuned" else []
    svc("train", *options, "-m", "whole", "--set", "train.save_minutes=1e-9")
    original = VoiceModule.training_step

    def step(self, batch, index):
        self.trainer.should_stop = self.state.step == 3
        return original(self, batch, index)

    monkeypatch.setattr(VoiceModule, "training_step", step)
    assert "4 steps" in svc("train", *options, "-m", "broken")
    assert "from step 4" in svc("train", *options, "-m", "broken")
    whole, broken = (load_file(Run(Path(name)).checkpoint(6)) for name in ("whole", "broken"))
    torch.testing.assert_close(whole, broken, rtol=0, atol=0)


def test_fine_tuning_holds_the_voice_still_and_then_moves_all_of_it(exported, tones):
    before = {name: value for name, value in weights(exported).items() if not name.startswith(ADDED_PARTS)}
    options = [tones, "-c", TTS, "--init-from", exported, "--set", "train.weight_decay=0"]
    svc("train", *options, "-m", "held", "--max-steps", 2)
    held = weights("held")
    assert {name for name in before if not torch.equal(before[name], held[name])} <= {
        "decoder.output.weight_g",  # the volume
        "speaker_table.weight",
    }
    svc("train", *options, "-m", "moved", "--max-steps", 6)
    moved = weights("moved")
    assert [name for name in before if torch.equal(held[name], moved[name])] == []


@torch.no_grad()
def duration_bound(run):
    """On many sentences of the voice's own timing. A logged loss is of a few, and follows their alignment too."""
    model = find_model(Path(run))
    generator = model.info.build().eval()
    generator.load_state_dict(model.tensors("generator"))
    torch.manual_seed(0)
    ids = [model.info.symbol_ids[symbol][0] for letter in "^abc ba.$" for symbol in (letter, "_")][:-1]
    prior, mask = generator.prior, torch.ones(256, 1, len(ids))
    hidden, speaker = prior(torch.tensor([ids] * 256), mask)[0], generator.speaker(torch.arange(256) % 2)
    durations = prior.durations(hidden, speaker, mask, torch.randn(256, 2, len(ids))).ceil()
    return prior.durations.loss(prior.duration_posterior, durations, hidden, speaker, mask).item()


def test_rebuilding_gives_training_a_head_start(exported, searched_run, tones):
    for steps in (0, 120):
        options = ["--init-from", exported, "--max-steps", 2, "--set", f"fine_tuning.rebuild_steps={steps}"]
        svc("train", tones, "-c", TTS, "-m", f"after{steps}", *options)
    whole = curve(searched_run, "train/kl")[-1]  # with the posteriors that exporting dropped
    assert curve("after120", "train/kl")[0] - whole < 0.7 * (curve("after0", "train/kl")[0] - whole)
    whole, rebuilt, fresh = map(duration_bound, (searched_run, "after120", "after0"))
    assert rebuilt - whole < 0.7 * (fresh - whole)


def test_the_shape_comes_from_the_voice_and_new_symbols_and_speakers_get_rows(exported):
    for number in range(3):
        write_clip(Path(f"me/{number}.wav"), "abc")
        Path(f"me/{number}.txt").write_text("abd")
    output = svc("train", "me", "-c", "tts", "--init-from", exported, "--max-steps", 1, "--accelerator", "cpu",
                 "--set", "fine_tuning.rebuild_steps=1", "--set", "model.prior.dropout=0")  # fmt: skip
    assert "New symbols, to be learned from these recordings: 'd'" in output and "model.latent is 8" in output
    old, new = find_model(Path(exported)).info, find_model(Path("logs/me")).info
    assert new.config.model == old.config.model and new.config.text.symbols == "characters"
    assert new.symbol_ids == {**old.symbol_ids, "d": [old.content_width]}
    Path("me/0.txt").write_text("abe")
    assert "afresh" not in svc("train", "me", "--max-steps", 2)
    assert find_model(Path("logs/me")).info.symbol_ids == {**new.symbol_ids, "e": [old.content_width + 1]}


def test_a_voice_of_another_kind_is_refused(exported, trained, tones, duet):
    assert "Use -c tts-vits," in svc("train", tones, "-c", ALIGNED, "--init-from", exported, status=1)
    assert "Use -c tts-vits," in svc("train", duet, "-c", "sing-fast", "--init-from", exported, status=1)
    assert "Use -c sing-fast" in svc("train", tones, "-c", TTS, "--init-from", trained, status=1)


@BOTH
def test_tensorflows_shards_train_resume_and_speak(file):
    options = [SHARDS, "-c", file, "--set", "text.symbols=espeak", "--set", "train.learning_rate=8e-3"]
    assert "To fit the shards, text.symbols is characters" in svc("train", *options, "--max-steps", 60)
    mel = curve("logs/shards", "train/mel")
    assert mel[-1] < 0.9 * mel[0]
    assert "from step 60" in svc("train", *options, "--max-steps", 61)
    assert "Warning" not in svc("infer", "--text", "Ab, c!")


def test_a_damaged_shard_is_listed_and_the_rest_train():
    shard = Path(shutil.copytree(SHARDS, "shards"), "train", "part_001.tfrecords")
    shard.write_bytes(shard.read_bytes()[:-1])
    output = svc("train", "shards", "-c", ALIGNED, status=1)
    assert "part_001.tfrecords is cut short" in output and "Finished" in output


@BOTH
def test_bfloat16_trains(tones, file):
    svc("train", tones, "-c", file, "--precision", "bf16-mixed")
    assert np.isfinite(curve("logs/tones", "train/generator")).all()
