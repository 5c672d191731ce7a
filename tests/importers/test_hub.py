"""Voices and encoders on the hub, fetched by the real client from a fake one."""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import torch
from fake_hub import TOKEN
from helpers import open_encoder, svc, write_song
from huggingface_hub import constants, hf_hub_download
from platforms import native
from safetensors.torch import load_file
from so_vits_files import SMALL, generator_shapes, needs_safe_pickles, write_json, write_pth

from svc.config import load_config
from svc.errors import Cancelled, UserError
from svc.importers.opening import locate, open_model
from svc.utils import torch_compat
from svc.utils.hub import is_downloaded, model_file
from svc.utils.progress import reporting

CONTENTVEC, REVISION = "lengyue233/content-vec-best", "60a4eafc5775c9ff1f813fa544c0c8d3099898f2"
WEIGHTS = ["model.safetensors", "pytorch_model.bin"]
PIPER = "en/en_US/me/low/en_US-me-low.onnx"


@pytest.fixture
def new_torch(monkeypatch):
    """For tests that download pickles and open none."""
    monkeypatch.setattr(torch_compat, "unpickles_safely", lambda: True)


def upload(hub, names, version=1, repository="me/voice"):
    hub.update({(repository, name): f"{name} {version}".encode() for name in names.split()})


def fetched(name, trainable=False):
    files = locate(Path(name), trainable)
    return [path.read_text() for path in (files.path, *files.companions.values())]


@pytest.mark.parametrize(
    "name, files, wanted",
    [
        ("me/voice", "README.md a.onnx a.safetensors", "a.safetensors"),
        ("https://huggingface.co/me/voice", "en/a.onnx en/a.onnx.json", "en/a.onnx en/a.onnx.json"),
        ("me/voice", "G_900.pth G_1000.pth D_1000.pth config.json", "G_1000.pth config.json"),
        ("me/voice/b.onnx", "a.onnx b.onnx", "b.onnx"),
        ("https://huggingface.co/me/voice/blob/main/x/G_1.pth", "x/G_1.pth x/config.json", "x/G_1.pth x/config.json"),
        ("https://huggingface.co/me/voice/blob/main/a.onnx.json", "a.onnx a.onnx.json", "a.onnx a.onnx.json"),
        ("https://huggingface.co/datasets/me/voice/resolve/main/G_1.pth?download=true", "G_1.pth", "G_1.pth"),
        ("me/voice", "alto.pth D_0.pth alto.json config.json", "alto.pth alto.json"),
        (
            "me/voice",
            "logs/44k/G_2.pth configs/44k/config.json config.json",
            "logs/44k/G_2.pth configs/44k/config.json",
        ),
        (
            "me/voice",
            "a/logs/44k/G_2.pth a/configs/config.json config.json",
            "a/logs/44k/G_2.pth a/configs/config.json",
        ),
        ("me/voice", "models/a/G_2.pth configs/a/config.json", "models/a/G_2.pth configs/a/config.json"),
        ("me/voice", "models/G_2.pth config.json", "models/G_2.pth config.json"),
        ("me/voice/a/G_2.pth", "a/G_2.pth b/G_2.pth b/config.json", "a/G_2.pth"),
    ],
)
def test_only_the_voice_and_its_settings_are_downloaded(hub, new_torch, name, files, wanted):
    upload(hub, files)
    for hub.state in ("up", "up", "down"):
        assert fetched(name) == [f"{each} 1" for each in wanted.split()]
    assert hub.sent == wanted.split()


def test_a_cache_without_links_works_with_no_warning(hub, no_links, recwarn):
    for version in (1, 2):
        upload(hub, "a.safetensors", version)
        assert fetched("me/voice") == [f"a.safetensors {version}"]
    assert os.symlink.called and not [str(each.message) for each in recwarn if each.category is UserWarning]


@pytest.mark.parametrize(
    "name, repository, files",
    [
        ("me/voice", "me/voice", "a.safetensors"),
        ("me/voice/G_1.pth", "me/voice", "G_1.pth config.json D_1.pth"),
        ("en_US-me-low", "rhasspy/piper-voices", f"{PIPER} {PIPER}.json"),
    ],
)
def test_a_voice_that_was_uploaded_again_is_refreshed(hub, new_torch, name, repository, files):
    for version in (1, 2):
        upload(hub, files, version, repository)
        for hub.state in ("up", "down"):
            assert fetched(name, trainable=True) == [f"{each} {version}" for each in files.split()]


def test_a_later_checkpoint_replaces_one_that_was_deleted(hub, new_torch):
    for number in (1, 2):
        hub.clear()
        upload(hub, f"G_{number}.pth")
        assert fetched("me/voice") == [f"G_{number}.pth 1"]


@pytest.mark.parametrize("cut", ["a.onnx", "a.onnx.json"])
def test_a_refresh_that_fails_leaves_the_earlier_pair(hub, cut):
    upload(hub, "a.onnx a.onnx.json")
    fetched("me/voice")
    upload(hub, "a.onnx a.onnx.json", 2)
    hub.cut.add(cut)
    assert f"Could not download {cut} of me/voice" in locate(Path("me/voice")).notes[0]
    hub.state = "down"
    assert fetched("me/voice") == ["a.onnx 1", "a.onnx.json 1"]


def test_with_no_connection_the_hub_is_asked_once_and_in_offline_mode_not_at_all(hub):
    upload(hub, "a.safetensors")
    fetched("me/voice")
    hub.requests.clear()
    hub.state = "down"
    assert fetched("me/voice") == ["a.safetensors 1"] and len(hub.requests) == 1
    command = [sys.executable, "-m", "svc", "export", "-m", "me/voice", "-o", "v.safetensors"]
    environment = {"HF_HUB_OFFLINE": "1", "HF_ENDPOINT": hub.url, "HF_HUB_CACHE": constants.HF_HUB_CACHE}
    said = subprocess.run(command, env={**os.environ, **environment}, capture_output=True, text=True).stderr
    assert "a.safetensors is damaged" in said and len(hub.requests) == 1  # it found the copy, which is no real voice


def test_offline_mode_takes_the_copy_without_a_note(hub, monkeypatch):
    upload(hub, "a.safetensors")
    fetched("me/voice")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    files = locate(Path("me/voice"))
    assert files.path.read_text() == "a.safetensors 1" and not files.notes


def test_a_hub_that_never_answers_is_not_waited_for_though_it_has_changed_since(hub, monkeypatch):
    for version, name in enumerate(["a.safetensors", "b.safetensors"]):
        upload(hub, name, version)
        fetched(f"me/voice/{name}")
    monkeypatch.setattr("svc.utils.hub.ANSWER_SECONDS", 0.2)
    hub.state, start = "silent", time.monotonic()
    files = locate(Path("me/voice/a.safetensors"))
    assert time.monotonic() - start < 5
    assert files.path.read_text() == "a.safetensors 0" and "no answer in 0.2 s. Using the copy" in files.notes[0]


@pytest.mark.parametrize(
    "lock, words", [("gated", "gated.\nAsk for access at https://huggingface.co/me/voice"), ("private", "is private")]
)
@pytest.mark.parametrize("name", ["me/voice", "me/voice/a.safetensors", None])
def test_a_locked_repository_says_how_to_get_in(hub, monkeypatch, lock, words, name):
    def fetch():
        return locate(Path(name)).path if name else model_file("me/voice", ["a.safetensors"])

    upload(hub, "a.safetensors")
    hub.locked["me/voice"] = lock
    with pytest.raises(UserError, match=f"(?s){words}.*hf auth login.*HF_TOKEN"):
        fetch()
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    assert fetch().read_text() == "a.safetensors 1"


@pytest.mark.parametrize("cut", ["G_1.pth", "config.json", "D_1.pth"])
def test_a_failed_download_names_its_own_file(hub, new_torch, cut):
    upload(hub, "G_1.pth config.json D_1.pth")
    hub.cut.add(cut)
    with pytest.raises(UserError, match=f"Could not download {cut} of me/voice: Consistency check failed"):
        open_model("me/voice", trainable=True)


def test_an_old_torch_downloads_no_pickled_voice(hub, monkeypatch):
    monkeypatch.setattr(torch_compat, "unpickles_safely", lambda: False)
    upload(hub, "G_1.pth")
    with pytest.raises(UserError, match=r"(?s)cannot open safely.*init_from='none'"):
        open_model("me/voice/G_1.pth", trainable=True)
    assert hub.sent == []


def test_infer_and_train_take_a_repository_also_offline(hub, trained, duet):
    write_song(Path("song.wav"), 3, 0.5)
    upload(hub, "README.md")
    assert "holds no .safetensors" in svc("infer", "song.wav", "-m", "me/voice", status=1)
    assert "me/other does not exist here" in svc("infer", "song.wav", "-m", "me/other", status=1)
    svc("export", "-m", trained, "-o", "a.safetensors", "--trainable")
    hub["me/voice", "a.safetensors"] = hub["me/voice", "b.safetensors"] = "a.safetensors"
    assert "\n  me/voice/b.safetensors" in svc("infer", "song.wav", "-m", "me/voice", status=1)
    del hub["me/voice", "b.safetensors"]
    svc("infer", "song.wav", "-m", trained, "-s", 0, "-o", "local.wav")
    assert "a.safetensors" in svc("train", duet, "--init-from", "me/voice", "--max-steps", 1)
    hub.state = "down"
    assert "Using the copy that was downloaded before" in svc("infer", "song.wav", "-m", "me/voice", "-s", 0)
    assert Path("song.out.wav").read_bytes() == Path("local.wav").read_bytes()


def test_a_mistyped_path_is_not_looked_up(hub):
    Path("runs").mkdir()
    for name in ("runs/typo", "logs/typo", "typo", "/me/voice", "../voice", "models/voice.safetensors", "a/b/c"):
        assert locate(Path(name)).on_hub is None
    with pytest.raises(UserError, match=r"not a file on huggingface\.co"):
        locate(Path("https://example.com/voice.onnx"))
    assert hub.requests == []


@needs_safe_pickles
def test_a_fork_shaped_repository_has_its_own_config_or_none(hub):
    write_json("configs/44k/config.json", SMALL, speakers=["local"])
    write_pth("G.pth", generator_shapes(SMALL))
    write_pth("D.pth", {"discriminators.0.convs.0.bias": (16,)})
    hub["me/voice", "logs/44k/G_5.pth"], hub["me/voice", "logs/44k/D_5.pth"] = "G.pth", "D.pth"
    with pytest.raises(UserError, match=r"me/voice/logs/44k/G_5\.pth came with no config\.json"):
        open_model(Path("me/voice"))
    assert open_model(Path("me/voice"), Path("configs/44k/config.json")).info.speakers[0].name == "local"
    hub["me/voice", "configs/44k/config.json"] = write_json("theirs.json", SMALL, speakers=["theirs"])
    voice = open_model(Path("me/voice"))
    assert voice.info.speakers[0].name == "theirs"
    assert native("configs/44k/config.json as the config") in voice.notes[0]
    start = open_model("me/voice", trainable=True)
    assert start.info.speakers[0].name == "theirs" and start.tensors("discriminator")


@needs_safe_pickles
def test_base_weights_take_the_runs_shape_whatever_config_lies_near_them(hub):
    write_pth("G.pth", {name: shape for name, shape in generator_shapes(SMALL).items() if name != "emb_g.weight"})
    hub["me/base", "big/G_9.pth"], hub["me/base", "config.json"] = "G.pth", b"{}"
    target = load_config("sing-istft")
    assert open_model("me/base", trainable=True, recipe=target).info.config.model.decoder == target.model.decoder


def test_an_encoder_is_never_refreshed_and_its_failures_are_its_own(hub):
    upload(hub, "pytorch_model.bin")
    hub.cut.add("pytorch_model.bin")
    with pytest.raises(UserError, match=r"download pytorch_model\.bin of me/voice: Consistency check failed"):
        model_file("me/voice", WEIGHTS)
    with pytest.raises(UserError, match=r"me/voice has no config\.json"):
        model_file("me/voice", ["config.json"])
    for version in (1, 2):
        hub.requests.clear()
        upload(hub, "model.safetensors", version)
        assert model_file("me/voice", WEIGHTS).read_text() == "model.safetensors 1"
    assert hub.requests == []


@pytest.fixture
def contentvec_on_hub(hub, encoder_folder):
    torch.save(load_file(encoder_folder / "model.safetensors"), "weights.bin")
    hub[CONTENTVEC, "pytorch_model.bin"] = hub[CONTENTVEC, "pytorch_model.bin", REVISION] = "weights.bin"
    hub[CONTENTVEC, "config.json"] = hub[CONTENTVEC, "config.json", REVISION] = encoder_folder / "config.json"
    hub[CONTENTVEC, "model.safetensors", REVISION] = encoder_folder / "model.safetensors"
    return open_encoder(str(encoder_folder), 2).fingerprint


def test_contentvec_comes_from_the_revision_with_safetensors(hub, contentvec_on_hub):
    assert not is_downloaded(CONTENTVEC)
    for hub.state in ("up", "down"):
        assert open_encoder(CONTENTVEC, 2).fingerprint == contentvec_on_hub and is_downloaded(CONTENTVEC)
    assert hub.sent == ["config.json", "model.safetensors"]


@pytest.mark.parametrize("is_safe", [True, False])
def test_contentvecs_cached_pickle_is_used_only_where_it_is_safe(hub, contentvec_on_hub, monkeypatch, is_safe):
    for name in ("config.json", "pytorch_model.bin"):
        hf_hub_download(CONTENTVEC, name)
    hub.requests.clear()
    monkeypatch.setattr(torch_compat, "unpickles_safely", lambda: is_safe)
    assert is_downloaded(CONTENTVEC) and open_encoder(CONTENTVEC, 2).fingerprint == contentvec_on_hub
    assert {Path(path).name for path in hub.requests} == (set() if is_safe else {"model.safetensors"})


@pytest.mark.parametrize("name", ["me/voice", "me/voice/a.onnx"])
def test_a_silent_hub_does_not_hold_up_cancelling(hub, name):
    upload(hub, "a.onnx")
    cancel, seen = threading.Event(), []
    with reporting(seen.append, cancel):
        assert fetched("me/voice") == ["a.onnx 1"]
    upload(hub, "a.onnx", repository="me/other")
    hub.state, asked = "silent", len(hub.requests)

    def cancel_once_asked():
        while len(hub.requests) == asked:
            time.sleep(0.01)
        cancel.set()

    before = set(threading.enumerate())
    threading.Thread(target=cancel_once_asked, daemon=True).start()
    with reporting(seen.append, cancel), pytest.raises(Cancelled):
        fetched(name.replace("voice", "other"))
    abandoned, hub.state = set(threading.enumerate()) - before, "up"
    hub.closed.set()
    for thread in abandoned:  # or its retries would be heard in later tests
        thread.join()
