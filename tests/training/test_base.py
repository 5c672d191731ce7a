"""Starting from the base model, and every way of not doing so."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import svc, tone, write_song
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import svc as api
from svc.checkpoint.model_file import SPEAKER_TABLE, TrainingState, write_model_file
from svc.checkpoint.runs import Run, find_model
from svc.config import apply_settings, bases, load_config
from svc.config.load import preset_text, presets
from svc.config.shape import VOICE_SHAPE, shape_change
from svc.importers.opening import open_model
from svc.training import schedule
from svc.training.fine_tuning import rate_share
from svc.training.schedule import plan_step, rate_scale_for
from svc.training.setup import Request, resolve
from svc.utils.hub import model_file

ROOT = Path(__file__).parents[2]
RELEASED_INIT = ROOT / "tests" / "stored" / "init-1.yaml"
BASE_FILE = next(iter(bases.bases().values())).path
QUICK = "--accelerator=cpu", "--set=train={batch_size: 2, waveform_crops: 1, adversarial_start: 0}"


def set_up(config=None, init_from=None, **settings):
    return resolve(Request(write_song(Path("take.wav"), 0), None, config and str(config), settings, init_from))


def test_the_base_is_small_and_is_what_the_preset_and_the_recipe_describe(whisper):
    base = open_model("svc:base")
    assert BASE_FILE.stat().st_size <= 30e6 and sum(path.stat().st_size for path in bases.FOLDER.iterdir()) < 40e6
    assert load_config().train.init_from == base.info.base == f"svc:{BASE_FILE.stem}"
    assert base.info.encoder_fingerprint == whisper.fingerprint
    for config in (load_config(), load_config(ROOT / "recipes" / "base" / "base.yaml")):
        assert shape_change(base.info.config, config, VOICE_SHAPE) is None


def test_one_file_fine_tunes_the_base_into_a_voice_that_needs_no_base(whisper, monkeypatch):
    monkeypatch.setattr(schedule, "_QUICK_STEPS", {1: 10, 100: 10})
    write_song(Path("my take.wav"), 0, seconds=3)
    said = svc("train", "my take.wav", *QUICK)
    assert "Starting from the base model" in said and "Finished: 10 steps" in said and "Not loaded" not in said
    voice, base = find_model(Path("logs/my take")), open_model("svc:base").tensors("generator")
    assert [speaker.name for speaker in voice.info.speakers] == ["my take"]
    for name, value in voice.tensors("generator").items():
        if name != SPEAKER_TABLE:
            assert torch.equal(value, base[name]) == name.startswith("prior.content."), name
    assert "already finished" in svc("train", "my take.wav", *QUICK)
    svc("export", "-o", "voice.safetensors")
    monkeypatch.setattr(bases, "FOLDER", Path("gone"))
    assert find_model(Path("voice.safetensors")).info.base == f"svc:{BASE_FILE.stem}"
    assert f"Base model:  svc:{BASE_FILE.stem}" in svc("info", "voice.safetensors")
    svc("infer", "my take.wav", "-m", "voice.safetensors")
    assert "my take: 2 clusters" in svc("train-cluster", "--model", "logs/my take", "-n", 2)


def test_the_budget_follows_the_audio_and_not_the_clock():
    for fine_tuning in (False, True):
        steps = [schedule.usual_steps(seconds, fine_tuning) for seconds in (60, 300, 1000, 3000)]
        assert steps == sorted(set(steps))
    train = load_config().train
    assert train.max_minutes is None and train.max_steps is None


def test_too_few_minutes_are_not_called_finished(duet, config_file):
    said = svc("train", duet, "-c", config_file, "--max-minutes", 1e-4)
    assert "far short of the 1500" in said and "--max-steps 1500" in said and "Finished" not in said
    assert "Finished: 4 steps" in svc("train", duet, "--max-steps", 4)


@pytest.mark.parametrize(
    ("arguments", "note"),
    [
        ({"init_from": "none"}, "Training from nothing."),
        ({"config": "sing-small"}, "Training from nothing."),
        ({"config": RELEASED_INIT}, "Training from nothing: content.centring is 1.0, but the base model has 0.0."),
        ({"audio": {"mel_bands": 80}}, "Training from nothing: audio.mel_bands is 80, but the base model has 128."),
        ({"content": {"encoder": "me/other"}}, "Training from nothing: content.encoder is me/other, but the base"),
    ],
)
def test_without_the_base_it_says_so_and_trains_the_small_networks(arguments, note):
    setup, small = set_up(**arguments), load_config("sing-small")
    assert setup.start.model is None and setup.notes[0].startswith(note)
    stands_in = setup.notes[-1].startswith("The sing-small preset stands in for sing-fast: ")
    assert stands_in == (arguments.get("config") != "sing-small")
    assert (setup.config.model, setup.config.loss.extension) == (small.model, None)


def test_a_default_voice_needs_no_torchaudio(whisper):
    """As beside a CPU-only torch, where PyPI's fails at import. This one is found first, in the working folder."""
    Path("torchaudio.py").write_text("raise OSError('libcudart.so.13: cannot open shared object file')")
    write_song(Path("take.wav"), 0)
    commands = [
        ["train", "take.wav", "--max-steps=1", *QUICK],
        ["infer", "take.wav"],
        ["export", "-o", "voice.safetensors"],
        ["vc", "--pipe"],
    ]
    script = f"from svc.cli import main\nfor words in {commands}: main(words, standalone_mode=False)"
    done = subprocess.run([sys.executable, "-c", script], input=bytes(20000), capture_output=True)
    assert not done.returncode, done.stderr.decode()
    assert Path("take.out.wav").exists() and done.stdout.endswith(bytes(20000))


def test_a_released_init_file_trains_as_it_did():
    config = set_up(RELEASED_INIT).config
    assert (config.train.max_minutes, config.fine_tuning.content, config.loss.extension) == (15, 1, None)


def test_settings_that_leave_the_shape_alone_keep_the_base():
    Path("mine.yaml").write_text("train: {batch_size: 4}\nmodel: {prior: {dropout: 0.2}}")
    Path("init.yaml").write_text(preset_text("sing-fast"))
    for config in (None, "mine.yaml", "init.yaml"):
        assert set_up(config).start.model.path == BASE_FILE
    Path("init.yaml").write_text(preset_text("sing-fast") + "model: {latent: 48}")
    assert set_up("init.yaml").start.model is None


def test_an_encoder_in_a_folder_is_known_by_its_weights(whisper):
    for folder in ("copy", "tuned"):
        Path(folder).mkdir()
        shutil.copy(model_file(whisper.model, ["config.json"]), folder)
    weights = load_file(model_file(whisper.model, ["model.safetensors"]))
    weights = {name: value for name, value in weights.items() if ".encoder." in name}
    save_file(weights, "copy/model.safetensors")
    save_file({name: 1.01 * value for name, value in weights.items()}, "tuned/model.safetensors")
    assert set_up(content={"encoder": "copy"}).start.model.path == BASE_FILE
    setup = set_up(content={"encoder": "tuned"})
    assert setup.start.model is None and setup.config.model == load_config("sing-small").model
    assert "tuned is not the base model's content encoder" in setup.notes[0]


def test_seconds_of_audio_slow_the_networks_but_not_the_speakers():
    config = load_config("sing-fast", {"train.max_steps": 200})

    def rates(seconds):
        state = TrainingState(step=50, fine_tuning=True, rate_scale=rate_scale_for(seconds))
        rate = plan_step(state, config.train).generator_rate
        return np.array([rate * rate_share(part, state, config) for part in ("speakers", "decoder", "prior")])

    assert rates(10) / rates(30) == pytest.approx([1, 1 / 3, 1 / 9]) and (rates(30) == rates(3000)).all()


def as_first_released(path):
    """Take out of a header what a voice of the first base model did not record."""
    with safe_open(str(path), "pt") as file:
        header = json.loads(file.metadata()["svc"])
    del header["base"]
    tensors = {name: value.clone() for name, value in load_file(path).items()}
    save_file(tensors, str(path), {"svc": json.dumps(header)})


def install_later_base(monkeypatch):
    """It has other sizes, content layers and preprocessing, and the default preset gets another recipe for it."""
    first = open_model("svc:base-1").info
    shape = {"model": {"latent": 16, "prior": {"content_layers": 2, "content_channels": 48}}, "content.centring": 0}
    info = replace(first, config=apply_settings(first.config, {**shape, "train.init_from": "svc:base-3"}))
    folder = shutil.copytree(bases.FOLDER, Path("weights").absolute())
    weights = {"generator": info.build().state_dict()}
    write_model_file(folder / "base-3.safetensors", replace(info, base="svc:base-3"), weights)
    preset = Path("sing-fast.yaml").absolute()
    preset.write_text(preset_text("sing-fast").replace("svc:base-2", "svc:base-3").replace("kl: 0.15", "kl: 0.5"))
    shipped = {**presets(), "sing-fast": preset}
    monkeypatch.setattr("svc.config.load.presets", lambda: shipped)
    monkeypatch.setattr(bases, "FOLDER", folder)


def test_a_later_base_changes_nothing_that_was_stored(whisper, monkeypatch):
    take, init = write_song(Path("take.wav"), 0), ROOT / "tests" / "training" / "init-of-the-first-base.yaml"
    svc("train", take, "-c", init, "-m", "old", "--max-steps", 1, *QUICK)
    svc("export", "-m", "old", "-o", "old.safetensors")
    for path in (Run(Path("old")).newest(), "old.safetensors"):
        as_first_released(path)
    Path("tuned.yaml").write_text(init.read_text().replace("init_from: svc:base ", "init_from: old.safetensors "))

    def behaviour():
        resumed = [resolve(Request(take, Path("old"), config)) for config in (None, str(init), "sing-fast", "ipu")]
        begun = [set_up(init), set_up("tuned.yaml"), set_up(init_from="old"), set_up("sing-fast", "old")]
        settings = [setup.config.model_dump(exclude={"train": {"init_from"}}) for setup in resumed + begun]
        others = [load_config(preset) for preset in ("sing-small", "sing-44k", "tts-vits", "tts-aligned")]
        voices = [api.load_voice(model) for model in ("old", "old.safetensors")]
        streams = [voice.stream() for voice in voices]
        return {
            "settings": settings,
            "starts": [setup.start.model.path.name for setup in begun],
            "other shapes": [each.model_dump(include={"audio", "content", "model"}) for each in others],
            "bases": [voice.info.base for voice in voices],
            "latencies": [stream.delay_seconds + api.LiveSession(stream).buffer_seconds for stream in streams],
            "samples": voices[1].convert(tone(220, 0.5, 44100), 44100, check=False).samples.tolist(),
        }

    before = behaviour()
    install_later_base(monkeypatch)
    assert behaviour() == before
    assert before["bases"] == ["svc:base-1"] * 2 and before["starts"][0] == "base-1.safetensors"
    assert max(before["latencies"]) <= 0.11
    assert "Changed since the last call: train.max_steps is 2." in svc("train", "-m", "old", "--max-steps", 2)

    assert "the base model, svc:base-3" in svc("train", take, "-m", "new", "--max-steps", 1, *QUICK)
    old, new = (find_model(Path(run)).info for run in ("old", "new"))
    assert (old.base, new.base, new.config.model.latent, new.config.loss.kl) == ("svc:base-1", "svc:base-3", 16, 0.5)
    assert open_model("svc:base").info.base == "svc:base-3"
    assert "no svc:base-4" in svc("train", take, "-m", "newer", "--init-from", "svc:base-4", status=1)


def test_a_voice_of_the_bases_shape_that_began_from_nothing_has_no_base(whisper):
    init = ROOT / "tests" / "training" / "init-of-the-first-base.yaml"
    svc("train", write_song(Path("take.wav"), 0), "-c", init, "--init-from", "none", "--max-steps", 1, *QUICK)
    assert find_model(Path("logs/take")).info.base == ""
    as_first_released(Run(Path("logs/take")).newest())
    assert find_model(Path("logs/take")).info.base == ""
