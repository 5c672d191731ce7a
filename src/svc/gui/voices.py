"""What the Voices tab does: lists, imports, hears, exports, scores, renames and removes voices."""

from __future__ import annotations

import re
import shutil
import unicodedata
from pathlib import Path
from typing import Any

import svc
from svc.api.library import move_voice, name_of, new_run, newest_sample, rename_voice
from svc.errors import UserError, option
from svc.gui import catalogue, results, store, trainer, uploads
from svc.gui.forms import Options
from svc.gui.jobs import Outcome, Task
from svc.gui.links import Links
from svc.gui.session import Session
from svc.gui.wording import plain
from svc.importers.hub import hub_file
from svc.importers.registry import IMPORTERS

_HUB_NAME = re.compile(r"(https://huggingface\.co/)?\w[^\\:]*")  # no drive, share or root, even to look for it


def listing(links: Links) -> dict[str, Any]:
    made = results.every()
    voices = [_drawing(links, path, [each for each in made if each.voice == path]) for path in svc.list_voices()]
    return {"voices": voices, "strays": [each.drawing(links) for each in made if each.voice is None]}


def _drawing(links: Links, voice: Path, made: list[results.Result]) -> dict[str, Any]:
    entry = catalogue.entry(voice)
    samples = [each.files[0] for each in made if each.kind == "samples"]
    newest = max(filter(None, [newest_sample(voice), *samples[:1]]), key=lambda x: x.stat().st_mtime, default=None)
    return {
        "id": voice.name,
        "name": name_of(voice),
        "task": entry.info and entry.info.task,
        "problem": plain(entry.problem),
        "facts": entry.facts(),
        "speakers": entry.speakers(),
        "is_run": entry.done is not None,
        "sample": newest and links.to(newest),
        "results": [each.drawing(links) for each in made],
    }


def sample(session: Session, options: Options) -> Task:
    voice = options["model"]

    def work() -> Outcome:
        results.make_sample(voice, session.voice(voice), options.get("speaker"))
        return Outcome()

    return Task(f"Making a sample of {name_of(voice)}", work)


def export(session: Session, options: Options) -> Task:
    voice = options["model"]

    def work() -> Outcome:
        with results.making("exports", voice) as (folder, notes):
            notes += svc.export(voice, folder / f"{name_of(voice)}{options.get('suffix', '.safetensors')}").notes
        return Outcome()

    return Task(f"Exporting {name_of(voice)}", work)


def score(session: Session, options: Options) -> Task:
    voice = options["model"]

    def work() -> Outcome:
        earlier = next((each.folder for each in results.of(voice) if each.kind == "scores"), None)
        call = {name: options[name] for name in options.keys() & {"speaker", "clips", "language"}}
        with results.making("scores", voice, options.get("speaker")) as (folder, _):
            if "data" in options:
                call["data"] = store.gather([*options["data"], *options.get("transcripts", [])], folder / "sources")
            if "recordings" in options:
                call["recordings"] = store.gather(options["recordings"], folder / "recordings")
            if earlier and (earlier / results.SCORES).is_file():  # so that the verdict can tell what has changed
                shutil.copyfile(earlier / results.SCORES, folder / results.SCORES)
            svc.evaluate(voice, output=folder / results.REPORT, overwrite=True, **call)
        return Outcome()

    if "transcripts" in options and "data" not in options:
        raise UserError(f"{option('transcripts')} go with {option('data')}. Add those too.")
    return Task(f"Scoring {name_of(voice)}", work)


def import_model(session: Session, options: Options) -> Task:
    given: list[Path] = options.get("files", [])
    models = [path.name for path in given if path.suffix.lower() in uploads.MODEL_SUFFIXES]
    models += [_on_the_hub(options["hub_name"])] if "hub_name" in options else []
    configs = [path.name for path in given if path.suffix.lower() == ".json" and path.name != "model_info.json"]
    if not models:
        raise UserError(f"There is no model yet. Add its file to {option('files')}, or give {option('hub_name')}.")
    if len(several := max(models, configs, key=len)) > 1:
        raise UserError(f"One voice is imported at a time. Take out all but one of these: {', '.join(several)}.")
    name = _free_name(options.get("name") or _usual_name(models[0]))

    def work() -> Outcome:
        with store.scratch_folder() as folder:
            store.gather(given, folder / "model")
            model = models[0] if "hub_name" in options else folder / "model" / models[0]
            config = folder / "model" / configs[0] if configs else None
            voice = svc.import_voice(model, name, config=config)
        indexes = [] if svc.info(voice).has_index else [path.name for path in given if path.suffix.lower() == ".index"]
        return _added(session, voice, f"Imported {name_of(voice)}.", *(f"{each} was not used." for each in indexes))

    return Task(f"Importing {name}", work)


def from_clip(session: Session, options: Options) -> Task:
    name = _free_name(options.get("name") or _usual_name(options["clip"].name))

    def work() -> Outcome:
        voice = svc.import_voice(store.kept(options["clip"]), name)
        return _added(session, voice, f"{name} is ready, and is chosen on the other tabs.")

    return Task(f"Making a voice from {options['clip'].name}", work)


def _free_name(name: str, renamed: Path | None = None) -> str:
    """A training that has only just started has no folder under logs/ yet."""
    name = new_run(name, renamed).name
    trainer.require_ended(name)
    return name


def _usual_name(file: str) -> str:
    kept = (each if unicodedata.category(each)[0] in "LMN" or each in "_-" else " " for each in Path(file).stem)
    return " ".join("".join(kept).split()).lstrip("_- ")[:60].rstrip()


def _on_the_hub(name: str) -> str:
    """Let through only what will be downloaded from Hugging Face, and not a file of this computer."""
    if _HUB_NAME.fullmatch(name) and ".." not in name:
        place = Path(name)
        for importer in IMPORTERS:
            place = importer.resolve(place)
        if hub_file(place):
            return name
    raise UserError(
        f"{name[:200]} is not a name on Hugging Face. Give one such as owner/repository, "
        f"or add the file itself to {option('files')}."
    )


def _added(session: Session, voice: Path, *news: str) -> Outcome:
    """A new voice's sample is a job of its own, since it may need a download that the user would rather cancel."""
    session.jobs.add("sample", {"model": voice}, sample(session, {"model": voice}))
    return Outcome(" ".join([*news, *svc.info(voice).notes]), voice.name)


def rename(session: Session, options: Options) -> Outcome:
    voice, made = options["model"], results.of(options["model"])
    session.release(voice)
    trainer.require_ended(voice.name)
    renamed = rename_voice(voice, _free_name(options["name"], voice))
    trainer.rename(voice.name, renamed.name)
    for each in made:
        each.assign(renamed)
    return Outcome(voice=renamed.name)


def remove(session: Session, options: Options) -> Outcome:
    """Its samples, exports and scores go with it. Its takes and its recordings stay."""
    voice, made = options["model"], results.of(options["model"])
    session.release(voice)
    trainer.require_ended(voice.name)
    move_voice(voice, (trash := store.new_trash()) / voice)
    store.discard([trainer.FOLDER / voice.name, *(each.folder for each in made)], trash)
    return Outcome()
