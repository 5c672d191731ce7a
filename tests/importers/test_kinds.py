"""Files of other kinds, given as a model or as clusters."""

import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import svc, write_song
from safetensors.torch import save_file
from so_vits_files import SMALL, generator_shapes, write_json, write_pth

from svc.errors import UserError
from svc.features.clusters import Clusters, write_clusters
from svc.importers.kinds import require_kind
from svc.importers.opening import open_model
from svc.importers.so_vits.kmeans import write_kmeans

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"


@pytest.fixture(autouse=True)
def files(_seeded_in_an_empty_folder, monkeypatch):
    for name in ("song.wav", "song.flac", "song.mp3"):
        write_song(Path(name), 0, 0.3)
    write_pth("G_1.pth", generator_shapes(SMALL))
    shutil.copy("G_1.pth", "G_1.bin")
    with zipfile.ZipFile("voice.zip", "w") as archive:
        archive.write("G_1.pth")
    torch.save({"epoch": 1, "state_dict": {"model_g.enc_p.emb.weight": torch.zeros(1)}}, "piper.ckpt")
    torch.save({"state_dict": {}}, "other.ckpt")
    save_file({"weight": torch.zeros(1)}, "other.safetensors")
    write_json("config.json", SMALL)
    centres = {"alto": np.zeros((2, 4), np.float32)}
    write_clusters(Clusters(Path("clusters.safetensors"), centres, ""))
    write_kmeans(Clusters(Path("kmeans.pt"), centres, ""))
    Path("clone").mkdir()
    for name, data in {
        "feature_and_index.pkl": b"\x80\x03}K\x00cfaiss.swigfaiss\nIndexIVFFlat\n)\x81s.",
        "added.index": b"IwFl" + bytes(40),
        "config.yaml": b"extends: tts\n",
        "clone/G_1.pth": POINTER,
        "pointer.safetensors": POINTER,
        "page.pth": b"\n<!DOCTYPE html>\n<html>",
    }.items():
        Path(name).write_bytes(data)
    for module, name in ((torch, "load"), (pickle, "load"), (pickle, "loads")):
        monkeypatch.setattr(module, name, lambda *_, **__: pytest.fail("unpickled"))


@pytest.mark.parametrize(
    "name, kind, advice",
    [
        ("voice.zip", "an archive", "Unpack it"),
        ("song.wav", "a recording", "svc train"),
        ("song.flac", "a recording", "svc train"),
        ("song.mp3", "a recording", "svc train"),
        ("piper.ckpt", "a Piper training checkpoint", ".onnx"),
        ("other.ckpt", "another program's pickle", "Give a run folder"),
        ("feature_and_index.pkl", "so-vits-svc's feature index", "G_*.pth"),
        ("added.index", "an RVC feature index", "Give the .pth"),
        ("config.json", "a config file", "-c"),
        ("config.yaml", "a config file", "-c"),
        ("clusters.safetensors", "a cluster file", "-k"),
        ("kmeans.pt", "a k-means file", "-k"),
        ("clone", "a Git LFS pointer", "git lfs pull"),
        ("pointer.safetensors", "a Git LFS pointer", "git lfs pull"),
        ("page.pth", "a saved web page", "download button"),
        ("other.safetensors", "another program's safetensors file", "Give a run folder"),
        ("G_1.bin", "a so-vits-svc model", "End the name with .pth"),
    ],
)
def test_another_kind_of_file_given_as_a_model_is_named(name, kind, advice):
    with pytest.raises(UserError) as start:
        open_model(name, trainable=True)
    command = ["info"] if kind == "a recording" else ["infer", "song.wav", "-m"]  # which takes a clip as a voice
    for said in (svc(*command, name, status=1), str(start.value)):
        assert name in said and f" is {kind}" in said and advice in said and "damaged" not in said


def test_another_kind_of_file_given_as_clusters_is_named():
    for name in ("clusters.safetensors", "kmeans.pt", "missing.pt"):
        require_kind(Path(name), "clusters")
    for name, words in {
        "G_1.pth": "is a so-vits-svc model, not a cluster file. Give `clusters`",
        "feature_and_index.pkl": "feature index, not a cluster file. Give `clusters`",
        "voice.zip": "Unpack it",
    }.items():
        with pytest.raises(UserError, match=words):
            require_kind(Path(name), "clusters")


def test_a_safetensors_file_whose_length_spells_a_pickles_mark_is_not_one():
    header = b'{"__metadata__": {"svc": "cut'.ljust(0x0280)
    Path("v.safetensors").write_bytes(len(header).to_bytes(8, "little") + header)
    assert "v.safetensors is damaged" in svc("infer", "song.wav", "-m", "v.safetensors", status=1)
