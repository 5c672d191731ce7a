"""Finds what is said in each recording of a folder, by whom, and when."""

from __future__ import annotations

import os
import re
import unicodedata
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import Callable, Iterable, Iterator, NamedTuple

import numpy as np

from svc import limits
from svc.audio.reading import AudioFile
from svc.config import Config
from svc.data import alignments, metadata
from svc.data.corpus import (
    PLAIN_FOLDERS,
    Corpus,
    Label,
    SpeechReader,
    all_files,
    audio_files,
    find_clips,
    find_recordings,
    folder_name,
    require_short,
)
from svc.data.light_speed import find_shards
from svc.data.transcription import Transcriber, audio_of
from svc.errors import AudioError, Unusable, UserError, option, setting
from svc.text.scripts import Unreadable
from svc.text.sentences import read_sentences
from svc.text.symbols import Symbols, tokens
from svc.text.timing import PAUSES, frame_durations, time_tokens
from svc.utils.text_files import read_text

_TEXT_SUFFIXES = (".lab", ".txt")
_SEVERAL = "names several recordings; add its folder, and spell it as the file does"
_WAYS = "Add a metadata.csv of id|text lines or a .txt for each, or make them with `svc transcribe`."
_LEAST_AGREEMENT = 0.4  # an alignment of another sentence usually reaches about 0.3
_LENGTH_TOLERANCE = 0.25  # seconds
_Normaliser = Callable[[str], str]


class Transcript(NamedTuple):
    """The `SpeechReader` of an audio file, which is one clip."""

    text: str | Path | None  # the words, or the file that holds them; None for those of the alignment
    alignment: Path | None

    def audio(self, path: Path, blocks: Iterable[np.ndarray], config: Config) -> Iterator[np.ndarray]:
        require_short(path, AudioFile(path, config.audio.sample_rate).seconds(), config)
        yield np.concatenate(list(blocks))

    def labels(self, path: Path, config: Config, known: Symbols) -> Iterator[Label]:
        language = config.text.spoken
        alignment = alignments.Alignment(0, [], [])
        try:
            if self.alignment and (self.text is None or not config.searches_alignment):
                alignment = alignments.read_alignment(self.alignment, language)
            text = read_text(self.text, language) if isinstance(self.text, Path) else self.text
        except UserError as error:
            raise AudioError(str(error)) from None
        if text is None:
            text = " ".join(word.label for word in alignment.words if word.label.lower() not in PAUSES)
        if len(text) > limits.TRANSCRIPT_CHARACTERS:
            raise Unusable(f"{path} has a transcript of over {limits.TRANSCRIPT_CHARACTERS} characters. Check it.")
        try:
            symbols = known.split(" ".join(each.strip() for each in read_sentences(text, config.text)))
        except UserError as error:
            kind = Unusable if isinstance(error, Unreadable) else AudioError
            raise kind(f"The transcript of {path}: {error}") from None
        yield Label(str(path), text, symbols, partial(self._durations, path, alignment, config.audio.frame_rate))

    def _durations(
        self, path: Path, alignment: alignments.Alignment, frame_rate: float, symbols: list[str], frames: int
    ) -> list[int]:
        misfit = f"{self.alignment} does not fit {path}"
        seconds = frames / frame_rate
        if abs(alignment.seconds - seconds) > _LENGTH_TOLERANCE:
            raise Unusable(f"{misfit}: it covers {alignment.seconds:.1f} s, not {seconds:.1f}. Align it again.")
        timing = time_tokens(tokens(symbols, blanks=False), alignment.phones, alignment.words)
        if timing.agreement < _LEAST_AGREEMENT:
            raise Unusable(f"{misfit}: its phones are not those of the transcript. Check that, and text.language.")
        return frame_durations(timing.ends, frames, frame_rate)


class Untranscribed(NamedTuple):
    """The `SpeechReader` of a recording whose sentences Whisper finds."""

    transcriber: Transcriber

    def audio(self, path: Path, blocks: Iterable[np.ndarray], config: Config) -> Iterator[np.ndarray]:
        return audio_of(blocks, config.audio.sample_rate, self.transcriber.kept(path))

    def labels(self, path: Path, config: Config, known: Symbols) -> Iterator[Label]:
        for each in self.transcriber.kept(path):
            (label,) = Transcript(each.text, None).labels(path, config, known)
            yield label._replace(name=each.name_in(path))


def require_no_alignments(config: Config, cause: str) -> None:
    if config.data.alignments:
        raise UserError(f"Alignments were given, but {cause}. Leave out {option('alignments')} and data.alignments.")


def find_speech(folder: Path, config: Config, transcribes: bool = False) -> Corpus:
    """Find the transcribed recordings of a folder.

    A transcript comes from metadata.csv, or else a file beside the clip, or else the words of its alignment. If it
    `transcribes`, Whisper is to hear the recordings where nothing has one, and those that are too long for a clip.
    """
    if shards := find_shards(folder):
        require_no_alignments(config, "shards hold their own")
        return shards.corpus(folder_name(folder))
    others = all_files(folder) if folder.is_dir() else _files_beside(folder)
    rows, skipped = _match_rows(others, config.text.spoken) if folder.is_dir() else ({}, [])
    corpus = (
        _corpus_by_speaker_column(folder, rows) if any(row.speaker for row in rows.values()) else find_clips(folder)
    )

    beside = _text_files(others)
    home = folder if folder.is_dir() else folder.parent
    where = Path(os.path.expanduser(config.data.alignments)) if config.data.alignments else home
    if not where.is_dir():
        raise UserError(
            f"The alignments' folder {where} does not exist. Check {option('alignments')} or data.alignments."
        )
    candidates = all_files(where) if config.data.alignments else others
    alignment_files = _Index(path for path in candidates if path.suffix.lower() in alignments.SUFFIXES)
    recordings = _Index(corpus.files())
    transcripts: dict[Path, SpeechReader] = {}
    lacking = []
    for path in corpus.files():
        alignment = alignment_files.closest(path.with_suffix(""))
        if alignment and recordings.closest(alignment.with_suffix("")) != path:
            alignment = None  # it is that of a namesake
        text = rows[path].text if path in rows else beside.get(path.with_suffix(""))
        if not text and not alignment:
            lacking.append(path)
        elif not alignment and not config.searches_alignment:
            skipped.append(f"{path} has no alignment in {where}.")
        else:
            transcripts[path] = Transcript(text or None, alignment)
    # Where some have a transcript, a clip may have been left out on purpose.
    is_raw = not transcripts and not (folder.is_dir() and any(path.name.lower() in metadata.NAMES for path in others))
    choices = "data.listener", setting("text.language", "CODE")
    longest = config.data.max_clip_seconds
    heard = Untranscribed(
        Transcriber(config.data.listener, config.text.spoken, choices, config.train.accelerator, longest)
    )
    for path in lacking:
        if transcribes and (is_raw or AudioFile(path, config.audio.sample_rate).seconds() > longest):
            transcripts[path] = heard
        else:
            skipped.append(f"{path} has no transcript.")
    if not transcripts:
        raise _nothing_usable(folder, where, bool(rows or beside) and not config.searches_alignment, skipped)
    speakers = {name: kept for name, own in corpus.speakers.items() if (kept := [p for p in own if p in transcripts])}
    return Corpus(speakers, corpus.skipped + skipped, transcripts=transcripts)


def find_texts(place: Path, language: str) -> dict[Path, str]:
    """Read the transcripts in a folder, by recording, or the one beside a single recording."""
    others = all_files(place) if place.is_dir() else _files_beside(place)
    rows = _match_rows(others, language)[0] if place.is_dir() else {}
    texts, beside = {path: row.text for path, row in rows.items()}, _text_files(others)
    for path in audio_files(place) if place.is_dir() else [place]:
        if not texts.get(path) and (file := beside.get(path.with_suffix(""))):
            texts[path] = " ".join(read_text(file, language).split())
    return {path: text for path, text in texts.items() if text}


def _files_beside(recording: Path) -> list[Path]:
    return sorted(filter(Path.is_file, recording.parent.glob("*")))


def _text_files(paths: list[Path]) -> dict[Path, Path]:
    return {path.with_suffix(""): path for path in reversed(paths) if path.suffix.lower() in _TEXT_SUFFIXES}


def _nothing_usable(folder: Path, where: Path, lacks_alignments: bool, skipped: list[str]) -> UserError:
    if lacks_alignments:
        return UserError(
            f"{where} has no TextGrid or JSON alignment named like a recording, and this config needs them. Give "
            f"their folder with {option('alignments')}. To write them, use a forced aligner, or `svc align` with a "
            "tts voice."
        )
    advice = f"No recording in {folder} has a transcript. {_WAYS}"
    return UserError("\n  ".join([advice, *skipped[:3]]))


def _match_rows(paths: list[Path], language: str) -> tuple[dict[Path, metadata.Row], list[str]]:
    """Match metadata rows to recordings. Also returns a message for each row that matches none."""
    tables = [path for path in paths if path.name.lower() in metadata.NAMES]
    rows: dict[Path, metadata.Row] = {}
    skipped = []
    for table in {table.parent: table for table in reversed(tables)}.values():  # the .csv, if there are both
        index = _Index(audio_files(table.parent))
        found = []
        for row in metadata.read_metadata(table, language):
            name = PurePosixPath(row.clip.replace("\\", "/"))
            found.append((row, name, index.closest(name, row.speaker)))
        # Of two rows for one recording, the one that spells its name exactly counts.
        found.sort(key=lambda each: each[2] is not None and _nfc(_sought(each[1])) not in _names(each[2]))
        for row, name, path in found:
            if path is None:
                problem = _SEVERAL if index.named(name).paths else "names no recording"
                skipped.append(f"{table}, line {row.line}: {row.clip} {problem}.")
            elif rows.setdefault(path, row)[2:] != row[2:]:
                skipped.append(f"{table}, line {row.line}: {row.clip} is listed twice; line {rows[path].line} counts.")
    return rows, skipped


def _corpus_by_speaker_column(folder: Path, rows: dict[Path, metadata.Row]) -> Corpus:
    speakers: dict[str, list[Path]] = {}
    unlisted: list[Path] = []
    recordings, skipped = find_recordings(folder)
    for path in recordings:
        name = rows[path].speaker if path in rows else None
        (speakers.setdefault(name, []) if name else unlisted).append(path)
    return Corpus(
        dict(sorted(speakers.items())), skipped + [f"{path} has no speaker in metadata.csv." for path in unlisted]
    )


class _Group:
    """A set of files to filter. It indexes them by each trait once, so that matching takes linear time."""

    def __init__(self, paths: Iterable[Path] = ()) -> None:
        self.paths = list(paths)
        self._by_trait: dict[object, dict[str, _Group]] = {}

    def having(self, value: str, trait: Callable[..., Iterable[str]], *arguments: object) -> _Group:
        """Keep the files for which `trait(path, *arguments)` holds `value`."""
        if (trait, arguments) not in self._by_trait:
            groups = self._by_trait[trait, arguments] = {}
            for path in self.paths:
                for each in set(trait(path, *arguments)):
                    groups.setdefault(each, _Group()).paths.append(path)
        return self._by_trait[trait, arguments].get(value, _Group())

    def preferring(self, value: str, trait: Callable[..., Iterable[str]], *arguments: object) -> _Group:
        """Keep the files that have `value`, spelled as closely as any does. If none has it, keep all."""
        for normalise in (_nfc, _caseless, _loose) if len(self.paths) > 1 else ():
            if (group := self.having(normalise(value), trait, normalise, *arguments)).paths:
                return group
        return self


class _Index(_Group):
    """Files by name, with or without the extension, in any letter case and with any zeros before a number."""

    def named(self, like: PurePath) -> _Group:
        return self.having(_loose(_sought(like)), _names, _loose)

    def closest(self, like: PurePath, speaker: str | None = None) -> Path | None:
        """Find the file of that name whose folders end most like `like`'s; None if that is no single one."""
        group = self.named(like)
        for depth, folder in enumerate(_folders(like)):
            if (narrower := group.preferring(folder, _folder_at, depth)) is group:
                break
            group = narrower
        if speaker:
            group = group.preferring(speaker, _parents)
        group = group.preferring(_sought(like), _names).preferring(like.name, _names)
        paths = group.preferring(".textgrid", _suffix).paths
        return paths[0] if len(paths) == 1 else None


def _sought(like: PurePath) -> str:
    """Drop a listed .wav suffix, since the file may have been converted to another format."""
    return like.stem if like.suffix.lower() == ".wav" else like.name


def _nfc(name: str) -> str:
    """Compose accents, which macOS stores decomposed."""
    return unicodedata.normalize("NFC", name)


def _caseless(name: str) -> str:
    return _nfc(name).casefold()


def _loose(name: str) -> str:
    """Drop case and leading zeros, since a spreadsheet turns 001 into 1."""
    return re.sub(r"^0+(?=\d+$)", "", _caseless(name))


def _folders(path: PurePath) -> list[str]:
    return [name for name in reversed(path.parent.parts) if name not in PLAIN_FOLDERS]


def _names(path: Path, normalise: _Normaliser = _nfc) -> list[str]:
    return [normalise(path.name), normalise(path.stem)]


def _folder_at(path: Path, normalise: _Normaliser, depth: int) -> Iterable[str]:
    return map(normalise, _folders(path)[depth : depth + 1])


def _parents(path: Path, normalise: _Normaliser) -> Iterable[str]:
    return map(normalise, path.parent.parts)


def _suffix(path: Path, normalise: _Normaliser) -> list[str]:
    return [path.suffix.lower()]
