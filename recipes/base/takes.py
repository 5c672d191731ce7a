"""Joins short clips into takes, as a user's recordings come, and writes them as one speaker's folder."""

import numpy as np
import soundfile
import soxr

from svc.dsp.level import frame_rms, levelling_gain

RATE = 44100
HOP = 512
PAUSE_FRAMES = 14  # kept at each end of a clip
SHORTEST_SECONDS, LONGEST_SECONDS = 3, 11.5  # training would cut a longer one again


def tidied(samples, rate, speed=1.0):
    """Resample, trim and level a clip. Another `speed` makes another speaker: smaller or larger."""
    samples = soxr.resample(samples, rate * speed, RATE)
    samples = samples - samples.mean()
    rms = frame_rms(samples, HOP)
    sounding = np.flatnonzero(rms > 0.04 * rms.max())
    samples = samples[max(0, sounding[0] - PAUSE_FRAMES) * HOP : (sounding[-1] + PAUSE_FRAMES) * HOP]
    fade = np.minimum(1, np.minimum(np.arange(len(samples)), np.arange(len(samples))[::-1]) / HOP)
    return (samples * fade * levelling_gain(rms)).astype(np.float32)


def write_takes(clips, folder, seconds, random):
    """Write up to about `seconds` of `clips`, in takes of random lengths."""
    folder.mkdir(parents=True, exist_ok=True)
    take, number = [], 0
    wanted = random.uniform(SHORTEST_SECONDS, LONGEST_SECONDS)

    def write():
        samples = np.concatenate(take)
        soundfile.write(folder / f"{number:03d}.flac", samples * min(1, 0.9 / np.abs(samples).max()), RATE)

    for clip in clips:
        held = sum(map(len, take)) / RATE
        if held >= wanted or (held >= SHORTEST_SECONDS and held + len(clip) / RATE > LONGEST_SECONDS):
            write()
            take, number, wanted = [], number + 1, random.uniform(SHORTEST_SECONDS, LONGEST_SECONDS)
        take.append(clip)
        if (seconds := seconds - len(clip) / RATE) <= 0:
            break
    if take:
        write()
