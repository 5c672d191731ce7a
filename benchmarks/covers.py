"""Makes covers of the reference songs, and measures them (docs/songs.md).

    python benchmarks/covers.py MODEL [--keep FOLDER]

It needs Praat (the pitch extra) and spleeter.py's packages. Run it on a quiet machine, since it times the covers.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import parselmouth
import soundfile
from songs import RATE, songs

import svc


def pitch(samples):
    return parselmouth.Sound(samples.T.astype(float), RATE).convert_to_mono().to_pitch_ac(0.01, 65, pitch_ceiling=1400)


def on_note(lead, vocal, semitones):
    """The share of the lead's voiced frames in which the vocal is within 50 cents of its note."""
    wanted, found = (pitch(each).selected_array["frequency"] for each in (lead, vocal))
    cents = 1200 * np.log2(np.maximum(found[wanted > 0], 1) / wanted[wanted > 0]) - 100 * semitones
    return np.mean(np.abs(cents) < 50)


def read(path):
    return soundfile.read(path, dtype="float32", always_2d=True)[0]


def measure(song, voice, work):
    def convert(name, **options):
        start = time.perf_counter()
        done = svc.convert(work / f"{name}.wav", model=voice, say=lambda _: None, progress=lambda _: None, **options)
        return done, time.perf_counter() - start

    scale = 0.7 / np.abs(song.mix).max()
    lead, mix = scale * song.lead, scale * song.mix
    for name, samples in (("lead", lead), ("mix", mix), ("instruments", scale * song.instruments)):
        soundfile.write(work / f"{name}.wav", samples, RATE, "FLOAT")
    alone, dry_seconds = convert("lead", transpose="octave")
    cells = [song.name, f"{on_note(lead, read(work / 'lead.out.wav'), alone.files[0].semitones):.1%}"]
    for separator in (lambda mix, rate: lead, "spleeter:vocals"):
        done, _ = convert("mix", separator=separator, stems=True)
        vocal = read(work / "mix.out.vocal.wav")
        level_db = 20 * np.log10(vocal.std() / lead.std())
        cells.append(f"{on_note(lead, vocal, done.files[0].semitones):.1%}, {level_db:+.1f} dB")
    _, seconds = convert("mix", separator="spleeter:vocals")  # from the cache
    rests = np.convolve(np.abs(lead + scale * song.backing).max(1)[::441] > 3e-3, np.ones(300), "same") == 0
    same = np.abs(read(work / "mix.out.wav") - mix).max(1)[::441] < 1e-5
    refused = convert("instruments", separator="spleeter:vocals")[0].failed
    return [*cells, f"{same[rests].mean():.0%}", f"{seconds / dry_seconds:.2f}", "yes" if refused else "no"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    voice = svc.load_voice(arguments.model)
    voice.convert(np.zeros(RATE), RATE)  # builds the networks
    print("| Song | Lead alone | True stem | Spleeter | Rests untouched | Time, to the lead's | Instrumental refused |")
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["SVC_CACHE_DIR"] = temporary
        for song in songs():
            work = (arguments.keep or Path(temporary)) / song.name
            work.mkdir(parents=True, exist_ok=True)
            print(f"| {' | '.join(measure(song, voice, work))} |", flush=True)


if __name__ == "__main__":
    main()
