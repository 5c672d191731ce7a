"""Makes one recording's take: a solo or a cover, of all of it or of a section."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Callable, Iterable, Iterator

import numpy as np

from svc.audio.marks import job_checksum
from svc.audio.reading import AudioFile, Section
from svc.audio.takes import BAND, VOCAL
from svc.audio.writing import check_output_format, rate_for
from svc.dsp import keys
from svc.dsp.pitch import band_shift
from svc.dsp.resample import resampled
from svc.errors import AudioError, option
from svc.inference.arrangement import Arrangement
from svc.inference.output_paths import Planned
from svc.inference.recording import Analyser
from svc.inference.renderer import Renderer
from svc.inference.shifts import Transpose, interval, no_range_advice
from svc.inference.tuning import Tuning
from svc.songs.cover import Balance, band_in_key, in_room
from svc.songs.detection import Songs
from svc.songs.mix import Tracks, mixed, spliced
from svc.songs.stems import Mono, Stems

_SESSION_RATE = 44100  # from here up, a recording is taken to be part of a project that has its rate
_NOTABLE_TUNING = 0.08  # semitones
_MOST_LISTED = 12


@dataclass(frozen=True)
class Job:
    """What all of a call's files share."""

    analyser: Analyser
    renderer: Renderer
    songs: Songs
    chunk_seconds: float
    section: Section | None
    rate: int | None  # None leaves it to the recording
    bits: int | None
    writes_stems: bool
    say: Callable[[str], None]
    checksum: str  # of the voice and the options

    def write(self, pair: Planned, file: AudioFile, transpose: Transpose | None, common: float | None) -> float:
        """Write a take, and return the semitones that it moved by. A lone singer takes the `common` ones, if any."""
        if self.section and self.section.start >= (seconds := file.samples_at(file.own_rate) / file.own_rate):
            raise AudioError(f"{file.path} ends at {_clock(seconds)}. Give an earlier {option('start')}.")
        if song := self.songs.stems_of(file, self.section):
            return self._cover(pair, file, song, transpose)
        return self._solo(pair, file, transpose or 0, common)

    def common_octave(self, files: Iterable[AudioFile]) -> float:
        """Find the semitones, in whole octaves, that bring these recordings together into the speaker's range."""
        analyser, renderer, sung_hz = self.analyser, self.renderer, [np.zeros(0, np.float32)]
        interval("octave", sung_hz[0], renderer.speaker)  # refuses a speaker with no range before the work
        for file in map(self._part, files):
            with suppress(AudioError):  # converting it will say so
                if renderer.tuning.predict_pitch:
                    sung_hz.append(renderer.arrange(analyser.features(file, self.chunk_seconds), 0).lead.audible_hz())
                else:
                    sung_hz.append(analyser.curves(file).audible_hz())
        return interval("octave", np.concatenate(sung_hz), renderer.speaker)

    def _solo(self, pair: Planned, file: AudioFile, transpose: Transpose, common: float | None) -> float:
        has_stems = self.writes_stems and bool(self.renderer.tuning.added_lines)
        if self.writes_stems and not has_stems:
            self.say(f"{pair.source} has no band, so it has no stems.")
        natural = file.own_rate if self.section or file.own_rate >= _SESSION_RATE else file.sample_rate
        rate, part = self.rate or rate_for(pair.destination.path, natural), self._part(file)
        arrangement = self._arranged(pair, part, transpose, common=common)
        self._report(pair, arrangement)
        tracks: Tracks = sung_tracks(self.renderer, arrangement, rate, pair.source.name)
        channels = len(arrangement.sides(VOCAL))
        if self.section:
            balance = Balance(lambda: part.stereo(rate), Mono(part.stereo, file.own_rate, rate), rate)
            tracks = {name: balance(blocks, arrangement.sides(name)) for name, blocks in tracks.items()}
            tracks = spliced(tracks, {VOCAL: file.stereo(rate)}, self.section, file.samples_at(rate), rate)
            channels = max(channels, next(file.stereo()).shape[1])
        job = job_checksum(self.checksum, pair.source, arrangement.shifts, rate)
        whole, stems = mixed(tracks, file.samples_at(rate), channels, has_stems)
        pair.destination.write(whole, rate, job, self.say, self.bits, stems)
        return arrangement.semitones

    def _cover(self, pair: Planned, file: AudioFile, song: Stems, transpose: Transpose | None) -> float:
        path, backing, tuning = pair.destination.path, self.songs.backing, self.renderer.tuning
        rate = self.rate or rate_for(path, song.rate)
        originals = {VOCAL: file, BAND: backing} if backing else {BAND: file}
        samples = max(each.samples_at(rate) for each in originals.values())
        check_output_format(path, rate, 2 * samples / rate, self.bits, videos=True)
        advice = ""
        if transpose is None:
            transpose = "octave" if self.renderer.speaker.median_hz else 0
            if not transpose and self.renderer.config.takes_pitch and not tuning.predict_pitch:
                advice = f" {no_range_advice()}"
        vocal, chroma = Mono(song.vocal, song.rate, self.renderer.audio.sample_rate), np.zeros(keys.BINS)
        if tuning.autotune or tuning.harmony:
            chroma = keys.chroma_of_audio(Mono(song.band, song.rate, keys.CHROMA_RATE))
        arrangement = self._arranged(pair, vocal, transpose, band=chroma)
        semitones = arrangement.semitones
        moves = f"the vocal moves by {semitones:+.3g} semitones" if semitones else "the vocal keeps its pitch"
        moves = moves if len(arrangement.shifts) == 1 else "each singer moves into the voice's range"
        moves += f", and the band by {shift:+.3g}" if (shift := band_shift(semitones)) else ""
        self.say(f"Making a cover of {pair.source}: {moves}.{advice}")
        self._report(pair, arrangement)

        balance = Balance(song.vocal, vocal, song.rate)
        sung = sung_tracks(self.renderer, arrangement, song.rate, pair.source.name)
        tracks = {name: balance(in_room(song, blocks), arrangement.sides(name)) for name, blocks in sung.items()}
        tracks[BAND] = band_in_key(song.band(), song.samples, song.rate, semitones)
        result: Tracks = {name: resampled(blocks, song.rate, rate) for name, blocks in tracks.items()}
        if self.section:
            result = spliced(
                result, {name: x.stereo(rate) for name, x in originals.items()}, self.section, samples, rate
            )
        job = job_checksum(self.checksum, pair.source, arrangement.shifts, rate, self.songs.origin)
        whole, stems = mixed(result, samples, 2, self.writes_stems)
        pair.destination.write(whole, rate, job, self.say, self.bits, stems)
        return semitones

    def _part(self, file: AudioFile) -> AudioFile:
        return file.around(self.section) if self.section else file

    def _arranged(
        self,
        pair: Planned,
        vocal: Iterable[np.ndarray],
        transpose: Transpose,
        common: float | None = None,
        band: np.ndarray | None = None,
    ) -> Arrangement:
        features = self.analyser.features(vocal, self.chunk_seconds, pair.source.name)._replace(band=band)
        if isinstance(transpose, str):
            features = self.analyser.with_singers(features, vocal)
        is_alone = features.singers is None or not features.singers.any()
        return self.renderer.arrange(features, common if common is not None and is_alone else transpose)

    def _report(self, pair: Planned, arrangement: Arrangement) -> None:
        """Say what svc decided for itself, so that a wrong guess can be overruled."""
        if len(shifts := arrangement.shifts) > 1:
            first, start = (self.section.around()[0], self.section.start) if self.section else (0, 0)
            listed = [
                f"{each.semitones:+.3g} from {_clock(max(start, first + each.seconds))}"
                for each in shifts[:_MOST_LISTED]
            ]
            more = f", and {len(shifts) - len(listed)} more changes" * (len(shifts) > len(listed))
            self.say(f"{pair.source} has several singers. Their semitones: {', '.join(listed)}{more}.")
        if len(arrangement.parts[VOCAL]) > 1:
            self.say(f"{pair.source} has two lines at once in places. Both are sung.")
        report(arrangement, self.renderer.tuning, self.say)


def sung_tracks(renderer: Renderer, arrangement: Arrangement, rate: int, name: str) -> dict[str, Iterator[np.ndarray]]:
    """Render each part at that rate, as `[samples, 1 or 2]`. The progress is shown under that `name`."""

    def spread(part: str, blocks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        sides = np.array(arrangement.sides(part), np.float32)
        return (block[:, None] * sides for block in resampled(blocks, renderer.audio.sample_rate, rate))

    return {part: spread(part, blocks) for part, blocks in renderer.render_parts(arrangement, name).items()}


def report(arrangement: Arrangement, tuning: Tuning, say: Callable[[str], None]) -> None:
    """Say which tuning and key svc found."""
    if tuning.autotune and abs(arrangement.tuning) > _NOTABLE_TUNING:
        say(f"Tuning to the band, which has A = {440 * 2 ** (arrangement.tuning / 12):.0f} Hz.")
    if arrangement.key and arrangement.key != tuning.autotune:
        say(f"The harmony is in {arrangement.key}. For another key, name it with {option('autotune')}.")


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
