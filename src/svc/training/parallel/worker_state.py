"""Hands the leader's starting state and prepared clips to the other processes, which read neither DATA nor the run."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np
from torch import Tensor

from svc.checkpoint.model_file import VoiceInfo
from svc.data.batches import Example
from svc.data.cache import Arrays, CacheError, Clip, FeatureCache
from svc.training.module import VoiceModule
from svc.training.parallel.group import DistributedGroup
from svc.training.schedule import TrainingState


class WorkerState(NamedTuple):
    device_type: str
    info: VoiceInfo
    precision: str
    progress: TrainingState
    weights: dict[str, Tensor]
    adam_state: dict[str, Tensor]
    scaler: dict[str, Any]
    examples: Sequence[Example]

    def module(self, team: DistributedGroup) -> VoiceModule:
        module = VoiceModule(self.info, self.precision, self.device_type)
        module.load_state_dict(self.weights)
        module.scaler.load_state_dict(self.scaler)
        module.progress, module.adam_state, module.team = self.progress, self.adam_state, team
        self.weights.clear()
        return module


def send_job(team: DistributedGroup, module: VoiceModule, examples: Sequence[Example], device_type: str) -> None:
    state = module.state_dict(), module.adam_state, module.scaler.state_dict()
    team.awaits_job = False
    team.announce(WorkerState(device_type, module.info, module.precision, module.progress, *state, examples))
    _share_clips(team, examples)


def receive_job(team: DistributedGroup) -> WorkerState | None:
    """None if the leader has nothing to train."""
    job = team.announce()
    return job and job._replace(examples=_share_clips(team, job.examples))


def _share_clips(team: DistributedGroup, examples: Sequence[Example]) -> list[Example]:
    """Fills the cache of each machine that does not share the leader's. Returns the examples as found there."""
    cache = FeatureCache.like_that_of(examples[0].clip)
    recordings = {example.clip.folder.name for example in examples}
    lacking = {name for name in recordings if team.place.local_rank == 0 and cache.find(name) is None}
    for name in sorted(set().union(*team.collect(lacking))):
        clips = _passed_on(team, (cache.find(name) or []) if team.leads else [])
        if name in lacking:
            cache.store(name, clips)
        for _ in clips:
            pass
    team.greatest(0)  # until all is stored
    here = {(name, clip.index): clip for name in recordings for clip in cache.find(name) or []}

    def own(clip: Clip) -> Clip:  # another machine's rounding may differ
        if (found := here.get((clip.folder.name, clip.index))) is None:
            raise CacheError(cache.folder / clip.folder.name)
        return replace(clip, folder=found.folder, checksum=found.checksum)

    return [each._replace(clip=own(each.clip)) for each in examples]


def _passed_on(team: DistributedGroup, clips: Sequence[Clip]) -> Iterator[Arrays]:
    """The leader's clips, one at a time."""
    own = (Arrays(*map(np.array, clip.open())) for clip in clips)
    while (arrays := team.announce(next(own, None))) is not None:
        yield arrays
