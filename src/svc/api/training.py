"""Starts or resumes a training."""

from __future__ import annotations

import json
import os
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Mapping, NamedTuple

from svc.errors import printable

if TYPE_CHECKING:
    from svc.training.setup import Setup
    from svc.training.train import Outcome

Say = Callable[[str], None]


class Training(NamedTuple):
    run: Path
    steps: int  # of the whole run, as are the seconds
    seconds: float
    finished: bool  # false if a signal, such as Ctrl-C, stopped it; it is saved either way
    held_out_error: float | None  # None if this call did not measure it
    failed_files: int


def train(
    data: str | os.PathLike[str] | None = None,
    run: str | os.PathLike[str] | None = None,
    *,
    config: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    init_from: str | os.PathLike[str] | None = None,
    max_steps: int | None = None,
    max_minutes: float | None = None,
    reset_optimizer: bool = False,
    say: Say = print,
) -> Training | None:
    """As `svc train`. `settings` are as `{"train.batch_size": 4}`, and `say` is given each line of news.

    Under a launcher such as torchrun, all processes but the first return None.
    """
    budget = {"train.max_steps": max_steps, "train.max_minutes": max_minutes}
    given = {**(settings or {}), **{key: value for key, value in budget.items() if value is not None}}
    texts = tuple(f"{key}={json.dumps(value, ensure_ascii=False, default=str)}" for key, value in given.items())
    source, start = (os.fspath(each) if each else None for each in (config, init_from))
    call = Call(Path(data) if data else None, Path(run) if run else None, source, texts, start, reset_optimizer)
    if not (
        done := call.make(given.get("train.devices"), given.get("train.num_nodes"), lambda line: say(printable(line)))
    ):
        return None
    (setup, outcome), progress = done, done[1].progress
    results = not outcome.signal, outcome.held_out_error, outcome.failed_files
    return Training(setup.run.folder, progress.step, progress.seconds, *results)


class Call(NamedTuple):
    """`source` is a preset or a file, and each of `settings` is `KEY=VALUE`."""

    data: Path | None
    run: Path | None
    source: str | None
    settings: tuple[str, ...]
    init_from: str | None
    reset_optimizer: bool

    def make(
        self, devices: int | None, nodes: int | None, say: Say, before: Callable[[Setup], None] = lambda _: None
    ) -> tuple[Setup, Outcome] | None:
        """Imports wait until they are needed, so that a mistake is reported without seconds of them."""
        from svc.training.parallel.rank import find_rank

        place = find_rank(devices, nodes)
        if place and place.rank:
            from svc.training.parallel.worker import follow

            follow(place)
            return None

        from svc.training.parallel.group import joined

        if place:
            say(f"Waiting for the other {place.size - 1} of {place.size} processes.")
        with joined(place) if place else nullcontext() as team:
            setup = self._resolve(self.settings + (place.settings() if place else ()), say)

            from svc.training.train import train

            before(setup)
            return setup, train(setup, say, team)

    def _resolve(self, settings: tuple[str, ...], say: Say) -> Setup:
        from svc.api.fork_project import project_config, project_setup, require_no_models_in
        from svc.importers.opening import open_start
        from svc.training.setup import resolve

        if project := project_config(self.data, self.run, self.source):
            setup = project_setup(project, self.run, settings, self.init_from)
        else:
            setup = resolve(self.data, self.run, self.source, settings, self.init_from, open_start)
            if setup.resume is None:
                require_no_models_in(setup.run)
        if self.init_from and setup.resume:
            say(f"{setup.run.folder} has already started, so --init-from is not used again.")
        return replace(setup, reset_optimizer=self.reset_optimizer)
