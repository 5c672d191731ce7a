"""Makes sung words, which open corpora hardly have: WORLD holds the vowels of speech, and puts them on notes.

Each clip gets a register, a vibrato and a breathiness of its own, and each note its own effort. A few clips are hummed
or whispered instead.
"""

import numpy as np
import pyworld
import soxr
from takes import RATE

from svc.dsp.level import around
from svc.features.periodicity import SAMPLE_RATE
from svc.features.preprocessors import interpolate_rows
from svc.features.tracker import track_pitch

STEP = 0.005  # seconds between WORLD's frames
SCALE = np.array([-5, -3, -1, 0, 2, 4, 5, 7, 9, 11, 12])
REGISTERS = -2, 12  # semitones from the speaking pitch to the key note
LOWEST_HZ, HIGHEST_HZ = 65, 1100
SHORTEST_VOWEL = 9  # steps
HUM_CHANCE, WHISPER_CHANCE = 0.05, 0.04
BIN_HZ = np.fft.rfftfreq(pyworld.get_cheaptrick_fft_size(RATE), 1 / RATE)
EFFORT_DB = np.interp(BIN_HZ, [0, 400, 2500, 5000, 12000], [-2, 0, 8, 7, 4])  # from ordinary singing to a belt


def analysed(samples):
    """Each frame's pitch, log power envelope and aperiodicity."""
    times = (np.arange(int(len(samples) / RATE / STEP)) + 0.5) * STEP
    f0_hz = track_pitch(soxr.resample(samples, RATE, SAMPLE_RATE), len(times), 1 / STEP).astype(float)
    inputs = samples.astype(float), f0_hz, times, RATE
    return f0_hz, np.log(pyworld.cheaptrick(*inputs)), pyworld.d4c(*inputs, threshold=0)


def band_db(envelope, low_hz, high_hz):
    return 10 * np.log10(np.exp(envelope[:, (low_hz <= BIN_HZ) & (high_hz > BIN_HZ)]).sum(1))


def smoothed(curve, seconds):
    window = np.hanning(2 * round(seconds / STEP / 2) + 3)[1:-1]
    return around(curve, len(window) // 2) @ (window / window.sum())


def wobble(frames, seconds, random):
    """Noise of unit spread that changes over about so many seconds."""
    knots = np.arange(0, frames + seconds / STEP, seconds / STEP)
    return smoothed(np.interp(np.arange(frames), knots, random.normal(0, 1.4, len(knots))), seconds)


def vowels(f0_hz, envelope):
    """The first and last frame of each stretch that is voiced, and within 4 dB of the loudest nearby."""
    level = smoothed(band_db(envelope, 250, 3500), 0.03)
    strong = (f0_hz > 0) & (level > around(level, 16).max(1) - 4) & (level > level.max() - 20)
    spans = np.flatnonzero(np.diff(np.pad(strong, 1))).reshape(-1, 2)
    return [(start, stop - 1) for start, stop in spans if stop - start >= SHORTEST_VOWEL]


def nasal(f0_hz, envelope):
    """The loud, voiced frame that has least between 700 and 3,000 Hz, which is the middle of an m or an n."""
    low, high = (smoothed(band_db(envelope, *band), 0.03) for band in ((0, 500), (700, 3000)))
    low = np.where(around(f0_hz, SHORTEST_VOWEL // 2).min(1) > 0, low, -np.inf)
    return np.argmax(np.where(low > low.max() - 10, low - high, -np.inf))


def timing(spans, frames, random):
    """For each sung frame, its place in the speech and the number of its note. A note changes in the consonants."""
    beat, slowness = random.uniform(0.16, 0.4) / STEP, random.uniform(1, 1.3)
    spoken, sung_at, changes = [0], [0], []
    for start, stop in spans:
        held = max((stop - start) * slowness, beat * random.choice([1, 1, 1, 1, 2, 2, 3, 6]))
        begin, edge = sung_at[-1] + (start - spoken[-1]) * slowness, 0.3 * (stop - start)
        changes += [max(sung_at[-1], begin - 0.04 / STEP)]
        changes += [begin + held * part for part in (0.35, 0.65) if held > 2.5 * beat and random.random() < 0.3]
        spoken += [start, start + edge, stop - edge, stop]
        sung_at += [begin, begin + edge, begin + held - edge, begin + held]
    end = sung_at[-1] + frames - spoken[-1]
    steps = np.arange(int(end))
    return np.interp(steps, [*sung_at, end], [*spoken, frames - 1]), np.searchsorted(changes[1:], steps)


def melody(notes, random):
    """Semitones from the key note: a walk on a scale, with glides, and vibrato that grows in long notes."""
    degrees = [random.integers(len(SCALE))]
    for _ in range(notes[-1]):
        degrees.append(np.clip(degrees[-1] + random.choice([-4, -2, -1, -1, 0, 1, 1, 2, 4]), 0, len(SCALE) - 1))
    age = (np.arange(len(notes)) - np.searchsorted(notes, notes)) * STEP
    depth = random.choice([0.05, 0.3, 0.5, 0.9]) * smoothed(np.clip(age / 0.4 - 0.4, 0, 1), 0.1)
    cycles = np.cumsum(random.uniform(4.8, 6.4) + 0.3 * wobble(len(notes), 0.4, random)) * STEP
    drift = 0.12 * wobble(len(notes), 0.3, random) + 0.03 * wobble(len(notes), 0.02, random)
    glides = smoothed(SCALE[np.array(degrees)][notes].astype(float), random.uniform(0.07, 0.18))
    return glides + depth * np.sin(2 * np.pi * cycles) + drift


def synthesised(f0_hz, envelope, aperiodicity):
    parts = (np.ascontiguousarray(each, float) for each in (f0_hz, np.exp(envelope), aperiodicity))
    return pyworld.synthesize(*parts, RATE, 1000 * STEP).astype(np.float32)


def sung(samples, random):
    f0_hz, envelope, aperiodicity = analysed(samples)
    kind, spans = random.random(), vowels(f0_hz, envelope)
    if kind < WHISPER_CHANCE or not spans:
        thinned = np.interp(BIN_HZ, [0, 300, 900], [-7, -5, -1.5])  # a whisper has little under its first formant
        return synthesised(0 * f0_hz, envelope + thinned * smoothed(1.0 * (f0_hz > 0), 0.03)[:, None], aperiodicity)
    places, notes = timing(spans, len(f0_hz), random)
    frames, fade = len(places), 0.0
    if kind < WHISPER_CHANCE + HUM_CHANCE:
        frames = min(frames, round(5 / STEP))
        places, notes = nasal(f0_hz, envelope) + np.linspace(-1, 1, frames), notes[:frames]
        fade = 50 * np.minimum(0, np.minimum(np.arange(frames), np.arange(frames)[::-1]) / 30 - 1)
    voiced = interpolate_rows(1.0 * (f0_hz > 0)[:, None], places)[:, 0] > 0.5
    key_hz = np.median(f0_hz[f0_hz > 0]) * 2 ** (random.uniform(*REGISTERS) / 12)
    semitones = melody(notes, random)
    sung_hz = np.clip(key_hz * 2 ** (semitones / 12), LOWEST_HZ, HIGHEST_HZ)

    # High notes tend to be pressed and loud, and breathy ones soft.
    softness = random.normal(0, 0.5) + 0.3 * wobble(frames, 0.6, random)
    effort = smoothed(random.normal(0, 0.35, notes[-1] + 1)[notes], 0.2) + (semitones - 4) / 18 - 0.5 * softness
    swell = 3 * effort + 1.2 * wobble(frames, 0.35, random) + fade
    colour_db = smoothed(1.0 * voiced, 0.04)[:, None] * (effort[:, None] * EFFORT_DB + swell[:, None])
    # Speech glides, so it measures as breathier than a held note is. A power over 1 clears that away.
    clarity = 1.5 * np.exp(random.normal(0, 0.2) - 0.6 * softness)
    aperiodicity = np.maximum(interpolate_rows(aperiodicity, places) ** clarity[:, None], 1e-3)
    return synthesised(sung_hz * voiced, interpolate_rows(envelope, places) + colour_db * np.log(10) / 10, aperiodicity)
