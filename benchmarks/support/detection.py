"""Measures what svc decides about a recording: whether it has a band, and who sings when."""

import itertools

import numpy as np
import soundfile

from support import recordings
from support.covers import SPLEETER, require_spleeter
from svc.audio.reading import AudioFile
from svc.features.analysis import measure
from svc.features.singers import find_singers
from svc.features.tags import tag
from svc.songs.separator import Separator
from svc.songs.stems import Separated

RATE, HOP = 16000, 186


def _read(path):
    return recordings.read(path, RATE)


def _singers():
    return [
        recordings.joined(recordings.clips(folder)[:3], RATE)
        for folder in sorted(recordings.data("singing").glob("*/"))
    ]


def _under(voice, other, decibels):
    return (voice + other[: len(voice)] * (voice.std() / other[: len(voice)].std() * 10 ** (-decibels / 20))).astype(
        "f4"
    )


def _cut(samples, seconds, random):
    length = round(seconds * RATE)
    return np.resize(samples[random.integers(max(1, len(samples) - length)) :], length)


def mixes(decibels, seconds, random):
    bands = [_read(path) for path in [*sorted(recordings.data("songs").glob("*/instruments.ogg"))] * 4]
    for singer, band in itertools.product(_singers(), bands):
        yield _under(_cut(singer, seconds, random), _cut(band, seconds, random), decibels)


def solos():
    speech = (recordings.clips(recordings.data(f"speech/{name}"))[::4] for name in ("kathleen", "bdl"))
    paths = [
        *itertools.chain(*speech),
        *recordings.clips(recordings.data("sources")),
        *recordings.clips(recordings.data("singing")),
    ]
    return [*map(_read, paths), *map(_read, recordings.clips(recordings.data("hard/alone")))]


def with_noise(samples, random):
    """Add hiss or rumble, 10 to 25 dB down. Half of the time it hums too, as a motor or the mains does."""
    spectrum = np.fft.rfft(random.standard_normal(len(samples)))
    hz = np.fft.rfftfreq(len(samples), 1 / RATE)
    noise = np.fft.irfft(spectrum / (hz + 40) ** random.choice([0, 0.5, 1]), len(samples))
    angle = 2 * np.pi * random.uniform(45, 180) * np.arange(len(samples)) / RATE
    hum = sum(np.sin(number * angle) / number for number in range(1, 6)) * random.choice([0, 0.5])
    return _under(samples, noise / noise.std() + hum, random.uniform(10, 25))


def in_a_room(samples, random):
    time = np.arange(RATE) / RATE
    tail = random.standard_normal(RATE) * 1e-3 ** (time / random.uniform(0.3, 1.2)) * (time > 0.01)
    response, size = np.r_[1, tail / np.linalg.norm(tail) * 10 ** (random.uniform(-15, -3) / 20)], len(samples) + RATE
    return np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(response, size), size).astype("f4")


def _row(name, cases, folder):
    sure = doubtful = by_separator = count = 0
    for samples in cases:
        heard, count = tag([samples]), count + 1
        sure += heard.surely_has_band
        if heard.may_have_band and not heard.surely_has_band:
            soundfile.write(folder / "case.wav", samples, RATE, "FLOAT")
            doubtful += 1
            by_separator += Separated(AudioFile(folder / "case.wav", RATE), heard, Separator(SPLEETER)).has_band()
    shares = {"Sure of a band": sure, "Unsure": doubtful, "A song, with Spleeter": sure + by_separator}
    return {"Recordings": name, "Number": count, **{key: f"{each / count:.1%}" for key, each in shares.items()}}


def bands(studio):
    """Tell mixes from solo recordings."""
    require_spleeter()
    random, folder, alone = np.random.default_rng(0), studio.place("band or not"), solos()
    cases = {f"Band {db} dB down, {length} s": mixes(db, length, random) for db in (0, 6, 12) for length in (4, 15)}
    cases["Solo"] = alone
    cases["Solo, with noise"] = (with_noise(each, random) for each in alone)
    cases["Solo, in a room"] = (in_a_room(each, random) for each in alone)
    yield "What svc takes for a song:", [_row(name, each, folder) for name, each in cases.items()]


def _found(samples):
    curves = measure([samples], RATE, HOP)
    f0_hz = curves.f0_hz * (curves.rms > 0.05 * curves.rms.max())
    return find_singers(lambda: [samples], f0_hz, curves.rms, RATE / HOP), f0_hz


def people():
    """Give lists of each person's recordings, for singers and for speakers."""
    singers = [[_read(path) for path in recordings.clips(x)] for x in sorted(recordings.data("singing").glob("*/"))]
    sources = itertools.groupby(recordings.clips(recordings.data("sources")), lambda path: path.name[:4])
    speech = (recordings.clips(recordings.data(f"speech/{name}"))[:40] for name in ("kathleen", "bdl"))
    return singers, [[_read(path) for path in paths] for paths in (*(list(x) for _, x in sources), *speech)]


def singers(studio):
    """Tell apart two people who sing or speak in turn, and keep one person whole."""
    rows = []
    for name, group in zip(("Singers", "Speakers"), people()):
        alone = [
            np.concatenate(own[start:][:count])
            for own in group
            for count in (1, 4)
            for start in range(0, len(own), count)
        ]
        split = sum(_found(samples)[0].any() for samples in alone)
        right = []
        for pair in itertools.combinations([np.concatenate(own)[: 12 * RATE] for own in group], 2):
            turns = [np.pad(each / each.std() / 20, (0, RATE // 3)) for each in pair]
            numbers, f0_hz = _found(np.concatenate(turns))
            is_second, voiced = np.arange(len(f0_hz)) * HOP > len(turns[0]), f0_hz > 0
            if abs(np.log2(np.median(f0_hz[voiced & is_second]) / np.median(f0_hz[voiced & ~is_second]))) > 0.6:
                usual = [np.bincount(numbers[voiced & (is_second == each)]).argmax() for each in (False, True)]
                right.append(usual[0] != usual[1] and np.mean((numbers == np.take(usual, is_second))[voiced]) > 0.9)
        counts = {
            "One person, taken for two": f"{split} of {len(alone)}",
            "Two, told apart": f"{sum(right)} of {len(right)}",
        }
        rows.append({"People": name, **counts})
    yield "The two are at least a fifth apart, and 90% of their frames must go to the right one:", rows
