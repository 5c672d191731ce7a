"""A whole call of `svc train`: prepare, build or restore, fit."""

from __future__ import annotations

import os
import uuid
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable, Iterator, NamedTuple

import numpy as np
import torch

from svc.checkpoint.model_file import Speaker, VoiceInfo
from svc.config import Config
from svc.config.load import with_encoder
from svc.data.batches import BatchSampler, Example
from svc.data.cache import Clip
from svc.data.corpus import Corpus
from svc.data.prepare import Prepared, prepare
from svc.data.prepare_speech import prepare_speech
from svc.data.speech_corpus import find_data
from svc.errors import UserError
from svc.features.encoder import load_encoder
from svc.features.encoder_names import stored_encoder
from svc.models.compiling import require_compiler
from svc.training.checkpoint import restore_checkpoint, take_weights
from svc.training.fit import fit, memory_advice, own_batches, sampler_for
from svc.training.ipu.sdk import check_ready
from svc.training.ipu.strategy import IpuStrategy
from svc.training.module import VoiceModule
from svc.training.origin import sample_recordings
from svc.training.parallel.group import DistributedGroup, on_this_machine
from svc.training.parallel.rank import slurm_tasks
from svc.training.parallel.worker_state import send_job
from svc.training.rebuild import rebuild
from svc.training.schedule import TrainingState
from svc.training.setup import Setup
from svc.utils import devices, memory
from svc.utils.files import check_place, real_path

Say = Callable[[str], None]


class Outcome(NamedTuple):
    progress: TrainingState
    trained: bool  # false if the budget was already used up
    signal: int | None = None  # what stopped it early
    held_out_error: float | None = None
    cache_lost: bool = False
    failed_files: int = 0
    compiled_only: bool = False


def train(setup: Setup, say: Say = print, team: DistributedGroup | None = None) -> Outcome:
    """`team` is the processes that a launcher has started. Without one, svc starts those of `train.devices`."""
    outcome = _prepare_and_fit(setup, say, team)
    while outcome.cache_lost and not outcome.signal and outcome.progress.done(setup.config.train) < 1:
        say(f"Prepared recordings were deleted or changed. Step {outcome.progress.step} is saved; preparing again.")
        saved = setup.run.latest()
        assert saved is not None
        afresh: dict[str, Any] = {"init_from": None, "first_call": None, "notes": (), "reset_optimizer": False}
        setup = replace(setup, resume=saved, config=saved.info.config, new_time_budget=False, **afresh)
        outcome = _prepare_and_fit(setup, say, team)
    return outcome


def _prepare_and_fit(setup: Setup, say: Say, team: DistributedGroup | None) -> Outcome:
    config, progress = setup.config, _starting_progress(setup)
    if progress.done(config.train) >= 1:
        return Outcome(progress, trained=False)
    device, precision = _choose_devices(config, team)
    corpus = _with_stored_name(setup.corpus or find_data(setup.data, config), setup)
    setup = replace(setup, origin=replace(setup.origin, recordings=sample_recordings(corpus)))
    for note in setup.notes:
        say(note)
    memory.keep_freed_memory()

    with ExitStack() as held:
        claim = lru_cache(maxsize=1)(lambda: held.enter_context(_claimed(setup)))
        if setup.run.folder.exists():
            claim()
        check_place(setup.run.config)
        prepared, info = (
            _prepare_speech(setup, corpus, claim) if config.reads_text else _prepare(setup, corpus, device, claim)
        )
        say(prepared.report())
        known = [*(setup.resume.info.speakers if setup.resume else []), *setup.speakers]
        run_id = (setup.resume and setup.resume.info.run_id) or uuid.uuid4().hex
        info = replace(info, speakers=_speakers(known, prepared), run_id=run_id)
        config = info.config

        held.enter_context(memory.reported("training", memory_advice(config)))
        torch.manual_seed(config.train.seed)
        module = VoiceModule(info, precision, device.type)
        module.progress = progress
        if setup.resume:
            notes = [f"Resuming {setup.run.folder} from step {progress.step}."]
            if new := [speaker.name for speaker in info.speakers[len(setup.resume.info.speakers) :]]:
                notes.append(f"New speakers: {', '.join(new)}.")
            say("\n".join(notes + restore_checkpoint(module, setup.resume, setup.reset_optimizer)))
        elif setup.init_from:
            notes = [f"Starting from the weights of {setup.init_from.path}."]
            say("\n".join(notes + take_weights(module, setup.init_from)))
        sampler = sampler_for(_examples(prepared.training, info), config)
        if setup.init_from and config.reads_text:
            progress.fine_tuning = True
            if not setup.init_from.has_posterior() and config.fine_tuning.rebuild_steps:
                say("Rebuilding the parts that only training needs, from the voice's own speech.")
                progress.seconds += rebuild(module.objective, sampler.examples, device)
        held_out = _examples(prepared.held_out, info)
        if module.on_ipu:
            outcome = _fit_on_ipus(module, setup, sampler, held_out, say)
        else:
            if team or config.train.devices > 1:
                module.team = team or held.enter_context(on_this_machine(config.train.devices))
            outcome = _fit_on_devices(module, setup, sampler, held_out, device, say)
        if (skips := module.skips).count:
            say(f"Skipped {skips.count} of the updates; in the last of them, {skips.culprit} was not finite.")
        return outcome._replace(failed_files=len(prepared.failed))


@contextmanager
def _claimed(setup: Setup) -> Iterator[None]:
    """What to resume from was chosen before the folder was ours."""
    with setup.run.claim():
        if setup.run.newest() not in (None, setup.resume.path if setup.resume else None):
            raise UserError(f"Another training has just saved in {setup.run.folder}. Run the command again.")
        yield


def _fit_on_devices(
    module: VoiceModule, setup: Setup, sampler: BatchSampler, held_out: list[Example], device: torch.device, say: Say
) -> Outcome:
    train, team = module.config.train, module.team
    where = device.type
    if isinstance(team, DistributedGroup):
        send_job(team, module, sampler.examples, device.type)
        team.use(device)
        where = f"{team.place.size} {where} devices, with {train.step_size} examples a step,"
    say(f"Training on {where} in precision {module.precision}. Ctrl-C saves and stops.")
    if train.compile:
        say("The first step compiles, which can take minutes.")
    ending = fit(module, setup, own_batches(module, sampler), held_out, device)
    if isinstance(team, DistributedGroup):
        team.awaits_job = True
    return Outcome(module.progress, True, *ending)


def _choose_devices(config: Config, team: DistributedGroup | None) -> tuple[torch.device, str]:
    """This process's device, and the precision."""
    train = config.train
    device = devices.choose_device(train.accelerator)
    if train.accelerator == "ipu":
        if team:
            raise UserError("IPUs train from one process, whatever --devices is. Start svc without a launcher.")
        precision = devices.ipu_precision(train.precision)
        check_ready(config)
        return device, precision
    if team is None and (train.num_nodes > 1 or (train.devices > 1 and slurm_tasks() > 1)):
        raise UserError(
            f"The settings ask for {train.num_nodes} x {train.devices} devices, which the other processes learn only "
            f"from the flags. Give --num-nodes {train.num_nodes} --devices {train.devices}, or 1 for each."
        )
    if team is None or team.place.starts_others or device.type == "mps":
        devices.require_devices(device, train.devices)
    if train.compile:
        require_compiler(device)
    if team or train.devices > 1:
        device = devices.local_device(device.type, 0)
    return device, devices.choose_precision(train.precision, device)


def _prepare(
    setup: Setup, corpus: Corpus, device: torch.device, claim: Callable[[], object]
) -> tuple[Prepared, VoiceInfo]:
    """`claim` takes the run's folder, and so makes it: an encoder that fails to load should leave none behind."""
    config = setup.config
    earlier, name = setup.resume or setup.init_from, config.content.encoder
    if earlier and name != setup.asked_encoder:
        name = stored_encoder(name, earlier.info.encoder_fingerprint, "--set content.encoder=")
    encoder = load_encoder(config.content, device, name)
    if earlier:
        encoder.require(earlier.info.encoder_fingerprint, "--set content.encoder=FOLDER", earlier.info.content_width)
    config = with_encoder(config, encoder.model)
    claim()
    return prepare(corpus, config, encoder), VoiceInfo(config, [], encoder.width, encoder.fingerprint)


def _prepare_speech(setup: Setup, corpus: Corpus, claim: Callable[[], object]) -> tuple[Prepared, VoiceInfo]:
    config, earlier = setup.config, setup.resume or setup.init_from
    if config.data.alignments:  # so that the run resumes from any folder
        absolute = str(real_path(Path(os.path.expanduser(config.data.alignments))))
        config = config.model_copy(update={"data": config.data.model_copy(update={"alignments": absolute})})
    prepared, symbols = prepare_speech(corpus, config, earlier.info.symbols if earlier else None)
    claim()
    return prepared, VoiceInfo(config, [], symbols.rows, "", symbols.ids)


def _fit_on_ipus(
    module: VoiceModule, setup: Setup, sampler: BatchSampler, held_out: list[Example], say: Say
) -> Outcome:
    config, progress = _ending_on_budget(module.config, module.progress, say), module.progress
    ipu, train = config.ipu, config.train
    example = next(sampler.batches(progress.step, ipu.device_iterations))
    where = "the IPU simulator" if ipu.target == "simulator" else f"IPUs ({ipu.per_replica * train.devices})"
    say(f"Compiling for {where} in precision {module.precision}, with {train.step_size} examples a step.")
    with closing(IpuStrategy(config, module.precision, example, progress.step)) as strategy:
        if ipu.target == "compile-only":
            strategy.make_optimizer(module.objective, {})
            strategy.compile()
            return Outcome(progress, trained=False, compiled_only=True)
        say("That can take many minutes. Once training has begun, Ctrl-C saves and stops.")
        batches = sampler.batches(progress.step, ipu.device_iterations)
        return Outcome(progress, True, *fit(module, setup, batches, held_out, strategy))


def _ending_on_budget(config: Config, progress: TrainingState, say: Say) -> Config:
    """A call to the IPU cannot stop part way, so its steps must divide those that are left."""
    last, asked = config.train.max_steps, config.ipu.device_iterations
    if last is None or (last - progress.step) % asked == 0:
        return config
    steps = max(count for count in range(1, asked) if (last - progress.step) % count == 0)
    say(f"Using {steps} for ipu.device_iterations instead of {asked}, so that the run ends at step {last}.")
    return config.model_copy(update={"ipu": config.ipu.model_copy(update={"device_iterations": steps})})


def _starting_progress(setup: Setup) -> TrainingState:
    progress = (
        TrainingState(**setup.resume.training["progress"])
        if setup.resume and setup.resume.training
        else TrainingState()
    )
    done = progress.done(setup.resume.info.config.train) if setup.resume else 0.0
    if setup.new_time_budget:
        minutes = setup.config.train.max_minutes
        progress.max_seconds = None if minutes is None else progress.seconds + 60 * minutes
    if progress.done(setup.config.train) < done:  # a longer budget raises the learning rate, so warm up to it
        progress.optimizer_since = progress.step
    return progress


def _with_stored_name(corpus: Corpus, setup: Setup) -> Corpus:
    """A lone speaker is named after a folder, and is still the same speaker when that folder is renamed."""
    known = setup.resume.info.speakers if setup.resume else []
    if len(known) == len(corpus.speakers) == 1 and setup.origin.shares_recordings_with(corpus):
        return corpus._replace(speakers={known[0].name: corpus.files()})
    return corpus


def _speakers(known: list[Speaker], prepared: Prepared) -> list[Speaker]:
    """Known speakers keep their numbers, even if their recordings have gone; new ones follow."""
    speakers: dict[str, Speaker] = {}
    for speaker in known:
        speakers.setdefault(speaker.name, speaker)
    for name, clips in prepared.training.items():
        f0_hz, voiced, _ = np.concatenate([np.array(clip.open().pitch) for clip in clips], 1)
        low, median, high = np.percentile(f0_hz[voiced > 0] if voiced.any() else f0_hz, [2, 50, 98])
        speakers[name] = Speaker(name, *(float(hz) or None for hz in (low, median, high)))  # 0 if never voiced
    return list(speakers.values())


def _examples(clips: dict[str, list[Clip]], info: VoiceInfo) -> list[Example]:
    return [Example(clip, info.speaker_number(name)) for name, own in clips.items() for clip in own]
