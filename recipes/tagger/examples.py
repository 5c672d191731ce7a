"""Makes the tagger's examples: voices with and without a band, through effects, rooms and noise of known amounts."""

from typing import NamedTuple

import numpy as np
import soxr
from scipy import fft, signal

from svc.audio import synthetic
from svc.audio.reading import AudioFile
from svc.models.tagger import HOP, SAMPLE_RATE, STEP_FRAMES, WINDOW

LEAD_IN = 12800  # so that a window may begin in the reverb of what came before
LENGTH = WINDOW + LEAD_IN
SIZE = 96000
TIME = np.arange(LENGTH, dtype=np.float32) / SAMPLE_RATE
OCTAVES = np.log2(np.fft.rfftfreq(SIZE, 1 / SAMPLE_RATE) / 30 + 1).astype(np.float32)
LEAST_NOISE_DB, LEAST_REVERB_DB = -35, -25
CLEAN = ("tsp", "kokoro", "vocalset")  # the corpora whose own noise and rooms are below those
SUNG = ("vocalset", "karoryfer")


class Labels(NamedTuple):
    """NaN is for what is not known."""

    voice: np.ndarray  # [steps]
    band: float
    noise_db: float
    reverb_db: float
    log_decay: float


def read(paths):
    samples = np.concatenate([block for path in paths for block in AudioFile(path, SAMPLE_RATE)])
    return unit(samples).astype(np.float16)


def unit(samples):
    return (samples / (samples.std() + 1e-9)).astype(np.float32)


def gain(decibels):
    return np.float32(10 ** (decibels / 20))


class Examples:
    def __init__(self, speakers, music, seed):
        """`speakers` maps names to audio, and `music` lists pieces."""
        self.speakers, self.music, self.random = speakers, music, np.random.default_rng(seed)
        self.names = [name for name in speakers for _ in range(1 + 4 * name.startswith(SUNG) + 3 * ("sung" in name))]
        self.white = self.random.standard_normal(40 * SIZE, np.float32)
        self.tones = [self.tone() for _ in range(300)]
        self.played = [self.chords() for _ in range(300)]
        self.rooms = [self.room() for _ in range(400)]
        self.noises = [self.noise() for _ in range(400)]

    def chance(self, share):
        return self.random.random() < share

    def between(self, low, high):
        return self.random.uniform(low, high)

    def pick(self, items):
        return items[self.random.integers(len(items))]

    def excerpt(self, samples, speed=1.0, length=LENGTH):
        wanted = int(length * speed) + 8
        start = self.random.integers(max(1, len(samples) - wanted))
        piece = np.resize(samples[start : start + wanted].astype(np.float32), wanted)
        return soxr.resample(piece, SAMPLE_RATE * speed, SAMPLE_RATE, "QQ" if speed == 1 else "LQ")[:length]

    def harmonics(self, f0_hz, count, slope):
        angle = (2 * np.pi * (np.cumsum(f0_hz) / SAMPLE_RATE % 1)).astype(np.float32)
        numbers = range(1, max(1, min(count, int(7800 / f0_hz.max()))) + 1)
        return sum(np.sin(n * angle) * np.float32(self.between(0.5, 1) / n**slope) for n in numbers)

    def tone(self):
        """One made-up line, which counts as a voice: people try the program with such things."""
        if self.chance(0.3):
            singer = synthetic.Singer(2 ** self.between(5.4, 9), self.between(0.85, 1.2))
            return unit(soxr.resample(synthetic.sing(singer, 4.5, self.random.integers(1 << 30)), 22050, SAMPLE_RATE))
        notes = self.random.integers(-5, 6, 40)[(TIME / self.pick([0.12, 0.3, 0.6, 9, 9])).astype(int)]
        bends = (
            self.pick([0, 0.2, 0.6]) * np.sin(2 * np.pi * self.between(4, 7) * TIME) + self.pick([0, 0, 2, -3]) * TIME
        )
        f0_hz = 2 ** (self.between(5.3, 10.7) + (notes + bends) / 12)
        return unit(self.harmonics(np.minimum(f0_hz, 2500), self.pick([1, 5, 12, 40, 90]), self.between(0.5, 2)))

    def chords(self):
        """A piano, a guitar or a pad, which the recorded music seldom has alone."""
        played = np.zeros(LENGTH, np.float32)
        root, slope, decay = self.between(6, 7.6), self.between(0.7, 2), self.pick([0.15, 0.4, 1, 20])
        beat, spread = int(self.between(0.25, 2) * SAMPLE_RATE), self.pick([0, 200, 3000])
        for start in range(0, LENGTH, beat):
            shift = self.pick([0, 0, 5, 7, -3])
            for order, note in enumerate([0, 7, 12, self.pick([15, 16]), 19][self.random.integers(3) :]):
                span = played[start + order * spread :][: beat if decay > 1 else 2 * beat]
                if len(span):
                    f0_hz = np.full(len(span), 2 ** (root + (note + shift) / 12))
                    span += self.harmonics(f0_hz, 10, slope) * np.exp(-TIME[: len(span)] / decay)
        return unit(played)

    def room(self):
        """The spectrum of a reverb with unit energy, and its decay in seconds."""
        decay, time = np.exp(self.between(np.log(0.2), np.log(3.5))), TIME[:32000]
        low = signal.lfilter([0.4], [1, -0.6], white := self.excerpt(self.white, 1, len(time)))
        tail = low * 1e-3 ** (time / decay) + (white - low) * 1e-3 ** (time / decay / self.between(0.4, 1))
        tail[self.random.integers(800, size=6)] += self.random.normal(0, self.between(0, 12), 6)
        tail = np.pad(tail, (int(self.between(0.002, 0.05) * SAMPLE_RATE), 0))
        return fft.rfft((tail / np.linalg.norm(tail)).astype(np.float32), SIZE), decay

    def coloured(self, decibels, tilt=0.0):
        steps = self.random.normal(0, decibels, 9) + tilt * np.arange(9)
        return (10 ** (np.interp(OCTAVES, np.arange(9), steps) / 20)).astype(np.float32)

    def noise(self):
        if self.chance(0.1):  # a crowd
            return unit(sum(self.excerpt(self.speakers[self.pick(self.names[-200:])]) for _ in range(10)))
        colour = self.coloured(self.pick([0, 4]), self.pick([0, 0, -3, -3, -6, -9]))
        noise = unit(fft.irfft(fft.rfft(self.excerpt(self.white, 1, SIZE)) * colour)[:LENGTH])
        if self.chance(0.25):
            noise *= gain(np.interp(TIME, np.linspace(0, 4, 12), self.random.normal(0, 5, 12)))
        if self.chance(0.25):
            mains = np.full(LENGTH, self.pick([50, 60, 100, 120]))
            noise += unit(self.harmonics(mains, self.pick([1, 4, 12]), self.between(0.5, 2))) * gain(
                self.between(-5, 25)
            )
        return unit(noise)

    def whispered(self, voice):
        spectrum = signal.stft(voice, nperseg=64)[2]
        hiss = signal.stft(self.excerpt(self.white), nperseg=64)[2]
        envelope = signal.lfilter([0.1], [1, -0.9], np.abs(spectrum))
        return unit(signal.istft(envelope * hiss)[1][:LENGTH]) * voice.std()

    def voice(self):
        """Returns a dry voice, the same with a studio's effects, and whether its corpus is clean."""
        name = self.pick(self.names)
        speed = 2 ** self.between(-0.6, 0.6) if self.chance(0.6) else 1.0
        is_made = self.chance(0.08)
        voice = self.excerpt(self.pick(self.tones)) if is_made else self.excerpt(self.speakers[name], speed)
        if self.chance(0.03):
            voice = self.whispered(voice)
        if self.chance(0.35):  # a rest
            start = self.between(-1, 3.5)
            voice *= np.clip(np.abs(TIME - start - (half := self.between(0.2, 1.6))) - half, 0, 0.03) / 0.03
        treated = voice
        if self.chance(0.15):  # a harmony, or a double
            ratio = 2 ** (self.pick([-12, -5, 3, 4, 7, 12, 0.1, -0.1]) / 12)
            second = np.resize(soxr.resample(voice, SAMPLE_RATE * ratio, SAMPLE_RATE, "LQ"), LENGTH)
            treated = treated + second * gain(self.between(-18, -7))
        if self.chance(0.08):  # an echo
            treated = treated + np.roll(treated, int(self.between(0.01, 0.4) * SAMPLE_RATE)) * gain(
                self.between(-16, -5)
            )
        if self.chance(0.12):
            treated = np.clip(treated, -(limit := self.between(0.7, 3)), limit)
        return voice, treated, is_made or name.startswith(CLEAN)

    def band(self):
        if self.chance(0.12):
            return self.pick(self.played)
        return unit(self.excerpt(self.pick(self.music), 2 ** self.between(-0.4, 0.4)))

    def residue(self):
        """What a separator leaves of a band: patches of its middle."""
        spectrum = signal.stft(self.band(), nperseg=1024)[2]
        patches = self.random.normal(0, 1, (33, 14)).repeat(16, 0).repeat(10, 1)[: len(spectrum), : spectrum.shape[1]]
        mask = signal.lfilter([0.4], [1, -0.6], (patches > self.between(0, 1.3)) + 0.02)
        mask[: self.random.integers(5, 25)] *= 0.03
        return unit(signal.istft(spectrum * mask)[1][:LENGTH])

    def __call__(self):
        """Returns a window of samples, and its labels."""
        kind = self.random.choice(
            ["voice", "mix", "band", "separated", "residue", "noise"], p=[0.45, 0.3, 0.1, 0.07, 0.05, 0.03]
        )
        labels = Labels(np.zeros(WINDOW // HOP // STEP_FRAMES), float(kind in ("mix", "band")), np.nan, np.nan, np.nan)
        sound = np.zeros(LENGTH, np.float32)
        noise_db = self.between(-40, -3) if self.chance(0.45) else -70
        if kind in ("voice", "mix", "separated"):
            dry, treated, is_clean = self.voice()
            room, decay = self.pick(self.rooms)
            reverb_db = self.between(-25, 6) if self.chance(0.6) else -70
            response = (1 + gain(reverb_db) * room) / np.hypot(1, gain(reverb_db))
            colour = self.coloured(3, self.between(-1, 2))
            sound = fft.irfft(fft.rfft(treated, SIZE) * response * colour)[:LENGTH]
            sound = unit(sound) * dry.std()
            labels = labels._replace(voice=dry[LEAD_IN:].reshape(len(labels.voice), -1).std(1) > 0.08)
            if kind != "mix" and labels.voice.mean() > 0.3:
                labels = labels._replace(
                    noise_db=max(noise_db, LEAST_NOISE_DB) if is_clean or noise_db > -22 else np.nan,
                    reverb_db=max(reverb_db, LEAST_REVERB_DB) if is_clean or reverb_db > -8 else np.nan,
                    log_decay=np.log(decay) if reverb_db > -15 else np.nan,
                )
        if labels.band:
            band_db = self.between(-14, 9)
            sound = sound + self.band() * gain(band_db)
            noise_db = min(noise_db, band_db - 20)
        if kind in ("separated", "residue"):
            sound = sound + self.residue() * gain(self.between(-25, -10))
            labels = labels._replace(band=np.nan, noise_db=np.nan)
        sound = sound + self.pick(self.noises) * gain(noise_db)
        if self.chance(0.1):  # a telephone, or a small microphone
            edges = self.between(60, 300), self.between(3300, 7500)
            sound = signal.sosfilt(signal.butter(6, edges, "band", fs=SAMPLE_RATE, output="sos"), sound)
        return sound[LEAD_IN:].astype(np.float32), labels
