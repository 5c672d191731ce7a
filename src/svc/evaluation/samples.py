"""Chooses and reads the recordings that a voice is scored on and against."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Iterable, NamedTuple, Sequence, TypeVar

import numpy as np

from svc.audio.decoding import digest_file
from svc.audio.reading import AudioFile
from svc.data.cache import Clip, Utterance, unpack_audio
from svc.data.corpus import RESULT_MARK, Corpus, audio_files, find_recordings
from svc.data.prepared import Prepared
from svc.data.speech_corpus import find_texts
from svc.dsp.level import SILENT_RMS
from svc.dsp.resample import resampled
from svc.errors import AudioError, UserError, option
from svc.features.tags import tag
from svc.models import tagger
from svc.songs.separator import Separator
from svc.songs.stems import Mono, Separated

LONGEST_SECONDS = 30  # the most that Whisper takes at once

_SHORTEST_SECONDS = 0.3
_REFERENCES = 30

Item = TypeVar("Item")


class Sample(NamedTuple):
    name: str
    audio: np.ndarray  # at the voice's rate
    text: str | None


class SpeakerSamples(NamedTuple):
    """A speaker's own recordings. No sample is in both lists."""

    scored: list[Sample]
    references: list[Sample]  # which define what the speaker sounds like

    def topped_up(self, count: int) -> SpeakerSamples:
        """Move up to half of the references over, until so many are scored. They must not be given to the voice."""
        moved = max(0, min(count - len(self.scored), len(self.references) // 2))
        return SpeakerSamples(self.scored + self.references[:moved], self.references[moved:])


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """Choose at most `most` items, evenly spaced."""
    count = min(most, len(items))
    return [items[number * len(items) // count] for number in range(count)]


class SampleReader:
    """Reads up to `most` samples. `notes` gathers what was left out or cut, and `failed` what could not be read."""

    def __init__(self, sample_rate: int, most: int, language: str) -> None:
        self.sample_rate = sample_rate
        self.most = most
        self.language = language
        self.notes: list[str] = []
        self.failed: list[str] = []
        self._separator = Separator()

    def sources(self, place: Path, need_text: bool) -> list[Sample]:
        """Read what the voice will be given, from a folder or one file."""
        paths, texts = self._listed(place)
        if need_text and not (paths := [path for path in paths if path in texts]):
            raise UserError(f"{place} has no transcripts for this voice to read. Add a metadata.csv of id|text lines.")
        if len(paths) > self.most:
            advice = f"{option('clips')} takes more."
            self.notes.append(f"{self.most} of the {len(paths)} recordings in {place} are scored. {advice}")
        return self._read(spread(paths, self.most), place, texts, "Give recordings of a few seconds or more.")

    def recordings(self, folder: Path) -> SpeakerSamples:
        """Split a folder of the speaker's own recordings."""
        paths, texts = self._listed(folder)
        paths = find_recordings(folder)[0] if folder.is_dir() else paths
        if len(paths) < 2:
            raise UserError(f"{folder} holds one recording. Give {option('recordings')} a folder of at least two.")
        sides = spread(paths[1::2], self.most), spread(paths[::2], _REFERENCES)
        advice = "Give more recordings of a few seconds or more: half are scored, and half stand for the speaker."
        return SpeakerSamples(*(self._read(side, folder, texts, advice) for side in sides))

    def held_out(self, corpus: Corpus, prepared: Prepared, folder: Path) -> dict[str, SpeakerSamples]:
        """Read each speaker's held-out clips from the cache. Speakers share the number of clips."""
        paths: dict[str, Path] = {}
        for path in corpus.files():
            with suppress(AudioError):  # preparation has listed it
                paths.setdefault(digest_file(path), path)
        texts = find_texts(folder, self.language) if folder.is_dir() else {}
        clips = [clip for split in (prepared.training, prepared.held_out) for own in split.values() for clip in own]
        in_pieces = {clip.folder for clip in clips if clip.index}

        def sample(clip: Clip) -> Sample:
            path = paths[clip.identity.partition("/")[0]]
            name = _name(path, folder)
            text = clip.text if isinstance(clip, Utterance) else texts.get(path)
            if clip.folder in in_pieces:
                name, text = f"{name}, part {clip.index + 1}", None
            return self._cut(Sample(name, unpack_audio(clip.open().audio), text or None))

        each = -(-self.most // len(prepared.training))
        return {
            speaker: SpeakerSamples(
                sorted(map(sample, spread(prepared.held_out[speaker], each)), key=lambda each: each.name),
                list(map(sample, spread(training, _REFERENCES))),
            )
            for speaker, training in prepared.training.items()
        }

    def _listed(self, place: Path) -> tuple[list[Path], dict[Path, str]]:
        if not place.exists():
            raise UserError(f"{place} does not exist. Give a folder of recordings.")
        paths = [x for x in audio_files(place) if not x.stem.endswith(RESULT_MARK)] if place.is_dir() else [place]
        if not paths:
            raise UserError(f"{place} holds no audio. Give a folder of WAV, FLAC, Ogg, MP3, AIFF or M4A files.")
        return paths, find_texts(place, self.language)

    def _read(self, paths: Iterable[Path], place: Path, texts: dict[Path, str], advice: str) -> list[Sample]:
        samples = []
        for path in paths:
            try:
                audio = self._read_start(path)
            except AudioError as error:
                if str(error) not in self.failed:
                    self.failed.append(str(error))
                continue
            if len(audio) < _SHORTEST_SECONDS * self.sample_rate:
                self.notes.append(f"{path} is silent or shorter than {_SHORTEST_SECONDS} s, and is left out.")
            else:
                samples.append(self._cut(Sample(_name(path, place), audio, texts.get(path))))
        if not samples:
            raise UserError("\n  ".join([f"Too little in {place} can be scored:", *self.failed, *self.notes, advice]))
        return samples

    def _read_start(self, path: Path) -> np.ndarray:
        """Read from the first block with sound, to just past the longest that is scored. Of a song, read the vocal."""
        file = AudioFile(path, self.sample_rate)
        audio = self._start_of(file)
        if len(audio) and tag(resampled([audio], self.sample_rate, tagger.SAMPLE_RATE)).has_band:
            stems = Separated(file, tag(file.at(tagger.SAMPLE_RATE)), self._separator, forced=None).stems()
            self.notes.append(f"{path} has accompaniment, so its separated vocal is scored.")
            return self._start_of(Mono(stems.vocal, stems.rate, self.sample_rate))
        return audio

    def _start_of(self, audio: Iterable[np.ndarray]) -> np.ndarray:
        blocks = [np.zeros(0, np.float32)]
        for block in audio:
            if len(blocks) > 1 or (len(block) and block.std() > SILENT_RMS):
                blocks.append(block)
            if sum(map(len, blocks)) > LONGEST_SECONDS * self.sample_rate:
                break
        return np.concatenate(blocks)

    def _cut(self, sample: Sample) -> Sample:
        """Shorten a long sample, dropping its transcript, which would no longer fit."""
        longest = LONGEST_SECONDS * self.sample_rate
        if len(sample.audio) <= longest:
            return sample
        return Sample(f"{sample.name}, first {LONGEST_SECONDS} s", sample.audio[:longest], None)


def _name(path: Path, place: Path) -> str:
    return path.relative_to(place).as_posix() if place in path.parents else path.name
