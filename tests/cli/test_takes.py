"""No take is lost: a different one moves to a numbered name, and a cover and its stems change together."""

import io
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import av
import pytest
import soundfile
from helpers import band, svc, write_song

import svc as api
from svc.audio import synthetic
from svc.audio.marks import Purpose
from svc.audio.takes import Destination
from svc.audio.writing import write_audio
from svc.checkpoint.model_file import write_model_file
from svc.checkpoint.runs import find_model
from svc.data.corpus import find_recordings

FORMATS = pytest.mark.parametrize("suffix", ["wav", "flac", "aiff", "ogg", "mp3"])
COVER = ["song.out.wav", "song.out.vocal.wav", "song.out.band.wav"]
KEPT_COVER = [name.replace(".out", ".out.kept-1") for name in COVER]


@pytest.fixture
def infer(trained):
    write_song(Path("song.wav"), 0, 0.5)
    return lambda *words, status=0: svc("infer", "-m", trained, "-s", 0, "--no-separate", *words, status=status)


@pytest.fixture
def cover(infer):
    soundfile.write("band.flac", band(0.5), 22050)
    return lambda *words, **expected: infer("song.wav", "--backing", "band.flac", *words, **expected)


def content(*names):
    return [Path(name).read_bytes() for name in names]


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def kept():
    return sorted(path.as_posix() for path in Path().rglob("*.kept-*"))


def edit(name):
    """Turn it down in an editor that keeps the tag."""
    with soundfile.SoundFile(name) as file:
        samples, tags, form = file.read(), file.copy_metadata(), (file.samplerate, file.channels, file.subtype)
    with soundfile.SoundFile(name, "w", *form) as file:
        key = "comment" if str(name).endswith("mp3") else "software"
        setattr(file, key, tags[key])
        file.write(samples / 2)
    assert b" job=" in Path(name).read_bytes()
    return content(name)


def as_released(name, gain=1, purpose=Purpose.RESULT):
    """Rewrite a result with a tag that has no checksums."""
    samples, rate = soundfile.read(name)
    write_audio(Path(name), [samples * gain], rate, purpose, 16 if soundfile.info(name).subtype == "PCM_16" else None)
    assert b" job=" not in Path(name).read_bytes()
    return content(name)


@pytest.mark.parametrize(
    "change",
    ["-t 2", "-s 1", "-s 0:1,1:1", "--seed 1", "-n 0.1", "--formant 1", "--autotune C", "--bits 16", "--rate 8000"],
)
def test_another_take_moves_the_first_aside(infer, change):
    infer("song.wav")
    first = content("song.out.wav")
    said = infer("song.wav", *change.split())
    assert "Kept the earlier song.out.wav as song.out.kept-1.wav." in said
    assert content("song.out.kept-1.wav") == first != content("song.out.wav")


def test_the_same_job_replaces_its_result_however_it_is_spelled(infer, trained):
    infer("song.wav")
    svc("export", "-m", trained, "-o", "voice.safetensors")
    infer(Path("song.wav").absolute(), "-s", "alto", "-t", "0", "-m", "voice.safetensors", "--bits", 24)
    api.convert("song.wav", model=trained, speaker="alto", separate=False)
    assert not kept()


def test_other_weights_under_the_same_name_are_another_job(infer, trained):
    model = find_model(trained)
    for gain in (1, 1.01, 1.02):
        weights = {name: x * gain for name, x in model.tensors("generator").items()}
        write_model_file(Path("voice.safetensors"), model.info, {"generator": weights})
        infer("song.wav", "-m", "voice.safetensors", "--force")
    assert kept() == ["song.out.kept-1.wav", "song.out.kept-2.wav"]


@pytest.mark.parametrize(
    "first, second, words, result",
    [("a.wav", "a.flac", [], "a.out"), ("song1/vocals.wav", "song2/vocals.wav", ["-o", "takes"], "takes/vocals")],
)
def test_two_recordings_with_one_name(infer, first, second, words, result):
    infer(write_song(Path(first), 1, 0.5), *words)
    before = content(f"{result}.wav")
    infer(write_song(Path(second), 2, 0.5), *words)
    assert content(f"{result}.kept-1.wav") == before != content(f"{result}.wav")


def test_speech_keeps_a_cover_and_other_speech(cover, aligned_run):
    cover("--stems")
    before, speak = content(*COVER), ["infer", "-m", aligned_run, "-s", 0]
    Path("song.txt").write_text("Abc ba.")
    svc(*speak, "--text-file", "song.txt")
    assert content(*KEPT_COVER) == before and not Path(COVER[1]).exists()
    for words in (["Cab cab."], ["Cab cab."], ["Ba."], ["Ba.", "--speed", 2]):
        svc(*speak, "--text", *words)
    assert kept()[3:] == ["speech.out.kept-1.wav", "speech.out.kept-2.wav"]
    assert b"Cab cab" not in content("speech.out.kept-1.wav")[0]


@FORMATS
def test_a_named_file_is_replaced_only_while_it_is_unedited(infer, suffix):
    name = f"mine.{suffix}"
    infer("song.wav", "-o", name)
    infer("song.wav", "-o", name, "-t", 2)
    with av.open(name) as media:  # which drops an Ogg page whose checksum is wrong
        assert sum(frame.samples for frame in media.decode()) >= 7000
    edited = edit(name)
    assert "--force" in infer("song.wav", "-o", name, "-t", 2, status=1) and content(name) == edited
    infer("song.wav", "-o", name, "--force")
    assert content(name) != edited and not kept()


@FORMATS
def test_an_edited_take_is_kept_even_from_the_same_job(suffix):
    place, notes = Destination(Path(f"a.{suffix}"), is_named=False), []
    take = [synthetic.sing(synthetic.ALTO, 0.5, 0)], synthetic.SAMPLE_RATE, "1" * 16, notes.append
    place.write(*take)
    place.write(*take)
    assert not notes
    edited = edit(place.path)
    place.check()
    place.write(*take)
    assert content(f"a.kept-1.{suffix}") == edited and len(notes) == 1


def test_a_file_that_appears_during_the_work_is_kept(trained):
    def progress(now):
        Path("mine.wav").write_text("mine")

    api.convert(write_song(Path("song.wav"), 0, 0.5), "mine.wav", model=trained, speaker=0, progress=progress)
    assert content("mine.kept-1.wav") == [b"mine"] and soundfile.info("mine.wav").duration == 0.5


@pytest.mark.parametrize("words", [[], ["-o", "song.out.wav"]])
def test_a_result_with_no_checksum_is_kept_unless_it_sounds_the_same(infer, words):
    infer("song.wav")
    as_released("song.out.wav")
    infer("song.wav", *words)
    assert not kept()
    old = as_released("song.out.wav", 0.5)
    infer("song.wav", *words)
    assert content("song.out.kept-1.wav") == old


def test_kept_takes_are_no_inputs(infer):
    write_song(Path("in/a.wav"), 1, 0.5)
    for key in range(3):
        infer(*sorted(Path().glob("*.wav")), "-t", key)
        infer("in", "-o", "out", "-t", key)
    assert sorted(map(str, Path().glob("*.wav"))) == [*kept()[2:], "song.out.wav", "song.wav"] and len(kept()) == 4
    assert find_recordings(Path("out")) == ([Path("out/a.wav")], [])
    infer("out")
    infer(*Path("out").iterdir(), "-o", "again")
    assert os.listdir("out.out") == os.listdir("again") == ["a.wav"]
    infer("song.out.kept-1.wav")  # unless one is asked for


def test_stems_stay_with_their_own_cover(cover):
    cover("--stems")
    before = content(*COVER)
    cover()
    assert content(*COVER) == before and not kept()
    cover("-t", 2)
    assert content(*KEPT_COVER) == before and not any(map(os.path.exists, COVER[1:]))


def test_another_band_or_an_edited_stem_keeps_the_whole_take(cover):
    cover("--stems")
    edit(COVER[1])
    before = content(*COVER)
    cover("--stems")
    assert content(*KEPT_COVER) == before
    soundfile.write("band.flac", band(0.5, seed=1), 22050)
    cover("--stems")
    assert len(kept()) == 6


def test_a_named_cover_leaves_no_stems_in_the_old_key(cover):
    cover("-o", COVER[0], "--stems")
    cover("-o", COVER[0], "--stems", "-t", 1)
    before = content(*COVER[1:])
    assert not kept()
    cover("-o", COVER[0], "-t", 2)
    assert content(*KEPT_COVER[1:]) == before and not any(map(os.path.exists, COVER[1:]))


def test_an_input_or_another_result_is_not_taken_for_a_stem(infer, cover):
    cover("--stems")
    infer(COVER[1], "--backing", COVER[2], "-o", COVER[0])
    infer(write_song(Path("a.vocal.wav"), 1, 0.5), "-o", "takes")
    infer(write_song(Path("a.wav"), 2, 0.5), "-o", "takes")
    assert not kept()


@pytest.mark.parametrize("words", [[], ["-o", COVER[0]]])
def test_an_interruption_at_any_move_changes_all_or_nothing(cover, monkeypatch, words):
    cover("--stems")
    before, replace = everything(), os.replace

    def interrupted(*move):
        replace(*move)
        if next(is_last):
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", interrupted)
    for stop in range(10):
        is_last = (move == stop for move in range(100))
        cover("--stems", "-t", 2, *words, status=130)
        if everything() != before:
            break
    assert stop > 3 and all(Path(name).read_bytes() != before[Path(name)] for name in COVER)


def test_a_cancelled_cover_changes_nothing(cover, trained):
    cover("--stems")
    before, cancel = everything(), threading.Event()
    watch = {"cancel": cancel, "progress": lambda now: now.stage == "song.wav" and now.fraction and cancel.set()}
    with pytest.raises(api.Cancelled):
        api.convert("song.wav", model=trained, speaker=1, backing="band.flac", stems=True, **watch)
    assert everything() == before


@pytest.mark.parametrize("words", [[], ["-o", COVER[0]]])
@pytest.mark.parametrize("playing", [COVER[0], COVER[2]])
def test_a_take_that_is_open_on_windows_costs_neither_take(cover, monkeypatch, playing, words):
    cover("--stems", "-t", 2, "-o", "wanted.wav")
    cover("--stems")
    before, replace = content(*COVER), os.replace

    def as_on_windows(*move):
        if Path(playing) in move:
            raise PermissionError(13, "Access is denied")
        replace(*move)

    monkeypatch.setattr(os, "replace", as_on_windows)
    assert "The new take is song.out.kept-1.wav" in cover("--stems", "-t", 2, *words, status=1)
    assert content(*COVER) == before
    assert content(*KEPT_COVER) == content("wanted.wav", "wanted.vocal.wav", "wanted.band.wav")


@pytest.mark.parametrize("command, name", [("pre-resample", "a.wav"), ("pre-split", "a_0.000_1.500.wav")])
def test_clips_that_were_edited_or_are_of_another_recording(command, name):
    clip, run = Path("clips/alto", name), [command, "-i", "takes", "-o", "clips"]
    write_song(Path("takes/alto/a.flac"), 0)
    svc(*run)
    svc(*run, "-s", 16000)
    first = content(clip)
    assert not kept()
    write_song(Path("takes/alto/a.flac"), 0, singer=synthetic.BARITONE)
    svc(*run)
    assert content(*kept()) == first and find_recordings(Path("clips"))[0] == [clip]
    edited = edit(clip)
    assert "--force" in svc(*run, status=1) and content(clip) == edited


def test_standard_output_gets_a_wav_and_nothing_else(trained):
    soundfile.write("song.wav", band(1, 16000)[:, 0] + synthetic.sing(synthetic.ALTO, 1, 0)[:16000], 16000)
    Path("loud.py").write_text("def vocals(mix, rate):\n    print('Separating')\n    return mix\n")
    words = ["infer", "song.wav", "-m", trained, "-s", "0", "--separate", "--separator", "loud:vocals", "-o"]
    piped = subprocess.run([sys.executable, "-m", "svc", *words, "-"], capture_output=True, timeout=300)
    assert piped.returncode == 0 and b"Separating" in piped.stderr and not Path("-").exists()
    svc(*words, "file.wav")
    assert [piped.stdout] == content("file.wav") and soundfile.info(io.BytesIO(piped.stdout)).duration == 1


def test_standard_output_is_refused_for_several_results_and_on_a_terminal(infer, monkeypatch):
    shutil.copy("song.wav", "other.wav")
    for words in (["."], ["song.wav", "other.wav"], ["song.wav", "--stems"]):
        assert "room for one result" in infer(*words, "-o", "-", status=2)
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _: True, raising=False)
    assert "to the terminal" in infer("song.wav", "-o", "-", status=2)


def test_no_command_makes_a_file_called_dash(trained, duet, config_file):
    for words in (
        ["pre-split", "-i", duet, "-o"],
        ["pre-resample", "-i", duet, "-o"],
        ["pre-config", "-i", duet, "-f"],
        ["train-cluster", "--model", trained, "-o"],
        ["export", "-m", trained, "-o"],
        ["demo", "-o"],
        ["train", duet, "-c", config_file, "-m"],
    ):
        svc(*words, "-", status=1)
    with pytest.raises(api.UserError, match="standard output"):
        api.convert(duet, "-", model=trained, speaker=0)
    assert not os.listdir()
