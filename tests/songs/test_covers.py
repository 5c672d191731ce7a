"""`svc infer` on songs. The separator knows the true vocal, so that all else can be checked exactly."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from helpers import band, decibels, reverberant, strongest_hz, svc, tone
from safetensors.torch import save_file

import svc as api
from svc.audio import synthetic
from svc.audio.reading import AudioFile
from svc.features.analysis import measure
from svc.features.tags import tag
from svc.songs import detection, separation
from svc.songs.separator import Separator

RATE = synthetic.SAMPLE_RATE
SUNG, INTRO = slice(round(3.15 * RATE), round(5.85 * RATE)), slice(0, 3 * RATE)
PLUG_IN = """
import soundfile

def vocals(mix, rate):
    open("calls.txt", "a").write(f"{mix.dtype} {mix.shape} {rate}\\n")
    return soundfile.read("vocal.wav")[0]
"""


@pytest.fixture(scope="module")
def voice(trained):
    return api.load_voice(trained)


@pytest.fixture
def song(monkeypatch, tmp_path):
    """A baritone, a little to the left, who comes in after three seconds. Returns the vocal and the band."""
    monkeypatch.setenv("SVC_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setitem(sys.modules, "demucs.apply", None)
    monkeypatch.delitem(sys.modules, "truth", raising=False)
    vocal = np.pad(synthetic.sing(synthetic.BARITONE, 3, 0), (3 * RATE, 0))[:, None] * np.float32([0.8, 0.5])
    for name, samples in (("vocal", vocal), ("band", band(6)), ("song", vocal + band(6))):
        soundfile.write(f"{name}.wav", samples, RATE, "FLOAT")
    Path("truth.py").write_text(PLUG_IN)
    return vocal, band(6)


def read(name):
    return soundfile.read(name, dtype="float32", always_2d=True)[0]


def cover(voice, source="song.wav", **options):
    return api.convert(source, model=voice, speaker="alto", **{"separator": "truth:vocals", **options})


def semitones_between(samples, other):
    ours, theirs = (measure([each.mean(1)], RATE, 256).f0_hz for each in (samples, other))
    return np.median(12 * np.log2(ours[ours * theirs > 0] / theirs[ours * theirs > 0]))


def test_a_song_becomes_a_cover_in_key_over_its_own_band(trained, song):
    vocal, instruments = song
    printed = svc("infer", "song.wav", "-m", trained, "-s", "alto", "--separator", "truth:vocals", "--stems")
    assert "+12 semitones" in printed and soundfile.info("song.out.wav").samplerate == RATE
    mix, sung, kept = (read(f"song.out{stem}.wav") for stem in ("", ".vocal", ".band"))
    assert mix.shape == vocal.shape and np.abs(mix - sung - kept).max() < 1e-6
    assert np.abs(kept - instruments)[SUNG].max() < 1e-6 and np.abs(mix - instruments)[INTRO].max() < 1e-6
    assert semitones_between(sung, vocal) == pytest.approx(12, abs=0.1)
    assert [decibels(side) for side in sung.T] == pytest.approx([decibels(side) for side in vocal.T], abs=1)
    assert Path("calls.txt").read_text() == f"float32 {vocal.shape} {RATE}\n"


def test_separation_is_cached_until_the_song_or_the_separator_changes(voice, song):
    def calls():
        cover(voice)
        return len(Path("calls.txt").read_text().splitlines())

    assert [calls(), calls()] == [1, 1]
    Path("truth.py").write_text(PLUG_IN + "# better")
    assert calls() == 2
    soundfile.write("song.wav", song[0] + 0.9 * song[1], RATE, "FLOAT")
    assert calls() == 3
    for path in Path("cache/vocals").iterdir():
        path.write_bytes(path.read_bytes()[:1000])
    assert calls() == 4


@pytest.mark.parametrize("byte", [b"\0", b"\xff"])
def test_damaged_vocals_in_the_cache_are_separated_again(trained, song, byte):
    infer = ["infer", "song.wav", "-m", trained, "-s", "alto", "--separator", "truth:vocals", "-o"]
    svc(*infer, "first.wav")
    (path,) = Path("cache/vocals").iterdir()
    path.write_bytes(path.read_bytes()[:-100_000] + byte * 100_000)
    for name in ("second.wav", "third.wav"):
        svc(*infer, name)
        assert np.array_equal(read(name), read("first.wav"))
    assert len(Path("calls.txt").read_text("utf-8").splitlines()) == 2


def test_what_a_separator_takes_from_the_band_alone_is_left_there(voice, song):
    cover(voice, separator=lambda mix, rate: song[0] + 0.05 * song[1])
    assert np.abs(read("song.out.wav") - song[1])[INTRO].max() < 1e-6


@pytest.mark.parametrize("transpose, shift", [(2, 2), (9, -3), (-12, 0)])
def test_the_band_follows_the_vocal_into_its_key(voice, song, transpose, shift):
    cover(voice, transpose=transpose, stems=True)
    assert semitones_between(read("song.out.vocal.wav"), song[0]) == pytest.approx(transpose, abs=0.1)
    root_hz = strongest_hz(read("song.out.band.wav")[:RATE, 0], RATE, 170, 250)
    assert 12 * np.log2(root_hz / 220) == pytest.approx(shift, abs=0.1)


def test_the_new_vocal_is_in_a_room_only_if_the_old_one_was(voice, song):
    sung = np.concatenate([np.pad(synthetic.sing(synthetic.ALTO, 1.2, seed), (0, RATE // 2)) for seed in range(3)])
    widths = []
    for samples in (sung, reverberant(sung, RATE, -6, 1.2)):
        soundfile.write("take.wav", samples / 2, RATE)
        cover(voice, "take.wav", separator=None, backing="band.wav", stems=True)
        left, right = read("take.out.vocal.wav").T
        widths.append(decibels(left - right + 1e-9) - decibels(left + right))
        assert decibels(left[: len(sung)]) == pytest.approx(decibels(samples[: len(sung)] / 2), abs=2)
    assert widths[0] < -60 and -18 < widths[1] < -4  # a reverb 6 dB down has a side 9.5 dB under its middle


def test_a_backing_track_sets_the_rate_and_is_never_cut(voice, song):
    soundfile.write("band.flac", band(7, 48000), 48000, "PCM_24")
    cover(voice, "vocal.wav", separator=None, backing="band.flac")
    mix = read("vocal.out.wav")
    assert mix.shape == (7 * 48000, 2) and np.abs(mix - band(7, 48000))[-24000:].max() < 1e-6
    assert "is an input" in svc("infer", "vocal.wav", "--backing", "band.wav", "-o", "band.wav", "--force", status=1)


def test_a_loud_cover_does_not_clip(voice, song):
    soundfile.write("song.wav", 4 * sum(song), RATE, "FLOAT")
    cover(voice, separator=lambda mix, rate: 4 * song[0], bits=32)
    assert 0.9 < np.abs(read("song.out.wav")).max() <= 1


def test_without_a_separator_a_mix_is_refused_and_the_rest_is_converted(trained, voice, song):
    printed = svc("infer", "song.wav", "band.wav", "vocal.wav", "-m", trained, "-s", "alto", status=1)
    assert printed.count("has accompaniment") == printed.count("demucs>=") == 2
    assert [path.name for path in Path().glob("*.out.*")] == ["vocal.out.wav"]
    with pytest.raises(api.UserError, match="accompaniment"):
        voice.convert(sum(song), RATE, speaker="alto")
    cover(voice, separate=False)
    assert read("song.out.wav").shape[1] == 1 and not Path("calls.txt").exists()
    cover(voice, "vocal.wav", separate=True)
    assert read("vocal.out.wav").shape[1] == 2


@pytest.mark.parametrize("has_band", [True, False])
def test_where_the_tagger_is_unsure_the_separator_decides(voice, song, monkeypatch, has_band):
    monkeypatch.setattr(detection, "tag", lambda blocks: tag(blocks)._replace(band=0.4))
    rest = song[1] / 4 if has_band else 0.01 * np.random.randn(*song[1].shape)
    soundfile.write("song.wav", song[0] + rest, RATE, "FLOAT")
    (refusal,) = cover(voice, separator=None).failed
    assert "may have accompaniment" in refusal and "separate=False" in refusal and "demucs>=" in refusal
    said = []
    cover(voice, say=said.append)
    assert read("song.out.wav").shape[1] == 1 + has_band
    assert ("Making a cover" if has_band else "found no band") in said[0]


def test_a_lead_instrument_that_the_separator_lets_through_is_not_sung(voice, song):
    melody = tone(np.repeat([440, 523, 494, 392, 440, 587], RATE // 3), 2, RATE)
    lead = np.pad(melody, (0, len(song[0]) - len(melody)))[:, None]
    soundfile.write("song.wav", sum(song) + lead, RATE, "FLOAT")
    cover(voice, separator=lambda mix, rate: song[0] + lead)
    assert np.abs(read("song.out.wav") - song[1] - lead)[: round(2.9 * RATE)].max() < 1e-6


def test_a_quiet_verse_is_sung_too(voice, song):
    vocal, instruments = (np.r_[0.05 * each, each] for each in song)
    soundfile.write("song.wav", vocal + instruments / 2, RATE, "FLOAT")
    cover(voice, separator=lambda mix, rate: vocal, stems=True)
    assert decibels(read("song.out.vocal.wav")[SUNG]) == pytest.approx(decibels(vocal[SUNG]), abs=1)


def test_the_reverb_follows_the_song(voice, song):
    sung = np.concatenate([np.pad(synthetic.sing(synthetic.ALTO, 1.5, seed), (0, RATE // 2)) for seed in range(4)])
    soundfile.write("take.wav", np.r_[sung, reverberant(sung, RATE, -6, 1.2)] / 2, RATE)
    cover(voice, "take.wav", separator=None, backing="band.wav", stems=True)
    left, right = read("take.out.vocal.wav").T
    dry, wet = slice(0, 5 * RATE), slice(10 * RATE, 16 * RATE)
    assert decibels((left - right + 1e-9)[dry]) < decibels(left[dry]) - 60
    assert decibels((left - right)[wet]) > decibels(left[wet]) - 12


def test_an_instrumental_is_not_sung(voice, song):
    done = cover(voice, "band.wav", separator=lambda mix, rate: 0.03 * mix)
    assert "is an instrumental" in done.failed[0] and not Path("band.out.wav").exists()


@pytest.mark.parametrize(
    "separator, message",
    [
        ("absent:vocals", "cannot be imported"),
        ("truth:soundfile", "is not a function"),
        ("nonsense", "neither module:function nor a folder"),
        (lambda mix, rate: mix.T, "but returned"),
        (lambda mix, rate: mix * np.nan, "NaN"),
        (lambda mix: mix, "TypeError"),
    ],
)
def test_a_faulty_separator_is_explained(voice, song, separator, message):
    with pytest.raises(api.UserError, match=message):
        cover(voice, separator=separator)
    assert not Path("song.out.wav").exists() and not list(Path("cache").rglob("*.f32"))


def test_a_stem_does_not_replace_a_file_of_the_users(voice, song):
    Path("song.out.band.wav").write_text("mine")
    with pytest.raises(api.UserError, match=r"song\.out\.band\.wav exists"):
        cover(voice, stems=True)


def test_a_long_song_is_separated_in_pieces_that_join_exactly(song, monkeypatch):
    for name, seconds in (("_CHUNK_SECONDS", 2), ("_CONTEXT_SECONDS", 1)):
        monkeypatch.setattr(separation, name, seconds)
    lengths = []
    halve = Separator(lambda mix, rate: lengths.append(len(mix)) or mix / 2)
    vocals = np.concatenate(list(separation.separated_vocals(AudioFile(Path("song.wav"), RATE), halve)))
    assert max(lengths) == 4 * RATE and np.abs(vocals - read("song.wav") / 2).max() < 1e-6


def test_training_separates_mixes_or_leaves_them_out(config_file, song):
    Path("voice").mkdir()
    for name in ("song", "band"):
        Path(f"{name}.wav").rename(f"voice/{name}.wav")
    soundfile.write("voice/alone.wav", synthetic.sing(synthetic.BARITONE, 1.5, 1), RATE)
    report = svc("prepare", "voice", "-c", config_file)
    assert "in 1 clip\n" in report and "Skipped (2)" in report and report.count("demucs>=") == 2

    def separator(mix, rate):
        return mix - song[1]

    report = api.prepare("voice", config=config_file, separator=separator).report
    assert "song.wav has accompaniment, so its vocal was separated" in report and "band.wav is an instr" in report
    assert "(A2 to G3)" in report  # the notes that he sings, and not the bass's
    assert "Skipped" not in svc("prepare", "voice", "-c", config_file, "--no-separate")


def test_demucs_is_called_as_its_own_program_calls_it():
    """With random weights, in the layout of its repository on the hub."""
    apply, htdemucs = (pytest.importorskip(f"demucs.{name}") for name in ("apply", "htdemucs"))
    settings = {"sources": ["vocals", "other"], "channels": 8, "t_layers": 1, "segment": 1, "samplerate": RATE}
    model = htdemucs.HTDemucs(**settings).eval()
    Path("weights").mkdir()
    Path("weights/htdemucs.yaml").write_text("models: ['abc']")
    header = {"klass": "demucs.htdemucs.HTDemucs", "args": "[]", "kwargs": json.dumps(settings)}
    save_file(model.state_dict(), "weights/abc.safetensors", header)
    mix = torch.from_numpy(band(1.5)).T
    with torch.no_grad():
        wanted = apply.apply_model(model, ((mix - mix.mean()) / mix.mean(0).std())[None], shifts=0)[0, 0]
    assert np.abs(Separator("weights")(band(1.5), RATE) - (wanted * mix.mean(0).std()).T.numpy()).max() < 1e-4
    assert Separator("weights")(band(0.3, 48000)[:, :1], 48000).shape == (14400, 1)

    save_file(model.state_dict(), "weights/abc.safetensors", {**header, "klass": "os.mkdir", "args": '["made"]'})
    with pytest.raises(api.UserError, match="not one of Demucs's networks"):
        Separator("weights")(band(1), RATE)
    assert not Path("made").exists()
