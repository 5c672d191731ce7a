"""The samples, exports and scores that were made of each voice."""

from __future__ import annotations

from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Iterator, NamedTuple

import svc
from svc.api.library import name_of
from svc.audio.writing import Purpose, write_audio
from svc.evaluation.metrics import MEASURES
from svc.gui import catalogue, store
from svc.gui.links import Links
from svc.gui.wording import plain

REPORT, SCORES, SAMPLE = "eval.html", "eval.json", "sample.wav"

_RECORD = "made-of.json"
_KINDS = {"samples": SAMPLE, "exports": "[!.]*", "scores": REPORT}  # and the files of each
_COLUMNS = {"result": "This voice", "real": "Real recordings", "source": "Sources"}


class Result(NamedTuple):
    kind: str
    folder: Path
    files: list[Path]
    voice: Path | None  # None if it is gone, or is not known

    @property
    def record(self) -> dict[str, Any]:
        return store.read_record(self.folder / _RECORD)

    def assign(self, voice: Path) -> None:
        store.write_record(self.folder / _RECORD, {**self.record, "voice": voice.name})

    def drawing(self, links: Links) -> dict[str, Any]:
        record = self.record
        drawn = {
            "kind": self.kind,
            "number": int(self.folder.name),
            "speaker": record.get("speaker"),
            "steps": record.get("steps"),
            "notes": [plain(str(note)) for note in record.get("notes", [])],
            "files": [{"name": path.name, "link": links.to(path)} for path in self.files],
        }
        return {**drawn, **_scores(store.read_record(self.folder / SCORES))} if self.kind == "scores" else drawn


@contextmanager
def making(kind: str, voice: Path, speaker: str | None = None) -> Iterator[tuple[Path, list[str]]]:
    """Yield a new folder, and a list for notes on what is put there."""
    info = catalogue.entry(voice).info
    notes: list[str] = []
    record = {"voice": voice.name, "speaker": speaker, "steps": info and info.steps, "notes": notes}
    with store.new_folder(kind) as folder:
        store.write_record(folder / _RECORD, record)
        yield folder, notes
        if notes:
            store.write_record(folder / _RECORD, record)


def make_sample(path: Path, voice: svc.LoadedVoice, speaker: str | None = None) -> None:
    speaker = speaker or (voice.speakers[0] if len(voice.speakers) > 1 else None)
    samples, rate = voice.sample(speaker)
    with making("samples", path, speaker) as (folder, _):
        write_audio(folder / SAMPLE, [samples], rate, Purpose.SAMPLE)


def every() -> list[Result]:
    """The newest of each kind come first."""
    voices, found = svc.list_voices(), []
    for kind, pattern in _KINDS.items():
        for folder in store.newest_first(kind):
            if files := [path for path in sorted(folder.glob(pattern)) if path.name != _RECORD]:
                found.append(Result(kind, folder, files, next(_owners(folder, files, voices), None)))
    return found


def of(voice: Path) -> list[Result]:
    return [each for each in every() if each.voice == voice]


def _owners(folder: Path, files: list[Path], voices: list[Path]) -> Iterator[Path]:
    """Without a record, an export's name or the scores' run tells the voice."""
    if record := store.read_record(folder / _RECORD):
        return (voice for voice in voices if voice.name == record.get("voice"))
    if scores := store.read_record(folder / SCORES):
        run, model = scores.get("run"), scores.get("model")
        return (voice for voice in voices if voice.name == model or (run and catalogue.entry(voice).run_id == run))
    return (voice for voice in voices if files[0].name != SAMPLE and name_of(voice) == files[0].stem)


def _scores(scores: dict[str, Any]) -> dict[str, Any]:
    with suppress(KeyError, TypeError, ValueError):  # the report may still open
        keys = [key for key in _COLUMNS if key != "source" or scores[key] != scores["real"]]
        rows = [[each.title, *(each.shown(scores[key][name]) for key in keys)] for name, each in MEASURES.items()]
        notes = [plain(note) for note in (scores["training"]["sentence"], *scores["notes"])]
        return {"table": [["", *(_COLUMNS[key] for key in keys)], *rows], "notes": notes, "steps": scores["step"]}
    return {}
