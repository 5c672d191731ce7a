"""Measures autotune, formant shifts and the difficult recordings on a voice's results, by Praat (docs/songs.md).

python benchmarks/controls.py MODEL
"""

import sys

import numpy as np
import parselmouth
import soundfile
from common import data_folder

import svc

VOICE = svc.load_voice(sys.argv[1])
HELD_FRAMES = 19  # one cycle of a vibrato


def converted(path, transpose=0, **tuning):
    samples, rate = VOICE.convert(*soundfile.read(path), transpose=transpose, tuning=svc.Tuning(**tuning))
    return parselmouth.Sound(samples.astype(float), rate)


def notes(sound, lowest=65, highest=1400):
    """Semitones from 440 Hz, every 10 ms; NaN where it is unvoiced."""
    hz = sound.to_pitch_ac(0.01, lowest, pitch_ceiling=highest).selected_array["frequency"]
    return 12 * np.log2(np.where(hz > 0, hz, np.nan) / 440)


def windows(curve):
    return np.lib.stride_tricks.sliding_window_view(np.pad(curve, HELD_FRAMES // 2, "edge"), HELD_FRAMES)


def autotune(paths):
    """A frame is held if its pitch, averaged over a cycle of vibrato, stays within half a semitone before autotune."""
    rows = []
    for path in paths:
        takes = [notes(converted(path, "octave", autotune=key)) for key in (None, "chromatic")]
        centres = [windows(take).mean(1) for take in takes]
        held = np.ptp(windows(centres[0]), axis=1) < 0.5
        rows.append(np.stack([*centres, *takes])[:, held])
    before, after, raw_before, raw_after = np.concatenate(rows, 1)
    for title, pair in (("averaged over vibrato", (before, after)), ("as they are", (raw_before, raw_after))):
        shares = (f"{np.mean(np.abs(each - each.round()) < 0.2):.1%}" for each in pair)
        print(f"Held frames within 20 cents of a semitone, {title}: {' to '.join(shares)}")
    depths = (f"{100 * np.nanstd(each):.1f}" for each in (raw_before - before, raw_after - after))
    print(f"Vibrato, in cents RMS: {' to '.join(depths)}")


def formant(paths, semitones):
    """Praat's ceiling moves with the shift, as it would for another speaker."""
    moves, cents = [], []
    for path in paths:
        sounds = [converted(path, "auto", formant=each) for each in (0, semitones)]
        pitch, tracks = sounds[0].to_pitch_ac(0.01), []
        for sound, shift in zip(sounds, (0, semitones)):
            found = sound.to_formant_burg(0.01, maximum_formant=5500 * 2 ** (shift / 12))
            voiced = pitch.xs()[pitch.selected_array["frequency"] > 0]
            tracks.append([[found.get_value_at_time(number, time) for number in (1, 2, 3)] for time in voiced])
        moves.append(12 * np.log2(np.divide(tracks[1], tracks[0])))
        cents.append(100 * (notes(sounds[1]) - notes(sounds[0])))
    moved, pitch = np.nanmedian(np.concatenate(moves), 0).round(2), np.nanmedian(np.concatenate(cents))
    print(f"--formant {semitones}: F1 to F3 move by {moved} semitones, and the pitch by {pitch:.1f} cents")


def difficult(hard):
    for hz, limits in ((49, (35, 600)), (1568, (200, 2500))):
        off = notes(converted(hard / f"vowel-{hz}hz.flac"), *limits)[10:-10] - 12 * np.log2(hz / 440)
        print(f"{hz} Hz: {np.mean(np.abs(off) < 0.5):.0%} of frames on the note")
    for transpose in (0, 12):
        hum = notes(converted(hard / "hum.flac", transpose), 45)
        print(f"Hum, -t {transpose}: {np.isfinite(hum[len(hum) // 2 - 140 :][:280]).mean():.0%} of the pause voiced")
    print(f"Whisper: {np.isfinite(notes(converted(hard / 'whisper.flac'))).mean():.1%} voiced")
    lead = notes(parselmouth.Sound(str(hard / "harmony-lead.flac")))
    off = (notes(converted(hard / "harmony.flac")) - lead)[np.isfinite(lead)]
    print(f"Harmony: {np.mean(np.abs(off) < 0.5):.1%} on the lead's notes")


autotune([path for path in sorted((data_folder() / "singing").rglob("*.ogg")) if "pjs" not in path.name])
for shift in (-3, 2):
    formant(sorted((data_folder() / "sources").glob("*.flac"))[::4], shift)
difficult(data_folder() / "hard")
