"""Trains a synthetic alto, and has her sing a synthetic baritone's tune, and a rhyme from its notes."""

from __future__ import annotations

import io
from importlib.util import find_spec
from pathlib import Path
from typing import Callable, NamedTuple, Sequence

import numpy as np

from svc.api.conversion import convert
from svc.api.singing import sing
from svc.api.training import train
from svc.audio import synthetic
from svc.audio.reading import AudioFile
from svc.audio.takes import Destination
from svc.audio.writing import write_audio
from svc.checkpoint.runs import Run
from svc.config import DEFAULT_PRESET, load_config
from svc.config.load import settings_tree
from svc.data.corpus import audio_files
from svc.errors import UserError, option
from svc.utils.extras import import_extra
from svc.utils.files import atomic, check_output

_CLIPS, _CLIP_SECONDS, _SONG_SECONDS = 7, 5, 8
_STEPS = 80
_RHYME = "Twin- kle, twin- kle, lit- tle star, how I won- der what you are."
_RHYME_PITCHES = 57, 57, 64, 64, 66, 66, 64, 62, 62, 61, 61, 59, 59, 57


class Demo(NamedTuple):
    run: Path
    song: Path
    result: Path
    rhyme: Path | None  # sung from a score, if the extras for that are installed
    signal: int | None  # that stopped the training, in which case there is no result yet


def demo(
    output: Path,
    config: str | None,
    settings: Sequence[str],
    max_minutes: float | None,
    overwrite: bool,
    say: Callable[[str], None],
) -> Demo:
    data, run, song, result = (output / name for name in ("alto", "run", "baritone.wav", "baritone-as-alto.wav"))
    tree = settings_tree({"train.max_minutes": max_minutes} if max_minutes else {"train.max_steps": _STEPS}, settings)
    load_config(config or DEFAULT_PRESET, tree)  # for its errors, before anything is written
    clips = {data / f"{n:02}.wav": synthetic.sing(synthetic.ALTO, _CLIP_SECONDS, n) for n in range(1, _CLIPS + 1)}
    clips[song] = synthetic.sing(synthetic.BARITONE, _SONG_SECONDS, 0)

    elsewhere = f"Choose another {option('output')}."
    if data.is_dir() and (stranger := next((path for path in audio_files(data) if path not in clips), None)):
        raise UserError(f"{stranger} is not the demo's, and would be trained on. {elsewhere}")
    for path in clips:
        check_output(path, "the demo's", lambda there: _holds(there, clips[there]), overwrite)
    latest = Run(run).latest()
    if latest and ([speaker.name for speaker in latest.info.speakers] != [data.name] or not data.is_dir()):
        raise UserError(f"{run} is not the demo's run. {elsewhere}")
    Destination(result, True, overwrite).check()

    say(f"1/3 Making recordings in {data}")
    for path, clip in clips.items():
        write_audio(path, [clip], synthetic.SAMPLE_RATE, None)
    say("2/3 Training. The first run downloads the content encoder (290 MB).")
    training = train(data, run, config=config, settings=tree, say=say)
    if training and training.signal:
        return Demo(run, song, result, None, training.signal)
    say("3/3 Converting")
    convert(song, result, model=run, transpose="octave", overwrite=overwrite, say=say)
    return Demo(run, song, result, _sung_rhyme(output / "rhyme.mid", run, overwrite, say), None)


def _sung_rhyme(score: Path, run: Path, overwrite: bool, say: Callable[[str], None]) -> Path | None:
    """Write a small score and sing it. The demo has worked without this, so a failure is only reported."""
    if not all(map(find_spec, ("mido", "espeakng_loader", "onnx"))):
        return None
    say("Singing a rhyme from its notes. The first run downloads a reader (60 MB).")
    try:
        data = _rhyme()
        check_output(score, "the demo's", lambda there: there.read_bytes() == data, overwrite)
        with atomic(score) as partial:
            partial.write_bytes(data)
        return sing(score, model=run, overwrite=overwrite, say=say)
    except UserError as error:
        say(f"The rhyme was not sung. {error}")
        return None


def _rhyme() -> bytes:
    mido = import_extra("mido", "score", "Writing a MIDI file")
    track = mido.MidiTrack()
    for number, (syllable, pitch) in enumerate(zip(_RHYME.split(), _RHYME_PITCHES)):
        track.append(mido.MetaMessage("lyrics", text=syllable, time=240 * (number % 7 == 0)))
        track.append(mido.Message("note_on", note=pitch, velocity=90))
        track.append(mido.Message("note_off", note=pitch, time=720 if number % 7 == 6 else 480))
    mido.MidiFile(tracks=[track]).save(file=(file := io.BytesIO()))
    return file.getvalue()


def _holds(path: Path, samples: np.ndarray) -> bool:
    file = AudioFile(path, synthetic.SAMPLE_RATE)
    if round(file.seconds() * synthetic.SAMPLE_RATE) != len(samples):
        return False
    return np.allclose(np.concatenate(list(file)), samples, atol=1e-2)
