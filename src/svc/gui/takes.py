"""The takes in svc-gui/takes: their records, and how the page lists them."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any, List, Literal, Mapping, Optional

from pydantic import BaseModel, ValidationError

from svc.audio.takes import harmony_name
from svc.errors import UserError, printable
from svc.gui import store
from svc.gui.controls import HARMONIES
from svc.gui.forms import Options
from svc.gui.jobs import Outcome
from svc.gui.links import Links
from svc.gui.session import Session
from svc.gui.wording import plain

Kind = Literal["convert", "sing", "speak"]
KINDS: tuple[Kind, ...] = "convert", "sing", "speak"

_RECORD = "take.json"
_AT_A_TIME = 30
_LONGEST_TEXT = 400
_STEMS = {harmony_name(steps): label for label, steps in HARMONIES.items()}


class Take(BaseModel):
    title: str
    settings: str
    command: str
    results: List[str]  # the paths of the result and then of any stems, or of a book's chapters
    source: Optional[str] = None  # the recording's path
    text: Optional[str] = None
    notes: List[str] = []
    kind: Optional[Kind] = None  # without one, its text tells

    def write(self, folder: Path) -> None:
        store.write_record(folder / _RECORD, self.model_dump())


def listing(links: Links, oldest: Mapping[str, int]) -> dict[str, Any]:
    """List each kind's takes back to its `oldest` number, or else the newest few. `older` is the next such number."""
    found: dict[str, list[tuple[Path, Take]]] = {kind: [] for kind in KINDS}
    for folder in store.newest_first("takes"):
        with suppress(ValidationError):  # it is being made, or was spoilt
            take = Take.model_validate(store.read_record(folder / _RECORD))
            found[take.kind or ("convert" if take.text is None else "speak")].append((folder, take))
    lists = {}
    for kind, own in found.items():
        numbers = [int(folder.name) for folder, _ in own]
        count = max(_AT_A_TIME, sum(number >= oldest[kind] for number in numbers) if kind in oldest else 0)
        older = numbers[count:][:_AT_A_TIME]
        lists[kind] = {"shown": [_drawing(links, *each) for each in own[:count]], "older": min(older, default=None)}
    return lists


def _drawing(links: Links, folder: Path, take: Take) -> dict[str, Any]:
    def link(path: Path, is_foreign: bool = False) -> str | None:
        return links.to(path, is_foreign) if store.HOME in path.parents and ".." not in path.parts else None

    paths, text = [Path(each) for each in take.results], take.text or ""
    is_book = any(path.parent != folder for path in paths) and take.kind == "speak"
    stems = (path.stem.rpartition(".")[2] for path in paths[1:])
    labels = [path.stem for path in paths] if is_book else ["Take", *(_STEMS.get(x, x.capitalize()) for x in stems)]
    return {
        "number": int(folder.name),
        "title": printable(take.title),
        "text": printable(text[:_LONGEST_TEXT]) + "…" * (len(text) > _LONGEST_TEXT),
        "settings": printable(take.settings),
        "notes": list(map(plain, take.notes)),
        "command": take.command,
        "source": take.source and link(Path(take.source), True),
        "timeline": None if is_book else take.source or folder.name,  # players with the same one keep the position
        "tracks": [{"label": label, "name": path.name, "link": link(path)} for label, path in zip(labels, paths)],
    }


def remove(session: Session, options: Options) -> Outcome:
    folder = store.HOME / "takes" / str(options["take"])
    if not (folder / _RECORD).is_file():
        raise UserError(f"Take {folder.name} is gone already.")
    store.discard([folder], store.new_trash())
    return Outcome()
