import os
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from helpers import decibels, svc, tone, write_song
from platforms import native
from rendering import rendered
from so_vits_files import QUICK, SMALL, generator_shapes, needs_safe_pickles, write_json, write_pth

from svc import load_voice
from svc.config import load_config
from svc.features.encoders import load_encoder
from svc.features.preprocessors import preprocessor_for
from svc.importers.opening import open_model
from svc.importers.so_vits.config_json import ConfigJson
from svc.inference.tuning import Tuning
from svc.utils import torch_compat

UPSTREAM = {"speech_encoder": "vec768l12", "gin_channels": 10, "vol_embedding": True, "n_flow_layer": 2}
VARIANTS = {
    "default": {},
    "legacy": {"ssl_dim": 256},
    "quickvc": QUICK,
    "mb-istft": {**QUICK, "type_": "mb-istft"},
    "istft": {"type_": "istft", "upsample_rates": [16, 8], "upsample_kernel_sizes": [32, 16]},
    "thin blocks": {"resblock": 1},
    "upstream 4.1": UPSTREAM,
    "no predictor": {**UPSTREAM, "use_automatic_f0_prediction": False},
}


@pytest.fixture
def song(contentvec):
    """A project with one model, in the fork's folders."""
    write_json("configs/44k/config.json", SMALL)
    write_pth("logs/44k/G_20.pth", generator_shapes(SMALL))
    return write_song(Path("song.wav"), 0, seconds=0.7)


def converted(song, *options):
    svc("infer", song, "-o", "out.wav", *options)
    return soundfile.read("out.wav")[0]


@needs_safe_pickles
@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_converts(song, variant):
    model = {**SMALL, **VARIANTS[variant]}
    write_pth("other/G_5.pth", generator_shapes(model))
    audio = converted(song, "-m", "other/G_5.pth", "-c", write_json("voice.json", model), "-s", "baritone")
    assert len(audio) == round(0.7 * 44100) and audio.std() > 1e-3


@needs_safe_pickles
def test_the_volume_embedding_hears_the_rms_around_each_frames_start(song):
    model = {**SMALL, **UPSTREAM}
    write_pth("G_5.pth", generator_shapes(model))
    voice, heard = load_voice("G_5.pth", config=write_json("voice.json", model)), []
    voice.networks.generator.prior.loudness.register_forward_pre_hook(
        lambda _, inputs: heard.append(inputs[0].flatten())
    )
    audio = (tone(200, 1, 44100) * np.linspace(0.1, 3, 44100, dtype=np.float32))[: 80 * 512]
    rendered(voice, [audio], 0, tuning=Tuning(pad_seconds=0))
    expected = [np.sqrt(np.square(audio[start - 256 : start + 256]).mean()) for start in range(512, len(audio), 512)]
    assert heard[0][1:].tolist() == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("changes", [{}, UPSTREAM])
def test_the_source_counts_at_44100_whatever_the_audios_rate(changes):
    path = write_json("config.json", {**SMALL, **changes}, {"sampling_rate": 48000})
    assert ConfigJson(path).config().phase_rate == 44100 / 512


@needs_safe_pickles
def test_the_default_speaker_is_one_with_a_name(song):
    config = Path("configs/44k/config.json")
    config.write_text(config.read_text().replace('"alto": 0, ', ""))
    assert "Using the first speaker, baritone" in svc("infer", song, "-a")


@needs_safe_pickles
def test_a_compressed_file_sounds_like_the_whole_one(song):
    weights = write_pth("G_1.pth", generator_shapes(SMALL))
    kept = {name: value.half() for name, value in weights.items() if not name.startswith("enc_q")}
    torch.save({"model": kept, "iteration": 0, "optimizer": None}, "small.pth")
    whole, small = (converted(song, "-m", name, "-n", 0) for name in ("G_1.pth", "small.pth"))
    assert not np.array_equal(whole, small) and decibels(whole - small) < decibels(whole) - 30


@needs_safe_pickles
def test_the_forks_defaults(song):
    write_pth("logs/44k/G_100.pth", generator_shapes(SMALL), seed=1)
    Path("logs/44k/G_best.pth").touch()
    os.utime("logs/44k/G_100.pth", (0, 0))
    assert open_model(None).path.name == "G_100.pth"
    write_song(Path("take.flac"), 0, seconds=0.4)
    assert "Using the first speaker, alto" in svc("infer", "take.flac")
    assert soundfile.info("take.out.flac").samplerate == 44100


@needs_safe_pickles
def test_every_flag_of_the_fork_parses(song):
    short = (
        "-s 1 -m logs/44k -c configs/44k/config.json -re -t -2 -db -40 -na -r 0 -n 0.1 -p 0 -d cpu -ch 0.4 -nab -mc 0"
    )
    long = (
        "--speaker 1 --model-path logs/44k --config-path configs/44k/config.json --recursive --transpose -2 "
        "--db-thresh -40 --no-auto-predict-f0 --cluster-infer-ratio 0 --noise-scale 0.1 --pad-seconds 0 --device cpu "
        "--chunk-seconds 0.4 --no-absolute-thresh --max-chunk-seconds 0 --output-path out.wav"
    )
    first, second = (converted(song, *flags.split()) for flags in (short, long))
    assert len(first) == round(0.7 * 44100) and np.array_equal(first, second)


@needs_safe_pickles
def test_soft_passages_are_muted_only_on_request(song):
    soundfile.write(song, np.r_[tone(220, 1.2), 0.03 * tone(220, 1.5)], 16000)
    assert converted(song)[-20000:].std() > 1e-4
    gated = converted(song, "-db", -20)
    assert gated[:40000].std() > 0.01 and not gated[-20000:].any()
    assert not converted(song, "-db", -10, "-ab").any()
    assert not converted(song, "-ab")[-20000:].any()


@needs_safe_pickles
def test_predicted_pitch_replaces_the_melody_and_is_then_transposed(song):
    voice, heard = load_voice(), []
    with torch.no_grad():
        voice.networks.generator.pitch_predictor.output.weight.zero_()
        voice.networks.generator.pitch_predictor.output.bias.fill_(2595 * np.log10(1 + 300 / 700) / 500)
    voice.networks.generator.decoder.register_forward_pre_hook(lambda _, inputs: heard.append(inputs[1].f0_hz))
    for predict, expected in ((False, 220), (True, 600)):
        rendered(voice, [tone(110, 1.5, 44100)], 0, 0.6, 12, Tuning(predict_pitch=predict))
        assert torch.cat(heard, 1).median().item() == pytest.approx(expected, rel=0.01)
        heard.clear()


@needs_safe_pickles
@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"hidden_channels": 16}, "does not fit"),
        ({"ssl_dim": 256}, "pre.weight is [8, 768, 5] in the file, but [8, 256, 5]"),
        ({"vol_embedding": True}, "absent in the file"),
        ({"speech_encoder": "dphubert"}, 'model.speech_encoder = "dphubert"'),
        ({"vocoder_name": "nsf-snake-hifigan"}, "nsf-snake-hifigan"),
        ({"use_transformer_flow": True}, "use_transformer_flow"),
        ({"use_depthwise_conv": True}, "use_depthwise_conv"),
        ({"flow_share_parameter": True}, "flow_share_parameter"),
        ({"n_heads": None}, "model.n_heads"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(song, change, words):
    assert words in svc("infer", song, "-c", write_json("other.json", {**SMALL, **change}), status=1)
    assert not Path("song.out.wav").exists()


class Trap:
    def __reduce__(self):
        return Path("ran").touch, ()


@needs_safe_pickles
def test_other_mistakes(song):
    write_pth("D_1.pth", {"discriminators.0.convs.0.bias": (16,)})
    write_pth("shared.pth", {**generator_shapes(SMALL), "flow.wn.cond_layer.bias": (4,)})
    torch.save({"weight": {}, "config": []}, "rvc.pth")
    torch.save({"model": Trap()}, "trap.pth")
    Path("trap.pt").write_bytes(pickle.dumps(Trap(), 2))
    Path("cut.pth").write_bytes(Path("logs/44k/G_20.pth").read_bytes()[:5000])
    Path("bad.json").write_text('{\n"train": {,}}')
    for options, words in {
        "-m D_1.pth": "is a discriminator",
        "-m shared.pth": "flow_share_parameter",
        "-m rvc.pth": "not a G file",
        "-m trap.pth": "could run code",
        "-k trap.pt -r 1": "could run code",
        "-m cut.pth": "damaged",
        "-m G_9.pth": "does not exist",
        "-c bad.json": "bad.json, line 2",
        "-s bass": "no speaker bass",
        "-s 3": "no speaker 3",
        "-r 0.5": "needs clusters",
        "-t auto": "pitch range",
        "-d cuda:99": "no such device",
    }.items():
        assert words in svc("infer", song, *options.split(), status=1), options
    assert not Path("ran").exists() and not Path("song.out.wav").exists()


@needs_safe_pickles
def test_a_model_from_elsewhere_prefers_its_own_projects_config_and_says_when_it_takes_this_ones(song):
    write_pth("other/logs/44k/G_1.pth", generator_shapes(SMALL))
    assert native("Using configs/44k/config.json") not in svc("infer", song)
    assert native("Using configs/44k/config.json") in svc("infer", song, "-m", "other/logs/44k")
    write_json("other/configs/44k/config.json", SMALL, speakers=["tenor"])
    assert native("Using configs/44k/config.json") not in svc("infer", song, "-m", "other/logs/44k", "-s", "tenor")


@needs_safe_pickles
def test_a_misspelt_key_is_pointed_out(song):
    output = svc("infer", song, "-c", write_json("other.json", SMALL, train={"batch_sise": 4}))
    assert "train.batch_sise is not a setting" in output and "batch_size?" in output


def test_old_torch_is_sent_to_export(song, monkeypatch):
    monkeypatch.setattr(torch_compat, "TORCH_VERSION", min(torch_compat.TORCH_VERSION, (2, 5)))
    monkeypatch.setattr(torch, "load", None)
    assert "svc export" in svc("infer", song, status=1)


@needs_safe_pickles
def test_an_exported_voice_needs_no_config_and_no_pickle(song, monkeypatch):
    expected = converted(song)
    svc("export", "-o", "voice.safetensors")
    Path("configs/44k/config.json").unlink()
    monkeypatch.setattr(torch, "load", None)
    assert np.array_equal(converted(song, "-m", "voice.safetensors"), expected)


@pytest.mark.parametrize("width", [768, 256])
def test_content_is_as_the_fork_makes_it(contentvec, width):
    import torchaudio
    import transformers
    from safetensors.torch import load_file

    config = load_config("sing-44k", ["content.layer=9", "content.projection=true"] if width == 256 else [])
    audio, convention = tone(200, 1.3, 44100)[: 111 * 512], preprocessor_for(config)
    found = convention.content_at(convention.content_of(audio, load_encoder(config.content)), np.arange(111), 111)
    with torch.no_grad():
        narrow = torchaudio.transforms.Resample(44100, 16000)(torch.from_numpy(audio))
        states = transformers.HubertModel.from_pretrained(contentvec)(narrow[None], output_hidden_states=True)
        expected, stored = states.last_hidden_state, load_file(contentvec / "model.safetensors")
        if width == 256:
            expected = states.hidden_states[9] @ stored["final_proj.weight"].T + stored["final_proj.bias"]
        expected = torch.nn.functional.interpolate(expected.transpose(1, 2), 111)
    assert np.abs(found.T - expected[0].numpy()).max() < 5e-3


@pytest.mark.parametrize("frames", [(25, 44), (64, 110), (517, 891), (1999, 3444)])
def test_frames_are_stretched_as_torch_stretches_them(frames):
    rows = torch.arange(float(frames[0]))
    found = preprocessor_for(load_config("sing-44k")).content_at(rows[:, None].numpy(), np.arange(frames[1]), frames[1])
    assert np.array_equal(found[:, 0], torch.nn.functional.interpolate(rows[None, None], frames[1])[0, 0])


@pytest.mark.parametrize(
    ("raw", "filled"),
    [
        ([0, 100, 0, 0, 0, 160, 150, 0], [100, 100, 120, 140, 160, 160, 150, 150]),
        ([100, 110, 0, 200], [100, 110, 110, 110]),
        ([0, 0], [0, 0]),
    ],
)
def test_gaps_are_filled_as_the_fork_fills_them(raw, filled):
    assert preprocessor_for(load_config("sing-44k")).fill_gaps(np.float32(raw)).tolist() == filled


@pytest.mark.parametrize(("f0_hz", "level"), [(200.0, 0.003), (0.0, 0.1 / 3)])
def test_the_sources_noise_is_that_of_nine_separate_noises(f0_hz, level):
    from svc.models.build import build_generator
    from svc.models.types import Controls

    decoder = build_generator(load_config("sing-44k", ["model.decoder.channels=32"]), 8, 1).decoder.eval()
    controls = Controls.plain(*(torch.full((1, 200), value) for value in (f0_hz, 0.0, f0_hz, 1.0, 0.1)))
    with torch.no_grad():
        noisy, clean = (decoder.source(controls, noise(1, 200 * 512)).atanh() for noise in (torch.randn, torch.zeros))
        expected = decoder.harmonic_mix(level * torch.randn(200 * 512, 9))
    assert (noisy - clean).std().item() == pytest.approx(expected.std().item(), rel=0.02)


@pytest.mark.parametrize("tracker", ["dio", "harvest", "parselmouth", "crepe-tiny", "crepe"])
def test_the_other_trackers(tracker):
    pytest.importorskip({"dio": "pyworld", "harvest": "pyworld", "parselmouth": tracker}.get(tracker, "torchcrepe"))
    audio = np.r_[tone(180, 0.3, 44100), tone(235, 0.3, 44100)]
    f0_hz = preprocessor_for(load_config("sing-44k"), tracker).measure([audio]).f0_hz
    assert len(f0_hz) == 52 and [np.median(f0_hz[4:22]), np.median(f0_hz[30:48])] == pytest.approx([180, 235], rel=0.02)


def test_a_missing_tracker_names_its_extra(trained, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyworld", None)
    song = write_song(Path("song.wav"), 0)
    assert "pyworld>=" in svc("infer", song, "-m", trained, "-s", 0, "-fm", "dio", status=1)
    assert "no pitch predictor" in svc("infer", song, "-m", trained, "-s", 0, "-a", status=1)
