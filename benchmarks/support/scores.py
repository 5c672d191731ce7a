"""Has the default voices sing scores, and measures their notes, their timing and their words."""

import re
import time

import numpy as np
import soundfile

import svc
from support import praat, recordings
from support.judge import cells
from support.recordings import RATE
from support.studio import QUIET
from support.tasks import require
from support.tunes import TUNES

LEAD_IN_BEATS = 0.3  # Moonshine often hears nothing at all in a file that starts with half a second of silence
STEPS = dict(zip("CDEFGAB", (0, 2, 4, 5, 7, 9, 11)))


def notes_of(tune):
    """List each note's start and end in seconds, and its MIDI number."""
    notes, beat = [], LEAD_IN_BEATS
    for word in tune.notes.split():
        name, _, beats = word.partition(":")
        start, beat = beat, beat + float(beats or 1)
        if name != "r":
            pitch = 12 * (int(name[-1]) + 1) + STEPS[name[0]] - ("b" in name) + ("#" in name)
            notes.append((60 * start / tune.bpm, 60 * beat / tune.bpm, pitch))
    return notes


def write_midi(path, notes):
    import mido

    track, tick = mido.MidiTrack(), 0
    for start, end, pitch in notes:
        for kind, seconds in (("note_on", start), ("note_off", end)):
            track.append(mido.Message(kind, note=pitch, velocity=90, time=round(960 * seconds) - tick))
            tick = round(960 * seconds)
    mido.MidiFile(tracks=[track]).save(path)
    return path


def _cents_off(samples, notes, semitones):
    """Measure the middle half of each note."""
    times, hz = praat.pitch(samples)
    for start, end, pitch in notes:
        middle = hz[(np.abs(times - (start + end) / 2) < (end - start) / 4) & (hz > 0)]
        yield abs(np.mean(1200 * np.log2(middle / 440)) - 100 * (pitch + semitones - 69)) if len(middle) else np.inf


def _vowel_lags(samples, notes):
    """Find where the power of the formants has risen half of the way, in decibels, near the start of each note.

    Only notes after a dip of 10 dB are counted: between two voiced sounds, nothing shows where a vowel starts.
    """
    from scipy import signal

    band = signal.sosfiltfilt(signal.butter(4, (350, 2500), "band", fs=RATE, output="sos"), samples)
    step = RATE // 200
    levels = 10 * np.log10(np.convolve(band**2, np.hanning(4 * step), "same")[::step] + 1e-9)
    times, hz = praat.pitch(samples)
    is_voiced = np.interp(np.arange(len(levels)) * step / RATE, times, hz > 0) > 0
    for start, end, _ in notes:
        first, middle = (round(each * RATE / step) for each in (start - 0.1, min(start + 0.15, (start + end) / 2)))
        top = levels[middle - 4 : middle + 1].max()
        dip = max(levels[first:middle].min(), top - 20)
        if top - dip > 10:
            before = np.flatnonzero(((levels < (top + dip) / 2) | ~is_voiced)[first:middle])
            yield (first + before[-1] + 1) * step / RATE - start


def sung(studio, speaker, tunes, *options, **controls):
    voice, folder, scores = studio.voice(speaker), studio.place(f"{speaker}, scores"), studio.place("scores")
    cents, lags = [], []
    for name, tune in tunes.items():
        notes = notes_of(tune)
        usual = 69 + 12 * np.log2(voice.renderer().speaker.median_hz / 440)
        semitones = 12 * round((usual + 2 - np.median([note[2] for note in notes])) / 12)
        score = write_midi(scores / f"{name}.mid", notes)
        samples = voice.sing(score, text=tune.words, transpose=semitones, **controls).samples
        soundfile.write(folder / f"{name}.wav", samples, RATE)
        cents += _cents_off(samples, notes, semitones)
        lags += _vowel_lags(samples, notes)
    rows = (f"{name}|{re.sub('_ (?<= _ )|[-_]', '', tune.words)}\n" for name, tune in tunes.items())
    (scores / "metadata.csv").write_text("".join(rows), "utf-8")
    return {
        "Voice": f"`{speaker}`",
        "Notes within 30 cents": f"{np.mean(np.array(cents) < 30):.1%} of {len(cents)}",
        "Vowels within 30 ms": f"{np.mean(np.abs(lags) <= 0.03):.1%} of {len(lags)}",
        **studio.speech_cells(folder, speaker, scores / "metadata.csv", *options),
    }


def scores(studio):
    """Sing ten songs from their notes and words, and compare that with converting real singing."""
    praat.require_praat()
    require("mido", '".[score]"')
    tunes = dict(list(TUNES.items())[: studio.clips])
    yield "From scores:", [sung(studio, speaker, tunes, "--music") for speaker in ("kathleen", "bdl")]
    rows = []
    for speaker in ("kathleen", "bdl"):
        folder = studio.place(f"{speaker}, real singing")
        for clip in recordings.sung_clips()[: studio.clips]:
            studio.converted(studio.voice(speaker), clip, folder / f"{clip.stem}.wav", "octave")
        rows.append({"Voice": f"`{speaker}`", **cells(studio.judge(folder, "--music", *studio.likeness(speaker)))})
    yield "The same voices, converting real singing:", rows


def score_speed(studio):
    """Time a song of three minutes, with the voice loaded."""
    notes, folder = [], studio.place("long score")
    for tune in TUNES.values():
        end = notes[-1][1] if notes else 0
        notes += [(end + start, end + stop, pitch) for start, stop, pitch in notes_of(tune)]
    options = {"model": studio.voice("kathleen"), "text": "\n".join(tune.words for tune in TUNES.values()), **QUIET}
    started = time.perf_counter()
    svc.sing(write_midi(folder / "long.mid", notes), **options)
    yield "Singing a score:", [{"Length": f"{notes[-1][1]:.0f} s", "Time": f"{time.perf_counter() - started:.1f} s"}]
