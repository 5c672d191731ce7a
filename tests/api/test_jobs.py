"""Whole jobs on files from Python: their results, their progress, cancelling them, and what they leave behind."""

import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import soundfile
import torch
from helpers import svc as command, write_song
from tone_speech import TTS

import svc
from svc.utils.progress import reporting


def test_a_folder_is_converted_as_the_command_converts_it(trained, duet):
    shutil.copytree(duet / "alto", "takes")
    Path("takes/bad.wav").write_text("no sound")
    command("infer", "takes", "-m", trained, "-s", 1, "-t", "auto", "-o", "theirs", status=1)
    seen, written = [], []
    options = {"speaker": 1, "transpose": "auto", "progress": seen.append, "on_file": written.append}
    done = svc.convert("takes", "ours", model=svc.load_voice(trained), **options)
    assert done.files == written and [file.output for file in written] == sorted(Path("ours").iterdir())
    assert all(file.output.read_bytes() == Path("theirs", file.output.name).read_bytes() for file in written)
    assert len(written) == 4 and all(file.semitones < 0 for file in written) and "bad.wav" in done.failed[0]
    for stage in ("Analysing 0.wav", "0.wav"):
        fractions = [each.fraction for each in seen if each.stage == stage]
        assert fractions == sorted(fractions) and (fractions[0], fractions[-1]) == (0, 1)


@pytest.mark.parametrize(
    "call", [lambda: svc.convert(None), lambda: svc.convert(3), lambda: svc.train("voice", config=3)]
)
def test_what_is_not_a_path_is_refused(call):
    with pytest.raises(svc.UserError, match=r"Give a (path|recording)"):
        call()


def test_a_cpu_training_seeds_no_gpu(duet, config_file, monkeypatch):
    seeded = []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeded.append)
    torch.manual_seed(5)
    svc.train(duet, "run", config=config_file, max_steps=1, accelerator="cpu")
    assert seeded == [5]


def test_a_text_is_spoken_into_a_file(aligned_run):
    command("infer", "--text", "Abc ba. Cab.", "-m", aligned_run, "-s", 1, "-o", "theirs.wav")
    Path("story.txt").write_text("Abc ba. Cab.", "utf-16")
    ours = svc.speak(text_file="story.txt", model=aligned_run, speaker=1)
    assert ours == Path("story.out.wav") and ours.read_bytes() == Path("theirs.wav").read_bytes()


def test_preparing_aligning_and_clustering(tones, searched_run, trained):
    assert "low: " in svc.prepare(tones, config=TTS).report
    aligned = svc.align(tones, "grids", model=searched_run)
    assert sorted(aligned.files) == sorted(Path("grids").rglob("*.TextGrid")) and len(aligned.files) == 24
    assert svc.train_clusters(output="k.safetensors", model=trained, clusters=3).clusters == {"alto": 3, "baritone": 3}
    song, voice = soundfile.read(write_song(Path("song.wav"), 0, 0.5)), svc.load_voice(trained)
    blended = voice.convert(*song, speaker=0, tuning=svc.Tuning(clusters="k.safetensors", cluster_ratio=1))
    assert (blended.samples != voice.convert(*song, speaker=0).samples).any()


def cancelling_in(stage):
    cancel = threading.Event()
    return {"cancel": cancel, "progress": lambda now: now.stage == stage and now.fraction and cancel.set()}


def test_a_cancelled_conversion_or_preparation_leaves_nothing(trained, config_file):
    write_song(Path("data/song.wav"), 123, 8)
    with pytest.raises(svc.Cancelled):
        svc.convert("data/song.wav", "out.wav", model=trained, speaker=0, **cancelling_in("song.wav"))
    with pytest.raises(svc.Cancelled):
        svc.train("data", config=config_file, **cancelling_in("Preparing"))
    assert os.listdir() == ["data"]


def test_a_training_in_another_thread_is_cancelled_saved_and_resumed(duet, config_file):
    results = []
    options = {"config": config_file, **cancelling_in("Training")}
    thread = threading.Thread(target=lambda: results.append(svc.train(duet, "run", **options)))
    thread.start()
    thread.join()
    assert (results[0].steps, results[0].finished) == (2, False)
    assert svc.train(run="run")[:2] == (Path("run"), 6)


def test_errors_name_arguments_and_the_command_names_flags(trained):
    song = write_song(Path("song.wav"), 0, 0.5)
    write_song(Path("mine.wav"), 0, 0.5)
    with pytest.raises(svc.UserError, match="add overwrite=True"):
        svc.convert(song, "mine.wav", model=trained, speaker=0)
    with pytest.raises(svc.UserError, match="Try speaker='alto'"):
        svc.convert(song, model=trained, speaker="altto")
    assert "Try -s alto" in command("infer", song, "-m", trained, "-s", "altto", status=1)


WATCHED = """
import ctypes, json, logging, os, signal, sys, torch, svc
from svc.api import conversion, speech, preparation, training
import torch._dynamo, torchaudio

HANDLED = "SIGINT", "SIGTERM", "SIGHUP", "SIGCONT"

def memory_limit():
    if sys.platform != "win32":
        import resource
        return resource.getrlimit(resource.RLIMIT_DATA)

calls = []
class Libc(ctypes.CDLL):
    def mallopt(self, *arguments):
        calls.append(arguments)
ctypes.CDLL = Libc

def state():
    loggers = [logging.getLogger(name).level for name in ("", "lightning.pytorch", "lightning.fabric", "tensorboard")]
    handlers = [repr(signal.getsignal(each)) for each in signal.Signals if each.name in HANDLED]
    hooks = len(torch.nn.modules.module._global_parameter_registration_hooks)
    limit, random = memory_limit(), torch.get_rng_state().tolist()
    return [torch.get_num_threads(), limit, random, hooks, loggers, handlers, dict(os.environ), list(calls)]

torch.set_num_threads(2)
before, limits = state(), set()
data, config = sys.argv[1:]
svc.train(data, "run", config=config, max_steps=2, progress=lambda _: limits.add(state()[1]))
svc.prepare(data, config=config)
svc.convert(data + "/alto/0.wav", "out.wav", model="run", speaker=0)
svc.export("run", "voice.safetensors")
print(json.dumps([[str(a)[:300], str(b)[:300]] for a, b in zip([*before, {before[1]}], [*state(), limits]) if a != b]))
"""


def test_the_process_is_left_as_it_was_found(duet, config_file):
    done = subprocess.run([sys.executable, "-c", WATCHED, duet, config_file], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == []


def test_a_call_within_a_job_can_be_cancelled_by_that_job():
    voice = svc.load_voice(Path(__file__).parents[1] / "stored" / "text-format-2" / "tts-aligned")
    with reporting(None, cancel := threading.Event()):
        assert len(voice.speak("abc.", speaker=0).samples)
        cancel.set()
        with pytest.raises(svc.Cancelled):
            voice.speak("abc.", speaker=0)
