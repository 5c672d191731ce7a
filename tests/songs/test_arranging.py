"""Several singers, several lines, and sections, through `svc infer`."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import band, decibels, reference, strongest_hz, svc, tone

import svc as api
from svc.audio import synthetic
from svc.audio.reading import AudioFile
from svc.features.analysis import measure

RATE = synthetic.SAMPLE_RATE


@pytest.fixture(scope="module")
def voice(trained):
    return api.load_voice(trained)


def read(name):
    return soundfile.read(name, dtype="float32", always_2d=True)[0]


def pitch(name):
    return measure(AudioFile(Path(name), 16000), 16000, 160).f0_hz


def write_melody(name, notes, a_hz=440):
    """Each note lasts 0.6 s."""
    f0_hz = np.repeat(a_hz * 2 ** ((np.array(notes) - 69) / 12), round(0.6 * RATE))
    soundfile.write(name, tone(f0_hz, len(f0_hz) / RATE, RATE), RATE, "FLOAT")


def notes_of(name, a_hz=440):
    f0_hz = pitch(name)
    return 69 + 12 * np.log2(np.median(f0_hz[: len(f0_hz) // 60 * 60].reshape(-1, 60), 1) / a_hz)


def test_harmonies_are_in_the_melodys_key_and_each_is_a_stem(trained):
    write_melody("tune.wav", [55, 57, 59, 60, 62, 64, 66, 67])
    infer = "infer", "tune.wav", "-m", trained, "-s", "alto", "--stems"
    assert "G major" in svc(*infer, "--harmony", 2, "--harmony", -3)
    assert notes_of("tune.out.harmony+2.wav") == pytest.approx([59, 60, 62, 64, 66, 67, 69, 71], abs=0.1)
    assert notes_of("tune.out.harmony-3.wav") == pytest.approx([50, 52, 54, 55, 57, 59, 60, 62], abs=0.1)
    stems = [read(f"tune.out.{name}.wav") for name in ("vocal", "harmony+2", "harmony-3")]
    assert np.abs(read("tune.out.wav") - sum(stems)).max() < 1e-6

    svc(*infer, "--harmony", 2, "--autotune", "C", "--autotune-strength", 0)
    assert notes_of("tune.out.harmony+2.wav")[:6] == pytest.approx([59, 60, 62, 64, 65, 67], abs=0.1)
    assert Path("tune.out.kept-1.harmony-3.wav").exists() and not Path("tune.out.harmony-3.wav").exists()


def test_a_double_is_another_performance_on_the_other_side(trained):
    soundfile.write("tune.wav", synthetic.sing(synthetic.ALTO, 6, 0), RATE)
    svc("infer", "tune.wav", "-m", trained, "-s", "alto", "--double", "--stems")
    lead, double = (read(f"tune.out.{name}.wav") for name in ("vocal", "double"))
    assert decibels(lead[:, 0]) - decibels(lead[:, 1]) > 6 < decibels(double[:, 1]) - decibels(double[:, 0])
    assert abs(np.corrcoef(lead[:, 0], double[:, 1])[0, 1]) < 0.3
    ours, theirs = pitch("tune.out.vocal.wav"), pitch("tune.out.double.wav")
    assert 4 < np.median(np.abs(1200 * np.log2(ours[ours * theirs > 0] / theirs[ours * theirs > 0]))) < 25
    assert 0.005 < np.mean((ours > 0) != (theirs > 0)) < 0.1  # its notes start and end at other moments


def test_a_double_is_as_loud_as_its_lead_wherever_the_singer_stands(voice):
    soundfile.write("tune.wav", synthetic.sing(synthetic.ALTO, 3, 0)[:, None] * [0.1, 0.8], RATE)
    soundfile.write("band.wav", band(3) / 4, RATE)
    options = {"backing": "band.wav", "stems": True, "tuning": api.Tuning(double=True, harmony=[2])}
    api.convert("tune.wav", model=voice, speaker="alto", **options)
    lead, double, harmony = (decibels(read(f"tune.out.{name}.wav")) for name in ("vocal", "double", "harmony+2"))
    assert [double - lead, harmony - lead] == pytest.approx([0, -3], abs=1)


def test_a_section_may_start_at_the_very_end_of_a_decoded_block(voice):
    soundfile.write("take.wav", np.tile(tone(220, 18, 48000)[:, None], 2), 48000)
    soundfile.write("band.wav", band(1, 44100), 44100)
    assert api.convert("take.wav", model=voice, speaker="alto", backing="band.wav", start=16, end=17).files


def test_two_lines_come_out_as_two(voice):
    soundfile.write("two.wav", tone(262, 2) + 0.6 * tone(330, 2), 16000)
    said = []
    api.convert("two.wav", model=voice, speaker="alto", separate=False, say=said.append)
    samples, rate = soundfile.read("two.out.wav")
    found = [strongest_hz(samples, rate, low, high) for low, high in ((40, 295), (295, 450))]
    assert found == pytest.approx([262, 330], abs=2) and "two lines" in said[0]


@pytest.mark.parametrize("transpose", [0, 2])
def test_autotune_follows_the_bands_tuning(voice, transpose):
    soundfile.write("band.wav", sum(tone(hz * 432 / 440, 2.4, RATE) for hz in (110, 220, 261.63, 329.63)), RATE)
    write_melody("tune.wav", [57.2, 59.8, 62.25, 64], 432)
    options = {"backing": "band.wav", "stems": True, "transpose": transpose, "tuning": api.Tuning(autotune="chromatic")}
    api.convert("tune.wav", model=voice, speaker="alto", **options)
    assert notes_of("tune.out.vocal.wav", 432) - transpose == pytest.approx([57, 60, 62, 64], abs=0.06)


def test_each_singer_of_a_duet_gets_their_own_octave_and_keeps_their_side(voice):
    hard, said = reference("data", "hard"), []
    options = {"backing": hard / "duet-band.ogg", "stems": True, "say": said.append}
    api.convert(hard / "duet-vocal.ogg", "duet.wav", model=voice, speaker="alto", **options)
    for f0_hz in np.array_split(pitch("duet.vocal.wav"), 2):
        assert abs(np.log2(np.median(f0_hz[f0_hz > 0]) / voice.renderer("alto").speaker.median_hz)) < 0.55
    for ours, theirs in zip(*(np.array_split(read(name), 2) for name in ("duet.vocal.wav", hard / "duet-vocal.ogg"))):
        assert list(map(decibels, ours.T)) == pytest.approx(list(map(decibels, theirs.T)), abs=1.5)
    assert "from 0:08.0" in said[1]


def test_two_people_talking_both_move_to_the_voices_pitch(voice):
    source = reference("data", "hard", "dialogue.ogg")
    api.convert(source, "talk.wav", model=voice, speaker="alto", transpose="auto")
    before, after = pitch(source), pitch("talk.wav")
    for own in (before < 160, before >= 160):
        median_hz = np.median(after[own & (before * after > 0)])
        assert median_hz == pytest.approx(voice.renderer("alto").speaker.median_hz, rel=0.06)


def test_one_singer_keeps_one_shift_over_their_whole_range(voice):
    analyser = voice.analyser(voice.renderer("alto"))
    for folder in reference("data", "singing").glob("*/"):
        audio = [block for path in sorted(folder.glob("*.ogg"))[:3] for block in AudioFile(path, voice.sample_rate)]
        assert not analyser.with_singers(analyser.curves(audio), audio).singers.any()


@pytest.mark.parametrize("kind", ["solo", "separated", "backing"])
def test_a_section_is_converted_and_the_rest_keeps_its_samples(voice, kind):
    vocal = synthetic.sing(synthetic.BARITONE, 6, 0)[:, None] * np.float32([0.8, 0.4])
    whole = vocal + band(6) * (kind != "solo")
    for name, samples in (("take", whole if kind == "separated" else vocal), ("band", band(6))):
        soundfile.write(f"{name}.wav", samples, RATE, "FLOAT")
    options = {"backing": "band.wav"} if kind == "backing" else {}
    options.update({"separator": lambda mix, rate: vocal[RATE:][: len(mix)]} if kind == "separated" else {})
    api.convert("take.wav", model=voice, speaker="alto", start="0:02,5", end=4, transpose=12, **options)
    result, section = read("take.out.wav"), slice(5 * RATE // 2, 4 * RATE)
    assert np.abs(np.delete(result - whole, section, 0)).max() < 1e-6
    sung = (result - (whole - vocal))[section]
    ours, theirs = (measure([each.mean(1)], RATE, 256).f0_hz for each in (sung, vocal[section]))
    assert np.mean(np.abs(ours[theirs > 0] / theirs[theirs > 0] - 2) < 0.06) > 0.85
    assert list(map(decibels, sung.T)) == pytest.approx(list(map(decibels, vocal[section].T)), abs=1.5)


@pytest.mark.parametrize(
    "words, message",
    [
        (["--start", "1:75"], "is not a time"),
        (["--start", "3", "--end", "2"], "not after the start"),
        (["--start", "1:00"], "ends at 0:00.6"),
        (["--harmony", "0"], "is no harmony"),
        (["--harmony", "15"], "up to 14"),
        (["-o", "dub.mp4"], "has no picture"),
    ],
)
def test_mistakes_are_explained(trained, words, message):
    write_melody("tune.wav", [60])
    assert message in svc("infer", "tune.wav", "-m", trained, "-s", "alto", *words, status=1)
    assert [path.name for path in Path().iterdir()] == ["tune.wav"]
