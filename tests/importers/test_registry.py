"""A new format needs only an importer and its place in the registry."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from helpers import svc, tiny_module
from safetensors.torch import load_file

from svc.checkpoint.model_file import ImportedModel, Speaker
from svc.importers.base import Importer
from svc.importers.opening import locate
from svc.importers.registry import IMPORTERS, importer_for
from svc.utils import torch_compat


class ToyImporter(Importer):
    """It has an index beside each model, and shares .pth with other formats."""

    name = "toy"
    suffixes = (".toy", ".pth")

    def matches(self, path):
        return path.is_file() and b"enc_p.emb_phone." in path.read_bytes()

    def companion_names(self, model, trainable):
        return {"index": [model.with_suffix(".absent"), model.with_suffix(".index")]}

    def load(self, files, options):
        names = json.loads(files.companions["index"].read_text())
        info = replace(tiny_module().info, speakers=[Speaker(name, None, None, None) for name in names])
        return ImportedModel(files.path, info, {"generator": torch.load(files.path, weights_only=True)["weights"]})


@pytest.fixture
def weights(_seeded_in_an_empty_folder, monkeypatch):
    monkeypatch.setattr(torch_compat, "unpickles_safely", lambda: True)  # so that an old torch downloads a .pth
    weights = tiny_module().objective.generator.state_dict()
    for name in ("voice.toy", "voice.pth"):
        torch.save({"enc_p.emb_phone.": 0, "weights": weights}, name)
    Path("voice.index").write_text('["Ann", "Bo"]')
    assert importer_for(Path("voice.pth")).name == "RVC"
    IMPORTERS.append(ToyImporter())
    yield weights
    IMPORTERS.pop()


@pytest.mark.parametrize("name", ["voice.toy", "voice.pth"])
def test_a_registered_format_opens_here_and_from_the_hub(weights, hub, name):
    hub.update({("me/voice", name): name, ("me/voice", "voice.index"): "voice.index", ("me/voice", "README.md"): b"?"})
    for hub.state in ("up", "down"):
        for model in (name, "me/voice", f"me/voice/{name}"):
            said = svc("info", model)
            assert "Format:      toy" in said and "1: Bo" in said
    assert hub.sent == [name, "voice.index"]
    svc("export", "-m", name, "-o", "v.safetensors")
    assert load_file("v.safetensors")["generator.speaker_table.weight"].equal(weights["speaker_table.weight"])


def test_it_leaves_the_format_that_shares_its_suffix_alone(weights, hub):
    hub.update({("me/voice", name): name.encode() for name in ("G_1.pth", "G_2.pth", "D_2.pth", "config.json")})
    files = locate(Path("me/voice"))
    assert importer_for(files.path).name == "so-vits-svc" and hub.sent == ["G_2.pth", "config.json"]
