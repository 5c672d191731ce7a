"""RVC's voices, against what RVC and faiss made of them. `benchmarks/peers.py rvc-golden` writes those files."""

import itertools
import json
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
import torch
from helpers import svc
from so_vits_files import needs_safe_pickles
from support import rvc, rvc_voices
from support.rvc import GOLDEN
from support.rvc_voices import distance_db

import svc as api
from svc import limits
from svc.dsp.chunks import reflected
from svc.errors import UserError
from svc.importers.opening import open_model
from svc.importers.rvc import packages
from svc.importers.rvc.faiss_file import read_index
from svc.importers.rvc.packages import Member
from svc.utils.hub import model_file

INDEX = GOLDEN / "voice.index"


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return rvc_voices.write_encoder(tmp_path_factory.mktemp("rvc") / "encoder")


def saved(path="v.pth", *case, **changes):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    torch.save({**rvc_voices.voice(*case), **changes}, path)
    return Path(path)


def zipped(entries, path="v.zip"):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            archive.writestr(name, content.read_bytes() if isinstance(content, Path) else content)
    return path


def vectors_of(model):
    read = open_model(model).read_index
    return read and len(read().vectors)


@needs_safe_pickles
@pytest.mark.parametrize("case", rvc.NETWORKS, ids=str)
def test_the_network_gives_rvcs_samples(case):
    theirs = np.load(GOLDEN / "networks.npz")[str(case)]
    ours = rvc.network_output(saved("v.pth", *case), rvc.GOLDEN_FRAMES)[:: rvc.GOLDEN_STEP]
    assert theirs.std() > 0.02 and np.abs(ours - theirs).max() < 1e-4


@needs_safe_pickles
def test_a_conversion_has_rvcs_spectrum_with_each_setting(encoder):
    theirs, song = np.load(GOLDEN / "spectra.npz"), rvc.golden_song()
    ours = {
        f"v2 {name}": rvc.converted(saved(), encoder, *song, INDEX if has_index else None, protect, 3)
        for name, (has_index, protect) in rvc.SETTINGS.items()
    }
    ours["v1 no index"] = rvc.converted(saved("v1.pth", "v1", 32000), encoder, *song, None, 0.33, 3)
    for name, spectrum in ours.items():
        assert distance_db(spectrum, theirs[name]) < 1.5
    for name, other in itertools.permutations([name for name in ours if "v2" in name], 2):
        telling = np.abs(theirs[name] - theirs[other]).mean(1).argsort()[-3:]  # where the two settings differ most
        own, wrong = ((ours[name][telling] - theirs[each][telling]).std(1).mean() for each in (name, other))
        assert own < wrong / 2, (name, other)


@pytest.mark.parametrize("kind", ["usual", "probing", "sparse", "flat"])
def test_a_search_finds_faisss_neighbours(kind):
    index, theirs = read_index(Member(GOLDEN / f"{kind}.index")), np.load(GOLDEN / f"{kind}.index.npz")
    queries = rvc_voices.drawn("queries", 30, 4)
    (distances, rows), is_found = index.search(queries), np.isfinite(theirs["distances"])
    assert distances == pytest.approx(theirs["distances"], rel=1e-4)
    assert np.array_equal(index.vectors.sum(1)[rows][is_found], theirs["sums"][is_found])
    # A frame whose list is empty stays as it is, and one that is in the index is its own mean. RVC makes NaN of both.
    assert np.array_equal(index.typical(queries)[~is_found[:, 0]], queries[~is_found[:, 0]])
    assert index.typical(index.vectors) == pytest.approx(index.vectors, abs=1e-5)


def test_any_damage_to_an_index_is_named_or_harmless():
    whole, random = (GOLDEN / "sparse.index").read_bytes(), np.random.default_rng(0)
    spoiled = [whole[:cut] for cut in range(0, len(whole), 37)]
    spoiled += [whole[:at] + bytes([random.integers(256)]) + whole[at + 1 :] for at in [*range(110), *range(730, 900)]]
    refused = 0
    for data in spoiled:
        Path("a.index").write_bytes(data)
        try:
            assert read_index(Member(Path("a.index"))).typical(np.zeros((2, 4), np.float32)).shape == (2, 4)
        except UserError as error:
            refused += "a.index" in str(error)
    assert refused > len(spoiled) / 2


@pytest.mark.parametrize("sizes", [[30], [1, 2, 0, 40, 3], [3, 3], [11]])
def test_a_stream_is_reflected_as_an_array_is(sizes):
    whole = np.arange(sum(sizes), dtype=np.float32)
    blocks = reflected(np.split(whole, np.cumsum(sizes)[:-1]), 10)
    assert np.array_equal(np.concatenate(list(blocks)), np.pad(whole, 10, "reflect"))


@needs_safe_pickles
def test_every_way_of_sharing_a_voice_opens_with_its_index(hub):
    model, count = saved("Ann/Ann_e20_s400.pth"), len(read_index(Member(INDEX)).vectors)
    added, trained = (f"Ann/{kind}_IVF6_Flat_nprobe_1_Ann_v2.index" for kind in ("added", "trained"))
    shutil.copy(INDEX, added)
    shutil.copy(GOLDEN / "trained.index", trained)
    files = {name: Path(name) for name in (model.as_posix(), added, trained)}
    zipped({**files, "__MACOSX/Ann/._Ann.pth": "x", "Ann/Ann_e10_s200.pth": "an earlier save"})
    zipped({"../../evil": model, "/abs/\x1b[0m": INDEX}, "odd.zip")
    hub.update({("me/files", name): path for name, path in files.items()})
    hub["me/zip", "Ann.zip"] = "v.zip"
    shutil.copytree("Ann", "unpacked/Ann")
    saved("RVC/assets/weights/Ann.pth"), saved("RVC/assets/weights/Bo.pth")
    shutil.copytree("Ann", "RVC/logs/Ann")
    before = set(Path().absolute().parent.rglob("*evil*"))
    ways = model, "Ann", "unpacked", "v.zip", "odd.zip", "me/files", "me/zip", "RVC/assets/weights/Ann.pth"
    assert [vectors_of(each) for each in ways] == [count] * len(ways)
    assert "Format:      RVC" in svc("info", "v.zip") and set(Path().absolute().parent.rglob("*evil*")) == before
    hub.state = "down"
    assert vectors_of("me/files") == count


@needs_safe_pickles
def test_another_voices_index_is_not_taken():
    saved("Ann.pth"), saved("Bo.pth")
    shutil.copy(INDEX, "added_IVF6_Flat_nprobe_1_Bo_v2.index")
    assert vectors_of("Bo.pth") and not vectors_of("Ann.pth")
    assert "not clear which index" in (said := svc("info", "Ann.pth")) and "No index was found" in said
    assert "holds several voices" in svc("info", ".", status=1)


@pytest.mark.parametrize(
    ("model", "others", "index"),
    [
        ("A_v2.pth", "A.pth added_IVF1_Flat_nprobe_1_A_v2.index added_IVF1_Flat_nprobe_1_A_v2_v2.index", -1),
        ("A.pth", "A_v2.pth added_IVF1_Flat_nprobe_1_A_v2_v2.index added_IVF1_Flat_nprobe_1_A_v2.index", -1),
        ("A_v2_9e_5s.pth", "A.pth A.index A_v2.index", -1),
        ("A.pth", "A_v2.pth A_v2.index", None),
        ("a/model.pth", "b/model.pth b/model.index", None),
        ("a/model.pth", "b/model.pth b/model.index a/any.index", -1),
    ],
)
def test_an_index_goes_to_the_voice_that_it_is_named_for(model, others, index):
    names = others.split()
    voices, indexes = ([name for name in names if name.endswith(suffix)] for suffix in (".pth", ".index"))
    assert packages.index_for(model, [model, *voices], indexes)[0] == (index and names[index])


@needs_safe_pickles
def test_a_trainings_folder_gives_its_voice_and_not_its_checkpoint():
    files = {"A_9e_5s.pth": saved("A/A_9e_5s.pth"), "A.index": Path(shutil.copy(INDEX, "A/A.index"))}
    torch.save({"model": rvc_voices.voice()["weight"]}, "A/G_2333333.pth")
    files.update({"G_2333333.pth": Path("A/G_2333333.pth"), "0.spec.pt": files["A_9e_5s.pth"]})
    assert vectors_of("A") and vectors_of(zipped({f"A\\{name}": path for name, path in files.items()}))


@needs_safe_pickles
def test_a_training_checkpoint_needs_its_config():
    voice = rvc_voices.voice()
    keys = "inter_channels hidden_channels filter_channels n_heads n_layers kernel_size p_dropout resblock "
    keys += "resblock_kernel_sizes resblock_dilation_sizes upsample_rates upsample_initial_channel "
    keys += "upsample_kernel_sizes spk_embed_dim gin_channels"
    torch.save({"model": {**voice["weight"], "enc_q.pre.weight": torch.zeros(3)}, "iteration": 9}, "G_2333333.pth")
    assert "training checkpoints, and has no config.json" in svc("info", "G_2333333.pth", status=1)
    config = {"data": {"sampling_rate": 40000}, "model": dict(zip(keys.split(), voice["config"][2:]))}
    Path("config.json").write_text(json.dumps(config))
    ours, theirs = (open_model(each).tensors("generator") for each in (".", saved("other/v.pth")))
    assert ours.keys() == theirs.keys() and all(ours[name].equal(theirs[name]) for name in ours)


@needs_safe_pickles
def test_applio_names_its_embedder_and_its_speakers(hub):
    info = api.info(saved(vocoder="HiFi-GAN", embedder_model="spin-v2", speakers_id=2, step=400))
    assert (info.encoder, len(info.speakers), info.steps) == ("IAHispano/Applio/Resources/embedders/spin-v2", 2, 400)
    hub["IAHispano/Applio", "Resources/embedders/spin-v2/config.json"] = b"{}"
    assert model_file(info.encoder, ["config.json"]).read_bytes() == b"{}"


class RunsCode:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@needs_safe_pickles
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: saved(vocoder="RefineGAN"), "has the vocoder RefineGAN"),
        (lambda: saved(vocoder="MRF HiFi-GAN"), "has the vocoder MRF HiFi-GAN"),
        (lambda: saved(info=RunsCode()), "could run code"),
        (lambda: zipped({"v.pth": saved(info=RunsCode())}), "v.pth in v.zip holds Python objects"),
        (lambda: saved(config=rvc_voices.voice(rate=48000)["config"]), "does not fit its settings in"),
        (lambda: saved(config=[*rvc_voices.voice()["config"][:-1], 44100]), "states 44100 Hz"),
        (lambda: saved(config=[None] * 18), "incomplete or damaged"),
        (lambda: saved(config=[]), "no list of 18 settings"),
        (lambda: zipped({"v.pth": saved().read_bytes()[:9000]}), "v.pth in v.zip is damaged"),
        (lambda: zipped({"a.txt": "hello"}), "no .pth in it"),
        (lambda: zipped({"a.pth": saved(), "b.pth": saved()}), "holds several voices"),
        (lambda: zipped({"v.pth": saved(), "v.index": GOLDEN / "trained.index"}), "holds no vectors"),
        (lambda: zipped({"v.pth": bytes(3 << 20)}), "over the limit of 2 MB"),
        (lambda: Path("v.zip").write_bytes(b"PK\3\4") and "v.zip", "cut short, or is not a zip"),
        (lambda: zipped({"v.pth": saved(), "v.index": GOLDEN / "usual.index"}), "was made for another voice"),
        (lambda: zipped({"a/v.pth": saved(), "b/v.pth": saved()}), "holds several voices"),
        (lambda: Path("v.zip").write_text("<html>") and "v.zip", "a saved web page"),
        (lambda: INDEX, "Give the .pth that came with it"),
    ],
)
def test_a_faulty_voice_is_named(make, message, monkeypatch):
    monkeypatch.setattr(limits, "MODEL_BYTES", 2 << 20)
    assert message in svc("export", "-m", make(), "-o", "v.safetensors", status=1)
    assert not Path("ran").exists()


@pytest.fixture
def infer(encoder):
    soundfile.write("song.wav", *rvc.golden_song())

    def run(model, *options, status=0):
        said = svc("infer", "song.wav", "-m", model, "--encoder", encoder, "-o", "o.wav", *options, status=status)
        return said if status else soundfile.read("o.wav")[0]

    return run


@needs_safe_pickles
def test_the_index_is_used_by_default_and_goes_into_an_export(infer):
    zipped({"v.pth": saved("bare/v.pth"), "v.index": INDEX})
    usual, bare = infer("v.zip"), infer("bare")
    assert np.array_equal(usual, infer("bare", "-k", INDEX, "-r", 0.75, "--protect", 0.33))
    assert np.array_equal(bare, infer("v.zip", "-r", 0)) and not np.allclose(bare, usual, atol=0.01)
    assert not np.allclose(usual, infer("v.zip", "-s", 1), atol=0.01)
    svc("export", "-m", "v.zip", "-o", "v.safetensors")
    assert np.array_equal(usual, infer("v.safetensors"))
    assert "has an index, which this export would lose" in svc("export", "-m", "bare", "-o", "v.safetensors", status=1)
    assert "was made for another voice" in infer("bare", "-k", GOLDEN / "usual.index", status=1)
    assert "-r needs clusters" in infer("bare", "-r", 0.5, status=1)
    assert "needs the pitch range" in infer("bare", "-t", "auto", status=1)
    assert "cannot train further" in svc("train", "song.wav", "--init-from", "v.safetensors", status=1)


@needs_safe_pickles
def test_a_voice_without_pitch_converts_and_refuses_what_needs_one(infer):
    model = saved("v.pth", "v2", 40000, False)
    assert infer(model).std() > 0.01
    for options in (["-t", 2], ["--harmony", 2], ["--autotune"]):
        assert "trained without pitch" in infer(model, *options, status=1)


@needs_safe_pickles
def test_it_reads_text_and_asks_for_semitones(encoder, aligned_run):
    zipped({"v.pth": saved(), "v.index": INDEX})
    command, takes = ["infer", "--text", "cab.", "-m", "v.zip", "--encoder", encoder, "--reader", aligned_run], []
    for options in ([], ["-r", 0]):
        assert "records no pitch range" in svc(*command, *options)
        takes.append(soundfile.read("speech.out.wav")[0])
    assert takes[0].std() > 0.005 and not np.allclose(*takes, atol=1e-3)


@needs_safe_pickles
def test_a_stream_uses_the_index_too(encoder):
    zipped({"v.pth": saved(), "v.index": INDEX})
    voice, (samples, rate) = api.load_voice("v.zip", encoder=encoder), rvc.golden_song()
    tunings = None, api.Tuning(cluster_ratio=0)
    files = [rvc_voices.spectrum_db(*voice.convert(samples, rate, tuning=each, check=False)) for each in tunings]
    samples = soxr.resample(samples, rate, voice.sample_rate)
    stream = voice.stream()
    live = rvc_voices.spectrum_db(np.concatenate([stream.push(samples), stream.finish()]), voice.sample_rate)
    assert distance_db(live, files[0]) < distance_db(live, files[1])
