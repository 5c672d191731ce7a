"""The layout of a run folder, and finding the model that a user means."""

from __future__ import annotations

import hashlib
import os
import re
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Iterator

from filelock import FileLock, Timeout

from svc.checkpoint.model_file import ModelFile
from svc.config import Config, load_config
from svc.config.load import dump_config
from svc.errors import UserError, option
from svc.utils import files, shell
from svc.utils.text_files import read_text

RUNS_FOLDER = Path("logs")

_CLAIM_SECONDS = 0.5  # since `is_claimed` holds the lock for a moment
_CONFIG_HEADING = "# This run's settings. Edit them to change how it resumes; `svc init` explains each.\n"


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config = folder / "config.yaml"
        self.best = folder / "checkpoints" / "best.safetensors"
        self.stages = self.best.with_name("stages.safetensors")  # no voice yet: what comes before the main training
        self.tensorboard = folder / "tensorboard"
        self.samples = folder / "samples"
        self.first_call = folder / ".first-call.json"  # until the first checkpoint
        self._lock = folder / ".lock"

    def checkpoint(self, step: int) -> Path:
        return self.best.with_name(f"step-{step:08d}.safetensors")

    def checkpoints(self) -> list[Path]:
        """Oldest first, by step."""
        paths = self.best.parent.glob("step-*.safetensors")
        steps = {path: int(match[1]) for path in paths if (match := re.fullmatch(r"step-(\d+)", path.stem))}
        return sorted(steps, key=steps.__getitem__)

    def _saved(self) -> list[Path]:
        """Everything that the run can go on from, with the first choice last."""
        return ([self.best] if self.best.exists() else []) + self.checkpoints()

    def is_trained(self) -> bool:
        return bool(self._saved())

    def newest(self) -> Path | None:
        """The newest checkpoint, or else the best."""
        return next(reversed(self._saved()), None)

    def latest(self) -> ModelFile | None:
        """Open the newest checkpoint. A damaged one is an error, never silently passed over."""
        path = self.newest()
        return self.open(path) if path else None

    def resume_point(self) -> ModelFile | None:
        """Open what training goes on from: the stages, if they were saved last, or else the newest checkpoint."""
        latest = self.latest()
        stages = ModelFile(self.stages, lambda: "Delete it to run its stages again.") if self.stages.exists() else None
        return stages if stages and (stages.steps or 0) >= ((latest and latest.steps) or 0) else latest

    def open(self, checkpoint: Path) -> ModelFile:
        file = ModelFile(checkpoint, partial(self._way_past, checkpoint))
        if not file.info.run_id:
            file.info = replace(file.info, run_id=folder_id(self.folder, (file.training or {}).get("recordings")))
        return file

    def _way_past(self, damaged: Path) -> str:
        """Advise on a damaged checkpoint: name a whole one, and all that would be chosen before it."""
        newer: list[Path] = []
        for path in reversed(self._saved()):
            if path == damaged or not _is_whole(path):
                newer.append(path)
            elif damaged not in newer:
                return f"Use {path} instead."
            else:
                others = "".join(f" and {each.name}" for each in newer if each != damaged)
                return f"Delete it{others} to go on from the one before, {path.name}."
        return "No other checkpoint of this run is whole. Restore a copy, or start a new run in another folder."

    def write_config(self, config: Config) -> None:
        """Write config.yaml, unless it says the same already: it may hold the user's comments."""
        with suppress(UserError):
            if self.config.is_file() and load_config(self.config) == config:
                return
        files.write_text(self.config, _CONFIG_HEADING + dump_config(config))

    def is_ours(self) -> bool:
        """Whether the folder's config.yaml is one that a training wrote, as opposed to the user's own."""
        return _CONFIG_HEADING.strip() in read_text(self.config)

    def prune(self, keep: int) -> None:
        """Keep the newest few, and every checkpoint at which a budget ran out.

        A damaged one may not be ours to delete. One that another program has open, on Windows, waits for the next time.
        """
        for path in (self.first_call, self.stages):
            with suppress(OSError):
                path.unlink()
        for path in self.checkpoints()[:-keep]:
            with suppress(UserError, OSError):
                file = ModelFile(path)
                if file.training and file.state().done(file.info.config.train) < 1:
                    path.unlink()

    def is_claimed(self) -> bool:
        """Whether a training is using the folder now."""
        try:
            if self._lock.exists():
                with FileLock(self._lock, timeout=0):
                    pass
        except Timeout:
            return True
        except OSError:  # nothing can train where nothing can be written
            pass
        return False

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Hold the folder for one training, and clear away what a killed one was writing.

        A folder that was made for nothing, as when the recordings turn out to be unusable, is removed again.
        """
        new = [folder for folder in (self.folder, *self.folder.parents) if not os.path.lexists(folder)]
        lock = FileLock(self._lock, timeout=_CLAIM_SECONDS)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise UserError(f"Another training is using {self.folder}. Stop it, or name another run.") from None
        except OSError as error:
            raise UserError(
                f"Cannot write in {self.folder}: {error.strerror}. Choose another {option('run')}."
            ) from None
        try:
            for folder in (self.folder, self.best.parent, self.samples):
                for leftover in files.leftovers(folder):
                    files.remove(leftover)
            yield
        finally:
            lock.release()
            with suppress(OSError):
                if new and set(os.listdir(self.folder)) <= {".lock"}:
                    Path(lock.lock_file).unlink(missing_ok=True)
                    for folder in new:
                        folder.rmdir()


def folder_id(folder: Path, *details: object) -> str:
    """Stands in for the id of a run that stored none. The path cannot be read back from it."""
    return hashlib.sha256(ascii([str(files.real_path(folder)), *details]).encode()).hexdigest()[:32]


def run_of(checkpoint: Path) -> Run | None:
    run = Run(checkpoint.parent.parent)
    return run if checkpoint == run.best or checkpoint in run.checkpoints() else None


def _is_whole(checkpoint: Path) -> bool:
    try:
        ModelFile(checkpoint).verify()
    except UserError:
        return False
    return True


def begun_runs() -> list[Run]:
    """The runs under `logs/` that have saved anything."""
    return [run for run in map(Run, sorted(RUNS_FOLDER.glob("*/"))) if run.is_trained() or run.stages.exists()]


def choose_folder(folders: list[Path], argument: str = "model") -> Path:
    """Return the only one of the run folders under `logs/`, or ask for one as that `argument`."""
    if not folders:
        advice = f"Run `svc train DATA`, or give {option(argument)}."
        raise UserError(f"There is no trained run under {RUNS_FOLDER}/. {advice}")
    if len(folders) > 1:
        choices = [option(argument, str(folder)) for folder in folders]
        raise UserError("\n  ".join(["There are several runs. Choose one:", *choices]))
    return folders[0]


def find_model(model: Path) -> ModelFile:
    """Open a model file, or a run folder's newest checkpoint."""
    if model.is_file():
        owner = run_of(model)
        found = owner.open(model) if owner else ModelFile(model)
    elif saved := Run(model).latest() or Run(model).resume_point():
        found = saved
    else:
        problem = "has no checkpoint" if model.exists() else "does not exist"
        raise UserError(f"{model} {problem}. Give a run folder that `svc train` made, or a checkpoint.")
    if found.training and found.training.get("stages"):
        advice = f"To go on with it, run `svc train -m {shell.quote(found.path.parent.parent)}`."
        raise UserError(f"{model} was stopped before its main training, so its voice cannot be used yet. {advice}")
    return found
