"""Finds the recordings that a voice was trained on, and adds to them."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from svc.api.recordings import NoRecordings, run_recordings
from svc.checkpoint.runs import Run, find_model
from svc.data.corpus import all_files, find_corpus, voice_name
from svc.errors import UserError
from svc.gui import store
from svc.gui.uploads import safe_name
from svc.training.origin import is_project

_EARLIER = Path("wavs", "earlier")  # wavs is not taken for a speaker, whatever folders it holds


def of(run: Run, called: str | None, is_pending: bool) -> Path | None:
    """`called` is the folder that the page last gave it. That comes first if the run has not saved since."""
    own = Path(called) if called and Path(called).exists() else None
    if run.is_trained() and not (own and is_pending):
        with suppress(NoRecordings):
            return run_recordings(find_model(run.folder))[0]
    return own


def extended(
    name: str, old: Path | None, new: list[Path], speakers: list[str], speaker: str | None, reads_text: bool
) -> Path:
    """Put a voice's old and new recordings into a new folder, since the old one may be the user's own.

    Transcripts go by their names, so for a voice that `reads_text`, the new files are kept apart from the old.
    """
    if old and is_project(old):
        raise UserError(f"{name} is a so-vits-svc project. Add the recordings to its own folder.")
    if len(speakers) > 1 and speaker not in speakers:
        raise UserError(f"{name} has several speakers. Add the recordings in Voices, where you can say whose they are.")
    with store.new_folder("recordings") as folder:
        # A lone speaker is named after the folder.
        data = folder / safe_name(voice_name(old) if old else speakers[0] if len(speakers) == 1 else name)
        inner = Path(safe_name(speaker)) if speaker and len(speakers) > 1 else Path()
        if old and old.is_dir():
            found = find_corpus(old).speakers
            if theirs := found.get(speaker or "") if len(speakers) > 1 else next(iter(found.values())):
                inner = theirs[0].parent.relative_to(old)
        home = data
        if reads_text and old and len(speakers) > 1:
            inner /= f"added-{folder.name}"
        elif reads_text and old:
            home = data if (old / _EARLIER).is_dir() else data / _EARLIER
            inner = _EARLIER.with_name(f"added-{folder.name}")
        if old and old.is_dir():
            for path in all_files(old):
                store.duplicate(path, home / path.relative_to(old))
        elif old:
            store.duplicate(old, home / old.name)
        store.gather(new, data / inner)
    return data
