"""Starts or resumes a training. `train` tells the whole story."""

from __future__ import annotations

import math
import os
import uuid
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Callable, Literal, NamedTuple, Sequence

from torch import Tensor

from svc.api.arguments import PathLike, as_path, paths
from svc.checkpoint.model_file import Speaker, TrainingState, VoiceInfo
from svc.config import Config, apply_settings
from svc.config.bases import bases
from svc.config.load import Settings, settings_tree
from svc.data.batches import Example, examples_of
from svc.data.cache import Clip
from svc.data.corpus import Corpus
from svc.data.prepared import pitch_range
from svc.errors import UserError, printable
from svc.songs.separator import SeparatorName
from svc.training.backend import Backend
from svc.training.callbacks import Budget, Checkpoints, RandomState, Report, Say
from svc.training.checkpoint import (
    random_state,
    restore_checkpoint,
    save_checkpoint,
    seed_random,
    set_random_state,
    take_weights,
)
from svc.training.event_writer import EventWriter
from svc.training.ipu.backend import IpuBackend
from svc.training.module import VoiceModule
from svc.training.parallel.group import joined
from svc.training.parallel.rank import find_rank
from svc.training.parallel.worker import run_worker
from svc.training.schedule import rate_scale_for, usual_steps
from svc.training.setup import Request, Setup, resolve
from svc.training.stages import StageLoop
from svc.training.tasks import Tools, task_for
from svc.utils import memory
from svc.utils.files import check_place
from svc.utils.progress import Cancel, OnProgress, reporting


class Training(NamedTuple):
    run: Path
    steps: int  # of the whole run, as are the seconds
    seconds: float
    finished: bool  # false if it was cancelled, or a signal such as Ctrl-C stopped it; it is saved either way
    held_out_error: float | None  # None if this call did not measure it
    failed_files: int
    did: Literal["train", "compile", "nothing"]  # nothing, if the budget was used up already
    signal: int | None  # that stopped it
    reads_aloud: bool  # whether the voice takes a text, and not a recording
    usual_steps: int | None = None  # the default budget for these recordings, if `max_minutes` gave far fewer


def train(
    data: PathLike | None = None,
    run: PathLike | None = None,
    *,
    config: PathLike | None = None,
    settings: Settings | None = None,
    init_from: PathLike | None = None,
    alignments: PathLike | None = None,
    separate: bool | None = None,
    separator: SeparatorName = None,
    max_steps: int | None = None,
    max_minutes: float | None = None,
    seed: int | None = None,
    accelerator: str | None = None,
    precision: str | None = None,
    devices: int | None = None,
    num_nodes: int | None = None,
    compile: bool | None = None,
    reset_optimizer: bool = False,
    say: Say = print,
    on_start: Callable[[Path], None] | None = None,
    progress: OnProgress = None,
    cancel: Cancel = None,
) -> Training | None:
    """Train a voice on `data`, a recording or a folder of them, or resume the `run`, as `svc train` does.

    `settings` are as `{"train.batch_size": 4}`. `say` is given each line of news, and `on_start` the run's folder.
    Under a launcher such as torchrun, all processes but the first return None.
    """
    paths(config=config, init_from=init_from, alignments=alignments)
    flags = {
        "train.max_steps": max_steps,
        "train.max_minutes": max_minutes,
        "train.seed": seed,
        "train.accelerator": accelerator,
        "train.precision": precision,
        "train.devices": devices,
        "train.num_nodes": num_nodes,
        "train.compile": compile,
        "data.separate": separate,
        "data.alignments": alignments and os.path.realpath(alignments),
    }

    def tell(line: str) -> None:
        say(printable(line))

    with reporting(progress, cancel), ExitStack() as stack:
        # Of several processes, the first does all that follows. The others wait for its weights and its clips.
        named = settings if isinstance(settings, dict) else {}
        rank = find_rank(devices or named.get("train.devices"), num_nodes or named.get("train.num_nodes"))
        if rank and rank.global_rank:
            run_worker(rank)
            return None
        if rank:
            tell(f"Waiting for the other {rank.world_size - 1} of {rank.world_size} processes.")
            flags.update({"train.devices": rank.devices, "train.num_nodes": rank.nodes})
        group = stack.enter_context(joined(rank)) if rank else None

        # Which run, recordings and settings are meant.
        tree = settings_tree(settings or {}, {key: value for key, value in flags.items() if value is not None})
        source, start = (os.fspath(name) if name else None for name in (config, init_from))
        setup = resolve(Request(as_path(data, "data"), as_path(run, "run"), source, tree, start))
        if on_start:
            on_start(setup.run.folder)
        state, task = _starting_state(setup), task_for(setup.config)
        run_folder, saved = setup.run.folder, setup.resume and setup.resume.path
        is_finished = state.done(setup.config.train) >= 1 and saved != setup.run.stages
        if is_finished and not _has_new_recordings(setup, is_named=data is not None):
            return Training(run_folder, state.step, state.seconds, True, None, 0, "nothing", None, task.reads_aloud)

        # Whatever is missing is found before the work: the devices, the recordings, the right to write.
        backend = (IpuBackend if setup.config.train.accelerator == "ipu" else Backend)(setup.config, group, tell)
        corpus = _with_stored_name(setup.corpus or task.find_corpus(setup.data), setup)
        setup.origin.list_recordings(corpus)
        for note in setup.notes:
            tell(note)
        check_place(setup.run.config)
        stack.enter_context(setup.run.claim())
        if (latest := setup.run.resume_point()) and latest.path != saved:
            raise UserError(f"Another training has just saved in {run_folder}. Run the command again.")
        stack.callback(set_random_state, random_state(backend.device), backend.device)
        memory.keep_freed_memory()

        while True:  # more than once only if the cache is lost meanwhile
            task, earlier = task_for(setup.config), setup.earlier_voice()
            prepared, info = task.prepare(corpus, Tools(backend.device, separator, setup.named_encoder), earlier)
            tell(prepared.report())
            setup.origin.minutes = prepared.minutes()
            info = _with_speakers(info, setup, prepared.training)
            examples, held_out = _examples(prepared.training, info), _examples(prepared.held_out, info)
            usual = usual_steps(prepared.seconds(), state.fine_tuning or is_finished, info.config.train.quick_budget)
            if is_finished:
                steps = usual if task.has_usual_budget else state.step - state.first_step
                info = replace(info, config=_renew_budget(state, info.config, max_steps or steps))
                tell(f"There are new recordings, so training goes on. The finished {saved} is kept.")
            if _starting_base(setup) or (is_finished and state.rate_scale < 1):
                state.rate_scale = rate_scale_for(prepared.seconds())
            if info.config.train.max_steps is None and state.max_seconds is None:
                info = replace(info, config=apply_settings(info.config, {"train.max_steps": usual}))

            with memory.reported("training", task.memory_advice()):
                seed_random(info.config.train.seed, backend.device)
                module = backend.build_module(info)
                module.state = state
                for note in _load_weights(module, setup, reset_optimizer):
                    tell(note)

                # A voice that reads text has stages of its own before the main training.
                has_grown = setup.resume and len(info.speakers) > len(setup.resume.info.speakers)
                wanted = setup.start.stages if setup.start else task.speaker_stages if has_grown or is_finished else ()
                stages, budget, error = StageLoop(wanted, setup.resume), None, None
                if signal := stages.has_work and _run_stages(stages, module, setup, examples, backend):
                    break
                random = setup.resume.tensors("random") if setup.resume and not stages.has_work else {}
                budget, error = _fit(module, setup, examples, held_out, backend, random)
                signal = (budget and budget.received) or 0
            if module.skips.count:
                tell(module.skips.summary())
            if not budget or not budget.cache_lost or budget.received or state.done(info.config.train) >= 1:
                break
            tell(f"Prepared recordings were deleted or changed. Step {state.step} is saved; preparing again.")
            setup = replace(setup, config=info.config, resume=setup.run.latest(), start=None, first_call=None)
            reset_optimizer = is_finished = False

    by_time = state.step < (info.config.train.max_steps or math.inf)
    fell_short = by_time and task.has_usual_budget and 2 * (state.step - state.first_step) < usual
    return Training(
        run_folder,
        state.step,
        state.seconds,
        finished=not signal,
        held_out_error=error,
        failed_files=len(prepared.failed),
        did="train" if budget or signal else "compile",
        signal=signal or None,
        reads_aloud=task.reads_aloud,
        usual_steps=state.first_step + usual if fell_short else None,
    )


def _starting_state(setup: Setup) -> TrainingState:
    resume = setup.resume
    state = resume.state() if resume else TrainingState()
    state.fine_tuning |= bool(setup.start and setup.start.model)
    done = state.done(resume.info.config.train) if resume else 0.0
    if setup.new_time_budget:
        minutes = setup.config.train.max_minutes
        state.max_seconds = None if minutes is None else state.seconds + 60 * minutes
    if state.done(setup.config.train) < done:  # a longer budget raises the learning rate, so warm up to it
        state.optimizer_since = state.step
    return state


def _has_new_recordings(setup: Setup, is_named: bool) -> bool:
    """Whether a run has not met some of its recordings. A project's budget is in epochs, and follows them by itself."""
    assert setup.resume is not None
    if setup.corpus or not (is_named or setup.data.exists()):
        return False
    return bool(setup.origin.new_recordings(task_for(setup.config).find_corpus(setup.data), setup.resume.path))


def _renew_budget(state: TrainingState, config: Config, steps: int) -> Config:
    """Give a finished run a whole schedule again: so many further `steps`, or its minutes once more."""
    train = config.train
    state.first_step = state.optimizer_since = state.step
    state.first_second = state.seconds
    state.max_seconds = train.max_minutes and state.seconds + 60 * train.max_minutes
    state.best_error = None  # which was of other clips
    budget = {"max_steps": train.max_steps and state.step + steps, "max_minutes": train.max_minutes}
    return apply_settings(config, {"train": budget})


def _with_stored_name(corpus: Corpus, setup: Setup) -> Corpus:
    """Keep the name of a lone speaker, who is named after a folder, when that folder is renamed."""
    known = setup.resume.info.speakers if setup.resume else []
    if len(known) == len(corpus.speakers) == 1 and setup.origin.shares_recordings_with(corpus):
        return corpus._replace(speakers={known[0].name: corpus.files()})
    return corpus


def _with_speakers(info: VoiceInfo, setup: Setup, clips: dict[str, list[Clip]]) -> VoiceInfo:
    """Add the speakers, the base and the run's id. Known speakers keep their numbers, even with no recordings left."""
    speakers: dict[str, Speaker] = {}
    for speaker in (*(setup.resume.info.speakers if setup.resume else []), *setup.speakers):
        speakers.setdefault(speaker.name, speaker)
    for name, own in clips.items():
        speakers[name] = Speaker(name, *(hz or None for hz in pitch_range(own)))  # 0 if never voiced
    run_id = (setup.resume and setup.resume.info.run_id) or uuid.uuid4().hex
    earlier = setup.earlier_voice()
    return replace(info, speakers=list(speakers.values()), run_id=run_id, base=earlier.base if earlier else "")


def _examples(clips: dict[str, list[Clip]], info: VoiceInfo) -> list[Example]:
    return [example for name, own in clips.items() for example in examples_of(own, info.speaker_number(name))]


def _starting_base(setup: Setup) -> str | None:
    """The name of the base model, if a new run starts from one."""
    model = setup.start.model if setup.start else None
    return next((base.name for base in bases().values() if model and model.path == base.path), None)


def _load_weights(module: VoiceModule, setup: Setup, reset_optimizer: bool) -> list[str]:
    """Give the module the state that it resumes, or the weights that it starts from. Returns notes for the user."""
    if setup.resume:
        notes = [f"Resuming {setup.run.folder} from step {module.state.step}."]
        if new := [speaker.name for speaker in module.info.speakers[len(setup.resume.info.speakers) :]]:
            notes.append(f"New speakers: {', '.join(new)}.")
        return notes + restore_checkpoint(module, setup.resume, reset_optimizer)
    if setup.start and (model := setup.start.model):
        start = f"the base model, {name}" if (name := _starting_base(setup)) else f"the weights of {model.path}"
        return [f"Starting from {start}.", *take_weights(module, model)]
    return []


def _run_stages(
    stages: StageLoop, module: VoiceModule, setup: Setup, examples: Sequence[Example], backend: Backend
) -> int:
    """Run the stages that are due, saving into the run. Returns the signal that stopped them, or 0."""
    objective = module.objective.to(backend.device).eval()
    work = partial(task_for(module.config).run_stages, stages, objective, module.info, examples)

    def save() -> None:
        setup.write_config(module.config)
        save_checkpoint(setup.run.stages, module, setup.origin, stages)

    signal = stages.run(work, module.state, module.config.train, save, backend.say)
    objective.cpu().train()
    if signal:
        backend.say("The main training has not begun, so this work is not part of a usable voice yet.")
    return signal


def _fit(
    module: VoiceModule,
    setup: Setup,
    examples: Sequence[Example],
    held_out: Sequence[Example],
    backend: Backend,
    random: dict[str, Tensor],
) -> tuple[Budget | None, float | None]:
    """Train, saving and logging into the run. Returns what the backend does, and the last held-out error."""
    with closing(EventWriter(setup.run.tensorboard, module.state.step + 1)) as writer:
        checkpoints = Checkpoints(module, setup, held_out, writer, backend.say)
        with closing(Report(module, writer)) as report:
            return backend.fit(module, examples, [RandomState(module, random), checkpoints, report]), checkpoints.error
