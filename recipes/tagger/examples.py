"""Makes the tagger's examples: voices with and without a band, through effects, rooms and noise of known amounts."""

from typing import NamedTuple

import numpy as np
import soxr
from scipy import fft, ndimage, signal

from svc.audio import synthetic
from svc.audio.reading import AudioFile
from svc.models.tagger import HOP, PARTS, SAMPLE_RATE, STEP_FRAMES, WINDOW

LEAD_IN = 12800  # so that a window may begin in the reverb of what came before
LENGTH = WINDOW + LEAD_IN
SIZE = 96000
STEPS = WINDOW // HOP // STEP_FRAMES
KINDS = {"voice": 0.36, "mix": 0.28, "band": 0.05, "separated": 0.18, "residue": 0.1, "noise": 0.03}
TIME = np.arange(LENGTH, dtype=np.float32) / SAMPLE_RATE
OCTAVES = np.log2(np.fft.rfftfreq(SIZE, 1 / SAMPLE_RATE) / 30 + 1).astype(np.float32)
LEAST_NOISE_DB, LEAST_REVERB_DB = -35, -25
CLEAN = ("tsp", "kokoro", "vocalset")  # the corpora whose own noise and rooms are below those
SUNG = ("vocalset", "karoryfer")


class Labels(NamedTuple):
    """NaN is for what is not known."""

    voice: np.ndarray  # [steps]
    singing: np.ndarray  # [steps * PARTS]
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


def levels(samples, count):
    return samples[LEAD_IN:].reshape(count, -1).std(1)


def singing(voice, in_room):
    """Mark where a voice sounds. Its faintest sounds and its reverb may count either way."""
    dry, wet = (levels(each, STEPS * PARTS) for each in (voice, in_room))
    return np.where(dry > 0.05, 1, np.where(np.maximum(dry, wet) > 0.025, np.nan, 0))


class Examples:
    def __init__(self, speakers, music, seed):
        """`speakers` maps names to audio, and `music` lists pieces."""
        self.speakers, self.music, self.random = speakers, music, np.random.default_rng(seed)
        self.names = [name for name in speakers for _ in range(1 + 4 * name.startswith(SUNG) + 3 * ("sung" in name))]
        self.talkers = [name for name in speakers if "sung" not in name and not name.startswith(SUNG)]
        self.white = self.random.standard_normal(40 * SIZE, np.float32)
        self.tones = [self.tone() for _ in range(200)]
        self.singers = [self.singer() for _ in range(150)]
        self.played = [self.chords() for _ in range(300)]
        self.rooms = [self.room() for _ in range(400)]
        self.leads = [self.lead() for _ in range(600)]
        self.noises = [self.noise() for _ in range(1000)]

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

    def singer(self):
        singer = synthetic.Singer(2 ** self.between(5.4, 9), self.between(0.85, 1.2))
        return unit(soxr.resample(synthetic.sing(singer, 4.5, self.random.integers(1 << 30)), 22050, SAMPLE_RATE))

    def tone(self):
        """One made-up line, which counts as a voice: people try the program with such things."""
        notes = self.random.integers(-5, 6, 40)[(TIME / self.pick([0.12, 0.3, 0.6, 9, 9])).astype(int)]
        bends = (
            self.pick([0, 0.2, 0.6]) * np.sin(2 * np.pi * self.between(4, 7) * TIME) + self.pick([0, 0, 2, -3]) * TIME
        )
        f0_hz = 2 ** (self.between(5.3, 10.7) + (notes + bends) / 12)
        return unit(self.harmonics(np.minimum(f0_hz, 2500), self.pick([1, 5, 12, 40, 90]), self.between(0.5, 2)))

    def lead(self):
        """A melody on a synthesiser, a wind or a string, which separators take for singing."""
        beat = self.between(0.1, 0.5)
        starts = np.cumsum(np.r_[0, self.random.choice([1, 1, 2, 4], 45)]) * beat
        number = np.searchsorted(starts, TIME, "right") - 1
        age = TIME - starts[number]
        glide = int(self.pick([0.001, 0.02, 0.08]) * SAMPLE_RATE)
        notes = ndimage.uniform_filter1d(self.random.integers(-6, 7, 46)[number].astype(float), glide)
        vibrato = self.pick([0, 0.1, 0.3, 0.5]) * np.sin(2 * np.pi * self.between(4.5, 7) * TIME)
        f0_hz = 2 ** (self.between(7.3, 9.8) + (notes + vibrato * (age / 0.2).clip(0, 1)) / 12)
        sound = self.harmonics(f0_hz, self.pick([5, 12, 30]), slope := self.between(0.7, 1.8))
        if self.chance(0.3):  # a second oscillator, detuned
            sound = sound + self.harmonics(f0_hz * self.between(1.002, 1.01), 12, slope)
        if self.chance(0.25):  # hollow, as a square wave is
            sound = np.tanh(np.sin(2 * np.pi * np.cumsum(f0_hz) / SAMPLE_RATE) * self.between(2, 9))
        sound = sound * (age / self.pick([0.002, 0.02, 0.08])).clip(0, 1) * np.exp(-age / self.pick([0.2, 1, 9, 9]))
        sound = sound * (self.random.random(46) > self.pick([0, 0.2]))[number]
        room = 1 + self.pick(self.rooms)[0] * gain(self.between(-40, 0))
        return unit(fft.irfft(fft.rfft(sound, SIZE) * room * self.coloured(self.pick([0, 4])))[:LENGTH])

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
            return unit(sum(self.excerpt(self.speakers[self.pick(self.talkers)]) for _ in range(10)))
        colour = self.coloured(self.pick([0, 4]), self.pick([0, 0, -3, -3, -6, -9]))
        noise = unit(fft.irfft(fft.rfft(self.excerpt(self.white, 1, SIZE)) * colour)[:LENGTH])
        if self.chance(0.25):
            noise *= gain(np.interp(TIME, np.linspace(0, 4, 12), self.random.normal(0, 5, 12)))
        if self.chance(0.2):  # a fan's blades
            noise *= 1 + self.between(0.1, 0.6) * np.sin(2 * np.pi * self.between(2, 30) * TIME)
        for _ in range(self.pick([0, 0, 1, 1, 2])):  # the mains, or a motor
            hz = self.pick([50, 60, 100, 120]) if self.chance(0.4) else 2 ** self.between(4.5, 9)
            hum = self.harmonics(np.full(LENGTH, hz), self.pick([1, 4, 12]), self.between(0.5, 2))
            noise += unit(hum) * gain(self.between(-15, self.pick([5, 25])))
        return unit(noise)

    def whispered(self, voice):
        spectrum = signal.stft(voice, nperseg=64)[2]
        hiss = signal.stft(self.excerpt(self.white), nperseg=64)[2]
        envelope = signal.lfilter([0.1], [1, -0.9], np.abs(spectrum))
        return unit(signal.istft(envelope * hiss)[1][:LENGTH]) * voice.std()

    def voice(self, rest_chance):
        """Returns a dry voice, the same with a studio's effects, and whether it is clean, and a person's."""
        name = self.pick(self.names)
        speed = 2 ** self.between(-0.6, 0.6) if self.chance(0.6) else 1.0
        made = self.pick([self.tones, self.singers]) if self.chance(0.08) else None
        voice = self.excerpt(self.pick(made)) if made else self.excerpt(self.speakers[name], speed)
        if self.chance(0.03):
            voice = self.whispered(voice)
        if self.chance(rest_chance):
            start = self.between(-1, 3.5)
            voice *= np.clip(np.abs(TIME - start - (half := self.between(0.2, 1.6))) - half, 0, 0.03) / 0.03
        treated = voice
        for _ in range(self.pick([0] * 11 + [1, 1, 2])):  # harmonies, or doubles
            ratio = 2 ** (self.pick([-12, -9, -5, -4, 3, 4, 7, 12, 0.1, -0.1]) / 12)
            second = np.resize(soxr.resample(voice, SAMPLE_RATE * ratio, SAMPLE_RATE, "LQ"), LENGTH)
            treated = treated + second * gain(self.between(-15, 0))
        if self.chance(0.08):  # an echo
            treated = treated + np.roll(treated, int(self.between(0.01, 0.4) * SAMPLE_RATE)) * gain(
                self.between(-16, -5)
            )
        if self.chance(0.12):
            treated = np.clip(treated, -(limit := self.between(0.7, 3)), limit)
        return voice, treated, bool(made) or name.startswith(CLEAN), made is not self.tones

    def band(self):
        if self.chance(0.12):
            return self.pick(self.played)
        band = unit(self.excerpt(self.pick(self.music), 2 ** self.between(-0.4, 0.4)))
        return unit(band + self.pick(self.leads) * gain(self.between(-12, 0))) if self.chance(0.1) else band

    def masked(self, sound, floor):
        """Keep patches of a sound, as a separator's mask does. At times it favours the strongest partials."""
        spectrum = signal.stft(sound, nperseg=1024)[2]
        patches = self.random.normal(0, 1, (33, 14)) + self.random.normal(0, self.pick([0, 1]), 14)
        patches = patches.repeat(16, 0).repeat(10, 1)[: len(spectrum), : spectrum.shape[1]]
        mask = signal.lfilter([0.4], [1, -0.6], (patches > self.between(-1, 1.3)) + floor)
        mask[: self.random.integers(5, 25) if floor < 0.1 else 4] *= 0.03
        if floor < 0.1 and self.chance(0.3):
            size = np.abs(spectrum)
            mask *= (size / (ndimage.uniform_filter1d(size, 25, 0) + 1e-6)).clip(0, 4)
        return unit(signal.istft(spectrum * mask.astype(np.float32))[1][:LENGTH]) * sound.std()

    def residue(self):
        """What a separator leaves of a band: patches of its middle, or most of a lead instrument."""
        if self.chance(0.3):
            lead = self.pick(self.leads) + self.band() * gain(self.between(-35, -10))
            return self.masked(lead, self.pick([0.02, 1, 9]))
        return self.masked(self.band(), 0.02)

    def __call__(self):
        """Returns a window of samples, and its labels."""
        kind = self.random.choice(list(KINDS), p=list(KINDS.values()))
        labels = Labels(np.zeros(STEPS), np.zeros(STEPS * PARTS), float(kind in ("mix", "band")), *[np.nan] * 3)
        sound = np.zeros(LENGTH, np.float32)
        noise_db = self.between(-40, -3) if self.chance(0.55 if kind == "voice" else 0.25) else -70
        if kind in ("voice", "mix", "separated"):
            dry, treated, is_clean, is_person = self.voice(0.7 if kind == "separated" else 0.3)
            room, decay = self.pick(self.rooms)
            reverb_db = self.between(-25, 6) if self.chance(0.6) else -70
            response = (1 + gain(reverb_db) * room) / np.hypot(1, gain(reverb_db))
            colour = self.coloured(3, self.between(-1, 2))
            sound = fft.irfft(fft.rfft(treated, SIZE) * response * colour)[:LENGTH]
            sound = unit(sound) * dry.std()
            labels = labels._replace(voice=levels(dry, STEPS) > 0.08, singing=singing(treated, sound) * is_person)
            if kind != "mix" and labels.voice.mean() > 0.3:
                labels = labels._replace(
                    noise_db=max(noise_db, LEAST_NOISE_DB) if is_clean or noise_db > -22 else np.nan,
                    reverb_db=max(reverb_db, LEAST_REVERB_DB) if is_clean or reverb_db > -8 else np.nan,
                    log_decay=np.log(decay) if reverb_db > -15 else np.nan,
                )
        if labels.band:
            band_db = self.between(-18, self.pick([-6, 9]))
            sound = sound + self.band() * gain(band_db)
            noise_db = min(noise_db, band_db - 15)
        if kind in ("separated", "residue"):
            sound = self.masked(sound, self.pick([0.5, 2, 9])) if sound.any() else sound
            sound = sound + self.residue() * gain(self.between(-30, -5))
            labels = labels._replace(
                voice=np.full(STEPS, np.nan), band=np.nan, noise_db=np.nan
            )  # a lead is like a tone
            noise_db = -70
        sound = sound + self.pick(self.noises) * gain(noise_db)
        if self.chance(0.1):  # a telephone, or a small microphone
            edges = self.between(60, 300), self.between(3300, 7500)
            sound = signal.sosfilt(signal.butter(6, edges, "band", fs=SAMPLE_RATE, output="sos"), sound)
        return sound[LEAD_IN:].astype(np.float32), labels
