"""Scores live conversion beside the conversion of files."""

import itertools

import numpy as np
import soundfile

from support import recordings
from support.converting import spoken_sources


def _streamed(stream, samples):
    stream.compile()  # as `svc vc` does
    return np.concatenate([stream.push(samples), stream.finish()])


def _speech(studio, voice):
    (sources, transcripts), rate = spoken_sources(studio), voice.sample_rate
    folders = {way: studio.place(f"live, {way.lower()}") for way in ("As files", "Streamed")}
    for _, paths in itertools.groupby(recordings.clips(sources), lambda path: path.stem[:4]):
        clips = {path.stem: recordings.read(path, rate) for path in paths}
        talk, place = np.concatenate(list(clips.values())), studio.place("live, one speaker")
        soundfile.write(place / "talk.wav", talk, rate)
        semitones = studio.converted(voice, place / "talk.wav", place / "result.wav", "auto")
        parts = np.split(_streamed(voice.stream(transpose=semitones), talk), np.cumsum(list(map(len, clips.values()))))
        for (name, clip), part in zip(clips.items(), parts):
            soundfile.write(folders["As files"] / f"{name}.wav", *voice.convert(clip, rate, transpose=semitones))
            soundfile.write(folders["Streamed"] / f"{name}.wav", part, rate)
    return [{"Converted": way, **studio.speech_cells(each, "kathleen", transcripts)} for way, each in folders.items()]


def _joins(voice, period):
    """Measure the change in level from the four periods before each join of blocks to the four after."""
    rate, harmonics, stream = voice.sample_rate, np.arange(1, 30)[:, None], voice.stream()
    hz = harmonics * rate / period
    vowel = sum(1 / (1 + ((hz - formant) / 120) ** 2) for formant in (750, 1200, 2600)) + 0.3 / harmonics
    note = (vowel * np.sin(2 * np.pi * harmonics * np.arange(6 * rate) / period)).sum(0).astype(np.float32)
    note *= 0.05 / note.std()
    block, span, row = round(stream.block_seconds * rate), 4 * period, {"Note": f"{rate / period:.0f} Hz"}
    for way, made in (("Streamed", _streamed(stream, note)), ("As a file", voice.convert(note, rate).samples)):
        places = range(rate // 2 // block * block, 5 * rate, block)
        steps = np.abs([20 * np.log10(made[at : at + span].std() / made[at - span : at].std()) for at in places])
        row[f"{way}: median, worst"] = f"{np.median(steps):.2f} dB, {steps.max():.2f} dB"
    return row


def live(studio):
    """Stream speech and held notes through the voice from a minute of kathleen."""
    voice = studio.voice("kathleen")
    yield "Each speaker's clips take one transposition, and go through one stream:", _speech(studio, voice)
    yield "The step in a held vowel's level where blocks join:", [_joins(voice, period) for period in (300, 210, 147)]
