"""Finds what is said in each recording of a folder, by whom, and when."""

from __future__ import annotations

import os
import re
import unicodedata
from pathlib import Path, PurePath, PurePosixPath
from typing import Callable, Iterable

from svc.config import Config, apply_settings
from svc.data import alignments, metadata
from svc.data.corpus import (
    PLAIN_FOLDERS,
    Corpus,
    Transcript,
    all_files,
    audio_files,
    find_corpus,
    find_recordings,
    folder_name,
)
from svc.data.light_speed import find_shards
from svc.errors import UserError
from svc.utils.text_files import read_text

_TEXT_SUFFIXES = (".lab", ".txt")
_SEVERAL = "names several recordings; add its folder, and spell it as the file does"
_Spelling = Callable[[str], str]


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


def _by_column(folder: Path, rows: dict[Path, metadata.Row]) -> Corpus:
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
    """Files that can be narrowed down many times. They are sorted by each trait only once."""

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
        for spell in (_nfc, _caseless, _loose) if len(self.paths) > 1 else ():
            if (group := self.having(spell(value), trait, spell, *arguments)).paths:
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
    """A listed .wav may have been converted to another format since."""
    return like.stem if like.suffix.lower() == ".wav" else like.name


def _nfc(name: str) -> str:
    """macOS stores accented names decomposed."""
    return unicodedata.normalize("NFC", name)


def _caseless(name: str) -> str:
    return _nfc(name).casefold()


def _loose(name: str) -> str:
    """A spreadsheet makes 1 of 001."""
    return re.sub(r"^0+(?=\d+$)", "", _caseless(name))


def _folders(path: PurePath) -> list[str]:
    return [name for name in reversed(path.parent.parts) if name not in PLAIN_FOLDERS]


def _names(path: Path, spell: _Spelling = _nfc) -> list[str]:
    return [spell(path.name), spell(path.stem)]


def _folder_at(path: Path, spell: _Spelling, depth: int) -> Iterable[str]:
    return map(spell, _folders(path)[depth : depth + 1])


def _parents(path: Path, spell: _Spelling) -> Iterable[str]:
    return map(spell, path.parent.parts)


def _suffix(path: Path, spell: _Spelling) -> list[str]:
    return [path.suffix.lower()]
