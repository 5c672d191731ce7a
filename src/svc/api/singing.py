"""Sings a score into a file. `LoadedVoice.performance` tells how the score becomes features."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, Callable

from svc.api import arguments
from svc.api.arguments import PathLike, as_path
from svc.api.takes import report, sung_tracks
from svc.api.voices import LoadedVoice, loaded
from svc.audio.marks import job_checksum
from svc.audio.reading import AudioFile
from svc.audio.takes import BAND, VOCAL
from svc.audio.writing import check_output_format, rate_for
from svc.dsp import keys
from svc.dsp.level import levelling_gain, stream_rms
from svc.dsp.pitch import band_shift
from svc.errors import UserError, option, printable
from svc.inference.output_paths import plan_conversions
from svc.inference.shifts import Transpose, interval
from svc.inference.speakers import blend_of
from svc.inference.tuning import Tuning
from svc.songs.cover import band_in_key
from svc.songs.mix import mixed
from svc.text.symbols import named
from svc.utils import memory
from svc.utils.progress import Cancel, OnProgress, reporting
from svc.utils.text_files import read_text

_FAR_SEMITONES = 8


def sing(
    score: PathLike,
    output: PathLike | None = None,
    *,
    model: PathLike | LoadedVoice | None = None,
    speaker: str | int | None = None,
    text: str | None = None,
    text_file: PathLike | None = None,
    track: str | int | None = None,
    vibrato: float = 1.0,
    language: str | None = None,
    lexicon: PathLike | None = None,
    reader: PathLike | LoadedVoice | None = None,
    transpose: Transpose | None = None,
    seed: int = 0,
    tuning: Tuning | None = None,
    backing: PathLike | None = None,
    stems: bool = False,
    rate: int | None = None,
    bits: int | None = None,
    overwrite: bool = False,
    say: Callable[[str], None] = print,
    progress: OnProgress = None,
    cancel: Cancel = None,
    **loading: Any,
) -> Path:
    """Sing a score, as `svc infer song.mid` does, and return the file. `loading` is passed to `load_voice`."""
    source, place, band = as_path(score, "score"), as_path(output, "output"), as_path(backing, "backing")
    words, bits = as_path(text_file, "text_file"), arguments.bits(bits)
    rate = None if rate is None else arguments.sample_rate(rate, "rate")
    arguments.tuning(tuning)
    if source is None or not source.is_file():
        raise UserError(f"{source} is not a file. Give a MIDI file, a MusicXML file or an OpenUtau project.")
    if text is not None and words:
        raise UserError(f"Give one of {option('text')} and {option('text_file')}.")

    def tell(line: str) -> None:
        say(printable(line))

    with reporting(progress, cancel), memory.reported(f"singing {source}", "Close other programs."):
        added = (tuning or Tuning()).added_lines
        has_stems = stems and bool(band or added)
        ((_, target),) = plan_conversions(
            [source], place, overwrite, False, [VOCAL, BAND, *added] * has_stems, band, False
        )
        voice = loaded(model, loading)
        speaker = voice.choose_speaker(speaker, tell)
        over = AudioFile(band, voice.sample_rate) if band else None
        rate = rate or rate_for(target.path, over.own_rate if over else voice.sample_rate)
        check_output_format(target.path, rate, 0, bits)
        text = read_text(words, language or voice.info.config.text.spoken) if words else text
        renderer = voice.renderer(speaker, tuning, seed)
        features, lacking, voices = voice.performance(source, renderer, text, track, vibrato, language, lexicon, reader)
        for note in (note for each in voices for note in each.notes):
            tell(note)
        if lacking:
            tell(f"Warning: left out, since the reader lacks them: {named(lacking)}.")
        if stems and not has_stems:
            tell(f"{source} has no band, so it has no stems.")
        is_free = transpose is None and renderer.speaker.median_hz
        if is_free and abs(far := interval("auto", features.audible_hz(), renderer.speaker)) > _FAR_SEMITONES:
            place_in_range = f"{abs(far):.0f} semitones {'below' if far > 0 else 'above'} the voice's usual pitch"
            tell(f"The melody is {place_in_range}. Try {option('transpose', 'octave')}.")

        if over:
            gain = levelling_gain(stream_rms(over, renderer.audio.hop))  # the vocal is as loud as its band
            features = features.at_gain(gain)._replace(band=keys.chroma_of_audio(over.at(keys.CHROMA_RATE)))
        arrangement = renderer.arrange(features, arguments.transpose(transpose))
        if isinstance(transpose, str):
            tell(f"The melody moves by {arrangement.semitones:+.3g} semitones.")
        report(arrangement, renderer.tuning, tell)
        tracks = sung_tracks(renderer, arrangement, rate, source.name)
        samples = round(renderer.samples(features) * rate / voice.sample_rate)
        if over:
            length = over.samples_at(rate)
            tracks[BAND] = band_in_key(over.stereo(rate), length, rate, arrangement.semitones)
            if shift := band_shift(arrangement.semitones):
                tell(f"The band moves by {shift:+.3g} semitones.")
            samples = max(samples, length)
        whole, parts = mixed(tracks, samples, 2 if over else len(arrangement.sides(VOCAL)), has_stems)
        listed = as_path(lexicon, "lexicon")
        sources = source, band, text, track, vibrato, language, listed, [each.checksum for each in voices]
        controls = replace(renderer.tuning, clusters=None), voice.analyser(renderer).retrieval, seed, rate, bits or 24
        job = job_checksum(sources, blend_of(voice.info, speaker).shares, arrangement.semitones, controls)
        target.write(whole, rate, job, tell, bits, parts)
        return target.path
