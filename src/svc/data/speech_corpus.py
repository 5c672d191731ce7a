"""Finds what is said in each recording of a folder, by whom, and when."""

from __future__ import annotations

import itertools
import os
import unicodedata
from pathlib import Path, PurePosixPath
from typing import Iterable

from svc.config import Config, apply_settings
from svc.data import alignments, metadata
from svc.data.corpus import PLAIN_FOLDERS, Corpus, Transcript, all_files, audio_files, find_corpus, folder_name
from svc.data.light_speed import find_shards
from svc.errors import UserError
from svc.text_files import read_text

_TEXT_SUFFIXES = (".lab", ".txt")


def find_data(folder: Path, config: Config) -> Corpus:
    """Whichever kind of corpus `config` trains on."""
    if config.data.alignments and (not config.reads_text or find_shards(folder)):
        cause = "shards hold their own" if config.reads_text else "only -c tts-aligned trains on them"
        raise UserError(f"Alignments were given, but {cause}. Leave out --alignments and data.alignments.")
    return find_speech(folder, config) if config.reads_text else find_corpus(folder)


def fit_to_data(config: Config, folder: Path) -> Config:
    """Shards hold no text to make phonemes from."""
    return apply_settings(config, ["text.symbols=characters"]) if config.reads_text and find_shards(folder) else config


def find_speech(folder: Path, config: Config) -> Corpus:
    """A transcript comes from metadata.csv, or else a file beside the clip, or else the words of its alignment."""
    if shards := find_shards(folder):
        speakers = {folder_name(folder): shards.training + shards.test}
        return Corpus(speakers, [], frozenset(shards.test), shards=shards)
    others = all_files(folder) if folder.is_dir() else []
    rows, skipped = _listed(others, config.text.spoken)
    corpus = _by_column(folder, rows) if any(row.speaker for row in rows.values()) else find_corpus(folder)

    beside = _text_files(others)
    where = Path(os.path.expanduser(config.data.alignments)) if config.data.alignments else folder
    if not where.is_dir():
        raise UserError(f"The alignments' folder {where} does not exist. Check --alignments or data.alignments.")
    timed = _Index(path for path in all_files(where) if path.suffix.lower() in alignments.SUFFIXES)
    recordings = _Index(corpus.files())
    transcripts = {}
    for path in corpus.files():
        alignment = timed.closest(path.with_suffix(""))
        if alignment and recordings.closest(alignment.with_suffix("")) != path:
            alignment = None  # it is that of a namesake
        text = rows[path].text if path in rows else beside.get(path.with_suffix(""))
        if not text and not alignment:
            skipped.append(f"{path} has no transcript.")
        elif not alignment and not config.searches_alignment:
            skipped.append(f"{path} has no alignment in {where}.")
        else:
            transcripts[path] = Transcript(text or None, alignment)
    if not transcripts:
        raise _nothing_usable(folder, where, bool(rows or beside) and not config.searches_alignment, skipped)
    speakers = {name: kept for name, own in corpus.speakers.items() if (kept := [p for p in own if p in transcripts])}
    return Corpus(speakers, corpus.skipped + skipped, transcripts=transcripts)


def find_texts(folder: Path, language: str) -> dict[Path, str]:
    """The transcripts that a folder has, by recording."""
    others = all_files(folder)
    texts = {path: row.text for path, row in _listed(others, language)[0].items() if row.text}
    beside = _text_files(others)
    for path in audio_files(folder):
        if path not in texts and (file := beside.get(path.with_suffix(""))):
            texts[path] = _read_transcript(file, language)
    return {path: text for path, text in texts.items() if text}


def text_beside(recording: Path, language: str) -> str:
    """The transcript in a file of the recording's name; empty if there is none."""
    file = _text_files(sorted(filter(Path.is_file, recording.parent.glob("*")))).get(recording.with_suffix(""))
    return _read_transcript(file, language) if file else ""


def _read_transcript(file: Path, language: str) -> str:
    return " ".join(read_text(file, language).split())


def _text_files(paths: list[Path]) -> dict[Path, Path]:
    return {path.with_suffix(""): path for path in reversed(paths) if path.suffix.lower() in _TEXT_SUFFIXES}


def _nothing_usable(folder: Path, where: Path, lacks_alignments: bool, skipped: list[str]) -> UserError:
    if lacks_alignments:
        return UserError(
            f"{where} has no TextGrid or JSON alignment named like a recording, and this config needs them. Give "
            "their folder with --alignments. To write them, use a forced aligner, or `svc align` with a tts voice."
        )
    advice = f"No recording in {folder} has a transcript. Add a metadata.csv of id|text lines, or a .txt for each."
    return UserError("\n  ".join([advice, *skipped[:3]]))


def _listed(paths: list[Path], language: str) -> tuple[dict[Path, metadata.Row], list[str]]:
    """The row for each recording, and a sentence for each row that has none."""
    tables = [path for path in paths if path.name.lower() in metadata.NAMES]
    rows: dict[Path, metadata.Row] = {}
    skipped = []
    for table in {table.parent: table for table in reversed(tables)}.values():  # the .csv, if there are both
        index = _Index(audio_files(table.parent))
        for row in metadata.read_metadata(table, language):
            name = PurePosixPath(row.clip.replace("\\", "/"))
            path = index.closest(name, row.speaker)
            if path is None:
                problem = "names several recordings; add its folder" if index.named(name) else "names no recording"
                skipped.append(f"{table}, line {row.line}: {row.clip} {problem}.")
            elif rows.setdefault(path, row)[2:] != row[2:]:
                skipped.append(f"{table}, line {row.line}: {row.clip} is listed twice; line {rows[path].line} counts.")
    return rows, skipped


def _by_column(folder: Path, rows: dict[Path, metadata.Row]) -> Corpus:
    speakers: dict[str, list[Path]] = {}
    unlisted: list[Path] = []
    for path in audio_files(folder):
        name = rows[path].speaker if path in rows else None
        (speakers.setdefault(name, []) if name else unlisted).append(path)
    return Corpus(dict(sorted(speakers.items())), [f"{path} has no speaker in metadata.csv." for path in unlisted])


class _Index:
    """Files by name, with or without the extension."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths: dict[str, list[Path]] = {}
        for path in paths:
            for name in (path.name, path.stem):
                self._paths.setdefault(_plain(name), []).append(path)

    def named(self, like: Path | PurePosixPath) -> list[Path]:
        """A listed .wav may have been converted to another format since."""
        converted = self._paths.get(_plain(like.stem), []) if like.suffix.lower() == ".wav" else []
        return self._paths.get(_plain(like.name), converted)

    def closest(self, like: Path | PurePosixPath, speaker: str | None = None) -> Path | None:
        """Of those with that name, the one whose folders end most like `like`'s; None if that is no single one."""

        def likeness(path: Path) -> tuple[int, bool, bool]:
            shared = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(_folders(path), _folders(like)))
            return len(list(shared)), speaker in path.parent.parts, path.suffix.lower() != ".json"

        ranked = sorted(self.named(like), key=likeness, reverse=True)
        return ranked[0] if len(ranked) == 1 or (ranked and likeness(ranked[0]) > likeness(ranked[1])) else None


def _folders(path: Path | PurePosixPath) -> list[str]:
    return [_plain(name) for name in reversed(path.parent.parts) if name not in PLAIN_FOLDERS]


def _plain(name: str) -> str:
    """macOS stores accented names decomposed."""
    return unicodedata.normalize("NFC", name)
