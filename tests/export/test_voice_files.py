"""Exports to safetensors, and voices on the hub."""

import shutil
import sys
from pathlib import Path
from unittest.mock import Mock

import huggingface_hub
import pytest
import soundfile
import torch
from helpers import decibels, svc, write_song
from safetensors.torch import load_file

from svc.api import export
from svc.api.hub_voices import fetch_voice
from svc.config import load_config
from svc.errors import UserError
from svc.runs import find_model
from svc.voice import Speaker, VoiceInfo, write_model_file


def test_a_voice_sings_as_its_run_does_and_float16_nearly_so(trained):
    write_song(Path("song.wav"), 3)
    svc("export", "-m", trained, "-o", "full.safetensors")
    svc("export", "-m", trained, "-o", "half.safetensors", "--float16")
    for name, model in (("run", trained), ("full", "full.safetensors"), ("half", "half.safetensors")):
        svc("infer", "song.wav", "-m", model, "-s", "alto", "-t", "auto", "-o", f"{name}.wav", "--precision", 32)
    run, full, half = (soundfile.read(f"{name}.wav")[0] for name in ("run", "full", "half"))
    assert (run == full).all() and decibels(half - run) < decibels(run) - 40
    stored = load_file("half.safetensors")
    assert {x.dtype for x in stored.values()} == {torch.float16}
    assert all(name.startswith("generator.") and "posterior" not in name for name in stored)
    assert find_model(Path("half.safetensors")).info == find_model(trained).info


def test_a_sing_fast_voice_is_small():
    info = VoiceInfo(load_config("sing-fast"), [Speaker("a", 100.0, 200.0, 400.0)], 768, "")
    write_model_file(Path("model.safetensors"), info, {"generator": info.build().state_dict()})
    svc("export", "-m", "model.safetensors", "-o", "voice.safetensors")
    assert Path("voice.safetensors").stat().st_size < 25e6


def test_what_fails_its_check_is_not_written(trained, monkeypatch):
    model = find_model(trained)
    weights = model.tensors("generator")
    weights["speaker_table.weight"][0, 0] = 1e6
    write_model_file(Path("large.safetensors"), model.info, {"generator": weights})
    said = svc("export", "-m", "large.safetensors", "-o", "v.safetensors", "--float16", status=1)
    assert "speaker_table.weight is too large for float16. Leave out --float16" in said
    monkeypatch.setattr(export, "_stored", lambda tensors, *_: {name: 1.05 * x for name, x in tensors.items()})
    for options in ([], ["--float16"]):
        assert "v.safetensors was not written" in svc(
            "export", "-m", trained, "-o", "v.safetensors", *options, status=1
        )
    assert [path.name for path in Path().iterdir()] == ["large.safetensors"]


def test_only_a_voice_is_replaced_and_a_runs_checkpoints_are_left_alone(trained):
    shutil.copytree(trained, "run")
    Path("other.safetensors").write_text("something else")
    assert "not a voice" in svc("export", "-m", "run", "-o", "other.safetensors", status=1)
    assert Path("other.safetensors").read_text() == "something else"
    assert "among a run's" in svc("export", "-m", "run", "-o", "run/checkpoints/step-999.safetensors", status=1)
    svc("export", "-m", "run", "-o", "voice.safetensors")
    svc("export", "-m", "run", "-o", "voice.safetensors")
    assert "no posterior" in svc("export", "-m", "voice.safetensors", "--trainable", "-o", "again.safetensors")


def test_requests_that_cannot_be_met(trained, monkeypatch):
    assert ".safetensors or .onnx" in svc("export", "-m", trained, "-o", "v.pth", status=1)
    assert "--trainable" in svc("export", "-m", trained, "-o", "v.onnx", "--trainable", status=1)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "pip install '.[onnx]'" in svc("export", "-m", trained, "-o", "v.onnx", status=1)


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """The folder of me/voice, which is laid out as the hub's cache is. `asked` holds the files downloaded."""
    root, asked = tmp_path / "hub" / "models--me--voice", []
    folder = root / "snapshots" / "abc"
    folder.mkdir(parents=True)
    (root / "refs").mkdir()
    (root / "refs" / "main").write_text("abc")

    def listing(name):
        if name != "me/voice":
            raise OSError("404 Client Error")
        return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]

    def download(name, file, **_):
        if file not in listing(name):
            raise OSError("404 Client Error")
        asked.append(file)
        return str(folder / file)

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(root.parent))
    monkeypatch.setattr(huggingface_hub, "list_repo_files", listing)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    return folder, asked


@pytest.mark.parametrize(
    "name, files, wanted",
    [
        ("me/voice", "README.md a.onnx a.safetensors", "a.safetensors"),
        ("https://huggingface.co/me/voice", "en/a.onnx en/a.onnx.json", "en/a.onnx en/a.onnx.json"),
        ("me/voice", "G_900.pth G_1000.pth D_1000.pth config.json", "G_1000.pth config.json"),
        ("me/voice/b.onnx", "a.onnx b.onnx", "b.onnx"),
        ("https://huggingface.co/me/voice/blob/main/x/G_1.pth", "x/G_1.pth x/config.json", "x/G_1.pth x/config.json"),
    ],
)
def test_only_the_voice_and_its_settings_are_downloaded(repository, name, files, wanted):
    folder, asked = repository
    for file in files.split():
        (folder / file).parent.mkdir(exist_ok=True)
        (folder / file).touch()
    assert fetch_voice(Path(name)) == folder / wanted.split()[0]
    assert asked == wanted.split()


def test_infer_takes_a_repository_also_offline(repository, trained, monkeypatch):
    folder, _ = repository
    write_song(Path("song.wav"), 3, 0.5)
    assert "holds no .safetensors" in svc("infer", "song.wav", "-m", "me/voice", status=1)
    assert "me/other does not exist here" in svc("infer", "song.wav", "-m", "me/other", status=1)
    svc("export", "-m", trained, "-o", folder / "a.safetensors")
    shutil.copy(folder / "a.safetensors", folder / "b.safetensors")
    assert "\n  -m me/voice/b.safetensors" in svc("infer", "song.wav", "-m", "me/voice", status=1)
    (folder / "b.safetensors").unlink()
    svc("infer", "song.wav", "-m", trained, "-s", 0, "-o", "local.wav")
    monkeypatch.setattr(huggingface_hub, "list_repo_files", Mock(side_effect=OSError("offline")))
    svc("infer", "song.wav", "-m", "me/voice", "-s", 0)
    assert Path("song.out.wav").read_bytes() == Path("local.wav").read_bytes()


def test_a_mistyped_path_is_not_looked_up(repository):
    Path("runs").mkdir()
    for name in ("runs/typo", "logs/typo", "typo", "/me/voice", "../voice", "models/voice.safetensors", "a/b/c"):
        assert fetch_voice(Path(name)) is None
    with pytest.raises(UserError, match=r"not a file on huggingface\.co"):
        fetch_voice(Path("https://example.com/voice.onnx"))
