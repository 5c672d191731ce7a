"""Measures what a voice makes of two lines that are sung at once."""

import numpy as np
import soxr
from scipy import signal

from support import praat, recordings
from support.recordings import RATE, read
from svc.features.tags import tag

INTERVALS = {"A third": 4, "A fifth": 7, "A sixth": 9}
TOGETHER_SOURCE = "singing/nit_song070_f001/nitech_jp_song070_f001_007.ogg"


def _transposed(samples, semitones):
    from parselmouth.praat import call

    manipulation = call(praat.sound(samples), "To Manipulation", praat.STEP, 65, 1200)
    pitch = call(manipulation, "Extract pitch tier")
    call(pitch, "Multiply frequencies", 0, len(samples) / RATE, 2 ** (semitones / 12))
    call([pitch, manipulation], "Replace pitch tier")
    moved = call(manipulation, "Get resynthesis (overlap-add)").values[0].astype(np.float32)
    return moved * (samples.std() / moved.std())


def sounding(samples, times, hz, other_hz):
    """Mark the times at which a note sounds: one of its first three harmonics, which the other note lacks, is a peak
    within 50 cents of its place, and within 20 dB of the strongest."""
    narrow, size = np.pad(soxr.resample(samples, RATE, 8000), 400), 8192
    frames = np.lib.stride_tricks.sliding_window_view(narrow, 640)[np.round(times * 8000).astype(int) + 80]
    spectra, found = np.abs(np.fft.rfft(frames * np.hanning(640), size)), []
    for spectrum, ours, theirs in zip(spectra, hz, other_hz):
        peaks = signal.find_peaks(spectrum, spectrum.max() / 10)[0] * 8000 / size
        own = [n * ours for n in (1, 2, 3) if abs(n * ours / theirs - round(n * ours / theirs)) > 0.1]
        found.append(any(abs(12 * np.log2(peak / each)) < 0.5 for peak in peaks for each in own))
    return np.array(found)


def _both(samples, lead, semitones):
    times, hz = praat.pitch(lead)
    times, hz = times[hz > 0], hz[hz > 0]
    other_hz = hz * 2 ** (semitones / 12)
    return sounding(samples, times, hz, other_hz) & sounding(samples, times, other_hz, hz)


def _together(voice):
    """Praat hears one pitch, which for a major third is two octaves down. So it is given one line at a time."""
    mix, whole = read(recordings.data("hard/together.ogg")), read(recordings.data(TOGETHER_SOURCE))
    lead = whole[signal.correlate(whole, mix, "valid").argmax() :][: len(mix)]
    renderer = voice.renderer()
    features = voice.analyser(renderer).features([mix])
    row, wanted = {}, praat.notes(lead)
    for name, line in zip(("lead", "second line"), renderer.arrange(features, 0).parts["vocal"]):
        off = (praat.notes(np.concatenate(list(renderer.render(line).blocks))) - wanted)[np.isfinite(wanted)]
        row[f"The {name} is on one of the two"] = f"{np.mean(np.minimum(abs(off), abs(off + 4)) < 0.5):.1%}"
        row[f"The {name} is an octave below both"] = f"{np.mean(off < -15.5):.1%}"
    return {**row, "Both notes sound": f"{_both(voice.convert(mix, RATE).samples, lead, -4).mean():.1%}"}


def lines(studio):
    """Convert singers together with a copy at an interval, and alone."""
    praat.require_praat()
    voice = studio.voice("kathleen")
    yield "`together.ogg`:", [_together(voice)]
    paths = [*recordings.sung_clips(), *recordings.split("pjs").own][: studio.clips]
    clips, rows = [read(path)[: 10 * RATE] for path in paths], []
    doubtful = []
    for name, semitones in INTERVALS.items():
        row = {"Interval": name}
        for decibels in (0, 6):
            found = []
            for clip in clips:
                moved = semitones * (1 if np.nanmedian(praat.notes(clip)) < -7 else -1)
                mix = (clip + _transposed(clip, moved) * 10 ** (-decibels / 20)) / 2
                sung = voice.convert(mix, RATE, check=False).samples
                found.append([_both(each, clip, moved).mean() for each in (sung, mix)])
                doubtful.append(tag([soxr.resample(mix, RATE, 16000)]).may_have_band)
            row[f"{decibels} dB down"] = "{:.0%} ({:.0%})".format(*np.mean(found, 0))
        rows.append(row)
    yield "The frames in which both notes sound, and in brackets the same for the input:", rows
    yield "Those inputs:", [{"May have a band": f"{sum(doubtful)} of {len(doubtful)}"}]
    analyser, solos = voice.analyser(voice.renderer()), recordings.clips(recordings.data("singing"))[: studio.clips]
    gained = sum(analyser.curves([read(path)]).second.share.any() for path in solos)
    yield "Solo singing:", [{"Recordings that gain a second line": f"{gained} of {len(solos)}"}]
